//! What the function can be asked to do.

use serde::Deserialize;
use serde_json::Value;

use crate::model::{ClusterArn, is_label};
use crate::parse::log_event::{self, Write};

pub(super) enum Event {
    Scan,
    Watch,
    Changes(Changes),
    Step(Step),
}

/// Calls to EKS that CloudTrail saw.
#[derive(Default)]
pub(super) struct Changes {
    pub calls: Vec<Call>,
    /// Whether they came from SQS, which can bring a message back later.
    pub queued: bool,
    /// The SQS messages that cannot be parsed. Refusing them sends them to the dead-letter queue.
    pub unreadable: Vec<String>,
}

pub(super) struct Call {
    pub cluster: ClusterArn,
    pub message_id: Option<String>,
    pub write: Option<Write>,
}

/// A step of the state machine.
#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "lowercase")]
pub(super) enum Step {
    Plan,
    Shard { run: String, shard: usize },
    Merge { run: String },
}

impl Event {
    pub(super) fn read(payload: &Value) -> Result<Self, String> {
        if payload["step"] == "watch" {
            return Ok(Self::Watch);
        }
        if payload.get("step").is_some() {
            return match Step::deserialize(payload)
                .map_err(|error| format!("the step is malformed: {error}"))?
            {
                Step::Shard { run, .. } | Step::Merge { run } if !is_label(&run, "-") => {
                    Err(format!("{run:?} is not a run ID; pass on the one that the plan step gave"))
                }
                step => Ok(Self::Step(step)),
            };
        }
        if let Some(records) = payload["Records"]
            .as_array()
            .filter(|all| all.iter().all(|r| r["messageId"].is_string()))
        {
            return Ok(Self::Changes(from_queue(records)));
        }
        let is_blank =
            payload.is_null() || payload.as_object().is_some_and(serde_json::Map::is_empty);
        match payload["detail-type"].as_str() {
            _ if is_blank => Ok(Self::Scan),
            Some("Scheduled Event") => Ok(Self::Scan),
            Some("AWS API Call via CloudTrail") => {
                let calls = Vec::from_iter(call(payload, None)?);
                Ok(Self::Changes(Changes { calls, ..Changes::default() }))
            }
            _ => Err("the event is of no known kind; send {} for a full scan".to_owned()),
        }
    }
}

fn call(event: &Value, message_id: Option<&str>) -> Result<Option<Call>, String> {
    let cluster = log_event::changed_cluster(event).map_err(|error| error.to_string())?;
    Ok(cluster.map(|cluster| Call {
        write: log_event::access_write(&event["detail"].to_string()).map(|(_, write)| write),
        message_id: message_id.map(str::to_owned),
        cluster,
    }))
}

fn from_queue(records: &[Value]) -> Changes {
    let mut changes = Changes { queued: true, ..Changes::default() };
    for record in records {
        let id = record["messageId"].as_str();
        let body = serde_json::from_str(record["body"].as_str().unwrap_or_default());
        match body.map_err(|error| error.to_string()).and_then(|event| call(&event, id)) {
            Ok(call) => changes.calls.extend(call),
            Err(problem) => {
                tracing::warn!(message_id = id, problem, "unreadable event");
                changes.unreadable.extend(id.map(str::to_owned));
            }
        }
    }
    changes
}
