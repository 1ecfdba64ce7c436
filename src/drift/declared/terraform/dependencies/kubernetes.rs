//! Reads a plan's changes to releases that may own aws-auth, to cluster role bindings, and to the
//! roles of node classes.

use serde_json::{Value, json};

use super::change::{Change, mentions_aws_auth};
use crate::drift::declared::fields::text;
use crate::drift::declared::{DependencyKind, PlannedBinding, Release, ReleaseAction};
use crate::model::RbacSubject;
use crate::parse::yaml;

pub(super) fn is_relevant(type_name: &str) -> bool {
    let others = ["helm_release", "argocd_application", "kubernetes_manifest", "kubectl_manifest"];
    others.contains(&type_name) || type_name.starts_with("kubernetes_cluster_role_binding")
}

pub(super) fn read(change: &Change<'_>) -> Vec<DependencyKind> {
    let [before, after] = [&change.before, &change.after].map(|values| object(change, values));
    let either = if before.is_null() { &after } else { &before };
    match either["kind"].as_str() {
        Some("HelmRelease" | "Kustomization" | "Application") => {
            Vec::from_iter(release(change, either).map(DependencyKind::Release))
        }
        Some("EC2NodeClass" | "NodeClass") => {
            let role_name = text(&after["spec"]["role"]);
            Vec::from_iter(role_name.map(|role_name| DependencyKind::InstanceProfile { role_name }))
        }
        Some("ClusterRoleBinding") => bindings(change, &before, &after),
        _ => Vec::new(),
    }
}

/// Converts the resource's values to a Kubernetes object.
fn object(change: &Change<'_>, values: &Value) -> Value {
    let metadata = &values["metadata"][0];
    let named = |kind: &Value| json!({"kind": kind, "metadata": {"name": values["name"]}});
    match change.planned.type_name.as_str() {
        _ if values.is_null() => Value::Null,
        "helm_release" => named(&json!("HelmRelease")),
        "argocd_application" => json!({"kind": "Application", "metadata": metadata}),
        "kubernetes_manifest" => values["manifest"].clone(),
        "kubectl_manifest" => {
            let documents = values["yaml_body"].as_str().map(yaml::documents_as_json);
            documents
                .and_then(|parsed| parsed.ok()?.pop())
                .unwrap_or_else(|| named(&values["kind"]))
        }
        _ => json!({
            "kind": "ClusterRoleBinding", "metadata": metadata,
            "roleRef": values["role_ref"][0], "subjects": values["subject"],
        }),
    }
}

fn release(change: &Change<'_>, object: &Value) -> Option<Release> {
    let mentions_aws_auth = mentions_aws_auth(change.planned);
    let actions = [
        (ReleaseAction::Destroys, change.does("delete")),
        (ReleaseAction::Adopts, mentions_aws_auth && change.after["take_ownership"] == true),
        (ReleaseAction::Updates, change.does("update")),
    ];
    let (action, _) = actions.into_iter().find(|(_, applies)| *applies)?;
    let name = text(&object["metadata"]["name"])?;
    let is_helm = change.is(&["helm_release"]);
    Some(Release { name, is_helm, action, mentions_aws_auth })
}

fn bindings(change: &Change<'_>, before: &Value, after: &Value) -> Vec<DependencyKind> {
    let (old, new) = (binding(before), binding(after));
    if change.writes() && new.is_none() {
        let was_admin = old.is_some_and(|old| old.is_cluster_admin() && !old.subjects.is_empty());
        return Vec::from_iter(was_admin.then_some(DependencyKind::Unsupported));
    }
    if old == new || change.does("forget") {
        return Vec::new();
    }
    let removed = old.map(|old| PlannedBinding { is_removed: true, ..old });
    let all = removed.into_iter().chain(new);
    all.filter(|binding| !binding.subjects.is_empty()).map(DependencyKind::Binding).collect()
}

/// Returns `None` if any part of the binding is known only after apply.
fn binding(object: &Value) -> Option<PlannedBinding> {
    let mut subjects = Vec::new();
    for subject in object["subjects"].as_array()? {
        match subject["kind"].as_str()? {
            "User" => subjects.push(RbacSubject::User(text(&subject["name"])?)),
            "Group" => subjects.push(RbacSubject::Group(text(&subject["name"])?)),
            _ => {}
        }
    }
    let name = text(&object["metadata"]["name"])?;
    let role = text(&object["roleRef"]["name"])?;
    Some(PlannedBinding { name, role, subjects, is_removed: false })
}
