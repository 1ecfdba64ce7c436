//! Reads a plan's Pod Identity associations and OIDC providers, and what makes EKS create entries
//! with a cluster.

use serde::Deserialize;
use serde_json::Value;

use super::change::Change;
use crate::drift::declared::fields::text;
use crate::drift::declared::{ClusterHint, Dependency, DependencyKind, Edit};
use crate::model::{OidcProvider, PodIdentity, Principal};

const CLUSTER: &str = "aws_eks_cluster";
const POD_IDENTITY: &str = "aws_eks_pod_identity_association";
const OIDC_PROVIDER: &str = "aws_eks_identity_provider_config";

pub(super) fn is_relevant(type_name: &str) -> bool {
    [CLUSTER, POD_IDENTITY, OIDC_PROVIDER].contains(&type_name)
}

/// `caller` is whoever made the plan.
pub(super) fn read(change: &Change<'_>, caller: Option<&Principal>) -> Vec<Dependency> {
    let values = if change.writes() { &change.after.known } else { &change.before };
    let name = &values[if change.is(&[CLUSTER]) { "name" } else { "cluster_name" }];
    let arn = values["arn"].as_str().filter(|_| change.is(&[CLUSTER]));
    let cluster = ClusterHint::new(text(name), text(&values["region"]), arn);
    let mut found = if change.is(&[CLUSTER]) {
        of_cluster(change, caller)
    } else {
        let needed = ["/namespace", "/service_account", "/role_arn", "/target_role_arn", "/oidc"];
        if let Some(obstacle) = change.unknown_among(&needed) {
            return vec![obstacle];
        }
        let read = |values| Vec::from_iter(pod_identity(values).or_else(|| oidc_provider(values)));
        let edits = change.edits(read(&change.before), read(&change.after.known)).into_iter();
        let changed = edits.filter(|(edit, _)| *edit != Edit::Keep);
        changed.map(|(edit, kind)| change.edit(edit, kind)).collect()
    };
    for dependency in &mut found {
        dependency.cluster = cluster.clone();
    }
    found
}

fn of_cluster(change: &Change<'_>, caller: Option<&Principal>) -> Vec<Dependency> {
    let auto_mode = |values: &Value| {
        let compute = &values["compute_config"][0];
        let has_pools = compute["node_pools"].as_array().is_some_and(|all| !all.is_empty());
        let node_role = principal(&compute["node_role_arn"]).filter(|_| has_pools);
        DependencyKind::AutoMode { is_enabled: compute["enabled"] == true, node_role }
    };
    let after = auto_mode(&change.after.known);
    let is_changed = change.writes() && after != auto_mode(&change.before);
    let creator = caller.filter(|_| change.does("create")).cloned();
    let creator = creator.map(|principal| DependencyKind::Creator { principal });
    let kinds = is_changed.then_some(after).into_iter().chain(creator);
    let unknown = change.after.known["compute_config"][0]["enabled"] == true;
    let unknown = change.unknown_among(&["/compute_config/0/node_role_arn"]).filter(|_| unknown);
    kinds.map(|kind| change.edit(Edit::Write, kind)).chain(unknown).collect()
}

fn principal(arn: &Value) -> Option<Principal> {
    arn.as_str()?.parse().ok()
}

fn pod_identity(values: &Value) -> Option<DependencyKind> {
    Some(DependencyKind::PodIdentity(PodIdentity {
        namespace: text(&values["namespace"])?,
        service_account: text(&values["service_account"])?,
        role: principal(&values["role_arn"])?,
        target_role: principal(&values["target_role_arn"]),
        has_session_tags: values["disable_session_tags"] != true,
    }))
}

fn oidc_provider(values: &Value) -> Option<DependencyKind> {
    let oidc = &values["oidc"][0];
    Some(DependencyKind::OidcProvider(OidcProvider {
        name: text(&oidc["identity_provider_config_name"])?,
        issuer_url: text(&oidc["issuer_url"])?,
        client_id: text(&oidc["client_id"])?,
        username_claim: text(&oidc["username_claim"]),
        username_prefix: text(&oidc["username_prefix"]),
        groups_claim: text(&oidc["groups_claim"]),
        groups_prefix: text(&oidc["groups_prefix"]),
        required_claims: Deserialize::deserialize(&oidc["required_claims"]).unwrap_or_default(),
        status: "ACTIVE".to_owned(),
    }))
}
