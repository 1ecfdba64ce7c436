//! Sends alerts. The `output` module renders them, and the caller tracks which are pending.

mod address;
mod batch;
mod error;
#[cfg(feature = "security-hub")]
mod security_hub;
mod slack;
mod sns;
mod webhook;

use std::collections::BTreeSet;

use aws_config::SdkConfig;
use tokio::time::Instant;

use self::address::RegionalArn;
use self::batch::{Outgoing, Sender};
use self::error::SendError;
use self::slack::Slack;
use self::sns::Topic;
use self::webhook::WebhookSource;
use crate::aws::call::Sdk;
use crate::model::{AccountId, Alarm, AlertEvent, Unread};
use crate::output::json;
use crate::output::message::{self, Locations, Message, TopicMessage, chat, digest, email};
use crate::state::Summary;
use crate::state::config::{Destination, Webhook};

/// Alerts are rendered in parts, because the first scan of a large fleet has tens of thousands.
const RENDERED_AT_ONCE: usize = 2_000;

#[derive(Debug, Default)]
pub(crate) struct Delivery {
    /// The IDs of the events that arrived.
    pub delivered: BTreeSet<String>,
    /// The cause and the fix, if any alert is still pending. The text holds no secret.
    pub error: Option<String>,
}

/// Checks a destination as far as possible without a call. The error never quotes a webhook.
pub(crate) fn validate(to: &Destination) -> Result<(), String> {
    let checked = match to {
        Destination::Sns(arn) | Destination::Email(arn) | Destination::Chat(arn) => {
            RegionalArn::topic(arn).map(drop)
        }
        Destination::Slack(webhook) => WebhookSource::parse(webhook).map(drop),
        Destination::SecurityHub if cfg!(feature = "security-hub") => Ok(()),
        Destination::SecurityHub => Err(built_without_security_hub()),
    };
    checked.map_err(|error| error.to_string())
}

fn built_without_security_hub() -> SendError {
    SendError::permanent(
        "this build cannot send to Security Hub",
        "Build it with `--features security-hub`, or turn that destination off.",
    )
}

pub(crate) struct Publisher {
    sdk: SdkConfig,
    #[cfg_attr(not(feature = "security-hub"), expect(dead_code))]
    hub: Option<(String, AccountId)>,
}

impl Publisher {
    /// `hub` is the auditor's own partition and account, which Security Hub needs.
    pub(crate) fn new(sdk: &Sdk, hub: Option<(String, AccountId)>) -> Self {
        Self { sdk: sdk.config.clone(), hub }
    }

    /// Sends `pending`, which is ordered oldest first. Gives up on a failing destination within 20
    /// seconds, and on any destination at `deadline`.
    pub(crate) async fn deliver(
        &self,
        to: &Destination,
        pending: &[AlertEvent],
        locations: &Locations,
        deadline: Option<Instant>,
    ) -> Delivery {
        if pending.is_empty() {
            return Delivery::default();
        }
        let mut sender = Sender::until(deadline);
        let as_json = |alert: &AlertEvent| Outgoing {
            event_ids: vec![alert.event_id.clone()],
            sequence: alert.subject.id(),
            body: json::sns::alert(alert),
            shorter: json::sns::shortest(alert),
        };
        let outcome = match to {
            #[cfg(feature = "security-hub")]
            Destination::SecurityHub => {
                security_hub::deliver(&self.sdk, self.hub.as_ref(), pending, &mut sender).await
            }
            #[cfg(not(feature = "security-hub"))]
            Destination::SecurityHub => Err(built_without_security_hub()),
            _ => {
                let for_programs =
                    pending.chunks(RENDERED_AT_ONCE).map(|part| part.iter().map(as_json).collect());
                self.send(to, || digest::messages(pending, locations), for_programs, &mut sender)
                    .await
            }
        };
        Delivery { delivered: sender.delivered, error: outcome.err().map(|why| why.to_string()) }
    }

    /// Sends one message that says what is new and what is open. Security Hub gets none, because it
    /// already shows what is open.
    pub(crate) async fn summarise(
        &self,
        to: &Destination,
        summary: &Summary,
        locations: &Locations,
        deadline: Option<Instant>,
    ) -> Result<(), String> {
        let for_people = || vec![digest::summary(summary, locations)];
        let for_programs =
            std::iter::once_with(|| outgoing(for_people(), |_| json::sns::summary(summary)));
        let sent = self.send(to, for_people, for_programs, &mut Sender::until(deadline)).await;
        sent.map_err(|error| error.to_string())
    }

    /// Sends one message about an alarm. Security Hub gets none, because it takes only findings.
    pub(crate) async fn announce(&self, to: &Destination, alarm: &Alarm) -> Result<(), String> {
        let for_people = || vec![message::alarm::message(alarm)];
        let for_programs =
            std::iter::once_with(|| outgoing(for_people(), |_| json::sns::alarm(alarm)));
        let sent = self.send(to, for_people, for_programs, &mut Sender::until(None)).await;
        sent.map_err(|error| error.to_string())
    }

    /// Tests a destination without sending an alert. The `Ok` text says what the test did and did
    /// not prove.
    pub(crate) async fn check(&self, to: &Destination) -> Result<String, Unread> {
        let sender = Sender::until(None);
        let proved = match to {
            Destination::Sns(arn) | Destination::Email(arn) | Destination::Chat(arn) => {
                let topic = Topic::new(&self.sdk, arn)?;
                sender.call(|| topic.probe()).await?
            }
            Destination::Slack(webhook) => {
                let slack = self.slack(webhook, &sender).await?;
                sender.call(|| slack.probe()).await?
            }
            #[cfg(feature = "security-hub")]
            Destination::SecurityHub => {
                let hub = security_hub::Hub::new(&self.sdk, self.hub.as_ref())?;
                sender.call(|| hub.probe()).await?
            }
            #[cfg(not(feature = "security-hub"))]
            Destination::SecurityHub => return Err(built_without_security_hub().into()),
        };
        Ok(proved.to_owned())
    }

    /// Renders the messages in the one form that the destination takes, and sends them.
    async fn send(
        &self,
        to: &Destination,
        for_people: impl Fn() -> Vec<Message>,
        for_programs: impl Iterator<Item = Vec<Outgoing<TopicMessage>>>,
        sender: &mut Sender,
    ) -> Result<(), SendError> {
        let (arn, messages) = match to {
            Destination::Sns(arn) => {
                let topic = Topic::new(&self.sdk, arn)?;
                for part in for_programs {
                    sender.send_part(&topic, &part).await?;
                }
                return sender.finish();
            }
            Destination::Email(arn) => (arn, outgoing(for_people(), email::message)),
            Destination::Chat(arn) => (arn, outgoing(for_people(), chat::message)),
            Destination::Slack(webhook) => {
                let slack = self.slack(webhook, sender).await?;
                let render = |message: &_| message::slack::message(message).to_string();
                return sender.send_all(&slack, &outgoing(for_people(), render)).await;
            }
            Destination::SecurityHub => return Ok(()),
        };
        sender.send_all(&Topic::new(&self.sdk, arn)?, &messages).await
    }

    /// Reads the webhook's secret on every call, so that a warm Lambda picks up a rotated webhook.
    async fn slack(&self, webhook: &Webhook, sender: &Sender) -> Result<Slack, SendError> {
        let source = WebhookSource::parse(webhook)?;
        Slack::new(sender.call(|| source.resolve(&self.sdk)).await?)
    }
}

fn outgoing<B>(messages: Vec<Message>, render: impl Fn(&Message) -> B) -> Vec<Outgoing<B>> {
    let outgoing = |message: Message| Outgoing {
        body: render(&message),
        shorter: None,
        sequence: message.id,
        event_ids: message.event_ids,
    };
    messages.into_iter().map(outgoing).collect()
}
