//! Checks that the sources that a verdict or a plan depends on were read.

use std::collections::{BTreeMap, BTreeSet};

use crate::access::{Access, Existence};
use crate::model::{AccountId, Cluster, Principal, PrincipalKind, Snapshot, Source, Unread};

const NAMES_SHOWN: usize = 3;

pub(super) fn describe(source: Source, unread: &Unread) -> String {
    format!("{source} could not be read: {}. {}", unread.cause.trim_end_matches('.'), unread.fix)
}

/// Describes each source that every verdict and plan needs, and that was not read live. A copy does
/// not count.
pub(super) fn unread_sources(cluster: &Cluster, access: &Access) -> Vec<String> {
    let entries = cluster.entries.live().err().filter(|_| access.mode.uses_entries());
    let aws_auth = cluster.aws_auth.live().err().or(access.aws_auth.as_ref().err());
    let sources = [
        (Source::Cluster, cluster.details.live().err()),
        (Source::AccessEntries, entries),
        (Source::AwsAuth, aws_auth),
        (Source::NodeGroups, cluster.node_groups.live().err()),
        (Source::FargateProfiles, cluster.fargate_profiles.live().err()),
    ];
    sources.into_iter().filter_map(|(source, why)| Some(describe(source, why?))).collect()
}

/// Whether the principal may have been deleted or recreated in IAM without the scan seeing it. That
/// can happen only to a role or an IAM user.
pub(super) fn is_unverified(principal: &Principal, existence: &Existence) -> bool {
    !existence.is_known() && matches!(principal.kind, PrincipalKind::Role | PrincipalKind::User)
}

/// The principals whose existence IAM could not confirm, by account.
#[derive(Debug, Default)]
pub(super) struct Unverified(BTreeMap<AccountId, BTreeSet<String>>);

impl Unverified {
    pub(super) fn add(&mut self, principal: &Principal) {
        self.0.entry(principal.account).or_default().insert(principal.short());
    }

    pub(super) fn has_account(&self, account: AccountId) -> bool {
        self.0.contains_key(&account)
    }

    pub(super) fn describe(&self, fleet: &Snapshot) -> Vec<String> {
        self.0.iter().map(|(account, names)| describe_account(*account, names, fleet)).collect()
    }
}

fn describe_account(account: AccountId, names: &BTreeSet<String>, fleet: &Snapshot) -> String {
    let mut shown: Vec<_> = names.iter().take(NAMES_SHOWN).cloned().collect();
    if names.len() > NAMES_SHOWN {
        shown.push(format!("{} more", names.len() - NAMES_SHOWN));
    }
    let why = match fleet.accounts.get(&account).map(|account| account.iam.live()) {
        Some(Err(unread)) => describe(Source::Iam, unread),
        Some(Ok(_)) => {
            "IAM and the cluster were read at different times. Scan both in one run.".to_owned()
        }
        None => format!(
            "That account was not scanned. Scan it too (--account {account}). If you cannot, \
             create the entry by hand, have its owner sign in, remove its aws-auth row, and keep \
             an admin in an account that you do scan."
        ),
    };
    format!(
        "Only the IAM of account {account} can show that an entry works for {}. {why}",
        shown.join(", ")
    )
}
