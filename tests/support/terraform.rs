//! Terraform states and plans for one test, laid out as those in `tests/fixtures/terraform` are.
//! The tests of pure code include this file too.

use serde_json::{Value, json};

use super::{Row, repo_path};

pub(crate) fn fixture(name: &str) -> String {
    repo_path(&format!("tests/fixtures/terraform/{name}"))
}

#[derive(Clone, PartialEq)]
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

    /// Converts a role or binding of the `rbac` module to the provider's own resource for it.
    pub(crate) fn rbac(object: &Value) -> Self {
        let kind = match object["kind"].as_str() {
            Some("ClusterRoleBinding") => "kubernetes_cluster_role_binding_v1",
            Some("RoleBinding") => "kubernetes_role_binding_v1",
            Some("ClusterRole") => "kubernetes_cluster_role_v1",
            _ => "kubernetes_role_v1",
        };
        let rule = |rule: &Value| {
            json!({
                "api_groups": rule["apiGroups"], "resources": rule["resources"],
                "verbs": rule["verbs"], "resource_names": rule["resourceNames"],
            })
        };
        let values = match object["rules"].as_array() {
            Some(rules) => json!({"rule": rules.iter().map(rule).collect::<Value>()}),
            None => json!({"role_ref": [object["roleRef"]], "subject": object["subjects"]}),
        };
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        Self::new(kind, values).with("metadata", json!([object["metadata"]])).named(name)
    }

    /// A role whose trust policy has these statements.
    pub(crate) fn role(arn: &str, statements: &[Value]) -> Self {
        let policy = json!({"Version": "2012-10-17", "Statement": statements}).to_string();
        let name = last_part(arn);
        let values = json!({"arn": arn, "name": name, "path": "/", "assume_role_policy": policy});
        Self::new("aws_iam_role", values).named(name)
    }

    /// An inline policy named `own`, for the role with this name.
    pub(crate) fn role_policy(role: &str, statements: &[Value]) -> Self {
        let policy = json!({"Version": "2012-10-17", "Statement": statements}).to_string();
        let values = json!({"name": "own", "role": role, "policy": policy});
        Self::new("aws_iam_role_policy", values).named(role)
    }

    pub(crate) fn attachment(role: &str, policy_arn: &str) -> Self {
        let values = json!({"role": role, "policy_arn": policy_arn});
        Self::new("aws_iam_role_policy_attachment", values).named(role)
    }

    pub(crate) fn address(&self) -> String {
        let Self { module, kind, name, .. } = self;
        format!("{module}.{kind}.{name}").trim_start_matches('.').to_owned()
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
        json!({
            "address": self.address(), "module_address": module,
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

/// Marks an attribute as unknown, and has the plan's configuration say what it refers to.
pub(crate) fn referring(change: Value, attribute: &str, reference: &str) -> Value {
    let mut change = unknown(change, attribute);
    change["block"]["expressions"][attribute] = json!({"references": [reference]});
    change
}

/// A change's `block`, if it has one, becomes its block in the root module's configuration.
pub(crate) fn plan(changes: &[Value]) -> Value {
    let configured = changes.iter().filter(|change| change["block"].is_object());
    let block = |change: &Value| {
        let mut block = change["block"].clone();
        block["address"] = change["address"].clone();
        block["provider_config_key"] = block.get("provider").cloned().unwrap_or("aws".into());
        block
    };
    json!({
        "format_version": "1.2", "terraform_version": "1.11.5", "resource_changes": changes,
        "configuration": {"root_module": {"resources": configured.map(block).collect::<Value>()}},
    })
}
