//! Explains why a destination did not accept a message.

use crate::aws::call::{
    ActionError, CallError, Classified, ErrorClass, Rejection, RejectionKind, out_of_time,
};
use crate::model::{Cause, Unread};
use crate::output::message::line;

pub(super) const REPORT_BUG: &str = "Other alerts are not held up. Please report this as a bug.";

#[derive(Debug, Clone, thiserror::Error)]
#[error("{why}")]
pub(super) struct SendError {
    pub class: ErrorClass,
    pub why: Unread,
}

impl SendError {
    pub(super) fn new(class: ErrorClass, kind: Cause, cause: impl AsRef<str>, fix: &str) -> Self {
        Self { class, why: Unread::new(kind, line(cause.as_ref().trim_end_matches('.'), 600), fix) }
    }

    pub(super) fn permanent(cause: impl AsRef<str>, fix: &str) -> Self {
        Self::new(ErrorClass::Permanent, Cause::Failed, cause, fix)
    }

    pub(super) fn no_answer(cause: impl AsRef<str>) -> Self {
        let fix = "Check the network path to the destination. Inside a VPC, the auditor needs a \
                   NAT gateway or an endpoint.";
        Self::new(ErrorClass::Unreachable, Cause::Unreachable, cause, fix)
    }
}

impl Classified for SendError {
    const OUT_OF_TIME: fn() -> Self = || Self { class: ErrorClass::Permanent, why: out_of_time() };

    fn class(&self) -> ErrorClass {
        self.class
    }
}

impl From<SendError> for Unread {
    fn from(error: SendError) -> Self {
        error.why
    }
}

/// The one action that publishing calls on an AWS service, and the fixes for its errors.
pub(super) struct Service {
    pub name: &'static str,
    pub action: &'static str,
    pub if_denied: &'static str,
    pub if_missing: &'static str,
    pub if_invalid: &'static str,
}

impl Service {
    pub(super) fn error(&self, error: impl Into<CallError>) -> SendError {
        let error = ActionError { action: self.action, error: error.into() };
        let class = error.error.class();
        let (kind, fix) = match error.kind() {
            Some(RejectionKind::Denied) => (Cause::Denied, self.if_denied),
            Some(RejectionKind::NotFound) => (Cause::Failed, self.if_missing),
            Some(RejectionKind::InvalidRequest) => (Cause::Failed, self.if_invalid),
            Some(RejectionKind::Throttled) => (Cause::Failed, "If it persists, raise the quota."),
            _ => return SendError { class, why: error.into() },
        };
        // Unlike a gap, this error is neither stored nor compared, so it can quote the service.
        let rejection = error.error.rejection();
        let said = rejection.map(|answer| format!("{}: {}", answer.code, answer.message));
        let cause = format!("{} answered {}", self.name, said.unwrap_or_default());
        SendError::new(class, kind, cause.trim_end_matches(": "), fix)
    }

    /// Builds the error for an entry that failed although its batch got an HTTP 200.
    pub(super) fn entry_error(
        &self,
        code: &str,
        message: &str,
        is_sender_fault: bool,
    ) -> SendError {
        self.error(CallError::Rejected(Rejection {
            status: if is_sender_fault { 400 } else { 500 },
            code: code.to_owned(),
            message: message.to_owned(),
        }))
    }
}
