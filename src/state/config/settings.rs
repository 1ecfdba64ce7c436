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

    /// Returns how often a destination gets a summary. Unless `summary_every` is set, only people
    /// for whom some alerts wait get one, weekly.
    pub(crate) fn summary_period(&self, destination: &str) -> Option<SignedDuration> {
        let is_needed = self.state.is_some() && self.routing.needs_summary(destination);
        self.summary_every.or(is_needed.then_some(SignedDuration::from_hours(7 * 24)))
    }

    pub(crate) fn sends_summaries(&self) -> bool {
        self.summary_every.is_some()
            || self.routing.destinations().keys().any(|key| self.summary_period(key).is_some())
    }
}
