//! The watch pass.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Hub;
use crate::support::{
    Api, Cluster, ClusterId, Entry, Fault, HUB, Invocation, MEMBER, Mode, REGION, Row, When, role,
    slack_text,
};

const NOTHING: [&str; 0] = [];

fn logged(cluster: Cluster) -> Cluster {
    cluster.audited(&role("Admin"), "ann")
}

fn private(name: &str) -> Cluster {
    Cluster::healthy(name, Mode::Dual).private().api(Api::Refused)
}

pub(super) fn with_eve(cluster: Cluster) -> Cluster {
    cluster.row(Row::admin(&role("Eve")))
}

pub(super) fn scanned(cluster: Cluster) -> (Hub, ClusterId) {
    let hub = Hub::start();
    let id = hub.fake.add(cluster);
    hub.scan();
    (hub, id)
}

impl Hub {
    pub(super) fn scan(&self) {
        self.lambda(&[]).invoke(&json!({})).response();
        self.alerts();
    }

    pub(super) fn watch_with(&self, variables: &[(&str, &str)]) -> Invocation {
        self.fake.take_calls();
        self.lambda(variables).invoke(&json!({"step": "watch"}))
    }

    pub(super) fn watch(&self) -> Value {
        self.watch_with(&[]).response()
    }

    fn calls(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        self.fake
            .calls()
            .into_iter()
            .for_each(|call| *counts.entry(call.operation).or_default() += 1);
        counts
    }
}

pub(super) fn metric(invocation: &Invocation, name: &str) -> Value {
    invocation.log_events().iter().find(|line| line["_aws"].is_object()).expect("metrics")[name]
        .clone()
}

#[test]
fn before_a_first_scan_it_does_nothing_and_says_so() {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "prod");
    let pass = hub.watch_with(&[]);
    assert!(pass.response()["note"].as_str().unwrap().contains("until a full scan"));
    assert_eq!(json!(hub.calls()), json!({"GetObject": 1}));
    assert_eq!(metric(&pass, "WatchCompleted"), 0);
    assert_eq!(hub.watch_with(&[("AUDITOR_STATE", "")]).error()["errorType"], "BadConfiguration");
}

#[test]
fn an_unchanged_fleet_costs_one_call_for_each_cluster_and_account() {
    let hub = Hub::start();
    for cluster in [
        Cluster::healthy("public", Mode::ConfigMap),
        Cluster::healthy_in(MEMBER, REGION, "bare", Mode::Dual).without_aws_auth(),
        Cluster::healthy_in(MEMBER, REGION, "closed", Mode::Dual).api(Api::Unauthorized),
        Cluster::healthy_in("333333333333", REGION, "migrated", Mode::Api),
        logged(private("logged")),
        private("silent"),
    ] {
        hub.fake.add(cluster);
    }
    hub.scan();
    let pass = hub.watch_with(&[]);
    let counts = json!({
        "schema_version": 1, "watched": 4, "changed": 0, "unchecked": 0, "unwatched": 1,
        "rescan": null,
    });
    assert_eq!(pass.response(), counts);
    let calls = json!({
        "GetObject": 1, "GetCallerIdentity": 1, "AssumeRole": 1, "get configmaps": 3,
        "FilterLogEvents": 1,
    });
    assert_eq!(json!(hub.calls()), calls);
    assert_eq!(metric(&pass, "WatchCompleted"), 1);
}

#[test]
fn an_edit_rescans_its_cluster_once_with_or_without_a_path() {
    for cluster in [Cluster::healthy("prod", Mode::Dual), private("prod")] {
        let (hub, prod) = scanned(logged(cluster));
        hub.add_conflicted(MEMBER, "calm");
        hub.scan();
        hub.fake.edit(&prod, |cluster| logged(with_eve(cluster)));
        assert_eq!(hub.watch()["changed"], 1);
        assert_eq!(hub.alerts(), ["new access-changed prod"]);
        assert_eq!(hub.fake.count(When::service("eks").account(MEMBER)), 0);

        // Writing the same data again is no change either.
        hub.fake.edit(&prod, logged);
        assert_eq!(hub.watch()["rescan"], Value::Null);
        hub.lambda(&[]).invoke(&json!({})).response();
        assert_eq!(hub.alerts(), NOTHING);
    }
}

#[test]
fn an_undone_edit_is_found_when_its_log_lines_arrive() {
    for cluster in [Cluster::healthy("prod", Mode::Dual), private("prod")] {
        let (hub, prod) = scanned(logged(cluster));
        let undone = logged(logged(with_eve(hub.fake.cluster(&prod))).without_row(&role("Eve")));
        hub.fake.edit(&prod, |cluster| Cluster { aws_auth: undone.aws_auth.clone(), ..cluster });
        hub.watch();
        assert_eq!(hub.alerts(), NOTHING);
        hub.fake.add(undone);
        hub.watch();
        assert_eq!(hub.alerts(), ["new transient-access prod"]);
        assert_eq!(hub.watch()["rescan"], Value::Null);
    }
}

#[test]
fn a_lock_out_is_one_message_and_so_is_its_end() {
    let auditor = Row::new(&role("AuditorHub"), "eks-access-auditor", &["eks-access-auditor"]);
    let (hub, prod) = scanned(Cluster::healthy("prod", Mode::ConfigMap).row(auditor));
    let slack = [("AUDITOR_SLACK_WEBHOOK", &*hub.fake.slack_webhook("team"))];
    hub.lambda(&slack).invoke(&json!({})).response();
    for (api, kind, words) in [
        (Api::Unauthorized, "new", "may also cut off role/Fargate"),
        (Api::Healthy, "resolved", "No longer the case"),
    ] {
        hub.fake.take_slack("team");
        hub.fake.edit(&prod, |cluster| cluster.api(api));
        hub.watch_with(&slack).response();
        assert_eq!(
            hub.alerts(),
            ["auditor-locked-out", "aws-auth"].map(|subject| format!("{kind} {subject} prod"))
        );
        let texts: Vec<_> = hub.fake.take_slack("team").iter().map(slack_text).collect();
        assert!(
            matches!(&texts[..], [only] if only.contains(words) && !only.contains("onboard")),
            "{texts:#?}"
        );
        assert_eq!(hub.watch()["rescan"], Value::Null);
    }
    assert_eq!(hub.reports().iter().filter(|key| key.ends_with("rescan.html")).count(), 2);
}

#[test]
fn what_cannot_be_checked_is_counted_and_alerts_nobody() {
    let (hub, _) = scanned(Cluster::healthy("prod", Mode::Dual));
    hub.fake.inject(When::service("kubernetes"), Fault::ServerError);
    let pass = hub.watch_with(&[("AWS_MAX_ATTEMPTS", "1")]);
    assert_eq!([metric(&pass, "WatchUnchecked"), metric(&pass, "WatchCompleted")], [1, 0]);
    assert_eq!((hub.alerts(), &pass.response()["rescan"]), (vec![], &Value::Null));
}

#[test]
fn an_undelivered_alert_is_sent_by_the_next_pass() {
    let (hub, prod) = scanned(Cluster::healthy("prod", Mode::Dual));
    hub.fake.edit(&prod, with_eve);
    hub.fake.inject(When::service("sns"), Fault::Denied);
    assert_eq!(hub.watch_with(&[]).error()["errorType"], "DeliveryFailed");
    hub.fake.heal();
    hub.watch();
    assert_eq!(hub.alerts(), ["new access-changed prod"]);
}

#[test]
fn a_rescan_that_fails_is_tried_again_a_few_times() {
    for when in
        [When::operation("GetObject").resource("prod.json"), When::operation("ListAccessEntries")]
    {
        let (hub, prod) = scanned(Cluster::healthy("prod", Mode::Dual));
        let once = [("AWS_MAX_ATTEMPTS", "1")];
        hub.fake.edit(&prod, with_eve);
        hub.fake.inject(when.clone(), Fault::ServerError);
        hub.watch_with(&once);
        hub.fake.heal();
        hub.watch();
        assert!(hub.alerts().contains(&"new access-changed prod".to_owned()));

        hub.fake.edit(&prod, |cluster| cluster.without_row(&role("Eve")));
        hub.fake.inject(when, Fault::ServerError);
        let rescans = [(); 5].map(|()| {
            hub.watch_with(&once);
            hub.calls().contains_key("DescribeCluster")
        });
        assert_eq!(rescans, [true, true, true, true, false]);
    }
}

#[test]
fn a_full_scan_replaces_a_damaged_index() {
    let (hub, _) = scanned(Cluster::healthy("prod", Mode::Dual));
    hub.fake.world().bucket("hub").put("state/watch.json", "{");
    let pass = hub.watch_with(&[]);
    assert_eq!(pass.error()["errorType"], "StorageFailed");
    assert_eq!(metric(&pass, "WatchCompleted"), 0);
    hub.scan();
    assert_eq!(hub.watch()["watched"], 1);
}

#[test]
fn the_same_edit_in_many_clusters_is_one_message_whose_ack_takes_them_all() {
    let hub = Hub::start();
    let clusters = ["a", "b", "c"].map(|name| hub.fake.add(Cluster::healthy(name, Mode::Dual)));
    let slack = [("AUDITOR_SLACK_WEBHOOK", &*hub.fake.slack_webhook("team"))];
    hub.lambda(&slack).invoke(&json!({})).response();
    for id in &clusters {
        hub.fake.edit(id, |cluster| with_eve(cluster).row(Row::admin(&role("Bob"))));
    }
    hub.watch_with(&slack).response();
    let [message] = &hub.fake.take_slack("team")[..] else { panic!("one message") };
    let text = slack_text(message);
    assert_eq!(text.matches("Roll back to revision 1").count(), 2, "{text}");
    let ack = text.lines().find_map(|line| line.strip_prefix("eks-access-auditor ack")).unwrap();
    assert_eq!(hub.fake.cli(&format!("ack {ack}")).run().exits(0).stdout.lines().count(), 6);
}

#[test]
fn a_pass_in_the_middle_of_a_full_scan_alerts_once() {
    let (hub, prod) = scanned(Cluster::healthy("prod", Mode::Dual));
    let topic = hub.topic.clone();
    let overlap = Fault::after(move |fake, _| {
        fake.edit(&prod, with_eve);
        Hub { fake: fake.clone(), topic: topic.clone() }.watch();
    });
    hub.fake.inject(When::operation("get configmaps").times(1), overlap);
    hub.lambda(&[]).invoke(&json!({})).response();
    assert_eq!(hub.watch()["changed"], 0);
    assert_eq!(hub.alerts(), ["new access-changed prod"]);
}

#[test]
fn the_index_follows_the_fleet_and_takes_no_endpoint_from_a_file() {
    let (hub, prod) = scanned(Cluster::healthy("prod", Mode::Dual));
    let migrated = hub.fake.add(Cluster::healthy("migrated", Mode::Dual));
    let sharded = hub.lambda(&[("AUDITOR_SHARDS", "s3://hub/shards")]);
    let run = &sharded.invoke(&json!({"step": "plan"})).response()["run"];
    sharded.invoke(&json!({"step": "shard", "run": run, "shard": 0})).response();
    sharded.invoke(&json!({"step": "merge", "run": run})).response();
    assert_eq!(hub.watch()["watched"], 2);

    hub.fake.remove(&prod);
    hub.fake.edit(&migrated, |cluster| cluster.mode(Mode::Api).entry(Entry::admin(&role("Admin"))));
    hub.fake.add(Cluster::healthy_in(MEMBER, REGION, "theirs", Mode::Dual));
    hub.fake.cli("scan --org --save-snapshot s3://hub/snapshots/other.json").run().exits(0);
    hub.fake.inject(When::operation("AssumeRole"), Fault::Denied);
    let merging = hub.lambda(&[("AUDITOR_SNAPSHOTS", "s3://hub/snapshots/")]);
    assert_eq!(merging.invoke(&json!({})).response()["clusters"], 2);
    assert_eq!(hub.watch()["watched"], 0);
}

#[test]
fn a_warm_function_keeps_its_sessions_until_a_check_fails() {
    let (hub, _) = scanned(Cluster::healthy_in(MEMBER, REGION, "prod", Mode::Dual));
    let lambda = hub.lambda(&[]);
    let pass = || {
        hub.fake.take_calls();
        lambda.invoke(&json!({"step": "watch"})).response();
        hub.fake.count(When::operation("AssumeRole"))
    };
    assert_eq!([pass(), pass()], [1, 0]);
    assert_eq!(json!(hub.calls()), json!({"GetObject": 1, "get configmaps": 1}));

    hub.fake.inject(When::service("kubernetes").times(1), Fault::Denied);
    assert_eq!([pass(), pass(), pass()], [1, 1, 0], "the rescan, and then the next check");
    assert_eq!(hub.alerts(), NOTHING);
}

/// An endpoint that admits only some addresses, from which scans may back off.
pub(super) fn restricted(name: &str) -> Cluster {
    let access = json!({"resourcesVpcConfig": {"publicAccessCidrs": ["192.0.2.0/24"]}});
    Cluster::healthy(name, Mode::Dual).described(&access)
}

#[test]
fn an_edit_whose_rescan_times_out_is_announced_by_the_next_pass() {
    let (hub, prod) = scanned(Cluster::healthy("prod", Mode::Dual));
    hub.fake.edit(&prod, with_eve);
    hub.fake.inject(When::operation("get configmaps").starting_at(2), Fault::Hang);
    hub.watch_with(&[("AWS_MAX_ATTEMPTS", "1")]).response();
    assert_eq!(hub.alerts(), ["new aws-auth prod"]);
    hub.fake.heal();
    assert_eq!(hub.watch()["unwatched"], 0);
    assert_eq!(hub.alerts(), ["new access-changed prod", "resolved aws-auth prod"]);
}

#[test]
fn an_endpoint_that_answered_is_read_as_soon_as_it_answers_again() {
    for event in [json!({"step": "watch"}), json!({})] {
        let (hub, prod) = scanned(restricted("prod"));
        hub.fake.inject(When::operation("get configmaps"), Fault::Hang);
        let impatient = hub.lambda(&[("AWS_MAX_ATTEMPTS", "1")]);
        for _ in 0..2 {
            impatient.invoke(&json!({})).response();
        }
        hub.fake.heal();
        hub.fake.edit(&prod, with_eve);
        hub.lambda(&[]).invoke(&event).response();
        assert!(hub.alerts().contains(&"new access-changed prod".to_owned()), "{event}");
    }
}

#[test]
fn an_endpoint_that_was_made_private_costs_the_pass_nothing() {
    let (hub, prod) = scanned(Cluster::healthy("prod", Mode::Dual));
    hub.fake.edit(&prod, |cluster| cluster.private().api(Api::Refused));
    hub.scan();
    assert_eq!(hub.watch()["unwatched"], 1);
    assert_eq!(hub.fake.count(When::service("kubernetes")), 0);
}

#[test]
fn a_log_that_was_denied_to_one_scan_stays_watched() {
    let (hub, prod) = scanned(logged(private("prod")));
    hub.fake.inject(When::operation("FilterLogEvents"), Fault::Denied);
    hub.scan();
    hub.fake.heal();
    hub.fake.edit(&prod, |cluster| logged(with_eve(cluster)));
    assert_eq!(hub.watch()["changed"], 1);
    assert!(hub.alerts().contains(&"new access-changed prod".to_owned()));
    assert_eq!(hub.watch()["rescan"], Value::Null);
}
