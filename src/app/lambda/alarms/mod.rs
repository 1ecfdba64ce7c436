//! The function as the forwarder of the stack's alarms, which CloudWatch itself can send only to
//! topics. It needs neither the auditor's function, nor its state, nor a valid config file.
//!
//! No alarm watches this function, so its failure cannot raise an alarm that it then fails to send.

mod destinations;

use futures::future::join_all;
use itertools::Itertools;
use jiff::Timestamp;
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::Value;

use crate::app::failure::{Failure, FailureKind};
use crate::app::run::Unrecorded;
use crate::aws::publish::Publisher;
use crate::aws::storage::Storage;
use crate::model::Alarm;
use crate::parse;
use crate::state::config::Destination;

/// The function's `Handler` setting that makes it the forwarder, and nothing else.
pub(super) const HANDLER: &str = "alarms";
/// The topics that CloudWatch itself tells of an alarm. They get only its recovery from here.
const DIRECT_TOPICS: &str = "AUDITOR_DIRECT_ALARM_TOPICS";

pub(super) async fn serve() -> Result<(), lambda_runtime::Error> {
    let (storage, sent) = (&Storage::default(), &Unrecorded::default());
    let answer = |event: LambdaEvent<Value>| async move {
        let failures = Box::pin(forward(&event.payload, storage, sent)).await;
        let Some(first) = failures.first() else { return Ok(()) };
        let error_message = failures.iter().join("; ");
        tracing::error!(kind = %first.kind, "{error_message}");
        Err(Diagnostic { error_type: first.kind.to_string(), error_message })
    };
    lambda_runtime::run(service_fn(answer)).await
}

/// After a failure, Lambda sends the event again. `sent` keeps that retry from repeating a message.
async fn forward(event: &Value, storage: &Storage, sent: &Unrecorded) -> Vec<Failure> {
    let mut failures = Vec::new();
    for record in event["Records"].as_array().into_iter().flatten() {
        let message = record["Sns"]["Message"].as_str().unwrap_or_default();
        let Some(alarm) = &parse::alarm::read(message, Timestamp::now()) else {
            tracing::info!("ignoring a message that is neither an alarm nor its recovery");
            continue;
        };
        let (mut destinations, config_failure) = destinations::read(storage).await;
        let from = record["Sns"]["TopicArn"].as_str();
        destinations.retain(|(name, to)| !has_heard(to, alarm, from) && !sent.has(name, &alarm.id));
        let publisher = &Publisher::new(storage.sdk().await, None);
        let sends = destinations.iter().map(async |(name, to)| {
            if let Err(problem) = publisher.announce(to, alarm).await {
                let message = format!("could not send {} to {name}: {problem}", alarm.name);
                return Some(Failure::new(FailureKind::DeliveryFailed, message));
            }
            tracing::info!(alarm = alarm.name, destination = name, "forwarded");
            sent.add(name, &alarm.id);
            None
        });
        failures.extend(join_all(sends).await.into_iter().flatten().chain(config_failure));
    }
    failures
}

/// Whether the destination had this news from CloudWatch. `from` is the topic that it came by.
fn has_heard(to: &Destination, alarm: &Alarm, from: Option<&str>) -> bool {
    let (Destination::Sns(arn) | Destination::Email(arn) | Destination::Chat(arn)) = to else {
        return false;
    };
    let direct = std::env::var(DIRECT_TOPICS).unwrap_or_default();
    from == Some(arn) || (!alarm.has_cleared && direct.split(',').contains(&arn.as_str()))
}
