//! A gap records a source that the auditor could not read, and why.

use serde::{Deserialize, Serialize};

use super::{
    AccountId, Cause, ClusterArn, GapEffect, MuteNote, Source, Unread, is_default, stable_id,
};

/// A source that was not read. A gap is never a finding, and never a clean result.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub account: Option<AccountId>,
    pub region: Option<String>,
    pub cluster: Option<ClusterArn>,
    /// The file or prefix, for a gap in one of the auditor's own inputs. For a change in a plan, it
    /// is the resource's address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    pub source: Source,
    pub kind: Cause,
    pub cause: String,
    #[serde(rename = "cure")]
    pub fix: String,
    /// Whether a policy's explicit Deny refused the call, as opposed to a missing Allow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_explicit_deny: bool,
    /// Whether the gap hides who has access. Such a gap gives exit code 3 unless it is accepted.
    pub essential: bool,
    /// This is set if the config accepts the gap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<MuteNote>,
}

impl Gap {
    /// Returns a gap that belongs to no account.
    pub(crate) fn new(source: Source, unread: &Unread) -> Self {
        Self {
            account: None,
            region: None,
            cluster: None,
            input: None,
            source,
            kind: unread.kind,
            cause: unread.cause.clone(),
            fix: unread.fix.clone(),
            is_explicit_deny: unread.is_explicit_deny,
            essential: source.is_essential(),
            accepted: None,
        }
    }

    pub(crate) fn in_input(input: &impl ToString, source: Source, unread: &Unread) -> Self {
        Self { input: Some(input.to_string()), ..Self::new(source, unread) }
    }

    pub(crate) fn in_account(account: AccountId, source: Source, unread: &Unread) -> Self {
        Self { account: Some(account), ..Self::new(source, unread) }
    }

    pub(crate) fn in_cluster(cluster: &ClusterArn, source: Source, unread: &Unread) -> Self {
        Self {
            region: Some(cluster.region.clone()),
            cluster: Some(cluster.clone()),
            ..Self::in_account(cluster.account, source, unread)
        }
    }

    /// Hashes only the location and the source, so that a gap keeps its ID when its cause changes.
    pub(crate) fn id(&self) -> String {
        let location = self.input.clone().unwrap_or_else(|| self.location());
        stable_id(&["gap", &location, &self.source.to_string()])
    }

    pub(super) fn is_denied_region(&self) -> bool {
        self.source == Source::Region && self.is_explicit_deny
    }

    /// Whether this is the one gap for all denied Regions, and `old` is a gap that it stands for.
    pub(crate) fn replaces(&self, old: &Self) -> bool {
        self.is_denied_region() && self.account.is_none() && old.is_denied_region()
    }

    /// Names the cluster, or else the account and Region, as far as the gap has them.
    pub(crate) fn location(&self) -> String {
        match (&self.cluster, self.account, &self.region) {
            (Some(cluster), ..) => cluster.to_string(),
            (None, Some(account), Some(region)) => format!("account {account}, {region}"),
            (None, Some(account), None) => format!("account {account}"),
            (None, None, _) => "the audit".to_owned(),
        }
    }

    /// Whether the gap hides who has access, or is in one of the auditor's own inputs. A cluster
    /// that is being created or deleted is routine, and raises no alert.
    pub(crate) fn is_worth_an_alert(&self) -> bool {
        let is_own_input = self.source.gap_effect() == GapEffect::AlertsAtOnce;
        (self.essential || is_own_input) && self.kind != Cause::InTransition
    }

    pub(crate) fn blocks_all_clear(&self) -> bool {
        self.essential && self.accepted.is_none()
    }
}
