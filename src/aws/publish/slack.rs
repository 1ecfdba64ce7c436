//! Posts to a Slack incoming webhook. The URL is a secret, so no error here includes it.

use std::error::Error;
use std::num::NonZeroU32;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, StatusCode, redirect};

use super::batch::{Entry, EntryResults, Limits, Transport};
use super::error::{REPORT_BUG, SendError};
use super::webhook::WebhookUrl;
use crate::aws::call::{CallError, Classified, ErrorClass};
use crate::model::Cause;

const NEW_WEBHOOK: &str = "Check that the URL is that of a live incoming webhook, for a channel \
                           that exists and allows posting.";
const CHECK_STATUS: &str = "If it persists, check Slack's status page.";
/// This timeout leaves time to retry after a connection hangs.
const TIMEOUT: Duration = Duration::from_secs(8);
/// Slack answers with a word or two, so reading stops after this many bytes.
const ANSWER_BYTES: usize = 1024;

pub(super) struct Slack {
    client: Client,
    url: WebhookUrl,
}

impl Slack {
    pub(super) fn new(url: WebhookUrl) -> Result<Self, SendError> {
        // A redirect would take the alert to an address that nobody configured.
        let mut client = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT);
        if url.is_loopback() {
            // A proxy would carry the plain HTTP request off this machine.
            client = client.no_proxy();
        }
        if url.expose().scheme() == "http" {
            // Plain HTTP needs no CA certificates, and a machine without any could not otherwise
            // build the client.
            client = client.tls_certs_only([]);
        }
        let client = client.build().map_err(|error| {
            let cause = format!("no HTTPS client for Slack: {}", root_cause(&error));
            SendError::permanent(cause, "Install the system's CA certificates.")
        })?;
        Ok(Self { client, url })
    }

    /// Tests the webhook by posting an empty message, which a live webhook refuses as invalid.
    pub(super) async fn probe(&self) -> Result<&'static str, SendError> {
        match self.post("{}").await {
            Err(SendError { class: ErrorClass::InvalidRequest, .. }) => {
                Ok("The webhook refused an empty test message, as a live one does; nothing was \
                    posted. This does not prove that its channel still takes messages.")
            }
            Ok(()) => Ok("The webhook accepted an empty test message, which Slack itself would \
                          refuse. Messages may not reach a channel."),
            Err(error) => Err(error),
        }
    }

    async fn post(&self, payload: &str) -> Result<(), SendError> {
        let no_answer = |error: reqwest::Error| {
            let kind = if error.is_timeout() {
                CallError::TimedOut
            } else {
                CallError::from_transport(&error)
            };
            let cause = format!("no answer from Slack: {}", root_cause(&error.without_url()));
            SendError { class: kind.class(), ..SendError::no_answer(cause) }
        };
        let request = self.client.post(self.url.expose().clone());
        let request = request.header(CONTENT_TYPE, "application/json").body(payload.to_owned());
        let mut response = request.send().await.map_err(no_answer)?;

        let retry_after = (response.headers().get(RETRY_AFTER))
            .and_then(|seconds| seconds.to_str().ok()?.trim().parse().ok())
            .map(Duration::from_secs);
        let mut body = Vec::new();
        while body.len() < ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(no_answer)?
        {
            body.extend(chunk);
        }
        self.classify(response.status(), String::from_utf8_lossy(&body).trim(), retry_after)
    }

    fn classify(
        &self,
        status: StatusCode,
        body: &str,
        retry_after: Option<Duration>,
    ) -> Result<(), SendError> {
        let about_the_message = ["payload", "blocks", "text", "attachments", "too_long"];
        let (class, kind, fix) = match status.as_u16() {
            // A web page with status 200 comes from a wrong URL or a proxy, and is no delivery.
            200..=299 if matches!(body, "ok" | "") => return Ok(()),
            429 => (
                ErrorClass::Throttled { retry_after },
                Cause::Failed,
                "Post less through this webhook.",
            ),
            408 | 500..=599 if retry_after.is_some() => {
                (ErrorClass::Throttled { retry_after }, Cause::Failed, CHECK_STATUS)
            }
            408 | 500..=599 => (ErrorClass::Transient, Cause::Failed, CHECK_STATUS),
            400 if about_the_message.iter().any(|word| body.contains(word)) => {
                (ErrorClass::InvalidRequest, Cause::Failed, REPORT_BUG)
            }
            413 => (ErrorClass::InvalidRequest, Cause::Failed, REPORT_BUG),
            401 | 403 => (ErrorClass::Permanent, Cause::Denied, NEW_WEBHOOK),
            _ => (ErrorClass::Permanent, Cause::Failed, NEW_WEBHOOK),
        };
        // Slack's errors are single words. Anything else may be a page that quotes the URL.
        let is_word = (1..=60).contains(&body.len())
            && body.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
            && !self.url.expose().as_str().contains(body);
        let word = if is_word { body } else { "not one of Slack's answers" };
        let cause = format!("the Slack webhook answered HTTP {} ({word})", status.as_u16());
        Err(SendError::new(class, kind, cause, fix))
    }
}

impl Transport for Slack {
    type Body = String;
    const LIMITS: Limits = Limits {
        batch_entries: 1,
        batch_bytes: usize::MAX,
        calls_at_once: 1,
        calls_per_second: NonZeroU32::new(1),
    };

    async fn send(&self, batch: &[Entry<'_, String>]) -> Result<EntryResults, SendError> {
        let mut results = Vec::new();
        for entry in batch {
            results.push(self.post(entry.body).await);
        }
        Ok(results)
    }
}

/// Returns the innermost error, which says what happened. The outer errors only say where.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
