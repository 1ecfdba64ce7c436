//! Recognises the roles of nodes that EKS does not list: those of Karpenter, and of Auto Mode's
//! custom node classes.

use super::RuleContext;
use crate::access::trust::Callers;
use crate::access::{Grant, StandardGrant};
use crate::model::{AccessPolicy, Cluster, Identity, Principal};

/// Karpenter's CloudFormation template, eksctl and the usual Terraform modules name the node role
/// with one of these, and then the cluster's name.
const KARPENTER_PREFIXES: [&str; 3] =
    ["KarpenterNodeRole-", "eksctl-KarpenterNodeRole-", "Karpenter-"];

/// Lists the roles that EC2 can assume and that are named like this cluster's Karpenter node role.
pub(crate) fn karpenter_roles(cx: &RuleContext<'_>) -> Vec<Identity> {
    let cluster = &cx.cluster.arn;
    let account = cx.fleet.accounts.get(&cluster.account);
    let Some(iam) = account.and_then(|account| account.iam.value()) else { return Vec::new() };
    let named = KARPENTER_PREFIXES.iter().flat_map(|prefix| {
        let stem = format!("{prefix}{}", cluster.name);
        // Terraform ends a name with a long number. Any other ending may be part of the name of
        // another cluster.
        let is_generated = |end: &str| end.len() > 20 && end.bytes().all(|c| c.is_ascii_hexdigit());
        let fits = |role: &Identity| {
            let rest = role.arn.name.get(stem.len()..).unwrap_or_default();
            rest.is_empty() || rest.strip_prefix('-').is_some_and(is_generated)
        };
        iam.roles_starting_with(&stem).filter(fits).collect::<Vec<_>>()
    });
    let trusts_ec2 = |role: &Identity| {
        let policy = cx.analysis.graph.trust.policy(&role.arn);
        policy.known_trustees().iter().any(|trustee| match &trustee.callers {
            Callers::Service { name } => name.starts_with("ec2."),
            _ => false,
        })
    };
    named.filter(trusts_ec2).collect()
}

/// Whether the role may instead serve a cluster of the same name in another Region.
pub(crate) fn may_be_for_namesake(cx: &RuleContext<'_>, role: &Principal) -> bool {
    let own = &cx.cluster.arn;
    let is_namesake = |other: &&Cluster| {
        other.arn != *own && (other.arn.account, &other.arn.name) == (own.account, &own.name)
    };
    let has_role = |other: &Cluster| {
        let mut entries = other.entries.items().unwrap_or_default().iter();
        let mut texts = other.aws_auth.value().into_iter().flat_map(|map| map.data.values());
        entries.any(|entry| entry.principal.key() == role.key())
            || texts.any(|text| text.contains(&role.name))
    };
    cx.fleet.clusters.iter().filter(is_namesake).any(has_role)
}

/// Whether Auto Mode is on, and the grant has its nodes' policy and none that nodes do not get.
pub(crate) fn is_meant_for_auto_mode(cx: &RuleContext<'_>, grant: &Grant) -> bool {
    let details = cx.cluster.details.value();
    details.is_some_and(|details| details.auto_mode || details.auto_mode_node_role.is_some())
        && grant.policies.iter().any(|policy| policy.name == AccessPolicy::auto_node().name)
        && grant.policies.iter().all(|policy| StandardGrant::Node.has_policy(policy))
}
