//! Spells a holder's name alike for all scans and clusters, and derives its ID from that.

use crate::access::graph::AssumerKind;
use crate::model::{ClusterArn, Principal, stable_id};

/// Identifies a holder, and is the same for the copies of one role in the accounts of different
/// clusters. Signed sheets hold these IDs, so what they are made of must never change.
pub(super) type HolderId = String;
const HOLDER_ID_LENGTH: usize = 12;

/// Rewrites the cluster's own ARN and account, so that a text reads alike for all the clusters in
/// which it means the same.
pub(super) fn relative(text: &str, cluster: &ClusterArn) -> String {
    let ClusterArn { partition, account, .. } = cluster;
    match text.parse::<Principal>() {
        Ok(own) if own.account == *account => own.short(),
        _ => (text.replace(&cluster.to_string(), "the same cluster"))
            .replace(&format!("account {account}"), "the cluster's account")
            .replace(&format!("arn:{partition}:iam::{account}:"), ""),
    }
}

/// Returns one spelling of a name. A row of aws-auth has a role without its path, and in any letter
/// case.
pub(super) fn plain(name: &str, cluster: &ClusterArn) -> String {
    match name.parse::<Principal>() {
        Ok(it) if it.account != cluster.account => format!("{} {}", it.account, it.short()),
        _ => relative(name, cluster),
    }
    .to_lowercase()
}

pub(super) fn holder_id(
    kind: AssumerKind,
    who: &str,
    role: Option<&str>,
    cluster: &ClusterArn,
) -> HolderId {
    let (kind, who, role) = match (kind, role) {
        // A role is the same holder whether or not its callers were read.
        (AssumerKind::Unknown, Some(role)) => (AssumerKind::Role, role, None),
        _ => (kind, who, role),
    };
    let names = [who, role.unwrap_or_default()].map(|name| plain(name, cluster));
    stable_id(&[&kind.to_string(), &names[0], &names[1]])[..HOLDER_ID_LENGTH].to_owned()
}
