//! The steps of a sharded scan. `tests/real` runs them through the state machine.

use serde_json::{Value, json};

use super::Hub;
use crate::support::policies::{Policies, Scp, forbid};
use crate::support::trust::{allow, pods};
use crate::support::{
    Cluster, ClusterId, Entry, Fault, HUB, MEMBER, Mode, REGION, Row, When, role, role_in,
    slack_text, time,
};

const THIRD: &str = "333333333333";
const SHARDED: [(&str, &str); 2] =
    [("AUDITOR_SHARDS", "s3://hub/shards"), ("AUDITOR_SHARD_SIZE", "2")];

fn fleet() -> Hub {
    let hub = Hub::start();
    let first = hub.add_conflicted(HUB, "a");
    hub.add_conflicted(MEMBER, "b");
    hub.add_conflicted(THIRD, "c");
    // Only the other shard can know that this role is gone.
    let gone = role_in(THIRD, "Gone");
    hub.fake.edit(&first, |cluster| cluster.row(Row::admin(&gone)));
    hub.fake.world().delete_principal(&gone);
    hub
}

fn run(hub: &Hub, shards: &[usize]) -> Value {
    Run::start(hub, shards, &[]).merge()
}

/// A sharded scan, before its last step.
struct Run<'a> {
    hub: &'a Hub,
    variables: Vec<(&'a str, &'a str)>,
    id: Value,
}

impl<'a> Run<'a> {
    fn start(hub: &'a Hub, shards: &[usize], more: &[(&'a str, &'a str)]) -> Self {
        let variables = [&SHARDED, more].concat();
        let mut plan = hub.lambda(&variables).invoke(&json!({"step": "plan"})).response();
        assert_eq!(plan["shards"], json!([0, 1]));
        for shard in shards {
            let step = json!({"step": "shard", "run": plan["run"], "shard": shard});
            hub.lambda(&variables).invoke(&step).response();
        }
        assert!(hub.alerts().is_empty(), "only the last step publishes");
        Self { hub, variables, id: plan["run"].take() }
    }

    fn merge(&self) -> Value {
        self.hub
            .lambda(&self.variables)
            .invoke(&json!({"step": "merge", "run": self.id}))
            .response()
    }
}

fn findings_and_gaps(hub: &Hub) -> Value {
    let mut report = hub.last_report();
    report["generated_at"].take();
    for finding in report["findings"].as_array_mut().expect("findings") {
        finding["first_seen"].take();
        finding["last_seen"].take();
    }
    report
}

#[test]
fn shards_give_the_findings_of_a_single_run() {
    let (single, sharded) = (fleet(), fleet());
    single.lambda(&[]).invoke(&json!({})).response();
    run(&sharded, &[1, 0]);
    assert_eq!(findings_and_gaps(&sharded), findings_and_gaps(&single));
    let alerts = sharded.alerts();
    assert!(alerts.contains(&"new principal-deleted a".to_owned()), "{alerts:?}");
    assert_eq!(alerts, single.alerts());
}

#[test]
fn shards_give_every_cluster_the_holders_of_a_single_run() {
    let [single, sharded] = [fleet(), fleet()];
    for hub in [&single, &sharded] {
        hub.add_conflicted(HUB, "twin");
    }
    single.lambda(&[]).invoke(&json!({})).response();
    run(&sharded, &[1, 0]);
    let [single, sharded] = [single, sharded].map(|hub| {
        let key = hub.reports().into_iter().find(|key| key.ends_with("report.html")).unwrap();
        let page = String::from_utf8(hub.fake.world().bucket("hub").objects[&key].clone()).unwrap();
        page[page.find(r#"<section id="access""#).unwrap()..page.find("<article").unwrap()]
            .to_owned()
    });
    assert_eq!(sharded, single);
}

#[test]
fn a_failed_shard_is_a_gap_and_resolves_nothing() {
    let hub = fleet();
    run(&hub, &[0, 1]);
    hub.alerts();
    let answer = run(&hub, &[0]);
    assert_eq!((&answer["accounts_read"], &answer["resolved"]), (&json!(2), &json!(0)));
    assert_eq!(answer["by_severity"]["high"], 4, "the findings of the unread account stay open");
    assert_eq!(hub.alerts(), [format!("new account {THIRD}")]);
}

#[test]
fn a_step_that_makes_no_sense_is_refused() {
    let hub = fleet();
    let lambda = hub.lambda(&SHARDED);
    for (step, kind) in [
        (json!({"step": "merge", "run": "../state"}), "BadEvent"),
        (json!({"step": "shard", "run": "x"}), "BadEvent"),
        (json!({"step": "merge", "run": "unknown"}), "StorageFailed"),
    ] {
        assert_eq!(lambda.invoke(&step).error()["errorType"], kind, "{step}");
    }
    assert_eq!(
        hub.lambda(&[]).invoke(&json!({"step": "plan"})).error()["errorType"],
        "BadConfiguration"
    );
}

#[test]
fn the_stored_snapshot_joins_those_of_the_shards() {
    let hub = fleet();
    Run::start(&hub, &[0, 1], &[("AUDITOR_STATE", "")]).merge();
    hub.assert_reports_follow_from_the_snapshot();
}

#[test]
fn the_last_step_of_an_unchanged_fleet_touches_no_cluster() {
    let hub = fleet();
    for _ in 0..2 {
        run(&hub, &[0, 1]);
        hub.alerts();
    }
    let next = Run::start(&hub, &[0, 1], &[]);
    hub.fake.take_calls();
    assert_eq!(next.merge()["by_severity"]["high"], 4);
    assert_eq!(hub.fake.count(When::any().resource("/state/clusters/")), 0);
    assert_eq!(hub.fake.count(When::operation("AssumeRole")), 0);
}

#[test]
fn an_alert_goes_out_once_whatever_runs_before_the_last_step() {
    for other in [json!({}), json!("the last step")] {
        let hub = fleet();
        let run = Run::start(&hub, &[0, 1], &[]);
        match other {
            Value::Object(_) => hub.lambda(&[]).invoke(&other).response(),
            _ => run.merge(),
        };
        assert_eq!(hub.alerts().len(), 4);
        run.merge();
        assert_eq!(hub.alerts(), [] as [&str; 0], "after {other}");
    }
}

#[test]
fn a_cause_that_spans_shards_is_one_message() {
    let hub = fleet();
    let webhook = hub.fake.slack_webhook("team");
    let scan = || {
        Run::start(&hub, &[0, 1], &[("AUDITOR_SLACK_WEBHOOK", &webhook)]).merge();
        hub.alerts();
        hub.fake.take_slack("team")
    };
    scan();
    for (account, name) in [(HUB, "a"), (MEMBER, "b"), (THIRD, "c")] {
        let id = ClusterId::new(account, REGION, name);
        hub.fake.edit(&id, |cluster| cluster.entry(Entry::admin(&role("Eve"))));
    }
    let messages = scan();
    assert_eq!(messages.len(), 1, "{messages:#?}");
    assert!(slack_text(&messages[0]).contains("3 clusters"), "{messages:#?}");
}

#[test]
fn a_shard_follows_roles_into_the_accounts_of_another() {
    let [single, sharded] = [fleet(), fleet()];
    let both = |change: &dyn Fn(&Hub)| {
        [&single, &sharded].into_iter().for_each(change);
        single.lambda(&[]).invoke(&json!({})).response();
        run(&sharded, &[0, 1]);
        let alerts = sharded.alerts();
        assert_eq!(alerts, single.alerts());
        alerts
    };
    let (deployer, gone) = (role_in(THIRD, "Deployer"), role_in(THIRD, "Gone"));
    both(&|hub| {
        hub.fake.world().trust(&deployer, &[]);
        hub.fake.world().let_assume(&deployer);
        hub.fake.world().trust(&role_in(MEMBER, "Admin"), &[allow(&deployer)]);
    });
    let opened = both(&|hub| hub.fake.world().trust(&deployer, &[allow("*")]));
    assert!(opened.iter().any(|alert| alert.ends_with(" b")), "{opened:?}");

    // No row names that account any more, and its IAM must still be read to resolve the finding.
    let a = ClusterId::new(HUB, REGION, "a");
    let removed = both(&|hub| hub.fake.edit(&a, |cluster| cluster.without_row(&gone)));
    assert!(removed.contains(&"resolved principal-deleted a".to_owned()), "{removed:?}");
    both(&|hub| hub.fake.world().create_principal(&gone, time("2025-01-01T00:00:00Z")));
}

#[test]
fn only_the_plan_reads_the_scps_and_every_shard_applies_them() {
    let hub = fleet();
    for account in [MEMBER, THIRD] {
        hub.fake.world().permit(&role_in(account, "Dev"), Policies::power_user());
    }
    let guardrail = Scp::on(THIRD, "guardrail", &[forbid("eks:*", "*")]);
    hub.fake.world().scps = Some(vec![Scp::full_access(), guardrail]);
    run(&hub, &[0, 1]);
    assert_eq!(hub.fake.count(When::operation("ListRoots")), 1);
    assert_eq!(hub.fake.count(When::operation("DescribePolicy")), 2);
    let report = hub.last_report();
    let findings = report["findings"].as_array().expect("findings").iter();
    let found = findings.filter(|finding| finding["rule"] == "can-grant-access");
    let found: Vec<_> = found.map(|it| json!([it["principal"], it["confidence"]])).collect();
    assert_eq!(found, [json!([role_in(MEMBER, "Dev"), "high"])]);
}

#[test]
fn a_shard_reads_associations_if_its_clusters_are_reached_through_another_shards_account() {
    let hub = fleet();
    let (pod, deployer) = (role_in(MEMBER, "Pod"), role_in(THIRD, "Deployer"));
    hub.fake.world().trust(&pod, &[pods()]);
    hub.fake.world().trust(&deployer, &[allow(&pod)]);
    hub.fake.world().trust(&role("Admin"), &[allow(&deployer)]);
    hub.fake.world().let_assume(&pod);
    hub.fake.world().let_assume(&deployer);
    run(&hub, &[0, 1]);
    let mut calls = hub.fake.take_calls();
    calls.retain(|call| call.operation == "ListPodIdentityAssociations");
    assert_eq!(calls.iter().map(|call| call.cluster.as_deref()).collect::<Vec<_>>(), [Some("b")]);
}

#[test]
fn an_old_member_role_is_one_gap_for_each_source_across_all_shards() {
    let hub = fleet();
    for account in [HUB, MEMBER, THIRD] {
        hub.fake.world().trust(&role_in(account, "Admin"), &[pods()]);
    }
    for operation in ["ListIdentityProviderConfigs", "ListPodIdentityAssociations"] {
        hub.fake.inject(When::operation(operation), Fault::Denied);
    }
    assert_eq!(run(&hub, &[0, 1])["gaps"], 2);
    for gap in hub.last_report()["gaps"].as_array().expect("gaps") {
        assert!(gap["cause"].to_string().contains("3 clusters"), "{gap}");
    }
    hub.alerts();
    for _ in 0..2 {
        run(&hub, &[0, 1]);
        assert_eq!(hub.alerts(), [""; 0]);
    }
}

#[test]
fn a_name_that_two_shards_have_is_never_taken_for_one_of_them() {
    let hub = fleet();
    hub.fake.add(Cluster::healthy_in(THIRD, REGION, "a", Mode::Dual));
    hub.fake.write(
        "auth.yaml",
        crate::support::docs::repo_file("tests/fixtures/manifests/hand-written.yaml"),
    );
    let scan = |declared| {
        Run::start(&hub, &[0, 1], &[("AUDITOR_DECLARED", declared)]).merge();
        hub.alerts();
        let report = hub.last_report();
        let is_compared = report["findings"].to_string().contains("auth.yaml");
        (is_compared, report["gaps"].to_string().contains("auth.yaml"))
    };
    assert_eq!(scan("b=auth.yaml"), (false, true), "the first scan knows no other shard's names");
    assert_eq!(scan("a=auth.yaml"), (false, true));
    assert_eq!(scan("b=auth.yaml"), (true, false));
}

#[test]
fn a_result_in_the_format_of_an_earlier_release_is_a_gap_and_loses_no_alert() {
    let hub = fleet();
    let run = Run::start(&hub, &[0, 1], &[]);
    for (key, body) in &mut hub.fake.world().bucket("hub").objects {
        if key.ends_with("/result-1.json") {
            *body = r#"{"schema_version":1,"clusters":[]}"#.into();
        }
    }
    assert_eq!(run.merge()["accounts_read"], 2);
    let alerts = hub.alerts();
    for alert in [format!("new account {THIRD}"), "new dual-conflict c".to_owned()] {
        assert!(alerts.contains(&alert), "{alerts:?}");
    }
}

#[test]
fn the_watch_pass_follows_a_sharded_scan() {
    let hub = fleet();
    run(&hub, &[0, 1]);
    hub.fake
        .edit(&ClusterId::new(THIRD, REGION, "c"), |cluster| cluster.row(Row::admin(&role("Eve"))));
    let pass = hub.lambda(&SHARDED).invoke(&json!({"step": "watch"})).response();
    assert_eq!([&pass["watched"], &pass["changed"]], [3, 1]);
}
