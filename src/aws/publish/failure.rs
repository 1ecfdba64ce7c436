//! Why a call to a destination failed, and whether another is worth making.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use aws_sdk_sns::config::http::HttpResponse;
use aws_sdk_sns::error::{ProvideErrorMetadata, SdkError};

use crate::model::{Cause, Unread};
use crate::output::message::line;

pub(super) const WAIT: &str = "If it lasts, check the service's health";
pub(super) const CHECK_NETWORK: &str =
    "Check the network path to it; inside a VPC that takes a NAT gateway or an endpoint";
pub(super) const REPORT_BUG: &str = "Other alerts are not held up. Please report this as a bug";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// The same call may work in a moment.
    Passing,
    /// The destination asks for a pause, perhaps of a stated length.
    Throttled(Option<Duration>),
    /// The destination will never take this message, but may take others.
    Content,
    /// Nothing will get through until someone acts.
    Lasting,
}

#[derive(Debug, Clone)]
pub(super) struct Failure {
    pub fault: Fault,
    why: Unread,
}

impl Failure {
    pub(super) fn new(fault: Fault, kind: Cause, cause: impl AsRef<str>, fix: &str) -> Self {
        let cause = line(cause.as_ref().trim_end_matches('.'), 600);
        Self { fault, why: Unread::new(kind, cause, format!("{fix}.")) }
    }

    pub(super) fn lasting(cause: impl AsRef<str>, fix: &str) -> Self {
        Self::new(Fault::Lasting, Cause::Failed, cause, fix)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. {}", self.why.cause, self.why.fix)
    }
}

impl From<Failure> for Unread {
    fn from(failure: Failure) -> Self {
        failure.why
    }
}

/// An AWS service, with its cures.
pub(super) struct Service {
    pub name: &'static str,
    pub if_denied: &'static str,
    pub if_missing: &'static str,
    pub if_invalid: &'static str,
}

impl Service {
    pub(super) fn failure<E>(&self, error: &SdkError<E, HttpResponse>) -> Failure
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        if let SdkError::ServiceError(answer) = error {
            let status = answer.raw().status();
            let code = error.code().map_or_else(|| format!("HTTP {status}"), str::to_owned);
            let passing = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
            return self.refusal(&code, error.message(), passing);
        }
        let cause = format!("no answer from {}: {}", self.name, root_cause(error));
        match error {
            SdkError::DispatchFailure(failure) if failure.is_other() && !failure.is_io() => {
                let fix = "Check the AWS credentials, and the network path to the service";
                Failure::new(Fault::Passing, Cause::Failed, cause, fix)
            }
            _ => Failure::new(Fault::Passing, Cause::Unreachable, cause, CHECK_NETWORK),
        }
    }

    /// For a whole call or for one entry of a batch. `passing` settles a code that is not known.
    pub(super) fn refusal(&self, code: &str, message: Option<&str>, passing: bool) -> Failure {
        let any = |words: &[&str]| words.iter().any(|word| code.contains(word));
        let (fault, kind, fix) = if any(&["Throttl", "LimitExceeded", "TooManyRequests"]) {
            (Fault::Throttled(None), Cause::Failed, "If it lasts, raise the service's quota")
        } else if any(&["KMS", "Decryption"]) {
            let fix = "Check that its KMS key is enabled, and that the auditor may use the key \
                        (kms:Decrypt, and for a topic kms:GenerateDataKey)";
            (Fault::Lasting, Cause::Denied, fix)
        } else if any(&["AccessDenied", "Authorization"]) {
            (Fault::Lasting, Cause::Denied, self.if_denied)
        } else if any(&["Token", "Signature", "UnrecognizedClient"]) {
            (Fault::Lasting, Cause::Denied, "Renew the AWS credentials")
        } else if any(&["NotFound", "InvalidAccess"]) {
            (Fault::Lasting, Cause::Failed, self.if_missing)
        } else if passing {
            (Fault::Passing, Cause::Failed, WAIT)
        } else {
            (Fault::Content, Cause::Failed, self.if_invalid)
        };
        let message = message.map(|message| format!(": {message}")).unwrap_or_default();
        Failure::new(fault, kind, format!("{} answered {code}{message}", self.name), fix)
    }
}

/// The innermost error says what happened; the outer ones only say where.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
