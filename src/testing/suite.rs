//! Defines the types and the clock that the shared builders take from the unit tests.

use std::collections::BTreeSet;

use jiff::Timestamp;

pub(super) use crate::model::Mode;
use crate::model::{SignIn, SignInLog, Source};

/// A scan runs on 1 January 2026, unless a test gives another time.
pub(crate) const NOW: Timestamp = Timestamp::constant(1_767_225_600, 0);

pub(super) fn now() -> Timestamp {
    NOW
}

/// The conditions under which a scan read one cluster, such as the sources that it was denied.
#[derive(Clone, Default)]
pub(crate) struct Conditions {
    pub(super) unread: BTreeSet<Source>,
    pub(super) lacks_service_accounts: bool,
    /// How the API server answered the auditor.
    pub(super) sign_in: Option<SignIn>,
    pub(super) sign_ins: Option<SignInLog>,
}
