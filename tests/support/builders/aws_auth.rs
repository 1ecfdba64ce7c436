//! The aws-auth ConfigMap, its rows, and who wrote each of its keys.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::names::{UUID, owned, principal_name};
use super::suite::now;
use super::times::CLUSTERS_CREATED;

#[derive(Clone, Default)]
pub(crate) struct AwsAuth {
    pub data: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The field manager of each key.
    pub owners: BTreeMap<String, String>,
    /// When each field manager last wrote.
    pub written: BTreeMap<String, Timestamp>,
    pub version: u64,
}

impl AwsAuth {
    /// Sets or removes a key, which then belongs to `manager`.
    pub(crate) fn write(&mut self, manager: &str, key: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.data.insert(key.to_owned(), value.to_owned());
            self.owners.insert(key.to_owned(), manager.to_owned());
        } else {
            self.data.remove(key);
            self.owners.remove(key);
        }
        self.written.insert(manager.to_owned(), now());
        self.version += 1;
    }

    /// The object as the API server returns it.
    pub(crate) fn manifest(&self) -> Value {
        let seconds = |time: &Timestamp| format!("{time:.0}");
        let managed_fields = self.written.iter().filter_map(|(manager, time)| {
            let owned = self.owners.iter().filter(|(_, owner)| *owner == manager);
            let keys: Map<_, _> = owned.map(|(key, _)| (format!("f:{key}"), json!({}))).collect();
            let applies =
                matches!(manager.as_str(), "Terraform" | "kubectl" | "kustomize-controller");
            (!keys.is_empty()).then(|| {
                json!({
                    "manager": manager, "operation": if applies { "Apply" } else { "Update" },
                    "apiVersion": "v1", "time": seconds(time),
                    "fieldsType": "FieldsV1", "fieldsV1": {"f:data": keys},
                })
            })
        });
        let mut manifest = json!({"kind": "ConfigMap", "apiVersion": "v1", "metadata": {
            "name": "aws-auth", "namespace": "kube-system", "uid": UUID,
            "resourceVersion": self.version.to_string(), "creationTimestamp": seconds(&CLUSTERS_CREATED),
            "managedFields": managed_fields.collect::<Vec<_>>(),
        }});
        for (name, map) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            if !map.is_empty() {
                manifest["metadata"][name] = json!(map);
            }
        }
        if !self.data.is_empty() {
            manifest["data"] = json!(self.data);
        }
        manifest
    }
}

/// An item of `mapRoles`, or of `mapUsers` if the ARN is a user's.
#[derive(Clone)]
pub(crate) struct Row {
    pub arn: String,
    pub username: String,
    pub groups: Vec<String>,
}

impl Row {
    pub(crate) fn new(arn: &str, username: &str, groups: &[&str]) -> Self {
        Self { arn: arn.to_owned(), username: username.to_owned(), groups: owned(groups) }
    }

    pub(crate) fn admin(arn: &str) -> Self {
        let session = if is_user(arn) { "" } else { ":{{SessionName}}" };
        Self::new(arn, &(principal_name(arn).to_lowercase() + session), &["system:masters"])
    }

    pub(crate) fn node(arn: &str) -> Self {
        Self::new(
            arn,
            "system:node:{{EC2PrivateDNSName}}",
            &["system:bootstrappers", "system:nodes"],
        )
    }

    pub(crate) fn fargate(arn: &str) -> Self {
        let groups = ["system:bootstrappers", "system:nodes", "system:node-proxier"];
        Self::new(arn, "system:node:{{SessionName}}", &groups)
    }

    /// Writes the row as a YAML list of one item, so that several rows can be concatenated.
    pub(crate) fn yaml(&self) -> String {
        let (_, field) = key_and_field(&self.arn);
        yaml(&[json!({field: self.arn, "username": self.username, "groups": self.groups})])
    }
}

fn is_user(arn: &str) -> bool {
    arn.contains(":user/")
}

/// The key of aws-auth that maps this ARN, and the field of a row that holds the ARN.
pub(super) fn key_and_field(arn: &str) -> (&'static str, &'static str) {
    if is_user(arn) { ("mapUsers", "userarn") } else { ("mapRoles", "rolearn") }
}

pub(super) fn yaml(rows: &[Value]) -> String {
    if rows.is_empty() {
        String::new()
    } else {
        serde_saphyr::to_string(&rows).expect("rows as YAML")
    }
}
