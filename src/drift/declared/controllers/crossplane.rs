//! Reads Crossplane's managed resources for EKS, and aws-auth in an `Object` of its Kubernetes
//! provider.

use serde_json::Value;

use super::objects::{Objects, annotation, declaration, group_and_kind, target};
use crate::drift::declared::error::FileError;
use crate::drift::declared::fields::{literal, text};
use crate::drift::declared::template::{Declaration, Target};
use crate::drift::declared::{WriteScope, eks_api, kubernetes};
use crate::model::AccountId;

const EKS_GROUPS: [&str; 3] =
    ["eks.aws.upbound.io", "eks.aws.m.upbound.io", "eks.aws.crossplane.io"];
const KUBERNETES_GROUPS: [&str; 2] = ["kubernetes.crossplane.io", "kubernetes.m.crossplane.io"];

pub(super) fn read(
    objects: &Objects<'_>,
    group: &str,
    kind: &str,
    object: &Value,
) -> Result<Option<Declaration>, FileError> {
    let is_eks = EKS_GROUPS.contains(&group);
    let mut in_cluster_account = false;
    let (cluster, mut bodies) = match kind {
        "Object" if KUBERNETES_GROUPS.contains(&group) => {
            let bodies = kubernetes::object(&parameters(object)["manifest"], WriteScope::Object);
            if bodies.is_empty() {
                return Ok(None);
            }
            (Target::Unresolved(object["spec"]["providerConfigRef"].to_string()), bodies)
        }
        "Cluster" if is_eks => (cluster(object), vec![eks_api::cluster(&parameters(object))]),
        "AccessEntry" | "AccessPolicyAssociation" if is_eks => {
            let mut parameters = parameters(object);
            let entry = referenced(objects, object, "principalArn", group, "AccessEntry");
            if let Some(fields) = parameters.as_object_mut()
                && !fields.contains_key("principalArn")
                && let Some(entry) = entry.or((kind == "AccessEntry").then_some(object))
            {
                let written = text(&self::parameters(entry)["principalArn"]);
                in_cluster_account = written.is_none();
                let arn = written.or_else(|| role_of(objects, entry));
                fields.insert("principalArn".to_owned(), arn.into());
            }
            let bodies = match kind {
                "AccessEntry" => eks_api::entry(&parameters)?,
                _ => vec![eks_api::association(&parameters)?],
            };
            (cluster_of(objects, object), bodies)
        }
        _ => return Ok(None),
    };
    let policies = object["spec"]["managementPolicies"].as_array();
    if policies.is_some_and(|all| {
        all.iter().all(|policy| policy == "Observe" || policy == "LateInitialize")
    }) {
        bodies.clear();
    }
    Ok(Some(Declaration { in_cluster_account, ..declaration(object, cluster, bodies) }))
}

/// Merges `forProvider` over `initProvider`, which holds the values that are set only on creation.
fn parameters(object: &Value) -> Value {
    let parts = ["initProvider", "forProvider"].map(|part| object["spec"][part].as_object());
    parts.into_iter().flatten().flatten().map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// Returns the name that the object has in AWS.
fn external_name(object: &Value) -> &Value {
    let annotated = annotation(object, "crossplane.io/external-name");
    if annotated.is_null() { &object["metadata"]["name"] } else { annotated }
}

fn cluster(object: &Value) -> Target {
    let arn = &object["status"]["atProvider"]["arn"];
    target(external_name(object), &parameters(object)["region"], arn)
}

fn cluster_of(objects: &Objects<'_>, object: &Value) -> Target {
    let parameters = parameters(object);
    let (group, _) = group_and_kind(object);
    match (
        parameters.get("clusterName"),
        referenced(objects, object, "clusterName", group, "Cluster"),
    ) {
        (None, Some(referenced)) => cluster(referenced),
        (name, _) => {
            let reference =
                ["clusterNameRef", "clusterNameSelector"].map(|field| parameters[field].clone());
            let arn = &object["status"]["atProvider"]["accessEntryArn"];
            target(name.unwrap_or(&reference.to_vec().into()), &parameters["region"], arn)
        }
    }
}

/// Returns the ARN of the role that an entry refers to, if the same credentials create both. The
/// role is then in the cluster's account.
fn role_of(objects: &Objects<'_>, entry: &Value) -> Option<String> {
    let group = group_and_kind(entry).0.replacen("eks.", "iam.", 1);
    let role = referenced(objects, entry, "principalArnFromRole", &group, "Role")
        .filter(|role| role["spec"]["providerConfigRef"] == entry["spec"]["providerConfigRef"])?;
    let path = text(&parameters(role)["path"]).unwrap_or_else(|| "/".to_owned());
    Some(format!("arn:aws:iam::{}:role{path}{}", AccountId::NONE, literal(external_name(role))?))
}

/// Finds the object that `<field>Ref` or `<field>Selector` picks.
fn referenced<'a>(
    objects: &Objects<'a>,
    object: &Value,
    field: &str,
    group: &str,
    kind: &str,
) -> Option<&'a Value> {
    let parameters = parameters(object);
    let by_name = parameters.get(format!("{field}Ref"));
    let reference = by_name.or_else(|| parameters.get(format!("{field}Selector")))?;
    let namespace = reference.get("namespace").unwrap_or(&object["metadata"]["namespace"]);
    objects.only(group, kind, namespace, |metadata| match reference["matchLabels"].as_object() {
        Some(labels) => labels.iter().all(|(key, value)| metadata["labels"][key] == *value),
        None => by_name.is_some() && metadata["name"] == reference["name"],
    })
}
