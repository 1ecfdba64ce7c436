//! The kinds of destination that alerts can be sent to.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::stable_id;

/// One receiver of alerts.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Destination {
    /// The ARN of an SNS topic that gets one JSON message for each alert.
    Sns(String),
    /// The ARN of an SNS topic that gets readable text, for email subscribers.
    Email(String),
    /// The ARN of an SNS topic that gets Amazon Q Developer's custom notification format.
    Chat(String),
    /// A Slack incoming webhook: the ARN of a Secrets Manager secret that holds it, or the URL.
    Slack(Webhook),
    /// Security Hub in the auditor's own account and Region.
    #[serde(skip)]
    SecurityHub,
}

impl Destination {
    /// Returns the key under which delivery is tracked. It has a hash of the address, so that an
    /// alert sent to a test topic does not count as sent to the real one of the same name.
    pub(super) fn key(&self, name: &str) -> String {
        let address = match self {
            Self::Sns(arn) | Self::Email(arn) | Self::Chat(arn) => arn,
            Self::Slack(webhook) => webhook.expose(),
            Self::SecurityHub => "",
        };
        format!("{name}#{}", &stable_id(&[address])[..8])
    }

    /// Returns the name in a [key](Self::key). Earlier releases stored the name alone.
    pub(crate) fn name_in(key: &str) -> &str {
        key.rsplit_once('#').filter(|(_, hash)| hash.len() == 8).map_or(key, |(name, _)| name)
    }

    pub(crate) fn is_for_people(&self) -> bool {
        !matches!(self, Self::Sns(_) | Self::SecurityHub)
    }
}

/// A Secrets Manager ARN or a URL. It may be the secret itself, so it never prints.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) struct Webhook(String);

impl Webhook {
    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Webhook {
    fn from(arn_or_url: String) -> Self {
        Self(arn_or_url)
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Webhook(..)")
    }
}
