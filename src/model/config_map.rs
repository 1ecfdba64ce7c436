//! The aws-auth ConfigMap as Kubernetes stores it, with the metadata that names its writers.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Author, AuthorSource};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The annotations that name the tool that owns the ConfigMap. Other annotations are dropped,
/// because they may hold anything.
const OWNER_ANNOTATIONS: [&str; 3] =
    ["meta.helm.sh/release-name", "helm.sh/resource-policy", "argocd.argoproj.io/tracking-id"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ConfigMap {
    pub data: BTreeMap<String, String>,
    /// The labels, together with the annotations in [`OWNER_ANNOTATIONS`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub managers: Vec<FieldManager>,
    /// The `data` of the last client-side `kubectl apply`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_applied: Option<BTreeMap<String, String>>,
    /// The version changes with each write that changes the object, so it reveals even an edit that
    /// was undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
}

/// One entry of `managedFields`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FieldManager {
    /// The client chooses this name, so it is only a hint about who wrote.
    pub name: String,
    /// This is `Apply` for a server-side apply, and `Update` for any other write.
    pub operation: String,
    pub time: Option<Timestamp>,
    /// The data keys that this manager owns.
    pub keys: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WriterKind {
    Eks,
    /// A tool such as Terraform or Helm, which repeatedly overwrites whole keys from its own
    /// source.
    Declarative,
    /// A person at a terminal or in a browser.
    Interactive,
    Other,
}

impl FieldManager {
    pub(crate) fn kind(&self) -> WriterKind {
        const INTERACTIVE: [&str; 7] = [
            "kubectl-edit",
            "kubectl-patch",
            "kubectl-replace",
            "mozilla",
            "k9s",
            "node-fetch",
            "headlamp",
        ];
        const DECLARATIVE: [&str; 9] = [
            "terraform",
            "opentofu",
            "hashicorp",
            "pulumi",
            "helm",
            "kustomize-controller",
            "argocd",
            "crossplane",
            "kubectl-client-side-apply",
        ];
        let name = self.name.to_ascii_lowercase();
        let starts_with_any = |names: &[&str]| names.iter().any(|known| name.starts_with(known));
        if name == "vpclambda" || name == "eks" || name.starts_with("eks-") {
            WriterKind::Eks
        } else if starts_with_any(&INTERACTIVE) {
            WriterKind::Interactive
        } else if starts_with_any(&DECLARATIVE) || self.operation == "Apply" {
            WriterKind::Declarative
        } else {
            WriterKind::Other
        }
    }
}

impl ConfigMap {
    /// Reads a Kubernetes object from its JSON. A value of the wrong type is left out.
    pub(crate) fn from_object(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let mut annotations = strings(&metadata["annotations"]);
        let last_applied = annotations
            .remove(LAST_APPLIED)
            .and_then(|json| serde_json::from_str::<Value>(&json).ok())
            .map(|applied| strings(&applied["data"]));
        annotations.retain(|name, _| OWNER_ANNOTATIONS.contains(&name.as_str()));
        let mut labels = strings(&metadata["labels"]);
        labels.append(&mut annotations);
        let managers = metadata["managedFields"].as_array().into_iter().flatten();
        Self {
            data: strings(&object["data"]),
            labels,
            managers: managers.map(field_manager).collect(),
            last_applied,
            resource_version: metadata["resourceVersion"].as_str().map(str::to_owned),
        }
    }

    /// Reads an API server's reply to a request for aws-auth. Returns `None` if the reply is
    /// anything else, so that it is never mistaken for a ConfigMap that maps nobody.
    pub(crate) fn from_served_aws_auth(object: &Value) -> Option<Self> {
        let data = &object["data"];
        let is_aws_auth = object["kind"] == "ConfigMap"
            && object["metadata"]["name"] == "aws-auth"
            && (data.is_null() || data.as_object()?.values().all(Value::is_string));
        is_aws_auth.then(|| Self::from_object(object))
    }

    /// Returns the manager that last wrote a data key. A key has several managers only if they all
    /// wrote the same text.
    pub(crate) fn last_writer(&self, key: &str) -> Option<&FieldManager> {
        let owners = self.managers.iter().filter(|manager| manager.keys.contains(key));
        owners.max_by_key(|manager| manager.time)
    }
}

fn strings(map: &Value) -> BTreeMap<String, String> {
    let pairs = map.as_object().into_iter().flatten();
    pairs.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

fn field_manager(entry: &Value) -> FieldManager {
    let text = |field: &str| entry[field].as_str().unwrap_or_default().to_owned();
    let fields = entry["fieldsV1"]["f:data"].as_object().into_iter().flatten();
    FieldManager {
        name: text("manager"),
        operation: text("operation"),
        time: text("time").parse().ok(),
        keys: fields.filter_map(|(key, _)| Some(key.strip_prefix("f:")?.to_owned())).collect(),
    }
}

impl std::fmt::Display for FieldManager {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} holds {}", self.name, self.keys.iter().join(", "))?;
        self.time.map_or(Ok(()), |time| write!(f, " and last wrote at {time:.0}"))
    }
}

impl From<&FieldManager> for Author {
    fn from(manager: &FieldManager) -> Self {
        Self::new(&manager.name, manager.time, AuthorSource::ManagedFields)
    }
}
