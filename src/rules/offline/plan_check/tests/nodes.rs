//! Tests plans that change the role of nodes, and the ordinary ways to add and retire nodes.

use serde_json::json;

use super::dependencies::{against, assert_silent, iam_role};
use super::losses;
use crate::testing::terraform::{Resource, unknown};
use crate::testing::{Cluster, Entry, NodeGroup, Row, api, config_map, role};

fn self_managed() -> Cluster {
    config_map("prod").row(Row::node(&role("Old"))).row(Row::node(&role("Mapped")))
}

fn profile(name: &str, of: &str) -> Resource {
    let arn = role(name).replace(":role/", ":instance-profile/");
    Resource::new("aws_iam_instance_profile", json!({"arn": arn, "name": name, "role": of}))
        .named(name)
}

fn group(of: &str) -> Resource {
    let values = json!({
        "cluster_name": "prod", "node_group_name": "workers", "node_role_arn": role(of),
    });
    Resource::new("aws_eks_node_group", values)
}

#[test]
fn nodes_may_move_only_to_a_role_that_is_mapped() {
    let old = profile("a", "Old");
    let template = |name| {
        Resource::new("aws_launch_template", json!({"iam_instance_profile": [{"name": name}]}))
    };
    let ways = |to: &str| {
        let moved = template("a").updated_to(&template("b"));
        [
            vec![old.updated_to(&profile("a", to))],
            vec![old.kept(), profile("b", to).created(), moved],
        ]
    };
    for changes in ways("Unmapped") {
        assert_eq!(losses(&against(&self_managed(), &changes).exits(1)), ["Old critical"]);
    }
    for changes in ways("Mapped") {
        assert!(against(&self_managed(), &changes).exits(0).rules().is_empty());
    }
    against(&self_managed(), &[unknown(old.updated_to(&old), "role")]).exits(3);
    assert_silent(against(
        &self_managed(),
        &[profile("a", "Web").updated_to(&profile("a", "Api"))],
    ));
}

#[test]
fn nodes_need_their_profile_and_the_trust_of_their_role_until_they_are_destroyed() {
    let trusting = |service| {
        iam_role("Old").with("assume_role_policy", json!({"Service": service}).to_string())
    };
    let untrusted = trusting("ec2.amazonaws.com").updated_to(&trusting("eks.amazonaws.com"));
    let profile = profile("a", "Old").destroyed();
    let nodes = Resource::new("aws_autoscaling_group", json!({}));
    for changes in [vec![untrusted], vec![profile.clone(), nodes.kept()]] {
        assert_eq!(losses(&against(&self_managed(), &changes)), ["Old critical"]);
    }
    let retired = [profile, nodes.destroyed(), iam_role("Old").destroyed()];
    assert_eq!(losses(&against(&self_managed(), &retired).exits(0)), ["Old low"]);
}

#[test]
fn a_node_group_may_be_replaced_together_with_its_role() {
    let replaced = unknown(group("Nodes").replaced_by(&group("Nodes")), "node_role_arn");
    let changes = [replaced, unknown(iam_role("Nodes").replaced_by(&iam_role("Nodes")), "name")];
    assert_eq!(losses(&against(&config_map("prod"), &changes).exits(0)), ["Nodes low"]);
}

#[test]
fn the_entry_that_outlasts_a_node_group_and_its_role_stops_no_plan() {
    let retired = [group("Nodes").destroyed(), iam_role("Nodes").destroyed()];
    let output = against(&api("prod"), &retired).exits(0);
    assert!(output.rules_above_low().is_empty(), "{output}");
    // That entry does not work for a new role with the same name.
    let again = [group("Nodes"), iam_role("Nodes")].map(|it| it.replaced_by(&it));
    against(&api("prod"), &again).exits(1).finding("node-role-unmapped");
}

#[test]
fn the_node_group_of_karpenters_controller_is_like_any_other() {
    for (name, code) in [("karpenter-eks-node-group-1", 0), ("KarpenterNodeRole-prod", 1)] {
        let cluster = config_map("prod").node_group("workers", NodeGroup::linux(&role(name)));
        against(&cluster.row(Row::node(&role(name))), &[group(name).destroyed()]).exits(code);
    }
}

#[test]
fn new_nodes_need_a_role_whose_grant_suits_them() {
    let new = |of| group(of).with("node_group_name", "new").created();
    assert_eq!(
        against(&api("prod"), &[new("Admin")]).exits(1).findings("node-role-misconfigured").len(),
        1
    );
    assert_silent(against(&api("prod"), &[new("Nodes")]));
    assert_silent(against(&api("prod"), &[new("Other")]));
}

#[test]
fn auto_mode_needs_its_policy_and_a_cluster_its_role() {
    let entry = Entry::typed(&role("Auto"), "EC2").policy("AmazonEKSAutoNodePolicy", &[]);
    let cluster = api("prod").auto_mode(&role("Auto")).entry(entry);
    against(&cluster, &[Resource::policy("prod", &role("Auto"), "AutoNode", &[]).destroyed()])
        .exits(1);
    let own = iam_role("EksCluster");
    against(&cluster, &[own.destroyed()]).exits(1).prints("cluster's own IAM role");
}
