//! What the auditor could not read.

use serde::{Deserialize, Serialize};

use super::{AccountId, Cause, ClusterArn, MuteNote, Unread, stable_id, word_enum};

word_enum! { "kebab-case",
    /// Something that the auditor reads.
    pub(crate) enum Source {
        /// The organization's list of accounts.
        Organization,
        /// The auditor's role in an account.
        Account,
        /// An account's list of enabled Regions.
        Regions,
        /// A Region's list of clusters.
        Region,
        /// A cluster's description, with its authentication mode.
        Cluster,
        AccessEntries,
        AwsAuth,
        NodeGroups,
        FargateProfiles,
        Capabilities,
        Rbac,
        Iam,
        /// The files given to `--declared`.
        Declared,
        /// The plan given to `check-plan`.
        Plan,
        /// A snapshot or an exported aws-auth that was to be merged in.
        Snapshot,
        /// The auditor's own record of earlier scans.
        State,
        /// A cluster's audit log, for a copy of aws-auth or the writes to it.
        AuditLog,
        /// A Region's CloudTrail events, for the writes to access entries.
        Cloudtrail,
        /// A cluster's authenticator log, for the last use of each mapping.
        SignIns,
        /// The assignments, groups and users behind Identity Center's roles.
        IdentityCenter,
    }
}

impl Source {
    /// Whether who has access is unknown without it.
    pub(super) fn is_essential(self) -> bool {
        use Source::{AccessEntries, Account, AwsAuth, Cluster, Organization, Plan, Region};
        matches!(
            self,
            Organization
                | Account
                | Self::Regions
                | Region
                | Cluster
                | AccessEntries
                | AwsAuth
                | Plan
        )
    }
}

/// A source that was not read. A gap is never a finding, and never a clean result.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub account: Option<AccountId>,
    pub region: Option<String>,
    pub cluster: Option<ClusterArn>,
    /// The file or prefix, for a gap in one of the auditor's own inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    pub source: Source,
    pub kind: Cause,
    pub cause: String,
    #[serde(rename = "cure")]
    pub fix: String,
    /// Whether the gap hides who has access. Such a gap gives exit code 3 unless it is accepted.
    pub essential: bool,
    /// Present if the config accepts this gap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<MuteNote>,
}

impl Gap {
    /// A gap that belongs to no account.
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

    /// Made of the location and the source, so that a changed cause is still the same gap.
    pub(crate) fn id(&self) -> String {
        let location = self.input.clone().unwrap_or_else(|| self.location());
        stable_id(&["gap", &location, &self.source.to_string()])
    }

    /// Whether it is `old` under another ID: with its file named, or merged with other Regions.
    pub(crate) fn replaces(&self, old: &Self) -> bool {
        match (&self.input, &old.input) {
            (Some(_), None) => (self.source, &self.cause) == (old.source, &old.cause),
            _ => self.is_denied_region() && self.account.is_none() && old.is_denied_region(),
        }
    }

    /// The cluster, or as much of its address as applies.
    pub(crate) fn location(&self) -> String {
        match (&self.cluster, self.account, &self.region) {
            (Some(cluster), ..) => cluster.to_string(),
            (None, Some(account), Some(region)) => format!("account {account}, {region}"),
            (None, Some(account), None) => format!("account {account}"),
            (None, None, _) => "the audit".to_owned(),
        }
    }

    /// Whether it hides access or one of the auditor's own inputs. A cluster in transition is routine.
    pub(crate) fn is_worth_an_alert(&self) -> bool {
        let is_own_input =
            matches!(self.source, Source::State | Source::Declared | Source::Snapshot);
        (self.essential || is_own_input) && self.kind != Cause::InTransition
    }

    pub(crate) fn blocks_all_clear(&self) -> bool {
        self.essential && self.accepted.is_none()
    }
}
