//! Tests plans that real OpenTofu wrote. The child modules build their own plans instead.

mod dependencies;
mod gains;
mod iam;
mod nodes;
mod rbac;
mod references;
mod refusals;
mod scenarios;

use serde_json::Value;

use crate::drift::declared::Document;
use crate::model::{Mode, Snapshot, Source};
use crate::rules::offline::Standards;
use crate::testing::{
    Cluster, Entry, Fleet, NOW, Output, PRINCIPALS_CREATED, Row, fixture, report, role, time,
};

const RULE: &str = "plan-removes-access";

fn run(plan: &str, fleet: Option<&Snapshot>) -> Output {
    let plan = Document::parse("plan.json", plan.as_bytes()).unwrap();
    report::output(&super::check(&plan, fleet, None, &Standards::NONE, NOW).unwrap())
}

/// Checks a fixture without a snapshot.
fn alone(plan: &str) -> Output {
    run(&fixture(&format!("terraform/{plan}")), None)
}

/// Checks a fixture against a snapshot that is newer than the plan.
#[expect(clippy::needless_pass_by_value, reason = "takes the end of a chain of builders")]
fn against(plan: &str, cluster: Cluster) -> Output {
    let fleet = Fleet::new().at(time("2100-01-01T00:00:00Z"));
    let with_role = |fleet: Fleet, name| fleet.create_principal(&role(name), PRINCIPALS_CREATED);
    let fleet = ["Admin", "Nodes"].into_iter().fold(fleet, with_role).snapshot([&cluster]);
    run(&fixture(&format!("terraform/{plan}")), Some(&fleet))
}

/// Describes each item by the last part of its principal's ARN and the value of `field`.
fn describe<'a>(items: impl IntoIterator<Item = &'a Value>, field: &str) -> Vec<String> {
    let describe = |item: &Value| {
        let name = item["principal"].as_str().and_then(|arn| arn.rsplit('/').next());
        format!("{} {}", name.unwrap_or("everyone"), item[field].as_str().expect("text"))
    };
    let mut lines: Vec<_> = items.into_iter().map(describe).collect();
    lines.sort();
    lines
}

fn losses(output: &Output) -> Vec<String> {
    describe(output.findings(RULE), "severity")
}

fn changes(output: &Output) -> Vec<String> {
    describe(output.list("changes"), "effect")
}

#[test]
fn an_erased_fargate_row_is_stopped_whichever_resource_erases_it() {
    for plan in ["revert", "config-map-revert", "manifest-revert"] {
        let output = alone(&format!("{plan}.plan.json")).exits(1).never_mentions("canary");
        assert_eq!(losses(&output), ["Fargate critical"], "{plan}");
        assert_eq!(changes(&output), ["Fargate loses"]);
        assert!(output.gaps().is_empty(), "{output}");
        output.prints("aws-auth is assumed to be the only source");
    }
}

#[test]
fn a_snapshot_older_than_the_row_does_not_hide_its_loss() {
    let cluster = Cluster::empty("prod", Mode::ConfigMap).row(Row::admin(&role("Admin")));
    assert_eq!(losses(&against("revert.plan.json", cluster).exits(1)), ["Fargate critical"]);
}

#[test]
fn a_fargate_row_that_an_entry_covers_may_go_with_a_warning() {
    let output =
        against("revert.plan.json", Cluster::healthy("prod", Mode::ApiAndConfigMap)).exits(0);
    assert_eq!(losses(&output), ["Fargate low"]);
    assert!(changes(&output).is_empty());
}

#[test]
fn aws_auth_means_nothing_in_api_mode() {
    for plan in ["revert.plan.json", "move.plan.json", "unknown.plan.json"] {
        let output = against(plan, Cluster::healthy("prod", Mode::Api)).exits(0);
        assert!(output.rules().iter().all(|rule| *rule == "inert-aws-auth"), "{output}");
    }
}

#[test]
fn a_change_of_layout_passes_unless_the_cluster_has_a_row_that_the_plan_never_saw() {
    let output = alone("layout.plan.json").exits(0);
    assert!(output.rules().is_empty() && changes(&output).is_empty(), "{output}");
    let output = against("layout.plan.json", Cluster::healthy("prod", Mode::ConfigMap));
    assert_eq!(losses(&output.exits(1)), ["Fargate critical"]);
}

#[test]
fn moving_or_replacing_aws_auth_is_stopped_although_the_text_is_the_same() {
    for (plan, fix) in [("move.plan.json", "`removed` block"), ("replace.plan.json", "in place")] {
        let output = alone(plan).exits(1).prints(fix);
        assert_eq!(losses(&output), ["Admin critical", "Nodes critical"], "{plan}");
    }
}

#[test]
fn taking_over_a_map_roles_that_nobody_has_seen_is_a_gap() {
    let output = alone("adopt.plan.json").exits(3).prints("--snapshot");
    assert_eq!(output.gap()["source"], "plan");
    let output = against("adopt.plan.json", Cluster::healthy("prod", Mode::ConfigMap));
    assert_eq!(losses(&output.exits(1)), ["Fargate critical"]);
    let output = against("adopt.plan.json", Cluster::empty("prod", Mode::ConfigMap)).exits(0);
    assert_eq!(changes(&output), ["Admin gains", "Nodes gains"]);
}

#[test]
fn a_value_known_only_after_apply_is_a_gap_and_no_loss() {
    for (plan, field) in [("unknown", "mapRoles"), ("late-groups", "kubernetes_groups")] {
        let output = alone(&format!("{plan}.plan.json")).exits(3);
        assert!(output.gap()["cause"].as_str().unwrap().contains(field), "{output}");
        assert!(output.rules().is_empty());
    }
}

#[test]
fn what_eks_fills_in_on_a_new_cluster_is_no_gap() {
    assert_eq!(changes(&alone("new-cluster.plan.json").exits(0)), ["Deployer gains"]);
}

fn half_migrated() -> Cluster {
    Cluster::healthy("prod", Mode::ApiAndConfigMap)
        .without_entry(&role("Admin"))
        .row(Row::admin(&role("Admin")))
        .entry(Entry::admin(&role("Deployer")))
}

#[test]
fn an_entry_that_overrides_an_admin_row_is_stopped() {
    let output = against("shadow.plan.json", half_migrated()).exits(1).prints("never merge");
    assert_eq!(losses(&output), ["Admin high"]);
    let output = against("shadow.plan.json", half_migrated().without_row(&role("Admin")));
    assert_eq!(changes(&output.exits(0)), ["Admin gains"]);
}

#[test]
fn an_entry_that_already_exists_is_a_warning() {
    let cluster = half_migrated().entry(Entry::admin(&role("sso/Admin")));
    let output = against("shadow.plan.json", cluster).exits(0).prints("409");
    assert_eq!(output.finding("plan-will-fail")["severity"], "medium");
}

#[test]
fn a_mode_change_is_stopped_if_it_cuts_off_a_row_and_a_gap_if_the_rows_are_unread() {
    let cluster = half_migrated().row(Row::new(&role("Dev"), "dev", &["developers"]));
    let output = against("api-mode.plan.json", cluster).exits(1);
    assert_eq!(losses(&output), ["Admin high", "Dev high"]);
    let ready = half_migrated().entry(Entry::admin(&role("Admin")));
    assert_eq!(against("api-mode.plan.json", ready.clone()).exits(0).rules(), ["inert-aws-auth"]);
    alone("api-mode.plan.json").exits(3).prints("does not show who is in it");
    against("api-mode.plan.json", ready.unread(Source::AwsAuth)).exits(3);
}

#[test]
fn replacing_an_entry_drops_the_policy_that_the_plan_leaves_alone() {
    let output = against("replace-entry.plan.json", half_migrated()).exits(1);
    assert_eq!(losses(&output), ["Deployer high"]);
    output.prints("replace_triggered_by");
}
