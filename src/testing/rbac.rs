//! Roles and bindings, for `Cluster::rbac`.

use std::sync::Arc;

use super::owned;
use crate::model::{Binding, PolicyRule, Rbac, RbacSubject, RoleRef, ServiceAccounts};

#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    User(&'a str),
    Group(&'a str),
    /// Its namespace and name.
    ServiceAccount(&'a str, &'a str),
}

#[derive(Clone)]
pub(crate) enum Object {
    /// With no namespace, a ClusterRole.
    Role {
        namespace: Option<String>,
        name: String,
        rules: Vec<PolicyRule>,
    },
    Binding(Binding),
}

pub(crate) fn rule(groups: &[&str], resources: &[&str], verbs: &[&str]) -> PolicyRule {
    let (api_groups, resources, verbs) = (owned(groups), owned(resources), owned(verbs));
    PolicyRule { verbs, api_groups, resources, ..PolicyRule::default() }
}

/// Limits a rule to the objects with these names.
pub(crate) fn named(rule: PolicyRule, names: &[&str]) -> PolicyRule {
    PolicyRule { resource_names: owned(names), ..rule }
}

pub(crate) fn url_rule(urls: &[&str], verbs: &[&str]) -> PolicyRule {
    PolicyRule { verbs: owned(verbs), non_resource_urls: owned(urls), ..PolicyRule::default() }
}

pub(crate) fn cluster_role(name: &str, rules: &[PolicyRule]) -> Object {
    Object::Role { namespace: None, name: name.to_owned(), rules: rules.to_vec() }
}

pub(crate) fn role(namespace: &str, name: &str, rules: &[PolicyRule]) -> Object {
    Object::Role { namespace: Some(namespace.into()), name: name.into(), rules: rules.to_vec() }
}

/// Binds a group to a ClusterRole everywhere. The binding has the group's name.
pub(crate) fn bind(group: &str, cluster_role: &str) -> Object {
    cluster_role_binding(group, cluster_role, Subject::Group(group))
}

pub(crate) fn cluster_role_binding(name: &str, cluster_role: &str, subject: Subject) -> Object {
    binding(None, name, RoleRef::ClusterRole(cluster_role.to_owned()), subject)
}

/// `kind` is `Role` or `ClusterRole`.
pub(crate) fn role_binding(
    namespace: &str,
    name: &str,
    kind: &str,
    role: &str,
    subject: Subject,
) -> Object {
    let refer = if kind == "Role" { RoleRef::Role } else { RoleRef::ClusterRole };
    binding(Some(namespace.to_owned()), name, refer(role.to_owned()), subject)
}

fn binding(namespace: Option<String>, name: &str, role: RoleRef, subject: Subject) -> Object {
    let subjects = vec![match subject {
        Subject::User(name) => RbacSubject::User(name.to_owned()),
        Subject::Group(name) => RbacSubject::Group(name.to_owned()),
        Subject::ServiceAccount(namespace, name) => {
            RbacSubject::User(format!("system:serviceaccount:{namespace}:{name}"))
        }
    }];
    Object::Binding(Binding { name: name.to_owned(), namespace, subjects, role, rules: Vec::new() })
}

/// A short version of the roles and bindings that every cluster has.
pub(super) fn defaults() -> Vec<Object> {
    let read = ["get", "list", "watch"];
    let write = ["get", "list", "watch", "create", "update", "patch", "delete"];
    let view = rule(&["", "apps"], &["pods", "services", "configmaps", "deployments"], &read);
    let edit =
        rule(&["", "apps"], &["pods", "services", "configmaps", "deployments", "secrets"], &write);
    let roles = rule(&["rbac.authorization.k8s.io"], &["roles", "rolebindings"], &write);
    let reviews = rule(&["authorization.k8s.io"], &["selfsubjectaccessreviews"], &["create"]);
    let everyone = Subject::Group("system:authenticated");
    vec![
        cluster_role("cluster-admin", &[rule(&["*"], &["*"], &["*"]), url_rule(&["*"], &["*"])]),
        cluster_role("admin", &[edit.clone(), roles]),
        cluster_role("edit", &[edit]),
        cluster_role("view", &[view]),
        cluster_role("system:basic-user", &[reviews]),
        cluster_role("system:discovery", &[url_rule(&["/api", "/apis", "/version"], &["get"])]),
        cluster_role_binding("cluster-admin", "cluster-admin", Subject::Group("system:masters")),
        cluster_role_binding("system:basic-user", "system:basic-user", everyone),
        cluster_role_binding("system:discovery", "system:discovery", everyone),
    ]
}

/// Gives each binding the rules of the last role with the name that it refers to.
pub(super) fn join(objects: &[Object], service_accounts: ServiceAccounts) -> Rbac {
    let rules_of = |binding: &Binding| {
        let wanted = match &binding.role {
            RoleRef::Role(name) => (&binding.namespace, name),
            RoleRef::ClusterRole(name) => (&None, name),
        };
        objects.iter().rev().find_map(|object| match object {
            Object::Role { namespace, name, rules } if (namespace, name) == wanted => {
                Some(rules.clone())
            }
            _ => None,
        })
    };
    let mut bindings = Vec::new();
    for object in objects {
        if let Object::Binding(binding) = object {
            let rules = rules_of(binding).unwrap_or_default();
            bindings.push(Arc::new(Binding { rules, ..binding.clone() }));
        }
    }
    if service_accounts == ServiceAccounts::Unread {
        bindings.retain(|it| !it.subjects[0].to_string().starts_with("service account"));
    }
    bindings.sort_by_key(|binding| (binding.namespace.clone(), binding.name.clone()));
    Rbac { bindings, service_accounts }
}
