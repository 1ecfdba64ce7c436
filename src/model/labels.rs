//! Labels are the facts about a cluster that a filter can select it by.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{AccountId, Candidate, Cluster, ClusterArn, Snapshot, is_default};

/// A cluster's name, organizational units and tags. By default, none of them is known.
#[derive(Debug, Clone, Default)]
pub(crate) struct Labels {
    pub arn: Option<ClusterArn>,
    /// A Terraform plan may give the name without the ARN.
    pub name: Option<String>,
    /// The organization's root and the units above the account. Every account is under the root, so
    /// an empty list means that the units were not read.
    pub units: Vec<String>,
    pub tags: Option<Tags>,
}

/// The organizational units and cluster tags of an alert's subject, on which routes match.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RoutingLabels {
    pub units: Vec<String>,
    pub tags: BTreeMap<String, String>,
}

/// Names the organizational units above an account. The root is left out, because every account is
/// under it, and an ID stands in for a name that was not read.
pub(crate) fn named_units<'a>(
    ids: &'a [String],
    names: Option<&'a BTreeMap<String, String>>,
) -> impl Iterator<Item = &'a String> {
    let units = ids.iter().filter(|id| !id.starts_with("r-"));
    units.map(move |id| names.and_then(|names| names.get(id)).unwrap_or(id))
}

impl RoutingLabels {
    /// Returns what a route's filter is asked about, for a subject in this account.
    pub(crate) fn of(&self, account: impl Into<Option<AccountId>>) -> Candidate<'_> {
        let (account, tags) = (account.into(), Some(&self.tags));
        Candidate { account, units: &self.units, tags, ..Candidate::default() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tags {
    pub known: BTreeMap<String, String>,
    /// Whether a plan adds other tags, which are known only after apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_more: bool,
}

impl From<BTreeMap<String, String>> for Tags {
    fn from(known: BTreeMap<String, String>) -> Self {
        Self { known, has_more: false }
    }
}

impl Labels {
    /// Returns the labels that follow from the ARN alone. The tags stay unknown.
    pub(crate) fn of_arn(arn: &ClusterArn, fleet: &Snapshot) -> Self {
        let units = fleet.units_of(arn.account).to_vec();
        Self { arn: Some(arn.clone()), name: Some(arn.name.clone()), units, tags: None }
    }

    pub(crate) fn of(cluster: &Cluster, fleet: &Snapshot) -> Self {
        let tags = cluster.details.value().map(|details| details.tags.clone().into());
        Self { tags, ..Self::of_arn(&cluster.arn, fleet) }
    }
}

impl<'a> From<&'a Labels> for Candidate<'a> {
    fn from(labels: &'a Labels) -> Self {
        Self {
            name: labels.name.as_deref(),
            units: &labels.units,
            tags: labels.tags.as_ref().map(|tags| &tags.known),
            may_have_more_tags: labels.tags.as_ref().is_some_and(|tags| tags.has_more),
            ..labels.arn.as_ref().map(Self::from).unwrap_or_default()
        }
    }
}
