//! Tests the findings and policy violations that a plan introduces.

use serde_json::{Value, json};

use super::dependencies::{against, alone, assert_silent, iam_role};
use crate::drift::declared::Document;
use crate::model::{Mode, Snapshot};
use crate::rules::offline::{Standards, plan_check};
use crate::testing::terraform::{Resource, plan, unknown};
use crate::testing::{
    Cluster, Entry, Fleet, NOW, Output, Row, api, dual, policies, report, role, text, user,
};

const VIOLATION: &str = "policy-violation";
const ADMINS: &str =
    "{id: admins, where: {tags: {env: prod}}, access: admin, only: ['arn:aws:iam::*:role/Admin']}";
const OUTSIDER: &str = "arn:aws:iam::999999999999:user/mallory";

fn under(policy: &str, fleet: Option<&Snapshot>, changes: &[Value]) -> Output {
    let plan = Document::parse("plan.json", plan(changes).to_string().as_bytes()).unwrap();
    // Convert the plan to an extract, to show that an extract keeps all that the check needs.
    let plan = Document::parse("plan.json", json!(plan).to_string().as_bytes()).unwrap();
    let standards = Standards { policies: &policies(&[policy]), ..Standards::NONE };
    report::output(&plan_check::check(&plan, fleet, None, &standards, NOW).unwrap())
}

fn grant(arn: &str, policy: &str) -> [Value; 2] {
    [Resource::entry("prod", arn).created(), Resource::policy("prod", arn, policy, &[]).created()]
}

fn tagged(env: &str) -> Resource {
    Resource::cluster(&api("prod").arn(), Mode::Api).with("tags_all", json!({"env": env}))
}

fn new_cluster(env: &str) -> Value {
    unknown(tagged(env).created(), "arn")
}

fn prod() -> Cluster {
    api("prod").tag("env", "prod")
}

#[test]
fn an_outside_user_who_becomes_admin_is_stopped() {
    let fleet = Fleet::new().org().snapshot([&prod()]);
    let changes = grant(OUTSIDER, "ClusterAdmin");
    let output = under(ADMINS, Some(&fleet), &changes).exits(1);
    assert_eq!(output.rules_above_low(), ["external-principal", "iam-user-admin", VIOLATION]);
    output.prints("aws_eks_access_policy_association.mallory will be created");
    assert_eq!(alone(&changes).rules(), ["iam-user-admin"]);
}

#[test]
fn what_was_already_there_is_not_reported_unless_it_gets_worse() {
    let cluster = prod().entry(Entry::admin(&user("sam"))).entry(Entry::viewer(OUTSIDER));
    let fleet = Fleet::new().org().create_principal(&role("Dev"), NOW).snapshot([&cluster]);
    let output = under(ADMINS, Some(&fleet), &grant(&role("Dev"), "View")).exits(0);
    assert!(output.rules().is_empty() && output.gaps().is_empty(), "{output}");
    let output = under(ADMINS, Some(&fleet), &grant(OUTSIDER, "ClusterAdmin")[1..]);
    assert_eq!(output.finding("external-principal")["severity"], "high");
    assert!(output.list("findings").iter().all(|finding| finding["principal"] == OUTSIDER));
}

#[test]
fn a_finding_about_the_live_cluster_has_no_command_to_run_on_it() {
    let ops = role("Ops");
    let output = against(&dual("prod").row(Row::admin(&ops)), &grant(&ops, "View"));
    assert!(
        text(&output.finding("dual-conflict")["fix"]).starts_with("Change the code"),
        "{output}"
    );
    output.never_mentions("aws eks ");
}

#[test]
fn a_role_is_missing_only_if_neither_the_snapshot_nor_the_plan_has_it() {
    let fleet = prod().snapshot();
    let changes = grant(&role("New"), "ClusterAdmin");
    // The role may be newer than the snapshot, and then nothing has checked its access.
    let output = under(ADMINS, Some(&fleet), &changes).exits(3).prints("scan again");
    assert_eq!(output.rules_above_low(), ["principal-deleted"]);
    for role in [unknown(iam_role("New").created(), "arn"), iam_role("New").kept()] {
        let output = under(ADMINS, Some(&fleet), &[&changes[..], &[role]].concat());
        assert_eq!(output.rules(), [VIOLATION]);
    }
}

#[test]
fn creating_the_role_of_an_old_row_is_a_gain() {
    let cluster = dual("prod").tag("env", "prod").row(Row::admin(&role("Gone")));
    let fleet = Fleet::new().delete_principal(&role("Gone")).snapshot([&cluster]);
    let output = under(ADMINS, Some(&fleet), &[iam_role("Gone").created()]).exits(1);
    assert_eq!(output.rules(), ["plan-grants-admin", VIOLATION]);
}

#[test]
fn a_tag_brings_violations_into_scope_and_its_removal_gets_a_note() {
    let retag = |from, to| {
        let fleet = api("prod").tag("env", from).entry(Entry::admin(&role("Ops"))).snapshot();
        under(ADMINS, Some(&fleet), &[tagged(from).updated_to(&tagged(to))])
    };
    assert_eq!(retag("dev", "prod").exits(1).rules(), [VIOLATION]);
    retag("prod", "dev").exits(0).prints("out of the scope of policy admins: its tag env is");
    assert_silent(retag("dev", "test"));
}

#[test]
fn an_unknown_scope_is_a_gap_only_if_the_plan_would_violate_the_policy() {
    let output = under(ADMINS, None, &grant(&role("Ops"), "ClusterAdmin")).exits(3);
    assert!(text(&output.gap()["cause"]).ends_with("its tags are not known"), "{output}");
    assert!(under(ADMINS, None, &grant(&role("Admin"), "ClusterAdmin")).gaps().is_empty());
    // Without RBAC, a viewer might also be admin. That is a gap, but does not fail the check.
    let output = under(ADMINS, None, &grant(&role("Ops"), "View")).exits(0);
    assert_eq!(output.gap()["essential"], false);
}

#[test]
fn a_new_cluster_is_judged_like_any_other() {
    let admin = grant(&role("Ops"), "ClusterAdmin");
    let hidden = admin.clone().map(|change| unknown(change, "principal_arn"));
    for (env, changes, code) in [("prod", &admin, 1), ("dev", &admin, 0), ("dev", &hidden, 3)] {
        under(ADMINS, None, &[&[new_cluster(env)], &changes[..]].concat()).exits(code);
    }
    let untagged = [
        vec![unknown(new_cluster("prod"), "tags_all")],
        grant(&role("Ops"), "ClusterAdmin").to_vec(),
    ];
    under(ADMINS, None, &untagged.concat()).exits(3);
}

#[test]
fn a_new_cluster_introduces_its_mode_and_its_creator() {
    let with =
        |config: Value| [unknown(tagged("prod").with("access_config", config).created(), "arn")];
    let old = with(json!([{"authentication_mode": "CONFIG_MAP"}]));
    let output = under("{id: api, mode: API}", None, &old).exits(1);
    assert_eq!(output.rules_above_low(), ["config-map-only", VIOLATION]);
    under("{id: api, mode: API}", None, &with(json!([]))).exits(3).prints("does not give the mode");
    let by_creator = with(json!([{"authentication_mode": "API"}]));
    under(ADMINS, None, &by_creator).exits(3).prints("makes whoever applies it admin");
}
