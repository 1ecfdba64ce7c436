//! Checks that the rules, `who` and the report follow the same patterns for roles in any account.

use super::*;
use crate::access::who::{Question, answer};
use crate::access::{ClusterAnalysis, Graph};
use crate::model::Selection;
use crate::testing::trust::{ORGANIZATION, Statement};

/// Lets the organization's roles that are named `Deploy` assume a role.
fn any_deploy_role() -> serde_json::Value {
    trust::allow("*").when("StringEquals", "aws:PrincipalOrgID", ORGANIZATION).when(
        "ArnLike",
        "aws:PrincipalArn",
        "arn:aws:iam::*:role/Deploy",
    )
}

fn fleet_with(member_role: &str, statement: serde_json::Value) -> Fleet {
    Fleet::new()
        .org()
        .trusting(&role("Admin"), &[any_deploy_role()])
        .trusting(&role_in(MEMBER, member_role), &[statement])
        .letting_assume(&role_in(MEMBER, member_role))
}

#[test]
fn the_rules_follow_the_pattern() {
    let deploy = role_in(MEMBER, "Deploy");
    let case = |name, statement| api("prod").case().in_fleet(&fleet_with(name, statement));
    let unclear = json!({"Effect": "Allow", "Principal": {"Workload": "*"}, "Action": "*"});
    check([
        case("Deploy", trust::issuer(GITHUB))
            .has("role-open-to-outsiders", "critical")
            .confidence("medium")
            .says(&format!("through {deploy}")),
        case("Deploy", trust::subject(GITHUB, "repo:acme/app:*"))
            .has("role-trust-too-broad", "medium")
            .fix(&deploy),
        case("Deploy", unclear).stays_quiet().gap("iam"),
        case("Deployer", trust::issuer(GITHUB)).stays_quiet(),
    ]);
}

#[test]
fn who_and_can_become_admin_agree_on_a_route_through_the_pattern() {
    let fleet = fleet_with("Deploy", trust::subject(ISSUER, "system:serviceaccount:ci:runner"));
    let editor = Entry::standard(&role("Dev")).policy("AmazonEKSEditPolicy", &["ci"]);
    let cluster = api("prod").entry(editor);
    let steps = "assume role/Deploy and then role/Admin";
    check([cluster.clone().case().in_fleet(&fleet).has("can-become-admin", "medium").says(steps)]);

    let snapshot = fleet.snapshot([&cluster]);
    let selected = Selection::default().select(&snapshot).unwrap();
    let rows = answer(&Question::default(), &selected, &snapshot).access;
    let dev = rows.iter().find(|row| row.principal == role("Dev")).unwrap();
    assert!(dev.escalation.route().unwrap().to_string().contains(steps));
}

#[test]
fn matches_in_a_large_fleet_do_not_crowd_out_the_roles_that_a_policy_names() {
    let mut fleet = Fleet::new()
        .org()
        .trusting(&role("Admin"), &[any_deploy_role(), trust::allow(&role("Near"))])
        .trusting(&role("Near"), &[trust::allow(&role("Far"))])
        .trusting(&role("Far"), &[trust::issuer(GITHUB)]);
    for account in 1..=1_100 {
        let deploy = role_in(&format!("{account:012}"), "Deploy");
        fleet = fleet.trusting(&deploy, &[any_deploy_role()]).letting_assume(&deploy);
    }
    let cluster = api("prod");
    let snapshot = fleet.snapshot([&cluster]);
    let graph = Graph::new(&snapshot);
    let analysis = ClusterAnalysis::new(&snapshot.clusters[0], &graph).unwrap();
    let hops = analysis.routes().behind(&role("Admin").parse().unwrap());
    assert_eq!(hops.len(), 1_103);
    assert!(hops.iter().all(|hop| hop.policy.trustees.is_ok()));
    check([cluster.case().in_fleet(&fleet).has("role-open-to-outsiders", "critical").says("Far")]);
}
