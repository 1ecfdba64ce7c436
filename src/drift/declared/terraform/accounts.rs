//! Finds the account in which each configuration of the AWS provider works, and who calls it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::Value;

use super::configuration::Configuration;
use super::raw::scalar;
use super::resource_change::ResourceChange;
use crate::drift::declared::Home;
use crate::model::Principal;

/// The ARNs of these resources are always in the provider's account.
const OWN_TYPES: [&str; 2] = ["aws_iam_", "aws_eks_"];

pub(super) struct Accounts<'a> {
    configuration: &'a Configuration<'a>,
    /// Both maps are keyed by the provider's configuration.
    homes: BTreeMap<&'a str, Home>,
    callers: BTreeMap<&'a str, Principal>,
}

impl<'a> Accounts<'a> {
    pub(super) fn new(
        changes: &[ResourceChange<'_>],
        configuration: &'a Configuration<'a>,
    ) -> Self {
        let mut all = Self { configuration, homes: BTreeMap::new(), callers: BTreeMap::new() };
        let (mut providers, mut of_clusters) = (BTreeSet::new(), BTreeSet::new());
        for change in changes {
            let name = change.type_name.as_str();
            let is_caller = name == "aws_caller_identity";
            let is_own = is_caller || OWN_TYPES.iter().any(|start| name.starts_with(start));
            let Some(provider) = is_own.then(|| all.provider_of(change)).flatten() else {
                continue;
            };
            providers.insert(provider);
            of_clusters.extend(name.starts_with("aws_eks_").then_some(provider));
            if is_caller || (change.mode != "data" && !all.homes.contains_key(provider)) {
                let values: Value = scalar(change.change.before).unwrap_or_default();
                let arn = values["arn"].as_str().or(values["access_entry_arn"].as_str());
                all.homes.extend(arn.and_then(Home::of_arn).map(|home| (provider, home)));
                let caller = arn.filter(|_| is_caller).and_then(Principal::of_caller);
                all.callers.extend(caller.map(|caller| (provider, caller)));
            }
        }
        let own = if of_clusters.is_empty() { providers } else { of_clusters };
        if let Ok(provider) = own.into_iter().exactly_one() {
            all.homes.entry(provider).or_default();
        }
        all
    }

    /// A resource that is destroyed may have left the configuration. Its provider is then known
    /// only if there is just one.
    fn provider_of(&self, change: &ResourceChange<'_>) -> Option<&'a str> {
        if let Some(block) = self.configuration.block(&change.address) {
            return Some(&block.provider_config_key);
        }
        let all = self.configuration.provider_config.iter().filter(|(_, it)| it.name == "aws");
        Some(all.at_most_one().ok()?.map_or("aws", |(key, _)| key))
    }

    pub(super) fn home_of(&self, change: &ResourceChange<'_>) -> Home {
        let home = self.provider_of(change).and_then(|provider| self.homes.get(provider));
        home.cloned().unwrap_or_else(Home::elsewhere)
    }

    pub(super) fn caller_of(&self, change: &ResourceChange<'_>) -> Option<&Principal> {
        self.callers.get(self.provider_of(change)?)
    }
}
