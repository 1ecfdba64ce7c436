//! Posts to a Slack incoming webhook. No error here holds its URL.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, StatusCode, redirect};

use super::courier::{Carrier, Limits, Parcel, Receipts};
use super::failure::{CHECK_NETWORK, Failure, Fault, REPORT_BUG, WAIT, root_cause};
use super::webhook::WebhookUrl;
use crate::model::Cause;

const NEW_WEBHOOK: &str = "Check that the URL is that of a live incoming webhook, for a channel \
                           that exists and allows posting";
/// Slack answers with a word or two.
const ANSWER_BYTES: usize = 1024;

pub(super) struct Slack {
    client: Client,
    url: WebhookUrl,
}

impl Slack {
    pub(super) fn new(url: WebhookUrl) -> Result<Self, Failure> {
        // A redirect would take the alert to an address that nobody configured.
        let mut client = Client::builder().redirect(redirect::Policy::none());
        if url.is_loopback() {
            // Through a proxy, plain HTTP would leave the machine.
            client = client.no_proxy();
        }
        if url.expose().scheme() == "http" {
            // Otherwise a machine without CA certificates could not even build the client.
            client = client.tls_certs_only([]);
        }
        let client = client.build().map_err(|error| {
            let cause = format!("no HTTPS client for Slack: {}", root_cause(&error));
            Failure::lasting(cause, "Install the system's CA certificates")
        })?;
        Ok(Self { client, url })
    }

    /// Posts a message with no text, which a live webhook refuses as such.
    pub(super) async fn probe(&self) -> Result<&'static str, Failure> {
        match self.post("{}").await {
            Err(Failure { fault: Fault::Content, .. }) => {
                Ok("The webhook refused an empty test message, as a live one does; nothing was \
                    posted. Not proved: that its channel still takes messages.")
            }
            Ok(()) => Ok("The webhook accepted an empty test message, which Slack itself would \
                          refuse. Not proved: that messages reach a channel."),
            Err(failure) => Err(failure),
        }
    }

    async fn post(&self, payload: &str) -> Result<(), Failure> {
        let unreachable = |error: reqwest::Error| {
            let cause = format!("no answer from Slack: {}", root_cause(&error.without_url()));
            Failure::new(Fault::Passing, Cause::Unreachable, cause, CHECK_NETWORK)
        };
        let request = self.client.post(self.url.expose().clone());
        let request = request.header(CONTENT_TYPE, "application/json").body(payload.to_owned());
        let mut response = request.send().await.map_err(unreachable)?;

        let retry_after = (response.headers().get(RETRY_AFTER))
            .and_then(|seconds| seconds.to_str().ok()?.trim().parse().ok())
            .map(Duration::from_secs);
        let mut body = Vec::new();
        while body.len() < ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(unreachable)?
        {
            body.extend(chunk);
        }
        self.evaluate(response.status(), String::from_utf8_lossy(&body).trim(), retry_after)
    }

    fn evaluate(
        &self,
        status: StatusCode,
        body: &str,
        retry_after: Option<Duration>,
    ) -> Result<(), Failure> {
        let about_the_message = ["payload", "blocks", "text", "attachments", "too_long"];
        let (fault, kind, fix) = match status.as_u16() {
            // A web page with status 200 is a wrong URL or a proxy, not a delivery.
            200..=299 if matches!(body, "ok" | "") => return Ok(()),
            429 => (Fault::Throttled(retry_after), Cause::Failed, "Post less through this webhook"),
            408 | 500..=599 if retry_after.is_some() => {
                (Fault::Throttled(retry_after), Cause::Failed, WAIT)
            }
            408 | 500..=599 => (Fault::Passing, Cause::Failed, WAIT),
            400 if about_the_message.iter().any(|word| body.contains(word)) => {
                (Fault::Content, Cause::Failed, REPORT_BUG)
            }
            413 => (Fault::Content, Cause::Failed, REPORT_BUG),
            401 | 403 => (Fault::Lasting, Cause::Denied, NEW_WEBHOOK),
            _ => (Fault::Lasting, Cause::Failed, NEW_WEBHOOK),
        };
        // Slack's errors are single words. Anything else may be a page that quotes the URL.
        let is_word = (1..=60).contains(&body.len())
            && body.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
            && !self.url.expose().as_str().contains(body);
        let word = if is_word { body } else { "not one of Slack's answers" };
        let cause = format!("the Slack webhook answered HTTP {} ({word})", status.as_u16());
        Err(Failure::new(fault, kind, cause, fix))
    }
}

impl Carrier for Slack {
    type Body = String;
    const LIMITS: Limits = Limits {
        batch_entries: 1,
        batch_bytes: usize::MAX,
        calls_at_once: 1,
        interval: Duration::from_secs(1),
    };

    async fn send(&self, batch: &[&Parcel<String>]) -> Result<Receipts, Failure> {
        let mut receipts = Vec::new();
        for parcel in batch {
            receipts.push(self.post(&parcel.body).await);
        }
        Ok(receipts)
    }
}
