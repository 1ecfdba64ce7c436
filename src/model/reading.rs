//! The result of reading one source. Unread is never the same as empty.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{is_default, word_enum};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub(crate) enum Reading<T> {
    Read {
        at: Timestamp,
        value: T,
    },
    /// The source answered that there is no such thing.
    Absent {
        at: Timestamp,
    },
    /// The source was not read, but this is what it held at some time. A copy can raise
    /// findings; it is still a gap, and proves nothing about the present.
    Copy {
        at: Timestamp,
        /// `None` if the thing was absent at that time.
        value: Option<T>,
        /// Completes "taken from …".
        origin: String,
        unread: Unread,
    },
    Unread(Unread),
}

impl<T> Reading<T> {
    /// The value, or that of a copy. `Ok(None)` is "absent".
    pub(crate) fn known(&self) -> Result<Option<&T>, &Unread> {
        match self {
            Self::Copy { value, .. } => Ok(value.as_ref()),
            _ => self.current(),
        }
    }

    /// Only what the source itself said. `Ok(None)` is "absent".
    pub(crate) fn current(&self) -> Result<Option<&T>, &Unread> {
        match self {
            Self::Read { value, .. } => Ok(Some(value)),
            Self::Absent { .. } => Ok(None),
            Self::Copy { unread, .. } | Self::Unread(unread) => Err(unread),
        }
    }

    /// The value, for callers to whom absent and unread are the same.
    pub(crate) fn value(&self) -> Option<&T> {
        self.known().ok().flatten()
    }

    /// The time at which [`Self::known`] was true.
    pub(crate) fn at(&self) -> Option<Timestamp> {
        match self {
            Self::Read { at, .. } | Self::Absent { at } | Self::Copy { at, .. } => Some(*at),
            Self::Unread(_) => None,
        }
    }
}

impl<T> Reading<Vec<T>> {
    /// The known items, where an absent list is an empty one.
    pub(crate) fn items(&self) -> Result<&[T], &Unread> {
        Ok(self.known()?.map_or(&[], Vec::as_slice))
    }
}

/// How far two working clocks can differ.
pub(crate) const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

/// Whether a time is further ahead than two working clocks can differ. Nobody knows when a reading
/// with such a time was taken, so it never takes precedence.
pub(crate) fn is_in_future(at: Timestamp, now: Timestamp) -> bool {
    at.duration_since(now) > CLOCK_SKEW
}

/// Why a source was not read, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{cause}. {fix}")]
pub(crate) struct Unread {
    pub kind: Cause,
    pub cause: String,
    #[serde(rename = "cure")]
    pub fix: String,
    /// Whether a policy's explicit Deny refused the call, as opposed to a missing Allow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_explicit_deny: bool,
}

impl Unread {
    pub(crate) fn new(kind: Cause, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), fix: fix.into(), is_explicit_deny: false }
    }

    /// For a call that a policy's explicit Deny refused.
    pub(crate) fn explicit_deny(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { is_explicit_deny: true, ..Self::new(Cause::Denied, cause, fix) }
    }

    /// Whether the next attempt may succeed with nothing changed.
    pub(crate) fn is_retryable(&self) -> bool {
        matches!(self.kind, Cause::Failed | Cause::OutOfTime)
    }
}

word_enum! { "kebab-case",
    pub(crate) enum Cause {
        /// IAM, a service control policy or Kubernetes refused the call.
        Denied,
        /// No connection, no answer in time, or the wrong certificate.
        Unreachable,
        /// The source answered with an error, or with something unusable.
        Failed,
        /// The cluster is being created or deleted.
        InTransition,
        /// The run stopped before it got here.
        OutOfTime,
        /// The last reading is too old.
        Stale,
        /// The settings leave this source out.
        Skipped,
    }
}
