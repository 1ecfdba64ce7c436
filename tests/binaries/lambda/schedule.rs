//! Full scans.

use std::time::Duration;

use serde_json::{Value, json};

use super::Hub;
use crate::support::{
    Cluster, Fault, HUB, MEMBER, Mode, SECRET_KEY, SESSION_TOKEN, WEBHOOK_SECRET, When,
};

const NOTHING: [&str; 0] = [];

#[test]
fn a_schedule_event_scans_the_organization_and_publishes_once() {
    let hub = Hub::start();
    hub.fake.add(Cluster::healthy("quiet", Mode::Api));
    hub.add_conflicted(MEMBER, "prod");
    let lambda = hub.lambda(&[]);
    let schedule = json!({"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}});

    let answer = lambda.invoke(&schedule).response();
    assert_eq!((&answer["accounts"], &answer["clusters_read"]), (&json!(2), &json!(2)), "{answer}");
    assert_eq!((&answer["by_severity"]["high"], &answer["gaps"]), (&json!(1), &json!(0)));
    let [message] = &hub.fake.take_published(&hub.topic)[..] else { panic!("one message") };
    for (name, value) in [("severity", "high"), ("rule", "dual-conflict"), ("account", MEMBER)] {
        assert_eq!(message.attributes[name], value);
    }

    assert_eq!(lambda.invoke(&json!({})).response()["new"], 0);
    assert_eq!(hub.alerts(), NOTHING);
}

#[test]
fn each_scan_leaves_dated_evidence_that_the_cli_can_read() {
    let hub = Hub::start();
    hub.add_conflicted(MEMBER, "prod");
    hub.lambda(&[]).invoke(&json!({})).response();

    let [html, _, snapshot] = &hub.reports()[..] else {
        panic!("three files: {:?}", hub.reports())
    };
    assert!(html.starts_with("reports/20") && html.ends_with("Z-report.html"), "{html}");
    let page = String::from_utf8(hub.fake.world().bucket("hub").objects[html].clone()).unwrap();
    assert!(page.contains("role/Ops") && page.contains("role/Admin"), "it lists every principal");
    let audit = hub.fake.cli(&format!("audit s3://hub/{snapshot}")).json().exits(1);
    assert_eq!(audit.json()["findings"], hub.last_report()["findings"]);
    hub.fake
        .cli(&format!("who --admin --snapshot s3://hub/{snapshot}"))
        .run()
        .exits(0)
        .prints("role/Admin");
}

#[test]
fn logs_are_json_and_hold_no_secret_even_at_trace_level() {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "prod");
    let secret = hub.fake.secret("slack", &hub.fake.slack_webhook("team"));
    let lambda = hub.lambda(&[("AUDITOR_SLACK_WEBHOOK", &secret), ("AUDITOR_LOG", "trace")]);
    let invocation = lambda.invoke(&json!({}));

    assert_eq!(hub.fake.take_slack("team").len(), 1);
    let (events, output) = (invocation.log_events(), invocation.output);
    assert_eq!(events.len(), output.stdout.lines().count() + output.stderr.lines().count());
    let audited = events.iter().find(|event| event["message"] == "audited").unwrap();
    assert!(audited["span"]["request_id"].is_string() && audited["clusters"] == 1, "{audited}");
    let metrics = events.iter().find(|event| event["_aws"].is_object()).unwrap();
    assert_eq!((&metrics["ScanCompleted"], &metrics["HighFindings"]), (&json!(1), &json!(1)));
    let stored =
        hub.fake.world().bucket("hub").objects.values().flatten().copied().collect::<Vec<_>>();
    let everything = format!("{output}{}", String::from_utf8_lossy(&stored));
    for secret in [WEBHOOK_SECRET, SECRET_KEY, SESSION_TOKEN, "k8s-aws-v1."] {
        assert!(!everything.contains(secret), "{secret}");
    }
}

#[test]
fn a_partial_scan_succeeds_and_alerts_on_its_gaps() {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "prod");
    hub.fake.world().account(MEMBER).auditor_role = None;
    let answer = hub.lambda(&[]).invoke(&json!({})).response();
    assert_eq!((&answer["accounts_read"], &answer["gaps"]), (&json!(1), &json!(1)));
    assert_eq!(
        hub.alerts(),
        [format!("new account {MEMBER}"), "new dual-conflict prod".to_owned()]
    );
}

#[test]
fn an_invocation_fails_by_a_stable_type_and_a_metric() {
    let fails_as = |hub: &Hub, more: &[(&str, &str)], event: Value, kind: &str, words: &str| {
        let invocation = hub.lambda(more).invoke(&event);
        let error = invocation.error();
        assert_eq!(error["errorType"], kind, "{error}");
        assert!(error["errorMessage"].as_str().unwrap().contains(words), "{error}");
        let metrics = invocation.log_events().into_iter().find(|e| e["_aws"].is_object()).unwrap();
        assert_eq!(metrics["ScanFailed"], 1);
        assert_ne!(metrics["ScanCompleted"], 1);
    };
    let hub = Hub::start();
    hub.add_conflicted(HUB, "prod");
    fails_as(&hub, &[], json!({"hello": 1}), "BadEvent", "send {}");
    fails_as(&hub, &[("AUDITOR_ALERT_ON", "severe")], json!({}), "BadConfiguration", "critical");
    fails_as(
        &hub,
        &[("AUDITOR_CONFIG", "s3://hub/none.yaml")],
        json!({}),
        "BadConfiguration",
        "none.yaml",
    );
    fails_as(&hub, &[("AUDITOR_CLUSTERS", "prdo")], json!({}), "NothingScanned", "prdo");

    hub.fake.inject(When::service("sns"), Fault::Denied);
    fails_as(&hub, &[], json!({}), "DeliveryFailed", "sns:Publish");
    hub.fake.heal();
    hub.fake.inject(When::operation("ListClusters"), Fault::DeniedByScp);
    fails_as(&hub, &[], json!({}), "NothingScanned", "service control policy");
    assert!(
        hub.alerts().contains(&"new dual-conflict prod".to_owned()),
        "pending alerts still go out"
    );
}

#[test]
fn a_bad_input_file_or_state_is_an_alert_and_only_the_state_fails_the_scan() {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "prod");
    let state = format!("state/clusters/aws/{HUB}/us-east-1/prod.json");
    hub.fake.world().bucket("hub").put(&state, "{");
    hub.fake.world().bucket("hub").put("declared/prod.json", "{\"format_version\": ");
    let lambda = hub.lambda(&[("AUDITOR_DECLARED", "s3://hub/declared/")]);
    assert_eq!(lambda.invoke(&json!({})).error()["errorType"], "StorageFailed");
    assert_eq!(hub.alerts(), ["new declared -", "new dual-conflict prod", "new state prod"]);
    assert_eq!(hub.fake.world().bucket("hub").objects[&state], b"{");
    hub.fake.world().bucket("hub").objects.remove(&state);
    assert_eq!(lambda.invoke(&json!({})).response()["gaps"], 1);
}

#[test]
fn a_warm_function_follows_its_config_file() {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "prod");
    let lambda =
        hub.lambda(&[("AUDITOR_CONFIG", "s3://hub/config.yaml"), ("AUDITOR_ALERT_ON", "")]);
    hub.fake.world().bucket("hub").put("config.yaml", "alert_on: critical\n");
    lambda.invoke(&json!({})).response();
    assert_eq!(hub.alerts(), NOTHING);
    hub.fake.world().bucket("hub").put("config.yaml", "alert_on: high\n");
    lambda.invoke(&json!({})).response();
    assert_eq!(hub.alerts(), ["new dual-conflict prod"]);
}

#[test]
fn at_its_deadline_it_publishes_what_it_has_and_puts_the_rest_first() {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "prod");
    hub.add_conflicted(MEMBER, "slow");
    hub.fake.inject(When::service("eks").account(MEMBER), Fault::Hang);
    let lambda = hub.lambda(&[]);
    // The scan's share of this is less than the 18 s after which a silent call is given up.
    lambda.invoke_within(Duration::from_secs(24), &json!({})).response();
    assert_eq!(hub.alerts(), ["new dual-conflict prod".to_owned(), format!("new region {MEMBER}")]);
    assert_eq!(hub.last_report()["gaps"][0]["kind"], "out-of-time");

    hub.fake.heal();
    hub.fake.take_calls();
    hub.lambda(&[("AUDITOR_CONCURRENCY", "1")]).invoke(&json!({})).response();
    let first = hub.fake.calls().into_iter().find(|call| call.service == "eks").unwrap();
    assert_eq!(first.account, MEMBER);
    assert_eq!(
        hub.alerts(),
        ["new dual-conflict slow".to_owned(), format!("resolved region {MEMBER}")]
    );
}

#[test]
fn it_merges_a_snapshot_taken_inside_a_private_network() {
    let hub = Hub::start();
    let id = hub.add_conflicted(HUB, "private");
    hub.fake.cli("scan --save-snapshot s3://hub/snapshots/vpc.json").run().exits(1);
    hub.fake.edit(&id, Cluster::private);
    let outside =
        [("AUDITOR_SNAPSHOTS", "s3://hub/snapshots/"), ("AUDITOR_PRIVATE_ENDPOINTS", "skip")];
    assert_eq!(hub.lambda(&outside).invoke(&json!({})).response()["gaps"], 0);
    assert_eq!(hub.alerts(), ["new dual-conflict private"]);
}

#[test]
fn a_summary_that_hangs_gives_way_to_the_reports_at_the_deadline() {
    let hub = Hub::start();
    hub.fake.add(Cluster::healthy("prod", Mode::Api));
    let lambda = hub.lambda(&[("AUDITOR_SUMMARY_EVERY", "1d")]);
    lambda.invoke(&json!({})).response();
    let stored = hub.fake.world().bucket("hub").text("state/fleet.json");
    let mut state: serde_json::Value = stored.parse().unwrap();
    state["summarised"]["sns"] = "2020-01-01T00:00:00Z".into();
    hub.fake.world().bucket("hub").put("state/fleet.json", state.to_string());
    hub.fake.inject(When::operation("Publish"), Fault::Hang);
    hub.fake.inject(When::operation("PublishBatch"), Fault::Hang);
    let error = lambda.invoke_within(Duration::from_secs(10), &json!({})).error();
    assert_eq!((&error["errorType"], hub.reports().len()), (&json!("DeliveryFailed"), 6));
}
