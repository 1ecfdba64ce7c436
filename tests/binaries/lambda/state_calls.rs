//! What the state costs in S3 calls, and in time when S3 is slow.

use std::time::Duration;

use serde_json::{Value, json};

use super::Hub;
use crate::support::{Api, Cluster, Entry, Fault, HUB, MEMBER, Mode, REGION, When, role};

const CLUSTERS: [&str; 3] = ["public", "private", "other"];

/// `public` and `private` are in the hub's account. `other` is private, in a second account.
fn scanned() -> Hub {
    let hub = Hub::start();
    let private = |cluster: Cluster| cluster.private().api(Api::Refused);
    hub.fake.add(Cluster::healthy("public", Mode::Dual));
    hub.fake.add(private(Cluster::healthy("private", Mode::Dual)));
    hub.fake.add(private(Cluster::healthy_in(MEMBER, REGION, "other", Mode::Dual)));
    hub.lambda(&[]).invoke(&json!({})).response();
    hub
}

/// How often the invocation read the state of each of `CLUSTERS`.
fn reads(hub: &Hub, variables: &[(&str, &str)], event: &Value) -> [usize; 3] {
    hub.fake.take_calls();
    hub.lambda(variables).invoke(event).response();
    let calls = hub.fake.take_calls();
    CLUSTERS.map(|name| {
        let key = format!("/{name}.json");
        calls.iter().filter(|it| it.operation == "GetObject" && it.resource.ends_with(&key)).count()
    })
}

#[test]
fn a_shard_or_a_narrowed_scan_reads_only_the_state_of_its_own_clusters() {
    let hub = scanned();
    let sharded = [("AUDITOR_SHARDS", "s3://hub/shards"), ("AUDITOR_SHARD_SIZE", "1")];
    let plan = hub.lambda(&sharded).invoke(&json!({"step": "plan"})).response();
    let shard = json!({"step": "shard", "run": plan["run"], "shard": 1});
    assert_eq!(reads(&hub, &sharded, &shard), [0, 0, 2]);
    assert_eq!(reads(&hub, &[("AUDITOR_CLUSTERS", "private")], &json!({})), [0, 2, 0]);
    assert_eq!(reads(&hub, &[], &json!({})), [2, 2, 2]);
}

#[test]
fn a_store_that_hangs_leaves_time_to_scan_and_publish() {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "prod");
    hub.fake.inject(When::operation("GetObject").resource("fleet.json"), Fault::Hang);
    hub.lambda(&[]).invoke_within(Duration::from_secs(24), &json!({}));
    assert_eq!(hub.alerts(), ["new dual-conflict prod", "new state -"]);
}

#[test]
fn a_scan_of_an_unchanged_fleet_writes_no_state_of_a_cluster() {
    let hub = scanned();
    let logged = Cluster::healthy("logged", Mode::Dual).audited(&role("Admin"), "ann");
    hub.fake.add(logged.logging_sign_ins(0..3));
    let prod = hub.add_conflicted(MEMBER, "prod");
    let written = || {
        hub.fake.take_calls();
        let variables = [("AUDITOR_UNUSED_AFTER", "90d"), ("AUDITOR_PRIVATE_ENDPOINTS", "skip")];
        hub.lambda(&variables).invoke(&json!({})).response();
        let writes = hub.fake.take_calls().into_iter().filter(|it| it.operation == "PutObject");
        let keys = writes.filter_map(|it| Some(it.resource.split_once("/state/")?.1.to_owned()));
        keys.filter(|key| key.starts_with("clusters/")).collect::<Vec<_>>()
    };
    assert!(!written().is_empty());
    written();
    assert_eq!([written(), written()], [[] as [String; 0], []]);
    assert!(hub.fake.world().bucket("hub").text("state/times.json").contains("cluster/logged"));

    hub.fake.edit(&prod, |cluster| cluster.entry(Entry::viewer(&role("Eve"))));
    assert!(written().iter().all(|key| key.ends_with("/prod.json")));
    assert!(hub.alerts().contains(&"new access-changed prod".to_owned()));
}
