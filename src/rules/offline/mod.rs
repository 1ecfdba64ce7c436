//! Runs the rules on a file instead of a scanned cluster.

pub(crate) mod lint;
pub(crate) mod plan_check;

use super::policy::Policy;
use crate::model::{AccountId, Finding, Labels, Principal};

/// The parts of the config that apply when a file is checked.
#[derive(Clone, Copy)]
pub(crate) struct Standards<'a> {
    pub policies: &'a [Policy],
    pub trusted_accounts: &'a [AccountId],
    pub is_trusted_writer: &'a dyn Fn(&Principal) -> bool,
    /// Applies the config's mutes and severities to a finding, given the labels of its cluster.
    pub apply_overrides: &'a dyn Fn(&mut Finding, &Labels),
}

impl Standards<'_> {
    /// The standards that apply when there is no config.
    #[cfg(any(test, fuzzing))]
    pub(crate) const NONE: Self = Self {
        policies: &[],
        trusted_accounts: &[],
        is_trusted_writer: &|_| false,
        apply_overrides: &|_, _| {},
    };
}
