//! An item of `mutes`, which silences the findings that it matches.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::exception::Exception;
use super::muted_principal::MutedPrincipal;
use crate::model::{
    AccountId, Candidate, ClusterFilter, ClusterPattern, Finding, Labels, MuteNote, WhereClause,
};

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "WrittenMute")]
pub(super) struct Mute {
    pub rule: Option<String>,
    pub policy: Option<String>,
    /// Comes from `where`, and is compared with the cluster's labels.
    filter: ClusterFilter,
    /// Comes from `account` and `cluster`, and is compared with the finding's own cluster.
    location: ClusterFilter,
    principal: Option<MutedPrincipal>,
    note: MuteNote,
}

/// Matches a finding if every field that is given does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Mute")]
pub(super) struct WrittenMute {
    rule: Option<String>,
    /// The ID of the policy that it violates.
    policy: Option<String>,
    #[serde(default, rename = "where")]
    #[schemars(with = "WhereClause")]
    filter: ClusterFilter,
    account: Option<AccountId>,
    /// A name or ARN, which takes `*` and `?`.
    #[schemars(with = "Option<String>")]
    cluster: Option<ClusterPattern>,
    /// An ARN, or any other principal as a finding writes it. It takes `*` and `?`.
    #[schemars(with = "Option<String>")]
    principal: Option<MutedPrincipal>,
    reason: String,
    owner: String,
    /// The last day on which it applies, in UTC.
    #[serde(default, deserialize_with = "crate::model::date::optional")]
    expires: Option<Date>,
}

impl From<WrittenMute> for Mute {
    fn from(mute: WrittenMute) -> Self {
        Self {
            rule: mute.rule,
            policy: mute.policy,
            filter: mute.filter,
            location: ClusterFilter {
                accounts: mute.account.map(|account| vec![account]),
                clusters: mute.cluster.map(|cluster| vec![cluster]),
                ..ClusterFilter::default()
            },
            principal: mute.principal,
            note: MuteNote { reason: mute.reason, owner: mute.owner, expires: mute.expires },
        }
    }
}

impl Mute {
    fn matches_principal(&self, finding: &Finding) -> bool {
        let Some(pattern) = &self.principal else { return true };
        finding.principal.as_ref().is_some_and(|text| pattern.matches(text))
    }
}

/// A finding, with the labels of its cluster.
#[derive(Clone, Copy)]
pub(super) struct LabelledFinding<'a> {
    pub finding: &'a Finding,
    pub labels: &'a Labels,
}

impl Exception for Mute {
    type Item<'a> = LabelledFinding<'a>;
    const KEY: &str = "mutes";

    fn matches(&self, LabelledFinding { finding, labels }: Self::Item<'_>) -> bool {
        self.rule.as_ref().is_none_or(|rule| *rule == finding.rule)
            && (self.policy.is_none() || self.policy == finding.policy)
            && self.filter.matches(labels)
            && self
                .location
                .matches(finding.cluster.as_ref().map(Candidate::from).unwrap_or_default())
            && self.matches_principal(finding)
    }

    fn matches_everything(&self) -> bool {
        matches!(self, Self { rule: None, policy: None, principal: None, .. })
            && self.filter.is_everything()
            && self.location.is_everything()
    }

    fn note(&self) -> &MuteNote {
        &self.note
    }
}
