//! Tests the conversions of what earlier releases stored. `tests/binaries/release` runs whole
//! upgrades.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::model::{ClusterArn, Snapshot, Source, from_versioned_json};
use crate::state::upgrade::{self, SavedTimes};
use crate::state::{ClusterState, FleetState};
use crate::testing::fixture;

const STORED: &str = r#"{"a":"2026-01-01T00:00:00Z","b":["x","2026-01-01T00:00:00Z"],"n":1}"#;
const CLUSTER: &str = "arn:aws:eks:us-east-1:111111111111:cluster/a";

/// Applies a patch for [`STORED`] that puts 2 January at these positions.
fn patched(cluster: &str, stored: &str, positions: &[usize]) -> Option<String> {
    let base = hex::encode(&Sha256::digest(STORED)[..16]);
    let patch = json!({"base": base, "times": [["2026-01-02T00:00:00.25Z", positions]]});
    let file = json!({"schema_version": 1, "clusters": {CLUSTER: patch}}).to_string();
    let times: SavedTimes = from_versioned_json(file.as_bytes()).unwrap();
    let cluster: ClusterArn = cluster.parse().unwrap();
    times.apply(&cluster, stored.as_bytes()).map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn saved_times_apply_only_to_the_bytes_that_they_were_saved_for() {
    let later = STORED.replacen("01T00:00:00Z", "02T00:00:00.25Z", 1);
    assert_eq!(patched(CLUSTER, STORED, &[3]), Some(later.clone()));
    assert_eq!(patched(CLUSTER, &later, &[3]), None);
    assert_eq!(patched(&CLUSTER.replace("/a", "/b"), STORED, &[3]), None);
}

#[test]
fn saved_times_change_nothing_but_a_time() {
    assert_eq!(patched(CLUSTER, STORED, &[0, 1, 7, 900]).as_deref(), Some(STORED));
}

#[test]
fn the_saved_times_of_version_1_open() {
    from_versioned_json::<SavedTimes>(fixture("state/v1/times.json").as_bytes()).unwrap();
}

#[test]
fn a_region_that_a_policy_denied_is_recognised_in_an_old_snapshot() {
    let stored = fixture("release-0.1.0/snapshot.json");
    let mut snapshot: Snapshot = from_versioned_json(stored.as_bytes()).unwrap();
    upgrade::snapshot(&mut snapshot);
    let gaps = snapshot.fleet_gaps();
    let denied = gaps.iter().filter(|gap| gap.is_explicit_deny);
    let denied: Vec<_> = denied.map(|gap| (gap.source, gap.region.as_deref())).collect();
    assert_eq!(denied, [(Source::Region, Some("ap-south-1"))]);
    assert!(gaps.len() > 1, "the other gaps must stay as they are");
}

#[test]
fn a_region_that_a_policy_denied_is_recognised_in_an_old_state() {
    let stored = fixture("release-0.1.0/state/fleet.json");
    let mut state: FleetState = from_versioned_json(stored.as_bytes()).unwrap();
    upgrade::fleet_state(&mut state);
    let state = json!(state);
    let gaps = state["ledger"]["gaps"].as_object().unwrap().values().map(|open| &open["gap"]);
    let denied = gaps.filter(|gap| gap["is_explicit_deny"] == true).map(|gap| &gap["region"]);
    assert_eq!(denied.collect::<Vec<_>>(), ["ap-south-1"]);
}

#[test]
fn an_event_of_any_length_is_clipped_and_a_second_upgrade_changes_nothing() {
    let mut stored: Value = fixture("state/v1/cluster.json").parse().unwrap();
    stored["changes"]["timeline"]["events"][0]["what"] = "x".repeat(100_000).into();
    let mut state: ClusterState = serde_json::from_value(stored).unwrap();
    upgrade::cluster_state(&mut state);
    assert!(state.changes.as_ref().unwrap().timeline.events[0].what.len() <= 2000);
    let once = state.clone();
    upgrade::cluster_state(&mut state);
    assert_eq!(state, once);
}
