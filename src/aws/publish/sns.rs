//! Publishes to an SNS topic, standard or FIFO.

use aws_config::SdkConfig;
use aws_sdk_sns::Client;
use aws_sdk_sns::error::{BuildError, ProvideErrorMetadata};
use aws_sdk_sns::operation::publish_batch::PublishBatchOutput;
use aws_sdk_sns::types::{MessageAttributeValue, PublishBatchRequestEntry};

use super::address::RegionalArn;
use super::batch::{Entry, EntryResults, Limits, Transport};
use super::error::{REPORT_BUG, SendError, Service};
use crate::aws::call::CallError;
use crate::output::message::TopicMessage;

const SNS: Service = Service {
    name: "SNS",
    action: "sns:Publish",
    if_denied: "Allow the auditor sns:Publish on the topic, in the topic's policy too if it is in \
                another account.",
    if_missing: "Check the topic's ARN.",
    if_invalid: "Check the topic's ARN and its maximum message size.",
};

pub(super) struct Topic<'a> {
    client: Client,
    arn: RegionalArn<'a>,
}

impl<'a> Topic<'a> {
    pub(super) fn new(sdk: &SdkConfig, arn: &'a str) -> Result<Self, SendError> {
        let arn = RegionalArn::topic(arn)?;
        Ok(Self { client: Client::new(&arn.in_its_region(sdk)), arn })
    }

    /// Tests the topic by publishing an empty message, which SNS refuses.
    pub(super) async fn probe(&self) -> Result<&'static str, SendError> {
        let Err(error) = self.client.publish().topic_arn(self.arn.text).message("").send().await
        else {
            return Ok("The topic accepted an empty test message. Its subscriptions were not \
                       tested.");
        };
        let about_the_topic = error.message().is_some_and(|text| text.contains("TopicArn"));
        match error.code() {
            Some("InvalidParameter" | "ValidationError") if !about_the_topic => {
                Ok("SNS refused an empty test message as invalid, not as denied; nothing was \
                    sent. This does not test the topic's KMS key, its subscriptions, or anything \
                    else that SNS checks only for a valid message.")
            }
            _ => Err(SNS.error(error)),
        }
    }

    fn entry(
        &self,
        position: usize,
        Entry { sequence, body: message }: &Entry<'_, TopicMessage>,
    ) -> Result<PublishBatchRequestEntry, BuildError> {
        let mut entry = PublishBatchRequestEntry::builder()
            .id(position.to_string())
            .subject(&message.subject)
            .message(&message.body);
        for (name, value) in &message.attributes {
            let value = MessageAttributeValue::builder().data_type("String").string_value(value);
            entry = entry.message_attributes(*name, value.build()?);
        }
        if self.arn.is_fifo() {
            entry = entry.message_group_id(*sequence).message_deduplication_id(&message.id);
        }
        entry.build()
    }
}

impl Transport for Topic<'_> {
    type Body = TopicMessage;
    const LIMITS: Limits = Limits {
        batch_entries: 10,
        batch_bytes: TopicMessage::MAX_BYTES,
        calls_at_once: 4,
        calls_per_second: None,
    };

    fn bytes(message: &TopicMessage) -> usize {
        message.bytes()
    }

    async fn send(&self, batch: &[Entry<'_, TopicMessage>]) -> Result<EntryResults, SendError> {
        let entries = (batch.iter().enumerate())
            .map(|(position, entry)| self.entry(position, entry))
            .collect::<Result<_, _>>()
            .map_err(|error| SendError::permanent(error.to_string(), REPORT_BUG))?;
        let request = self.client.publish_batch().topic_arn(self.arn.text);
        let answer = request.set_publish_batch_request_entries(Some(entries)).send().await;
        let answer = answer.map_err(|error| SNS.error(error))?;
        Ok((0..batch.len()).map(|position| entry_result(&answer, &position.to_string())).collect())
    }
}

/// SNS reports failed entries inside an HTTP 200. An entry has arrived only if the reply lists it
/// as successful.
fn entry_result(answer: &PublishBatchOutput, id: &str) -> Result<(), SendError> {
    if answer.successful().iter().any(|entry| entry.id() == Some(id)) {
        return Ok(());
    }
    Err(match answer.failed().iter().find(|entry| entry.id() == id) {
        Some(entry) => {
            SNS.entry_error(entry.code(), entry.message().unwrap_or(""), entry.sender_fault())
        }
        None => SNS.error(CallError::Malformed),
    })
}
