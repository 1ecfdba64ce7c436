//! The inputs that every step of one cluster's evaluation shares.

use jiff::Timestamp;

use super::config::Config;
use crate::model::{Principal, Snapshot};

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub fleet: &'a Snapshot,
    pub config: &'a Config,
    /// The time of the run. For `audit`, this is later than the time of the snapshot.
    pub now: Timestamp,
}

impl Context<'_> {
    pub(super) fn is_emergency_role(&self, who: &Principal) -> bool {
        let roles = &self.config.overrides.emergency_roles;
        !roles.is_empty() && roles.has(who, self.fleet)
    }
}
