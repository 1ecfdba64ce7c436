//! Reads the EKS calls that change access, as CloudTrail records them and EventBridge forwards
//! them.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::json::non_empty;
use super::{EntryCall, Names, Target, Write, Writer};
use crate::model::{AccessPolicy, ClusterArn, EntryType, Partition, PolicyScope, Principal};

const ENTRY_CALLS: [&str; 5] = [
    "CreateAccessEntry",
    "UpdateAccessEntry",
    "AssociateAccessPolicy",
    "DisassociateAccessPolicy",
    "DeleteAccessEntry",
];
const MODE_CALL: &str = "UpdateClusterConfig";
/// EKS itself maps or unmaps a role after each of these calls.
const NODE_CALLS: [&str; 4] =
    ["CreateNodegroup", "DeleteNodegroup", "CreateFargateProfile", "DeleteFargateProfile"];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum EventError {
    #[error("the event has no {0}; forward CloudTrail events whole, with no input transformer")]
    Missing(&'static str),
    #[error("the event points at {0:?}, which is not a cluster; forward events unchanged")]
    NoCluster(String),
}

/// Returns the cluster to rescan after an EventBridge event, or `None` if the call failed or cannot
/// change access.
pub(crate) fn changed_cluster(event: &Value) -> Result<Option<ClusterArn>, EventError> {
    if event["source"] != "aws.eks" || event["detail-type"] != "AWS API Call via CloudTrail" {
        return Ok(None);
    }
    let record = &event["detail"];
    let call = non_empty(&record["eventName"]).ok_or(EventError::Missing("detail.eventName"))?;
    let relevant = call == MODE_CALL || ENTRY_CALLS.contains(&call) || NODE_CALLS.contains(&call);
    if !relevant || failed(record) {
        return Ok(None);
    }
    let either = |inner: &str, outer: &'static str| {
        let found = non_empty(&record[inner]).or_else(|| non_empty(&event[outer]));
        found.ok_or(EventError::Missing(outer))
    };
    let account = either("recipientAccountId", "account")?;
    let region = either("awsRegion", "region")?;
    let name = cluster_name(record).ok_or(EventError::Missing("detail.requestParameters.name"))?;
    let partition = Partition::of_region(region).name;
    let arn = format!("arn:{partition}:eks:{region}:{account}:cluster/{name}");
    arn.parse().map(Some).map_err(|_| EventError::NoCluster(arn))
}

/// Lists the calls that [`access_write`] can read.
pub(crate) fn access_calls() -> Vec<&'static str> {
    [&ENTRY_CALLS[..], &[MODE_CALL]].concat()
}

/// Reads a CloudTrail record that changed an authentication mode or an access entry. Returns the
/// cluster's name and the change.
pub(crate) fn access_write(record: &str) -> Option<(String, Write)> {
    let record: Value = serde_json::from_str(record).ok()?;
    if record["eventSource"] != "eks.amazonaws.com" || failed(&record) {
        return None;
    }
    let request = &record["requestParameters"];
    let target = match record["eventName"].as_str()? {
        MODE_CALL => {
            Target::Mode(request["accessConfig"]["authenticationMode"].as_str()?.parse().ok()?)
        }
        call => {
            Target::Entry(principal(request["principalArn"].as_str()?)?, entry_call(call, request)?)
        }
    };
    let at = record["eventTime"].as_str()?.parse().ok()?;
    let writer = writer(&record["userIdentity"]);
    Some((cluster_name(&record)?.to_owned(), Write { target, at, writer }))
}

fn entry_call(call: &str, request: &Value) -> Option<EntryCall> {
    let texts = |list: &Value| {
        Some(list.as_array()?.iter().filter_map(non_empty).map(str::to_owned).collect())
    };
    let names = || Names {
        username: non_empty(&request["username"]).map(str::to_owned),
        groups: texts(&request["kubernetesGroups"]),
    };
    // If the record lacks the policy, the policy counts as unknown. If it lacks the scope, the
    // policy counts as cluster-wide.
    let policy = || {
        let arn = non_empty(&request["policyArn"]).unwrap_or("an unnamed policy");
        let scope = &request["accessScope"];
        let namespaces = texts(&scope["namespaces"]).filter(|_| scope["type"] == "namespace");
        AccessPolicy::from_arn(
            &percent_decode_str(arn).decode_utf8_lossy(),
            namespaces.map_or(PolicyScope::Cluster, PolicyScope::Namespaces),
        )
    };
    Some(match call {
        "CreateAccessEntry" => {
            let named = non_empty(&request["type"]).map(|name| name.to_owned().into());
            EntryCall::Create(named.unwrap_or(EntryType::Standard), names())
        }
        "UpdateAccessEntry" => EntryCall::Update(names()),
        "DeleteAccessEntry" => EntryCall::Delete,
        "AssociateAccessPolicy" => EntryCall::Associate(policy()),
        "DisassociateAccessPolicy" => EntryCall::Disassociate(policy().name),
        _ => return None,
    })
}

fn writer(identity: &Value) -> Writer {
    let name = ["arn", "invokedBy", "principalId"].iter().find_map(|key| non_empty(&identity[key]));
    let role = non_empty(&identity["sessionContext"]["sessionIssuer"]["arn"]);
    // The issuer of a federated user's session is the IAM user that named it.
    let principal = role.or(non_empty(&identity["arn"])).and_then(Principal::of_caller);
    let is_eks_role = |role: &Principal| role.path.starts_with("aws-service-role/eks");
    Writer {
        name: name.unwrap_or("an unnamed caller").to_owned(),
        is_eks: principal.as_ref().is_some_and(is_eks_role)
            || non_empty(&identity["invokedBy"]).is_some_and(|service| service.starts_with("eks")),
        principal,
    }
}

fn failed(record: &Value) -> bool {
    non_empty(&record["errorCode"]).is_some()
}

fn cluster_name(record: &Value) -> Option<&str> {
    let request = &record["requestParameters"];
    non_empty(&request["clusterName"]).or_else(|| non_empty(&request["name"]))
}

/// CloudTrail leaves the ARN percent-encoded if the ARN was part of the request's path.
fn principal(arn: &str) -> Option<Principal> {
    arn.parse().ok().or_else(|| percent_decode_str(arn).decode_utf8().ok()?.parse().ok())
}
