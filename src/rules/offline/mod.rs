//! Runs the rules on a file instead of a scanned cluster.

pub(crate) mod lint;
pub(crate) mod plan_check;

use super::policy::Policy;
use crate::model::{AccountId, Finding, Labels};

/// What the config says about a file's findings.
#[derive(Clone, Copy)]
pub(crate) struct Standards<'a> {
    pub policies: &'a [Policy],
    pub trusted_accounts: &'a [AccountId],
    /// Mutes and severities, which may depend on the finding's cluster.
    pub apply_overrides: &'a dyn Fn(&mut Finding, &Labels),
}

impl Standards<'_> {
    /// Without a config.
    #[cfg(any(test, fuzzing))]
    pub(crate) const NONE: Self =
        Self { policies: &[], trusted_accounts: &[], apply_overrides: &|_, _| {} };
}
