//! Reads eksctl's `ClusterConfig`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::error::FileError;
use super::fields::{list, strings, text};
use super::kubernetes::is_placeholder;
use super::{Body, ClusterHint, Entry, Resource, Side, WriteScope, Writer};
use crate::model::{AccessPolicy, EntryType, PolicyScope, Principal};
use crate::parse::aws_auth::DataKey;

pub(super) fn resources(documents: &[Value]) -> Result<Vec<Resource>, FileError> {
    let configs = documents.iter().filter(|object| {
        object["kind"] == "ClusterConfig"
            && object["apiVersion"]
                .as_str()
                .is_some_and(|version| version.starts_with("eksctl.io/"))
    });
    Ok(configs.map(cluster_config).collect::<Result<Vec<_>, _>>()?.concat())
}

fn cluster_config(config: &Value) -> Result<Vec<Resource>, FileError> {
    let literal = |field| text(&config["metadata"][field]).filter(|text| !is_placeholder(text));
    let cluster =
        ClusterHint { name: literal("name"), region: literal("region"), ..ClusterHint::default() };
    let access = &config["accessConfig"];
    let mut bodies = vec![("accessConfig".to_owned(), mode(access))];
    if !config["iamIdentityMappings"].is_null() {
        bodies.push(("iamIdentityMappings".to_owned(), mappings(config)?));
    }
    for (index, item) in list(access, "accessEntries")?.iter().enumerate() {
        let address = format!("accessEntries[{index}]");
        bodies.extend(entry(item)?.into_iter().map(|body| (address.clone(), body)));
    }
    bodies.extend(node_entries(config)?);
    let resource = |(address, body)| Resource::kept(address, cluster.clone(), body);
    Ok(bodies.into_iter().map(resource).collect())
}

/// eksctl makes these itself. CloudFormation shortens the names of the roles that it creates.
fn node_entries(config: &Value) -> Result<Vec<(String, Body)>, FileError> {
    let entry = |entry_type, given: Option<String>, made: &str| {
        let name = given
            .map_or(made.to_owned(), |arn| arn.rsplit('/').next().unwrap_or_default().to_owned());
        Body::NodeEntry {
            entry_type,
            role_name: if is_placeholder(&name) { "*".to_owned() } else { name },
        }
    };
    let mut bodies = Vec::new();
    for (index, group) in list(config, "nodeGroups")?.iter().enumerate() {
        let is_windows = group["amiFamily"].as_str().is_some_and(|it| it.starts_with("Windows"));
        let kind = if is_windows { EntryType::Ec2Windows } else { EntryType::Ec2Linux };
        let iam = &group["iam"];
        let given = text(&iam["instanceRoleARN"]).or_else(|| text(&iam["instanceRoleName"]));
        let made =
            if iam["instanceProfileARN"].is_null() { "eksctl-*-NodeInstanceRole-*" } else { "*" };
        bodies.push((format!("nodeGroups[{index}]"), entry(kind, given, made)));
    }
    if !config["karpenter"].is_null() {
        let body = entry(EntryType::Ec2Linux, None, "eksctl-KarpenterNodeRole-*");
        bodies.push(("karpenter".to_owned(), body));
    }
    if !config["remoteNetworkConfig"].is_null() {
        let given = text(&config["remoteNetworkConfig"]["iam"]["roleARN"]);
        bodies.push((
            "remoteNetworkConfig".to_owned(),
            entry(EntryType::HybridLinux, given, "eksctl-*-HybridNodes*"),
        ));
    }
    Ok(bodies)
}

fn mode(access: &Value) -> Body {
    let creator_is_admin = access["bootstrapClusterCreatorAdminPermissions"] != false;
    match access["authenticationMode"].as_str().map(str::parse).transpose() {
        Ok(mode) => Body::Cluster { mode, creator_is_admin, tags: None },
        Err(_) => Body::unknown(Side::Mode, "authenticationMode", None),
    }
}

fn mappings(config: &Value) -> Result<Body, FileError> {
    let unknown = Ok(Body::AwsAuth(Writer::unknown(WriteScope::Rows, false)));
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for item in list(config, "iamIdentityMappings")? {
        if item.to_string().contains("${") {
            return unknown;
        }
        let (username, groups) = (&item["username"], strings(item, "groups")?);
        let (key, row) = match (text(&item["arn"]), &item["account"]) {
            (Some(arn), _) => {
                let Ok(principal) = arn.parse() else { return unknown };
                let key = DataKey::of(&principal);
                (key, json!({ key.arn_field(): arn, "username": username, "groups": groups }))
            }
            // `serviceName` stands for a service-linked role, which is never undeclared.
            (None, Value::Null) => continue,
            (None, account) => (DataKey::Accounts, account.clone()),
        };
        rows.entry(key.to_string()).or_default().push(row);
    }
    let data = rows.into_iter().map(|(key, rows)| (key, Some(Value::from(rows).to_string())));
    let (scope, data) = (WriteScope::Rows, data.collect());
    Ok(Body::AwsAuth(Writer { scope, data, forces: false, drifted: false }))
}

/// The entry, then its policies.
fn entry(item: &Value) -> Result<Vec<Body>, FileError> {
    let Some(principal) = text(&item["principalARN"]).and_then(|arn| arn.parse::<Principal>().ok())
    else {
        return Ok(vec![Body::unknown(Side::Entries, "principalARN", None)]);
    };
    if item.to_string().contains("${") {
        return Ok(vec![Body::unknown(Side::Entries, "a value", Some(principal))]);
    }
    let mut bodies = vec![Body::Entry(Entry {
        username: text(&item["kubernetesUsername"]),
        groups: strings(item, "kubernetesGroups")?,
        ..Entry::new(principal.clone(), text(&item["type"]).map_or(EntryType::Standard, Into::into))
    })];
    for policy in list(item, "accessPolicies")? {
        let arn = text(&policy["policyARN"])
            .ok_or_else(|| FileError::WrongType("policyARN".to_owned(), "an ARN"))?;
        let scope = &policy["accessScope"];
        let scope = if scope["type"] == "namespace" {
            PolicyScope::Namespaces(strings(scope, "namespaces")?)
        } else {
            PolicyScope::Cluster
        };
        let policy = AccessPolicy::from_arn(&arn, scope);
        bodies.push(Body::Policy { principal: principal.clone(), policy });
    }
    Ok(bodies)
}
