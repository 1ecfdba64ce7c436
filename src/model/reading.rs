//! A reading is the result of reading one source. A failed read is recorded, and is never treated
//! as an empty value.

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
    /// The source answered that the thing does not exist.
    Absent {
        at: Timestamp,
    },
    /// The source was not read, but what it held at an earlier time is known. A copy can raise
    /// findings. It still counts as a gap, because it proves nothing about the present.
    Copy {
        at: Timestamp,
        /// This is `None` if the thing did not exist at that time.
        value: Option<T>,
        /// Where the copy came from. The text completes the phrase "taken from …".
        origin: String,
        unread: Unread,
    },
    Unread(Unread),
}

impl<T> Reading<T> {
    /// Returns the reading of a source that did not exist when a snapshot was taken.
    pub(super) fn not_in_earlier_release() -> Self {
        Self::Unread(Unread::new(
            Cause::Skipped,
            "the snapshot is from an earlier release, which did not read this source",
            "Take the snapshot again with this release.",
        ))
    }

    /// Returns the value that was read, or else the value of a copy. `Ok(None)` means that the
    /// thing does not exist.
    pub(crate) fn live_or_copy(&self) -> Result<Option<&T>, &Unread> {
        match self {
            Self::Copy { value, .. } => Ok(value.as_ref()),
            _ => self.live(),
        }
    }

    /// Returns the value only if the source itself was read, so a copy gives an error. `Ok(None)`
    /// means that the thing does not exist.
    pub(crate) fn live(&self) -> Result<Option<&T>, &Unread> {
        match self {
            Self::Read { value, .. } => Ok(Some(value)),
            Self::Absent { .. } => Ok(None),
            Self::Copy { unread, .. } | Self::Unread(unread) => Err(unread),
        }
    }

    /// Returns the value that was read or copied, for callers that treat absent and unread alike.
    pub(crate) fn value(&self) -> Option<&T> {
        self.live_or_copy().ok().flatten()
    }

    /// Replaces this reading with `other` if `other` is newer, and returns whether it did. If both
    /// are unread, this one stays.
    pub(crate) fn absorb(&mut self, other: Self, now: Timestamp) -> bool {
        let rank =
            |reading: &Self| (reading.at().map(|at| recency(at, now)), reading.live().is_ok());
        let is_newer = rank(&other) > rank(self);
        if is_newer {
            *self = other;
        }
        is_newer
    }

    /// Returns the time that the reading or copy describes.
    pub(crate) fn at(&self) -> Option<Timestamp> {
        match self {
            Self::Read { at, .. } | Self::Absent { at } | Self::Copy { at, .. } => Some(*at),
            Self::Unread(_) => None,
        }
    }
}

impl<T> Reading<Vec<T>> {
    /// Returns the items that were read or copied. An absent list counts as empty.
    pub(crate) fn items(&self) -> Result<&[T], &Unread> {
        Ok(self.live_or_copy()?.map_or(&[], Vec::as_slice))
    }
}

/// Does what [`Reading::absorb`] does, for a source that not every scan asks for.
pub(super) fn absorb_optional<T>(
    ours: &mut Option<Reading<T>>,
    theirs: Option<Reading<T>>,
    now: Timestamp,
) -> bool {
    match (ours, theirs) {
        (_, None) => false,
        (Some(ours), Some(theirs)) => ours.absorb(theirs, now),
        (ours @ None, theirs) => {
            *ours = theirs;
            true
        }
    }
}

/// Returns a sort key that puts later times last, except that a time in the future comes first.
pub(super) fn recency(at: Timestamp, now: Timestamp) -> (bool, Timestamp) {
    (!is_in_future(at, now), at)
}

/// The most that the clocks of two healthy machines are expected to differ.
pub(crate) const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

/// Whether `at` is further ahead of `now` than clock skew can explain. The real time of such a
/// reading is unknown, so it never takes precedence over another reading.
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

    /// Describes a call that an explicit Deny in a policy refused.
    pub(crate) fn explicit_deny(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { is_explicit_deny: true, ..Self::new(Cause::Denied, cause, fix) }
    }

    /// Whether the next attempt may succeed even if nobody changes anything.
    pub(crate) fn is_retryable(&self) -> bool {
        matches!(self.kind, Cause::Failed | Cause::OutOfTime)
    }
}

word_enum! { "kebab-case",
    pub(crate) enum Cause {
        /// IAM, a service control policy or Kubernetes refused the call.
        Denied,
        /// The connection failed or timed out, or the server had the wrong certificate.
        Unreachable,
        /// The source answered with an error, or with something unusable.
        Failed,
        /// The cluster is being created or deleted.
        InTransition,
        /// The run ran out of time before it could read this source.
        OutOfTime,
        /// The last reading is too old.
        Stale,
        /// The settings leave this source out.
        Skipped,
        /// The source was read, but it leaves a question open.
        Undecided,
    }
}
