//! A failure says why a command or a Lambda invocation could not do its job.

use std::fmt::Display;

/// The Lambda reports a variant's name as its error type. Alarms and retry rules match these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub(crate) enum FailureKind {
    BadConfiguration,
    BadInput,
    BadEvent,
    StorageFailed,
    DeliveryFailed,
    NothingScanned,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub kind: FailureKind,
    /// The message says what went wrong and how to fix it.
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

/// Hides anything that looks like a webhook URL. Such a URL is a secret, and an error message may
/// quote one that was put in the wrong setting.
pub(crate) fn without_webhooks(message: &str) -> String {
    let hide = |word: &'_ str| match word.find("http://").or_else(|| word.find("https://")) {
        Some(start) if word.contains("/services/") || word.contains("hooks.") => {
            format!("{}<URL hidden> ", &word[..start])
        }
        _ => word.to_owned(),
    };
    message.split_inclusive(char::is_whitespace).map(hide).collect()
}
