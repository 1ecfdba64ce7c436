//! A scan by hand that shares the hub's state or reports, and covers less than the hub does.

use serde_json::{Value, json};

use super::Hub;
use crate::support::{Cluster, Fault, HUB, MEMBER, Mode, REGION, When, days_ago, slack_text};

const SUMMARY: &str = "- - -";
const SHARED: &str = "--state s3://hub/state --reports s3://hub/reports --report-every 1d";
const WEEKLY: (&str, &str) = ("AUDITOR_SUMMARY_EVERY", "7d");

fn fleet() -> Hub {
    let hub = Hub::start();
    hub.fake.add(Cluster::healthy("dev", Mode::Api));
    hub.add_conflicted(MEMBER, "prod");
    hub
}

impl Hub {
    fn fleet_state(&self) -> Value {
        self.fake.world().bucket("hub").text("state/fleet.json").parse().expect("JSON")
    }

    fn edit_fleet_state(&self, change: impl FnOnce(&mut Value)) {
        let mut state = self.fleet_state();
        change(&mut state);
        self.fake.world().bucket("hub").put("state/fleet.json", state.to_string());
    }

    fn make_summary_due(&self, destination: &str) {
        self.alerts();
        self.edit_fleet_state(|state| state["summarised"][destination] = json!(days_ago(8)));
    }

    fn by_hand(&self, command: &str) {
        let command = format!("{command} {SHARED} --summary-every 7d --topic-arn {}", self.topic);
        let output = self.fake.cli(&command).run();
        assert!(!output.stderr.contains("error: "), "{output}");
    }

    fn latest_snapshot_has_prod(&self) -> bool {
        self.fake.cli("who --snapshot s3://hub/reports").run().stdout.contains("cluster/prod")
    }
}

#[test]
fn a_narrowed_scan_or_an_old_snapshot_sends_no_summary_and_is_not_the_latest() {
    for is_from_earlier_release in [false, true] {
        let hub = fleet();
        hub.fake.cli("scan --org --save-snapshot old.json").run().exits(1);
        let lambda = hub.lambda(&[WEEKLY, ("AUDITOR_REPORT_EVERY", "1d")]);
        lambda.invoke(&json!({})).response();
        hub.fake.cli("scan --cluster dev --save-snapshot dev.json").run().exits(0);
        hub.make_summary_due("sns");
        let last_report = hub.fleet_state()["last_report"].take();
        for command in [
            "audit old.json",
            "scan",
            "scan --org --cluster dev",
            &format!("scan --org --account {HUB}"),
            &format!("scan --org --region {REGION}"),
            "audit dev.json",
        ] {
            if is_from_earlier_release {
                hub.edit_fleet_state(|state| state["scope"] = Value::Null);
            }
            hub.by_hand(command);
            assert_eq!(hub.alerts(), [""; 0], "{command}");
            assert!(hub.latest_snapshot_has_prod(), "{command}");
            assert_eq!(hub.fleet_state()["last_report"], last_report, "{command}");
        }
        lambda.invoke(&json!({})).response();
        assert_eq!(hub.alerts(), [SUMMARY]);
    }
}

#[test]
fn without_state_the_latest_snapshot_shows_what_the_reports_stand_for() {
    let hub = fleet();
    let scan =
        |scope: &str| hub.fake.cli(&format!("scan {scope} --reports s3://hub/reports")).run();
    scan("--org").exits(1);
    scan("").exits(0).prints("does not cover the whole fleet");
    assert!(hub.latest_snapshot_has_prod());

    // The narrower scope becomes the fleet's when it has been the only one for eight days.
    let ago = |days| days_ago(days).strftime("%Y%m%dT%H%M%S%.3fZ").to_string();
    let [.., narrowed, _] = &hub.reports()[..] else { panic!("stored files") };
    let name = narrowed.split_once("Z-").expect("a time in the name").1;
    let mut latest: Value = hub.last_stored("snapshot.json").parse().unwrap();
    latest["taken_at"] = json!(days_ago(10));
    hub.fake.world().bucket("hub").objects.clear();
    hub.fake.world().bucket("hub").put(&format!("reports/{}-{name}", ago(9)), "{}");
    let key = format!("reports/{}-snapshot.json", ago(10));
    hub.fake.world().bucket("hub").put(&key, latest.to_string());
    scan("").exits(0);
    assert!(!hub.latest_snapshot_has_prod());
}

#[test]
fn a_deployment_or_a_config_file_whose_scope_is_reduced_keeps_its_summaries_and_snapshots() {
    for is_deployment in [true, false] {
        let hub = fleet();
        let scan = |accounts: &str| {
            if is_deployment {
                hub.lambda(&[WEEKLY, ("AUDITOR_ACCOUNTS", accounts)]).invoke(&json!({})).response();
            } else {
                hub.fake.write("cron.yaml", format!("accounts: [{accounts}]\nregions: [{REGION}]"));
                hub.by_hand("scan --config cron.yaml");
            }
        };
        scan(&format!("{HUB},{MEMBER}"));
        hub.make_summary_due("sns");
        scan(HUB);
        assert_eq!(hub.alerts(), [SUMMARY]);
        assert!(!hub.latest_snapshot_has_prod());
    }
}

#[test]
fn a_summary_does_not_say_that_nothing_is_open_in_what_was_not_read() {
    let hub = fleet();
    let config = "routes: [{rules: [mode-changed], to: [slack]}]\ndefault_route: []";
    hub.fake.world().bucket("hub").put("config.yaml", config);
    let lambda = hub.lambda(&[
        WEEKLY,
        ("AUDITOR_CONFIG", "s3://hub/config.yaml"),
        ("AUDITOR_SLACK_WEBHOOK", &hub.fake.slack_webhook("team")),
    ]);
    lambda.invoke(&json!({})).response();
    hub.make_summary_due("slack");
    hub.fake.inject(When::operation("AssumeRole"), Fault::Denied);
    lambda.invoke(&json!({})).response();
    let [summary] = &hub.fake.take_slack("team")[..] else { panic!("one summary") };
    let text = slack_text(summary);
    assert!(text.contains("what is open is unknown") && !text.contains("nothing"), "{text}");
}
