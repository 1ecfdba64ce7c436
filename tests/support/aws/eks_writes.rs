//! EKS: the writes that a migration makes, with the rules that EKS applies to them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::eks::{
    cluster, entry, entry_reply, epoch, not_found, policy_arn, policy_json, require_entries,
};
use crate::support::builders::{Entry, account_of, principal_name};
use crate::support::call::Context;
use crate::support::suite::Mode;
use crate::support::wire::{Answer, Refusal, Reply, strings, text};

const TYPES: [&str; 7] = [
    "STANDARD",
    "EC2",
    "EC2_LINUX",
    "EC2_WINDOWS",
    "FARGATE_LINUX",
    "HYBRID_LINUX",
    "HYPERPOD_LINUX",
];
const RESERVED_PREFIXES: [&str; 5] = ["system:", "eks:", "aws:", "amazon:", "iam:"];

fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new(400, "InvalidParameterException", message)
}

/// The change is complete at once, though the reply says that it is in progress.
pub(super) fn update_cluster_config(Context { world, call, request, .. }: &mut Context) -> Answer {
    let cluster = cluster(world, call, request)?;
    let (input, now) = (request.json(), Timestamp::now());
    let wanted = text(&input["accessConfig"]["authenticationMode"]);
    cluster.mode = match (cluster.mode, wanted.parse()) {
        (Mode::ConfigMap, Ok(Mode::Dual)) => {
            cluster.create_own_entries(now);
            let creator = Entry::admin(&cluster.creator).created(now);
            cluster.entries.entry(creator.arn.clone()).or_insert(creator);
            Mode::Dual
        }
        (Mode::Dual, Ok(Mode::Api)) => Mode::Api,
        (mode, _) => {
            return Err(invalid(format!(
                "Unsupported authentication mode update from {} to {wanted}",
                mode.name()
            )));
        }
    };
    let id = format!("update-{}", cluster.conditions.updates.len() + 1);
    let mut update = json!({
        "id": id, "status": "Successful", "type": "AccessConfigUpdate", "createdAt": epoch(now),
        "params": [{"type": "AuthenticationMode", "value": wanted}], "errors": [],
    });
    cluster.conditions.updates.insert(id, update.clone());
    update["status"] = json!("InProgress");
    Ok(Reply::json(json!({"update": update})))
}

pub(super) fn create_entry(Context { world, call, request, .. }: &mut Context) -> Answer {
    let input = request.json();
    let (arn, kind) = (text(&input["principalArn"]), input["type"].as_str().unwrap_or("STANDARD"));
    // Principals of accounts that the fake does not know are taken on trust.
    let exists = arn.starts_with(&format!("arn:{}:iam::", call.partition()))
        && (arn.ends_with(":root")
            || world.accounts.get(account_of(arn)).is_none_or(|account| {
                account.principal(arn).is_some_and(|principal| principal.arn == arn)
            }));
    let entries = &mut require_entries(cluster(world, call, request)?)?.entries;
    if !exists {
        return Err(invalid("The specified principalArn is invalid: invalid principal."));
    } else if principal_name(arn).starts_with("AWSServiceRoleFor") {
        return Err(invalid(
            "The caller is not allowed to modify access entries with a principalArn value of a Service Linked Role",
        ));
    } else if !TYPES.contains(&kind) {
        return Err(invalid(format!("The type {kind} is not valid.")));
    } else if kind != "STANDARD" && !arn.contains(&format!(":{}:role/", call.account)) {
        return Err(invalid(format!(
            "An entry of type {kind} needs a role of the cluster's account."
        )));
    }
    let mut entry = Entry::typed(arn, kind).created(Timestamp::now());
    set_identity(&mut entry, &input)?;
    entry.tags = serde_json::from_value(input["tags"].clone()).unwrap_or_default();
    if entries.contains_key(arn) {
        let message = "The specified access entry resource is already in use on this cluster.";
        return Err(Refusal::new(409, "ResourceInUseException", message));
    }
    Ok(entry_reply(call, entries.entry(arn.to_owned()).or_insert(entry)))
}

pub(super) fn update_entry(Context { world, call, request, .. }: &mut Context) -> Answer {
    let entry = entry(world, call, request)?;
    set_identity(entry, &request.json())?;
    entry.modified = Timestamp::now();
    Ok(entry_reply(call, entry))
}

fn set_identity(entry: &mut Entry, input: &Value) -> Result<(), Refusal> {
    let (username, groups) = (input["username"].as_str(), strings(&input["kubernetesGroups"]));
    if entry.kind != "STANDARD" {
        let is_bare = username.is_none() && groups.is_empty();
        return is_bare.then_some(()).ok_or_else(|| {
            invalid(format!(
                "setting a username or kubernetesGroups is not allowed when the type is {}",
                entry.kind
            ))
        });
    }
    if let Some(group) = groups.iter().find(|group| group.starts_with("system:")) {
        return Err(invalid(format!(
            "The kubernetes group name {group} is invalid, it cannot start with system:"
        )));
    }
    if let Some(name) = username {
        let lacks_colon =
            name.split_once("{{SessionName").is_some_and(|(before, _)| !before.contains(':'));
        if name.is_empty()
            || lacks_colon
            || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        {
            return Err(invalid(format!("The username {name} is invalid.")));
        }
        entry.username = Some(name.to_owned());
    }
    if input["kubernetesGroups"].is_array() {
        entry.groups = groups;
    }
    Ok(())
}

pub(super) fn delete_entry(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (entries, arn) =
        (&mut require_entries(cluster(world, call, request)?)?.entries, &request.path[3]);
    entries.remove(arn).ok_or_else(|| not_found("access entry", arn))?;
    Ok(Reply::json(json!({})))
}

pub(super) fn associate(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (entry, input) = (entry(world, call, request)?, request.json());
    let (arn, scope) = (text(&input["policyArn"]), &input["accessScope"]);
    let name =
        arn.strip_prefix(&policy_arn(call, "")).ok_or_else(|| not_found("access policy", arn))?;
    let namespaces = strings(&scope["namespaces"]);
    if !["STANDARD", "EC2"].contains(&entry.kind.as_str()) {
        return Err(invalid(
            "This operation can only be performed on Access Entries with a type of \"STANDARD\".",
        ));
    } else if scope["type"] != if namespaces.is_empty() { "cluster" } else { "namespace" } {
        return Err(invalid("Namespaces must be given for the namespace scope, and only for it."));
    }
    entry.policies.insert(name.to_owned(), namespaces);
    Ok(Reply::json(json!({
        "clusterName": call.cluster, "principalArn": entry.arn, "associatedAccessPolicy": policy_json(call, entry, name),
    })))
}

pub(super) fn disassociate(Context { world, call, request, .. }: &mut Context) -> Answer {
    let arn = &request.path[5];
    entry(world, call, request)?
        .policies
        .remove(principal_name(arn))
        .ok_or_else(|| not_found("access policy", arn))?;
    Ok(Reply::json(json!({})))
}
