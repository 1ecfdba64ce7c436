//! Finds the URL of a Slack webhook. The URL is a secret, so no error here includes any of it.

use aws_config::SdkConfig;
use serde_json::{Map, Value};
use url::{Host, Url};

use super::address::RegionalArn;
use super::error::{SendError, Service};
use crate::state::config::Webhook;

const SECRETS_MANAGER: Service = Service {
    name: "Secrets Manager",
    action: "secretsmanager:GetSecretValue",
    if_denied: "Allow the auditor secretsmanager:GetSecretValue on the Slack webhook's secret.",
    if_missing: "Check the ARN of the Slack webhook's secret, and that it has a value.",
    if_invalid: "Check that the Slack webhook's secret is not scheduled for deletion.",
};

/// An HTTPS URL, or a plain HTTP URL on this machine. The type has no `Debug`, so that the URL
/// cannot be logged.
#[derive(Clone)]
pub(super) struct WebhookUrl(Url);

impl WebhookUrl {
    fn parse(text: &str) -> Option<Self> {
        let url = Self(Url::parse(text.trim()).ok()?);
        let scheme = url.0.scheme();
        (scheme == "https" || (scheme == "http" && url.is_loopback())).then_some(url)
    }

    /// Reads a secret that holds either the bare URL or a JSON object with exactly one URL. The
    /// Secrets Manager console stores key/value pairs as such an object.
    fn from_secret(secret: &str) -> Option<Self> {
        let secret = secret.trim_start_matches('\u{feff}');
        let Ok(object) = serde_json::from_str::<Map<String, Value>>(secret) else {
            return Self::parse(secret);
        };
        let mut urls = object.values().filter_map(Value::as_str).filter_map(Self::parse);
        urls.next().filter(|_| urls.next().is_none())
    }

    pub(super) fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    pub(super) fn expose(&self) -> &Url {
        &self.0
    }
}

pub(super) enum WebhookSource<'a> {
    Secret(RegionalArn<'a>),
    Url(WebhookUrl),
}

impl<'a> WebhookSource<'a> {
    pub(super) fn parse(webhook: &'a Webhook) -> Result<Self, SendError> {
        let text = webhook.expose().trim();
        let secret = RegionalArn::secret(text).map(Self::Secret);
        secret.or_else(|| WebhookUrl::parse(text).map(Self::Url)).ok_or_else(|| {
            SendError::permanent(
                "the Slack webhook is neither the ARN of a Secrets Manager secret nor an https URL",
                "Give arn:PARTITION:secretsmanager:REGION:ACCOUNT:secret:NAME, or the URL (plain \
                 http works on loopback only).",
            )
        })
    }

    pub(super) async fn resolve(&self, sdk: &SdkConfig) -> Result<WebhookUrl, SendError> {
        let arn = match self {
            Self::Url(url) => return Ok(url.clone()),
            Self::Secret(arn) => arn,
        };
        let client = aws_sdk_secretsmanager::Client::new(&arn.in_its_region(sdk));
        let answer = client.get_secret_value().secret_id(arn.text).send().await;
        let secret = answer.map_err(|error| SECRETS_MANAGER.error(error))?;
        secret.secret_string().and_then(WebhookUrl::from_secret).ok_or_else(|| {
            SendError::permanent(
                format!("the secret {} does not hold a webhook URL", arn.text),
                "Store the https URL as plain text, or as the only URL in a JSON object.",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const URL: &str = "https://hooks.example/services/T0/B0/token";

    #[test]
    fn a_secret_is_a_url_or_an_object_with_exactly_one() {
        let read = |secret: &str| WebhookUrl::from_secret(secret).map(|url| url.0.to_string());
        for secret in [
            format!("\u{feff}{URL}\r\n"),
            format!(r#"{{"channel": "team: eks", "any key": "{URL}", "n": 1}}"#),
        ] {
            assert_eq!(read(&secret).as_deref(), Some(URL), "{secret}");
        }
        for secret in ["", "{}", "token", &format!(r#"{{"a": "{URL}", "b": "{URL}2"}}"#)] {
            assert_eq!(read(secret), None, "{secret}");
        }
    }

    #[test]
    fn plain_http_is_for_loopback_only() {
        for url in ["http://127.0.0.1:8080/x", "http://[::1]/x", "http://localhost/x"] {
            assert!(WebhookUrl::parse(url).is_some(), "{url}");
        }
        for url in [
            "http://hooks.example/x",
            "http://127.0.0.1.example/x",
            "http://localhost@hooks.example/x",
            "ftp://localhost/x",
        ] {
            assert!(WebhookUrl::parse(url).is_none(), "{url}");
        }
    }
}
