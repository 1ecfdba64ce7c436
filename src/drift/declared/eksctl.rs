//! Reads eksctl's `ClusterConfig`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::error::FileError;
use super::fields::{is_placeholder, is_token, list, literal, strings, text};
use super::{Body, ClusterHint, Resource, WriteScope, Writer, eks_api};
use crate::model::EntryType;
use crate::parse::aws_auth::DataKey;

/// Returns `None` if the object is not a `ClusterConfig`.
pub(super) fn resources(config: &Value) -> Result<Option<Vec<Resource>>, FileError> {
    let is_eksctl =
        config["apiVersion"].as_str().is_some_and(|version| version.starts_with("eksctl.io/"));
    if !is_eksctl || config["kind"] != "ClusterConfig" {
        return Ok(None);
    }
    let [name, region] = ["name", "region"].map(|field| literal(&config["metadata"][field]));
    let cluster = ClusterHint::new(name, region, None);
    let access = &config["accessConfig"];
    let mut bodies = vec![("accessConfig".to_owned(), eks_api::cluster(config))];
    if !config["iamIdentityMappings"].is_null() {
        bodies.push(("iamIdentityMappings".to_owned(), mappings(config)?));
    }
    for (index, item) in list(access, "accessEntries")?.iter().enumerate() {
        let address = format!("accessEntries[{index}]");
        let entry = eks_api::entry(item).map_err(|error| error.within(&address))?;
        bodies.extend(entry.into_iter().map(|body| (address.clone(), body)));
    }
    bodies.extend(node_entries(config)?);
    let resource = |(address, body)| Resource::kept(address, cluster.clone(), body);
    Ok(Some(bodies.into_iter().map(resource).collect()))
}

/// Lists the access entries that eksctl itself creates for nodes. A generated role is matched by a
/// pattern, because CloudFormation shortens the role's name.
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
        let is_windows =
            group["amiFamily"].as_str().is_some_and(|family| family.starts_with("Windows"));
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

fn mappings(config: &Value) -> Result<Body, FileError> {
    let unknown = Ok(Body::AwsAuth(Writer::unknown(WriteScope::Rows, false)));
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for (index, item) in list(config, "iamIdentityMappings")?.iter().enumerate() {
        let within = |error: FileError| error.within(&format!("iamIdentityMappings[{index}]"));
        if item.to_string().contains("${") {
            return unknown;
        }
        let username = &item["username"];
        let groups = strings(item, "groups").map_err(within)?;
        let (key, row) = match (text(&item["arn"]), &item["account"]) {
            (Some(arn), _) => {
                let Ok(principal) = arn.parse() else {
                    let invalid = FileError::WrongType("arn".to_owned(), "a role's or user's ARN");
                    return if is_token(&arn) { unknown } else { Err(within(invalid)) };
                };
                let key = DataKey::of(&principal);
                (key, json!({ key.arn_field(): arn, "username": username, "groups": groups }))
            }
            // This item has `serviceName`, which stands for a service-linked role. Such a role is
            // never reported as undeclared.
            (None, Value::Null) => continue,
            (None, account) => (DataKey::Accounts, account.clone()),
        };
        rows.entry(key.to_string()).or_default().push(row);
    }
    let data = rows.into_iter().map(|(key, rows)| (key, Some(Value::from(rows).to_string())));
    Ok(Body::AwsAuth(Writer {
        scope: WriteScope::Rows,
        data: data.collect(),
        forces: false,
        drifted: false,
    }))
}
