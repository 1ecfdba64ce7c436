//! The AWS CLI commands that fixes end with. Each goes to `FindingBuilder::commands`.

use crate::model::{AccessPolicy, ClusterArn, EntryType, Mode, Principal};

pub(crate) const UNDO_OR_ACK: &str = "Undo it, or put it in your declared state. If it was intended, \
    accept it with `eks-access-auditor ack` and this finding's ID.";

fn eks(action: &str, cluster: &ClusterArn, principal: &Principal) -> String {
    // A role's path may hold any printable character, though never the NUL that cannot be quoted.
    let principal = principal.to_string();
    let principal = shlex::try_quote(&principal).unwrap_or_default();
    let ClusterArn { region, name, .. } = cluster;
    format!("aws eks {action} --region {region} --cluster-name {name} --principal-arn {principal}")
}

pub(crate) fn create_entry(
    cluster: &ClusterArn,
    principal: &Principal,
    kind: &EntryType,
) -> String {
    format!("{} --type {kind}", eks("create-access-entry", cluster, principal))
}

pub(crate) fn delete_entry(cluster: &ClusterArn, principal: &Principal) -> String {
    eks("delete-access-entry", cluster, principal)
}

pub(crate) fn make_admin(cluster: &ClusterArn, principal: &Principal) -> String {
    let policy = AccessPolicy::cluster_admin().arn(&cluster.partition);
    let command = eks("associate-access-policy", cluster, principal);
    format!("{command} --policy-arn {policy} --access-scope type=cluster")
}

pub(crate) fn set_mode(ClusterArn { region, name, .. }: &ClusterArn, mode: Mode) -> String {
    format!(
        "aws eks update-cluster-config --region {region} --name {name} --access-config authenticationMode={mode}"
    )
}

pub(crate) fn migrate(cluster: &ClusterArn) -> String {
    format!("eks-access-auditor migrate --snapshot SNAPSHOT.json --cluster {cluster}")
}
