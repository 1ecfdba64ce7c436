//! Builds the roles and bindings that `Cluster::rbac` takes.

use std::sync::LazyLock;

use serde_json::{Value, json};

pub(crate) const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    User(&'a str),
    Group(&'a str),
    /// The service account's namespace and name.
    ServiceAccount(&'a str, &'a str),
}

pub(crate) fn rule(groups: &[&str], resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": groups, "resources": resources, "verbs": verbs})
}

/// Limits a rule to the objects with these names.
pub(crate) fn named(mut rule: Value, names: &[&str]) -> Value {
    rule["resourceNames"] = json!(names);
    rule
}

pub(crate) fn cluster_role(name: &str, rules: &[Value]) -> Value {
    object("ClusterRole", None, name, json!({"rules": rules}))
}

pub(crate) fn role(namespace: &str, name: &str, rules: &[Value]) -> Value {
    object("Role", Some(namespace), name, json!({"rules": rules}))
}

/// Binds a group to a ClusterRole everywhere. The binding has the group's name.
pub(crate) fn bind(group: &str, cluster_role: &str) -> Value {
    cluster_role_binding(group, cluster_role, Subject::Group(group))
}

pub(crate) fn cluster_role_binding(name: &str, cluster_role: &str, subject: Subject) -> Value {
    object("ClusterRoleBinding", None, name, binding("ClusterRole", cluster_role, subject))
}

/// `kind` is `Role` or `ClusterRole`.
pub(crate) fn role_binding(
    namespace: &str,
    name: &str,
    kind: &str,
    role: &str,
    subject: Subject,
) -> Value {
    object("RoleBinding", Some(namespace), name, binding(kind, role, subject))
}

fn binding(role_kind: &str, role: &str, subject: Subject) -> Value {
    let subject = match subject {
        Subject::User(name) => json!({"apiGroup": GROUP, "kind": "User", "name": name}),
        Subject::Group(name) => json!({"apiGroup": GROUP, "kind": "Group", "name": name}),
        Subject::ServiceAccount(namespace, name) => {
            json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
        }
    };
    json!({"roleRef": {"apiGroup": GROUP, "kind": role_kind, "name": role}, "subjects": [subject]})
}

fn object(kind: &str, namespace: Option<&str>, name: &str, mut body: Value) -> Value {
    body["apiVersion"] = json!(format!("{GROUP}/v1"));
    body["kind"] = json!(kind);
    body["metadata"] = json!({"name": name, "namespace": namespace});
    body
}

/// A short version of the roles and bindings that every cluster has.
pub(crate) static DEFAULTS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let read = ["get", "list", "watch"];
    let write = ["get", "list", "watch", "create", "update", "patch", "delete"];
    let view = rule(&["", "apps"], &["pods", "services", "configmaps", "deployments"], &read);
    let edit =
        rule(&["", "apps"], &["pods", "services", "configmaps", "deployments", "secrets"], &write);
    let reviews = rule(&["authorization.k8s.io"], &["selfsubjectaccessreviews"], &["create"]);
    let any_url = json!({"nonResourceURLs": ["*"], "verbs": ["*"]});
    let discovery = json!({"nonResourceURLs": ["/api", "/apis", "/version"], "verbs": ["get"]});
    let everyone = Subject::Group("system:authenticated");
    vec![
        cluster_role("cluster-admin", &[rule(&["*"], &["*"], &["*"]), any_url]),
        cluster_role("admin", &[edit.clone(), rule(&[GROUP], &["roles", "rolebindings"], &write)]),
        cluster_role("edit", &[edit]),
        cluster_role("view", &[view]),
        cluster_role("system:basic-user", &[reviews]),
        cluster_role("system:discovery", &[discovery]),
        cluster_role_binding("cluster-admin", "cluster-admin", Subject::Group("system:masters")),
        cluster_role_binding("system:basic-user", "system:basic-user", everyone),
        cluster_role_binding("system:discovery", "system:discovery", everyone),
    ]
});
