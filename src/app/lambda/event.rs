//! The events that invoke the function, and what each asks it to do.

use serde::Deserialize;
use serde_json::Value;

use crate::model::{ClusterArn, is_label};
use crate::parse::log_event::{self, Write};

pub(super) enum Event {
    /// The schedule asks for a full scan.
    Scan,
    /// The schedule asks for a watch pass.
    Watch,
    /// Someone has changed the access to a cluster.
    Changes(Changes),
    /// The state machine asks for one step of a sharded scan.
    Step(Step),
}

/// Calls to EKS that CloudTrail saw.
#[derive(Default)]
pub(super) struct Changes {
    pub calls: Vec<Call>,
    /// Whether the calls came from SQS, which can deliver a message again later.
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
            .filter(|all| all.iter().all(|record| record["messageId"].is_string()))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const CLUSTER: &str = "arn:aws:eks:eu-west-1:111111111111:cluster/prod";

    fn cloudtrail_event() -> Value {
        json!({
            "detail-type": "AWS API Call via CloudTrail",
            "source": "aws.eks",
            "account": "111111111111",
            "region": "eu-west-1",
            "detail": {
                "eventSource": "eks.amazonaws.com",
                "eventName": "DeleteAccessEntry",
                "awsRegion": "eu-west-1",
                "recipientAccountId": "111111111111",
                "requestParameters": {"name": "prod"},
            },
        })
    }

    fn changes(payload: &Value) -> Changes {
        match Event::read(payload) {
            Ok(Event::Changes(changes)) => changes,
            _ => panic!("{payload} is not read as changes"),
        }
    }

    #[test]
    fn an_empty_or_scheduled_event_asks_for_a_full_scan() {
        for payload in [json!(null), json!({}), json!({"detail-type": "Scheduled Event"})] {
            assert!(matches!(Event::read(&payload), Ok(Event::Scan)), "{payload}");
        }
    }

    #[test]
    fn each_step_is_read_with_its_run_and_shard() {
        let read = |payload| Event::read(&payload);
        assert!(matches!(read(json!({"step": "watch"})), Ok(Event::Watch)));
        assert!(matches!(read(json!({"step": "plan"})), Ok(Event::Step(Step::Plan))));
        assert!(matches!(
            read(json!({"step": "shard", "run": "a-1", "shard": 7})),
            Ok(Event::Step(Step::Shard { run, shard: 7 })) if run == "a-1"
        ));
        assert!(matches!(
            read(json!({"step": "merge", "run": "a-1"})),
            Ok(Event::Step(Step::Merge { run })) if run == "a-1"
        ));
    }

    #[test]
    fn an_event_that_makes_no_sense_is_refused_and_starts_no_scan() {
        for (payload, problem) in [
            (json!("scan"), "no known kind"),
            (json!({"detail-type": "EC2 Instance State-change Notification"}), "no known kind"),
            (json!({"Records": [{"Sns": {}}]}), "no known kind"),
            (json!({"step": "finish"}), "malformed"),
            (json!({"step": "shard", "run": "a-1"}), "malformed"),
            (json!({"step": "merge", "run": "../state"}), "is not a run ID"),
        ] {
            let error = Event::read(&payload).err().unwrap_or_default();
            assert!(error.contains(problem), "{payload}: {error}");
        }
    }

    #[test]
    fn a_cloudtrail_event_names_its_cluster() {
        let Changes { calls, queued, .. } = changes(&cloudtrail_event());
        let clusters: Vec<_> = calls.iter().map(|call| call.cluster.to_string()).collect();
        assert_eq!(clusters, [CLUSTER]);
        assert!(!queued);
    }

    #[test]
    fn an_unreadable_message_does_not_hide_the_others_in_its_batch() {
        let Changes { calls, queued, unreadable } = changes(&json!({"Records": [
            {"messageId": "damaged", "body": "{"},
            {"messageId": "good", "body": cloudtrail_event().to_string()},
        ]}));
        let messages: Vec<_> = calls.iter().map(|call| call.message_id.as_deref()).collect();
        assert_eq!(messages, [Some("good")]);
        assert_eq!(unreadable, ["damaged"]);
        assert!(queued);
    }
}
