//! Tests plans that EKS will refuse.

use serde_json::{Value, json};

use super::changes;
use super::dependencies::{against, alone};
use crate::model::Mode;
use crate::testing::terraform::{Resource, referring, unknown};
use crate::testing::trust::service;
use crate::testing::{Cluster, Entry, HUB, MEMBER, api, role, role_in, text, user};

const RULE: &str = "plan-will-fail";

fn prod() -> Cluster {
    api("prod").entry(Entry::standard(&role("Dev")))
}

#[test]
fn what_eks_refuses_is_reported_and_gives_nobody_access() {
    let entry = |arn: &str| Resource::entry("prod", arn);
    let of_nodes = |arn: &str| entry(arn).with("type", "EC2_LINUX");
    let view = |arn: &str| Resource::policy("prod", arn, "View", &[]);
    let linked = role("aws-service-role/emr.amazonaws.com/AWSServiceRoleForEMR");
    let session = format!("arn:aws:sts::{HUB}:assumed-role/Ops/ann");
    let nowhere = json!([{"type": "namespace", "namespaces": []}]);
    for (resource, says) in [
        (entry(&linked), "service-linked role"),
        (entry(&session), &*role("Ops")),
        (view(&session), "a session"),
        (entry("Ops"), "is not the ARN"),
        (
            entry(&role("Ops")).with("kubernetes_groups", json!(["eks:admins"])),
            "reserves the group",
        ),
        (entry(&role("Ops")).with("user_name", "ops-{{SessionName}}"), "colon"),
        (of_nodes(&user("sam")), "cluster's account"),
        (of_nodes(&role_in(MEMBER, "Nodes")), "cluster's account"),
        (
            of_nodes(&role("Ops")).with("kubernetes_groups", json!(["ops"])),
            "cannot have the groups",
        ),
        (view(&role("Nodes")), "cannot have a policy"),
        (
            view(&role("Dev")).with("policy_arn", "arn:aws:iam::aws:policy/ReadOnlyAccess"),
            "not an EKS",
        ),
        (view(&role("Dev")).with("access_scope", nowhere), "needs a namespace"),
    ] {
        let output = against(&prod(), &[resource.created()]).exits(0).prints(says);
        assert!(output.rules() == [RULE] && changes(&output).is_empty(), "{output}");
    }
}

#[test]
fn a_policy_for_an_entry_that_nobody_has_seen_is_a_gap() {
    let policy = Resource::policy("prod", &role("Ops"), "ClusterAdmin", &[]).created();
    against(&prod(), &[policy]).exits(3).prints("has an entry in neither");
}

fn new_cluster(makes_creator_admin: bool) -> Resource {
    let config = json!([{
        "authentication_mode": "API",
        "bootstrap_cluster_creator_admin_permissions": makes_creator_admin,
    }]);
    Resource::cluster(&api("prod").arn(), Mode::Api).with("access_config", config)
}

#[track_caller]
fn assert_made_by_eks(changes: &[Value], name: &str) {
    let output = alone(changes);
    let summary = text(&output.finding(RULE)["summary"]);
    assert!(summary.contains(&format!("role/{name} is one that EKS makes")), "{output}");
    assert!(output.gaps().is_empty(), "{output}");
}

#[test]
fn eks_makes_the_entry_of_the_built_in_node_pools() {
    let with_pools = |pools: Value| {
        let compute =
            json!([{"enabled": true, "node_pools": pools, "node_role_arn": role("Auto")}]);
        new_cluster(true).with("compute_config", compute).created()
    };
    let entry = Resource::entry("prod", &role("Auto")).with("type", "EC2").created();
    assert_made_by_eks(&[with_pools(json!(["system"])), entry.clone()], "Auto");
    assert!(alone(&[with_pools(json!([])), entry.clone()]).findings(RULE).is_empty());

    // The cluster's `compute_config` is a dynamic block, so the plan has no expression for it.
    let mut cluster = with_pools(json!(["system"]));
    cluster["change"]["after"]["compute_config"][0]["node_role_arn"] = Value::Null;
    cluster["change"]["after_unknown"] = json!({"compute_config": [{"node_role_arn": true}]});
    cluster["block"] = json!({"expressions": {}});
    let new =
        |name, trusted| unknown(Resource::role(&role(name), &[service(trusted)]).created(), "arn");
    let entry = referring(entry, "principal_arn", "aws_iam_role.Auto.arn");
    let roles = [new("Own", "eks.amazonaws.com"), new("Auto", "ec2.amazonaws.com")];
    assert_made_by_eks(&[&[cluster, entry], &roles[..]].concat(), "Auto");
}

#[test]
fn eks_makes_the_entry_of_the_creator() {
    let session = format!("arn:aws:sts::{HUB}:assumed-role/Terraform/run");
    let caller = Resource::new("aws_caller_identity", json!({"arn": session})).kept();
    let entry = Resource::entry("prod", &role("ci/Terraform")).created();
    let changes = |is_admin| [new_cluster(is_admin).created(), caller.clone(), entry.clone()];
    assert_made_by_eks(&changes(true), "Terraform");
    assert!(alone(&changes(false)).findings(RULE).is_empty());
}
