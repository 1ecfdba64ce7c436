//! The aws-auth ConfigMap, and who wrote each of its keys.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{Cluster, NOW, owned};
use crate::model::ConfigMap;

/// The field manager of EKS's own writes.
const EKS: &str = "vpcLambda";

#[derive(Clone, Default)]
pub(crate) struct AwsAuth {
    pub data: BTreeMap<String, String>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    /// The field manager of each key.
    owners: BTreeMap<String, String>,
    /// When each field manager last wrote.
    written: BTreeMap<String, Timestamp>,
    version: u64,
}

impl AwsAuth {
    pub(super) fn build(&self) -> ConfigMap {
        let managed_fields = self.written.iter().filter_map(|(manager, time)| {
            let owned = self.owners.iter().filter(|(_, owner)| *owner == manager);
            let keys: Map<_, _> = owned.map(|(key, _)| (format!("f:{key}"), json!({}))).collect();
            let applies = ["Terraform", "kubectl", "kustomize-controller"].contains(&&**manager);
            let operation = if applies { "Apply" } else { "Update" };
            (!keys.is_empty()).then(|| {
                json!({"manager": manager, "operation": operation, "time": time, "fieldsV1": {"f:data": keys}})
            })
        });
        ConfigMap::from_object(&json!({"data": self.data, "metadata": {
            "resourceVersion": self.version.to_string(),
            "labels": self.labels, "annotations": self.annotations,
            "managedFields": managed_fields.collect::<Vec<_>>(),
        }}))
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
        let name = arn.rsplit(['/', ':']).next().unwrap_or_default().to_lowercase();
        let session = if arn.contains(":user/") { "" } else { ":{{SessionName}}" };
        Self::new(arn, &(name + session), &["system:masters"])
    }

    pub(crate) fn node(arn: &str) -> Self {
        let groups = ["system:bootstrappers", "system:nodes"];
        Self::new(arn, "system:node:{{EC2PrivateDNSName}}", &groups)
    }

    pub(crate) fn fargate(arn: &str) -> Self {
        let groups = ["system:bootstrappers", "system:nodes", "system:node-proxier"];
        Self::new(arn, "system:node:{{SessionName}}", &groups)
    }

    /// A list of one item, so that several can be joined.
    pub(crate) fn yaml(&self) -> String {
        let (_, field) = key_and_field(&self.arn);
        yaml(&[json!({field: self.arn, "username": self.username, "groups": self.groups})])
    }
}

fn key_and_field(arn: &str) -> (&'static str, &'static str) {
    if arn.contains(":user/") { ("mapUsers", "userarn") } else { ("mapRoles", "rolearn") }
}

fn yaml(rows: &[Value]) -> String {
    if rows.is_empty() { String::new() } else { serde_saphyr::to_string(&rows).unwrap() }
}

impl Cluster {
    /// Appends a row, and leaves the key to its manager: EKS, if the key is new.
    pub(crate) fn row(self, row: Row) -> Self {
        let (manager, _) = self.key(key_and_field(&row.arn).0);
        self.row_by(&manager, row)
    }

    /// Appends a row as a field manager such as `kubectl-edit` or `Terraform`.
    #[expect(clippy::needless_pass_by_value, reason = "reads like the other builders")]
    pub(crate) fn row_by(self, manager: &str, row: Row) -> Self {
        let (key, _) = key_and_field(&row.arn);
        let text = self.key(key).1 + &row.yaml();
        self.aws_auth_key(manager, key, &text)
    }

    pub(crate) fn without_row(self, arn: &str) -> Self {
        let (key, field) = key_and_field(arn);
        let (manager, text) = self.key(key);
        let mut rows: Vec<Value> = serde_saphyr::from_str(&text).unwrap();
        let count = rows.len();
        rows.retain(|row| row[field] != arn);
        assert!(rows.len() < count, "no row for {arn}");
        self.aws_auth_key(&manager, key, &yaml(&rows))
    }

    /// Replaces a whole key with any text, at [`NOW`].
    pub(crate) fn aws_auth_key(mut self, manager: &str, key: &str, text: &str) -> Self {
        let aws_auth = self.aws_auth.get_or_insert_default();
        aws_auth.data.insert(key.to_owned(), text.to_owned());
        aws_auth.owners.insert(key.to_owned(), manager.to_owned());
        aws_auth.written.insert(manager.to_owned(), NOW);
        aws_auth.version += 1;
        self
    }

    /// Sets `managedFields` to say that the manager wrote the key on this day (`2025-07-01`).
    /// A new key is an empty list.
    pub(crate) fn written(self, manager: &str, key: &str, day: &str) -> Self {
        let text = self.aws_auth.as_ref().and_then(|it| it.data.get(key).cloned());
        let mut cluster = self.aws_auth_key(manager, key, text.as_deref().unwrap_or("[]"));
        let at = super::time(&format!("{day}T00:00:00Z"));
        cluster.aws_auth.get_or_insert_default().written.insert(manager.to_owned(), at);
        cluster
    }

    pub(crate) fn aws_auth_label(mut self, name: &str, value: &str) -> Self {
        self.aws_auth.get_or_insert_default().labels.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Records the present data as what `kubectl apply` last applied.
    pub(crate) fn last_applied(mut self) -> Self {
        let aws_auth = self.aws_auth.get_or_insert_default();
        let name = "kubectl.kubernetes.io/last-applied-configuration";
        aws_auth.annotations.insert(name.to_owned(), json!({"data": aws_auth.data}).to_string());
        self
    }

    pub(crate) fn without_aws_auth(mut self) -> Self {
        self.aws_auth = None;
        self
    }

    /// A key's manager and text.
    fn key(&self, key: &str) -> (String, String) {
        let known = self.aws_auth.as_ref().and_then(|it| it.owners.get(key).zip(it.data.get(key)));
        let (manager, text) = known.map_or((EKS, ""), |(manager, text)| (manager, text));
        (manager.to_owned(), text.to_owned())
    }
}
