//! Reads a plan's changes to RBAC, to releases that may own aws-auth, and to the roles of node
//! classes.

use serde::Deserialize;
use serde_json::{Value, json};

use super::change::{AWS_AUTH, Change, mentions};
use crate::drift::declared::fields::text;
use crate::drift::declared::{
    Dependency, DependencyKind, Edit, Obstacle, PlannedRole, Release, ReleaseAction,
};
use crate::parse::rbac::{BindingObject, RoleObject};
use crate::parse::yaml;

/// The provider's own resource types, each with the kind of its object.
const KINDS: [(&str, &str); 5] = [
    ("kubernetes_cluster_role_binding", "ClusterRoleBinding"),
    ("kubernetes_role_binding", "RoleBinding"),
    ("kubernetes_cluster_role", "ClusterRole"),
    ("kubernetes_role", "Role"),
    ("kubernetes_namespace", "Namespace"),
];

/// The resource types that hold a manifest, each with the attribute that has it.
const MANIFESTS: [(&str, &str); 4] = [
    ("kustomization_resource", "/manifest"),
    ("kubernetes_manifest", "/manifest"),
    ("kubectl_manifest", "/yaml_body"),
    ("k8s_manifest", "/content"),
];

/// The starts of the API groups whose controllers change access: ACK, Crossplane and the
/// authenticator's own.
const CONTROLLERS: [&str; 5] =
    ["eks.services.", "iam.services.", "eks.aws.", "iam.aws.", "iamauthenticator."];

/// The attributes in which a release has its values.
const VALUES: [&str; 8] =
    ["values", "set", "set_list", "set_sensitive", "spec", "manifest", "yaml_body", "content"];

fn find(table: &[(&str, &'static str)], type_name: &str) -> Option<&'static str> {
    let name = type_name.trim_end_matches("_v1");
    table.iter().find(|(listed, _)| *listed == name).map(|(_, value)| *value)
}

pub(super) fn is_relevant(type_name: &str) -> bool {
    ["helm_release", "argocd_application"].contains(&type_name)
        || find(&KINDS, type_name).or(find(&MANIFESTS, type_name)).is_some()
}

pub(super) fn read(change: &Change<'_>) -> Vec<Dependency> {
    // The provider keeps the live object beside the manifest, and only that shows a drift.
    let before = match &change.before["object"] {
        Value::Null => object(change, &change.before),
        live => live.clone(),
    };
    let after = object(change, &change.after.known);
    let either = if before["kind"].is_string() { &before } else { &after };
    let written = |kind| change.edit(Edit::Write, kind);
    let obstacle_if = |applies: bool, obstacle| {
        (applies && change.planned.is_changed()).then(|| change.obstacle(obstacle))
    };
    if is_unreadable(change, either) {
        return Vec::from_iter(obstacle_if(true, Obstacle::ResourceType));
    }
    match either["kind"].as_str() {
        Some("HelmRelease" | "Kustomization" | "Application") => {
            let release = release(change, either).map(|it| written(DependencyKind::Release(it)));
            let binds = VALUES.iter().any(|it| change.before[it] != change.after.known[it])
                && mentions(change.planned, &["cluster-admin", "system:masters", "roleref"]);
            release.into_iter().chain(obstacle_if(binds, Obstacle::Chart)).collect()
        }
        Some("EC2NodeClass" | "NodeClass") => {
            let role = text(&after["spec"]["role"]);
            Vec::from_iter(
                role.map(|role_name| written(DependencyKind::InstanceProfile { role_name })),
            )
        }
        Some("Namespace") => {
            let name = text(&before["metadata"]["name"]).filter(|_| change.does("delete"));
            Vec::from_iter(
                name.map(|name| change.edit(Edit::Remove, DependencyKind::Namespace { name })),
            )
        }
        Some("ClusterRoleBinding" | "RoleBinding" | "ClusterRole" | "Role") => {
            rbac(change, &before, &after)
        }
        Some(_) => Vec::new(),
        None => {
            let manifest = find(&MANIFESTS, &change.planned.type_name);
            Vec::from_iter(manifest.and_then(|pointer| change.unknown_among(&[pointer])))
        }
    }
}

/// Whether the object changes access in a form that no reader knows.
fn is_unreadable(change: &Change<'_>, object: &Value) -> bool {
    let group = object["apiVersion"].as_str().unwrap_or_default();
    let holds_others = matches!(object["kind"].as_str(), Some("List" | "Object"));
    CONTROLLERS.iter().any(|start| group.starts_with(start))
        || (holds_others && mentions(change.planned, &["rbac.authorization"]))
        || (change.is(&["kustomization_resource"]) && object["metadata"]["name"] == "aws-auth")
}

/// Converts the resource's values to a Kubernetes object.
fn object(change: &Change<'_>, values: &Value) -> Value {
    let type_name = change.planned.type_name.as_str();
    let named = |kind: &Value| json!({"kind": kind, "metadata": {"name": values["name"]}});
    match (type_name, find(&MANIFESTS, type_name).and_then(|pointer| values.pointer(pointer))) {
        _ if values.is_null() => Value::Null,
        ("helm_release", _) => named(&json!("HelmRelease")),
        ("argocd_application", _) => {
            json!({"kind": "Application", "metadata": values["metadata"][0]})
        }
        ("kubernetes_manifest", _) => values["manifest"].clone(),
        ("kubectl_manifest" | "k8s_manifest" | "kustomization_resource", body) => {
            let documents = body.and_then(Value::as_str).map(yaml::documents_as_json);
            let first = documents.and_then(|all| all.ok()?.into_iter().find(Value::is_object));
            let mut object = first.unwrap_or_else(|| named(&values["kind"]));
            if let Some(namespace) = text(&values["override_namespace"])
                && let Some(metadata) = object["metadata"].as_object_mut()
            {
                metadata.insert("namespace".to_owned(), namespace.into());
            }
            object
        }
        _ => {
            let rule = |rule: &Value| {
                let list = |field: &str| rule[field].as_array().cloned().unwrap_or_default();
                json!({
                    "verbs": list("verbs"), "apiGroups": list("api_groups"),
                    "resources": list("resources"), "resourceNames": list("resource_names"),
                    "nonResourceURLs": list("non_resource_urls"),
                })
            };
            json!({
                "kind": find(&KINDS, type_name), "metadata": values["metadata"][0],
                "roleRef": values["role_ref"][0], "subjects": values["subject"],
                "rules": values["rule"].as_array().map(|all| all.iter().map(rule).collect::<Value>()),
                "aggregationRule": values["aggregation_rule"][0],
            })
        }
    }
}

fn release(change: &Change<'_>, object: &Value) -> Option<Release> {
    let mentions_aws_auth = mentions(change.planned, AWS_AUTH);
    let actions = [
        (ReleaseAction::Destroys, change.does("delete")),
        (
            ReleaseAction::Adopts,
            change.writes() && mentions_aws_auth && change.after.known["take_ownership"] == true,
        ),
        (ReleaseAction::Updates, change.does("update")),
    ];
    let (action, _) = actions.into_iter().find(|(_, applies)| *applies)?;
    let name = text(&object["metadata"]["name"])?;
    let is_helm = change.is(&["helm_release"]);
    Some(Release { name, is_helm, action, mentions_aws_auth })
}

fn rbac(change: &Change<'_>, before: &Value, after: &Value) -> Vec<Dependency> {
    let is_gathered = after["aggregationRule"].is_object();
    let subjects = 0..change.after.known["subject"].as_array().map_or(0, Vec::len);
    let of_subjects: Vec<_> = subjects
        .flat_map(|at| ["kind", "name", "namespace"].map(|field| format!("/subject/{at}/{field}")))
        .collect();
    let mut needed = vec!["/metadata/0/namespace", "/metadata/0/labels", "/role_ref/0/name"];
    needed.extend(["/role_ref/0/kind", "/manifest", "/yaml_body", "/content"]);
    needed.extend(change.after.is_unknown("/subject").then_some("/subject"));
    needed.extend((!is_gathered).then_some("/rule"));
    needed.extend(of_subjects.iter().map(String::as_str));
    if let Some(obstacle) = change.unknown_among(&needed) {
        return vec![obstacle];
    }
    // Kubernetes keeps the gathered rules of a ClusterRole while its selectors stay the same.
    let has_new_selectors = is_gathered && before["aggregationRule"] != after["aggregationRule"];
    let old = role_or_binding(change, before);
    let mut new = role_or_binding(change, after);
    if let Some(DependencyKind::Role(role)) = new.as_mut().filter(|_| is_gathered) {
        role.rules = match &old {
            Some(DependencyKind::Role(old)) if !has_new_selectors => old.rules.clone(),
            _ => None,
        };
    }
    let has_subjects = after["subjects"].as_array().is_some_and(|all| !all.is_empty());
    if change.writes() && new.is_none() && (has_subjects || !after["roleRef"].is_object()) {
        return vec![change.obstacle(Obstacle::ResourceType)];
    }
    let edits = change.edits(Vec::from_iter(old), Vec::from_iter(new));
    edits.into_iter().map(|(edit, kind)| change.edit(edit, kind)).collect()
}

/// Returns `None` for a binding without subjects.
fn role_or_binding(change: &Change<'_>, object: &Value) -> Option<DependencyKind> {
    let kind = object["kind"].as_str()?;
    let metadata = &object["metadata"];
    let namespace = text(&metadata["namespace"]).unwrap_or_else(|| "default".to_owned());
    let labels = metadata["labels"].as_object().into_iter().flatten();
    let labels = labels.filter(|(key, value)| key.contains("aggregate") && **value == "true");
    let aggregation_labels = labels.map(|(key, _)| key.clone()).collect();
    let mut object = object.clone();
    object["metadata"] = json!({
        // Kubernetes may generate the name.
        "name": text(&metadata["name"]).unwrap_or_else(|| change.planned.address.clone()),
        "namespace": (!kind.starts_with("Cluster")).then_some(namespace),
    });
    if kind.ends_with("Binding") {
        object["roleRef"].as_object_mut()?.entry("kind").or_insert("ClusterRole".into());
        let binding = BindingObject::deserialize(&object).ok()?.binding()?;
        return Some(DependencyKind::Binding(binding.into()));
    }
    let RoleObject { metadata, rules } = RoleObject::deserialize(&object).ok()?;
    let (name, namespace, rules) =
        (metadata.name, metadata.namespace, Some(rules.unwrap_or_default()));
    Some(DependencyKind::Role(PlannedRole { name, namespace, rules, aggregation_labels }))
}
