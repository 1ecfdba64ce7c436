//! Why a command or an invocation could not do its job.

use std::fmt::Display;

/// The names are the Lambda's error types, which alarms and retry rules match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub(crate) enum FailureKind {
    BadConfiguration,
    BadInput,
    BadEvent,
    StorageFailed,
    /// Reported as a gap too, which is all that the Lambda does about it.
    StateUnusable,
    DeliveryFailed,
    NothingScanned,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub kind: FailureKind,
    /// The cause and the fix.
    message: String,
}

impl Failure {
    pub(crate) fn new(kind: FailureKind, message: impl Display) -> Self {
        Self { kind, message: without_webhooks(&message.to_string()) }
    }

    pub(crate) fn configuration(message: impl Display) -> Self {
        Self::new(FailureKind::BadConfiguration, message)
    }

    pub(crate) fn input(message: impl Display) -> Self {
        Self::new(FailureKind::BadInput, message)
    }

    pub(crate) fn storage(message: impl Display) -> Self {
        Self::new(FailureKind::StorageFailed, message)
    }
}

/// Hides whatever looks like a webhook, in case one in the wrong setting is being echoed.
pub(crate) fn without_webhooks(message: &str) -> String {
    let hide = |word: &'_ str| match word.find("http://").or_else(|| word.find("https://")) {
        Some(start) if word.contains("/services/") || word.contains("hooks.") => {
            format!("{}<URL hidden> ", &word[..start])
        }
        _ => word.to_owned(),
    };
    message.split_inclusive(char::is_whitespace).map(hide).collect()
}
