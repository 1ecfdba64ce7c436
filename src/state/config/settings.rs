//! The part of the settings that an evaluation needs.

use jiff::SignedDuration;

use super::overrides::Overrides;
use super::routing::Routing;
use crate::model::AccountId;
use crate::rules::policy::Policy;

/// The settings that decide findings and alerts.
#[derive(Debug)]
pub(crate) struct Config {
    pub overrides: Overrides,
    /// `None` without a config file.
    pub policies: Option<Vec<Policy>>,
    pub routing: Routing,
    pub trusted_accounts: Vec<AccountId>,
    pub lapse_after: Option<SignedDuration>,
    pub summary_every: Option<SignedDuration>,
    /// Where the state is, for the commands in fixes and messages.
    pub state: Option<String>,
}

impl Config {
    pub(crate) fn policies(&self) -> &[Policy] {
        self.policies.as_deref().unwrap_or_default()
    }
}
