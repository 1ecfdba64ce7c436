//! Terraform states and plans for one test, laid out as those in `tests/fixtures/terraform` are.
//! The tests of pure code include this file too.

use serde_json::{Value, json};

use super::{Row, repo_path};

pub(crate) fn fixture(name: &str) -> String {
    repo_path(&format!("tests/fixtures/terraform/{name}"))
}

#[derive(Clone)]
pub(crate) struct Resource {
    module: String,
    kind: &'static str,
    name: String,
    values: Value,
}

pub(crate) fn rows(rows: &[Row]) -> String {
    rows.iter().map(Row::yaml).collect()
}

pub(crate) fn manifest(map_roles: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "aws-auth", "namespace": "kube-system"},
        "data": {"mapRoles": map_roles},
    })
}

impl Resource {
    pub(crate) fn new(kind: &'static str, values: Value) -> Self {
        Self { module: String::new(), kind, name: "this".into(), values }
    }

    /// `kind` is one of the `kubernetes_config_map` types.
    pub(crate) fn config_map(kind: &'static str, data: &Value) -> Self {
        let metadata = [json!({"name": "aws-auth", "namespace": "kube-system"})];
        Self::new(kind, json!({"metadata": metadata, "data": data}))
    }

    /// A `kubernetes_config_map_v1_data` that forces `mapRoles`.
    pub(crate) fn map_roles(of: &[Row]) -> Self {
        Self::config_map("kubernetes_config_map_v1_data", &json!({"mapRoles": rows(of)}))
            .with("force", true)
    }

    pub(crate) fn kubectl(of: &[Row]) -> Self {
        Self::new("kubectl_manifest", json!({"yaml_body": manifest(&rows(of)).to_string()}))
    }

    pub(crate) fn cluster(arn: &impl ToString, mode: impl serde::Serialize) -> Self {
        let config = json!({
            "authentication_mode": mode,
            "bootstrap_cluster_creator_admin_permissions": false,
        });
        let arn = arn.to_string();
        let values = json!({"name": last_part(&arn), "arn": arn, "access_config": [config]});
        Self::new("aws_eks_cluster", values)
    }

    /// Names its cluster, but not that cluster's account or Region.
    pub(crate) fn entry(cluster: &str, arn: &str) -> Self {
        let values = json!({"cluster_name": cluster, "principal_arn": arn, "type": "STANDARD"});
        Self::new("aws_eks_access_entry", values).named(last_part(arn))
    }

    /// `policy` is the middle of `AmazonEKS…Policy`.
    pub(crate) fn policy(cluster: &str, arn: &str, policy: &str, namespaces: &[&str]) -> Self {
        let scope = if namespaces.is_empty() { "cluster" } else { "namespace" };
        let values = json!({
            "cluster_name": cluster, "principal_arn": arn,
            "policy_arn": format!("arn:aws:eks::aws:cluster-access-policy/AmazonEKS{policy}Policy"),
            "access_scope": [{"type": scope, "namespaces": namespaces}],
        });
        Self::new("aws_eks_access_policy_association", values).named(last_part(arn))
    }

    pub(crate) fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub(crate) fn in_module(self, module: &str) -> Self {
        Self { module: module.into(), ..self }
    }

    pub(crate) fn with(mut self, attribute: &str, value: impl Into<Value>) -> Self {
        self.values[attribute] = value.into();
        self
    }

    fn change(&self, actions: &[&str], before: &Value, after: &Value) -> Value {
        let Self { module, kind, name, .. } = self;
        let address = format!("{module}.{kind}.{name}");
        json!({
            "address": address.trim_start_matches('.'), "module_address": module,
            "mode": "managed", "type": kind, "name": name,
            "change": {"actions": actions, "before": before, "after": after, "after_unknown": {}},
        })
    }

    pub(crate) fn kept(&self) -> Value {
        self.change(&["no-op"], &self.values, &self.values)
    }

    pub(crate) fn created(&self) -> Value {
        self.change(&["create"], &Value::Null, &self.values)
    }

    pub(crate) fn destroyed(&self) -> Value {
        self.change(&["delete"], &self.values, &Value::Null)
    }

    pub(crate) fn forgotten(&self) -> Value {
        self.change(&["forget"], &self.values, &Value::Null)
    }

    pub(crate) fn updated_to(&self, after: &Self) -> Value {
        self.change(&["update"], &self.values, &after.values)
    }

    pub(crate) fn replaced_by(&self, after: &Self) -> Value {
        self.change(&["delete", "create"], &self.values, &after.values)
    }
}

fn last_part(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

/// Marks one attribute of a planned change as known only after apply.
pub(crate) fn unknown(mut change: Value, attribute: &str) -> Value {
    change["change"]["after"][attribute] = Value::Null;
    change["change"]["after_unknown"][attribute] = true.into();
    change
}

pub(crate) fn state(resources: &[Resource]) -> Value {
    let block = |Resource { module, kind, name, values }: &Resource| {
        json!({
            "module": module, "mode": "managed", "type": kind, "name": name,
            "instances": [{"attributes": values}],
        })
    };
    let blocks: Vec<_> = resources.iter().map(block).collect();
    json!({"version": 4, "terraform_version": "1.11.5", "resources": blocks})
}

pub(crate) fn plan(changes: &[Value]) -> Value {
    json!({"format_version": "1.2", "terraform_version": "1.11.5", "resource_changes": changes})
}
