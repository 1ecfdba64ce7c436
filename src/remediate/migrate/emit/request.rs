//! Builds the JSON of the requests that a plan makes to EKS and Kubernetes.

use serde_json::{Value, json};

use crate::access::Limit;
use crate::access::RBAC;
use crate::model::{
    AccessEntry, AccessPolicy, Binding, EntryType, PolicyScope, RbacSubject, RoleRef,
};

/// Returns the username to send to EKS, or `None` if EKS picks the username or would refuse this
/// one.
pub(super) fn chosen_username(entry: &AccessEntry) -> Option<&str> {
    let is_chosen = entry.entry_type == EntryType::Standard
        && !entry.username.is_empty()
        && entry.username != entry.principal.default_username()
        && !matches!(Limit::of_username(&entry.username), Some(Limit::ReservedUsername(_)));
    is_chosen.then_some(&entry.username)
}

/// Returns the groups to send to EKS. There are none unless the entry is `STANDARD`, because EKS
/// picks the groups of other types.
pub(super) fn chosen_groups(entry: &AccessEntry) -> &[String] {
    if entry.entry_type == EntryType::Standard { &entry.groups } else { &[] }
}

/// Builds the input of `CreateAccessEntry`. An extra `policies` field holds the input of each
/// `AssociateAccessPolicy` call.
pub(crate) fn entry(entry: &AccessEntry, partition: &str) -> Value {
    let mut input = json!({ "principalArn": entry.principal, "type": entry.entry_type });
    if let Some(username) = chosen_username(entry) {
        input["username"] = username.into();
    }
    if let groups @ [_, ..] = chosen_groups(entry) {
        input["kubernetesGroups"] = groups.into();
    }
    input["policies"] =
        entry.policies.iter().map(|policy| association(policy, partition)).collect();
    input
}

fn association(policy: &AccessPolicy, partition: &str) -> Value {
    let scope = match &policy.scope {
        PolicyScope::Cluster => json!({ "type": "cluster" }),
        PolicyScope::Namespaces(names) => json!({ "type": "namespace", "namespaces": names }),
    };
    json!({ "policyArn": policy.arn(partition), "accessScope": scope })
}

pub(crate) fn binding(binding: &Binding) -> Value {
    let named = |kind: &str, name: &str| json!({ "apiGroup": RBAC, "kind": kind, "name": name });
    let subjects = binding.subjects.iter().map(|subject| match subject {
        RbacSubject::User(name) => named("User", name),
        RbacSubject::Group(name) => named("Group", name),
    });
    let mut metadata = json!({ "name": binding.name });
    if let Some(namespace) = &binding.namespace {
        metadata["namespace"] = namespace.as_str().into();
    }
    json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": if binding.namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
        "metadata": metadata,
        "roleRef": match &binding.role {
            RoleRef::Role(name) => named("Role", name),
            RoleRef::ClusterRole(name) => named("ClusterRole", name),
        },
        "subjects": subjects.collect::<Value>(),
    })
}
