//! Sends alerts. What they say is up to `message`; what is owed to whom is up to the caller.

mod address;
mod courier;
mod failure;
mod patience;
#[cfg(feature = "security-hub")]
mod security_hub;
mod slack;
mod sns;
mod webhook;

use std::collections::BTreeSet;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use jiff::Timestamp;
use tokio::time::Instant;

use self::address::RegionalArn;
use self::courier::{Parcel, send_all};
use self::failure::Failure;
use self::patience::Patience;
use self::slack::Slack;
use self::sns::Topic;
use self::webhook::WebhookSource;
use crate::model::{AccountId, AlertEvent, Subject, Unread};
use crate::output::message::{self, Message, TopicMessage, chat, digest, email, json};
use crate::state::config::{Destination, Webhook};

#[derive(Debug, Default)]
pub(crate) struct Delivery {
    /// Event IDs.
    pub delivered: BTreeSet<String>,
    /// The cause and the cure, whenever anything is left. It holds no secret.
    pub error: Option<String>,
}

/// Checks what can be checked of a destination without a call. Never echoes a webhook.
pub(crate) fn validate(to: &Destination) -> Result<(), String> {
    let checked = match to {
        Destination::Sns(arn) | Destination::Email(arn) | Destination::Chat(arn) => {
            RegionalArn::topic(arn).map(drop)
        }
        Destination::Slack(webhook) => WebhookSource::parse(webhook).map(drop),
        Destination::SecurityHub if cfg!(feature = "security-hub") => Ok(()),
        Destination::SecurityHub => Err(built_without_security_hub()),
    };
    checked.map_err(|failure| failure.to_string())
}

fn built_without_security_hub() -> Failure {
    Failure::lasting(
        "this build cannot send to Security Hub",
        "Build it with `--features security-hub`, or turn that destination off",
    )
}

pub(crate) struct Publisher {
    sdk: SdkConfig,
    #[cfg_attr(not(feature = "security-hub"), expect(dead_code))]
    hub: Option<(String, AccountId)>,
}

impl Publisher {
    /// `hub` is the auditor's own partition and account, which Security Hub needs.
    pub(crate) fn new(sdk: &SdkConfig, hub: Option<(String, AccountId)>) -> Self {
        // The courier retries, since the SDK sees neither failed entries nor the time that is left.
        Self { sdk: sdk.to_builder().retry_config(RetryConfig::disabled()).build(), hub }
    }

    /// Sends `owed`, which is oldest first. Gives up on a failing destination within 20 s, and on
    /// any at `deadline`.
    pub(crate) async fn deliver(
        &self,
        to: &Destination,
        pending: &[AlertEvent],
        deadline: Option<Instant>,
    ) -> Delivery {
        if pending.is_empty() {
            return Delivery::default();
        }
        let mut run = Run::until(deadline);
        let outcome = match to {
            Destination::Sns(arn) => {
                let parcels = pending.iter().map(|alert| Parcel {
                    event_ids: vec![alert.event_id.clone()],
                    sequence: alert.subject.id(),
                    body: json::alert(alert),
                    shorter: json::shortest(alert),
                });
                self.to_topic(arn, parcels.collect(), &mut run).await
            }
            Destination::Email(arn) => {
                self.to_topic(arn, parcels(digest::messages(pending), email::message), &mut run)
                    .await
            }
            Destination::Chat(arn) => {
                self.to_topic(arn, parcels(digest::messages(pending), chat::message), &mut run)
                    .await
            }
            Destination::Slack(webhook) => {
                self.to_slack(webhook, digest::messages(pending), &mut run).await
            }
            #[cfg(feature = "security-hub")]
            Destination::SecurityHub => {
                security_hub::deliver(&self.sdk, self.hub.as_ref(), pending, &mut run).await
            }
            #[cfg(not(feature = "security-hub"))]
            Destination::SecurityHub => Err(built_without_security_hub()),
        };
        Delivery { delivered: run.delivered, error: outcome.err().map(|why| why.to_string()) }
    }

    /// Sends one message about what is still open. Security Hub shows that by itself.
    pub(crate) async fn summarise(
        &self,
        to: &Destination,
        open: &[Subject],
        at: Timestamp,
    ) -> Result<(), String> {
        let run = &mut Run::until(None);
        let message = vec![digest::summary(open, at)];
        let outcome = match to {
            Destination::Sns(arn) => {
                self.to_topic(arn, parcels(message, |_| json::summary(open, at)), run).await
            }
            Destination::Email(arn) => {
                self.to_topic(arn, parcels(message, email::message), run).await
            }
            Destination::Chat(arn) => {
                self.to_topic(arn, parcels(message, chat::message), run).await
            }
            Destination::Slack(webhook) => self.to_slack(webhook, message, run).await,
            Destination::SecurityHub => Ok(()),
        };
        outcome.map_err(|failure| failure.to_string())
    }

    /// Tries a destination without sending an alert. `Ok` says what that did and did not prove.
    pub(crate) async fn check(&self, to: &Destination) -> Result<String, Unread> {
        let patience = Patience::until(None);
        let proved = match to {
            Destination::Sns(arn) | Destination::Email(arn) | Destination::Chat(arn) => {
                let topic = Topic::new(&self.sdk, arn)?;
                patience.retry(|| topic.probe()).await?
            }
            Destination::Slack(webhook) => {
                let slack = self.slack(webhook, &patience).await?;
                patience.retry(|| slack.probe()).await?
            }
            #[cfg(feature = "security-hub")]
            Destination::SecurityHub => {
                let hub = security_hub::Hub::new(&self.sdk, self.hub.as_ref())?;
                patience.retry(|| hub.probe()).await?
            }
            #[cfg(not(feature = "security-hub"))]
            Destination::SecurityHub => return Err(built_without_security_hub().into()),
        };
        Ok(proved.to_owned())
    }

    async fn to_topic(
        &self,
        arn: &str,
        parcels: Vec<Parcel<TopicMessage>>,
        run: &mut Run,
    ) -> Result<(), Failure> {
        send_all(&Topic::new(&self.sdk, arn)?, parcels, run).await
    }

    async fn to_slack(
        &self,
        webhook: &Webhook,
        messages: Vec<Message>,
        run: &mut Run,
    ) -> Result<(), Failure> {
        let slack = self.slack(webhook, &run.patience).await?;
        let parcels = parcels(messages, |message| message::slack::message(message).to_string());
        send_all(&slack, parcels, run).await
    }

    /// Reads the secret each time, so that a rotated webhook is picked up by a warm Lambda.
    async fn slack(&self, webhook: &Webhook, patience: &Patience) -> Result<Slack, Failure> {
        let source = WebhookSource::parse(webhook)?;
        Slack::new(patience.retry(|| source.resolve(&self.sdk)).await?)
    }
}

/// One attempt at one destination. What it has delivered outlives any failure.
struct Run {
    patience: Patience,
    delivered: BTreeSet<String>,
}

impl Run {
    fn until(deadline: Option<Instant>) -> Self {
        Self { patience: Patience::until(deadline), delivered: BTreeSet::new() }
    }
}

fn parcels<B>(messages: Vec<Message>, render: impl Fn(&Message) -> B) -> Vec<Parcel<B>> {
    let parcel = |message: Message| Parcel {
        body: render(&message),
        shorter: None,
        sequence: message.id,
        event_ids: message.event_ids,
    };
    messages.into_iter().map(parcel).collect()
}
