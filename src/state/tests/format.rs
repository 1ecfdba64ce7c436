//! Tests that later releases can read the stored format. Never edit these fixtures. A new field
//! needs a default, and is not written while it has that value. Any other change needs a new
//! version.

use serde::Serialize;
use serde_json::Value;

use crate::model::{Versioned, from_versioned_json};
use crate::state::watch::WatchIndex;
use crate::state::{ClusterState, FleetState, People};
use crate::testing::fixture;

fn assert_opens_whole<T: Serialize + Versioned>(stored: &str) {
    let state: T = from_versioned_json(stored.as_bytes()).unwrap();
    assert_eq!(serde_json::to_value(state).unwrap(), stored.parse::<Value>().unwrap());
}

#[test]
fn state_of_version_1_opens_whole() {
    assert_opens_whole::<ClusterState>(include_str!(
        "../../../tests/fixtures/state/v1/cluster.json"
    ));
    assert_opens_whole::<FleetState>(include_str!("../../../tests/fixtures/state/v1/fleet.json"));
    assert_opens_whole::<FleetState>(include_str!("../../../tests/fixtures/state/v1/days.json"));
    assert_opens_whole::<WatchIndex>(include_str!("../../../tests/fixtures/state/v1/watch.json"));
    assert_opens_whole::<ClusterState>(include_str!(
        "../../../tests/fixtures/state/v1/replaying.json"
    ));
    assert_opens_whole::<ClusterState>(include_str!(
        "../../../tests/fixtures/state/v1/reviewed.json"
    ));
    assert_opens_whole::<FleetState>(include_str!(
        "../../../tests/fixtures/state/v1/reported.json"
    ));
    assert_opens_whole::<People>(include_str!("../../../tests/fixtures/state/v1/people.json"));
    assert_opens_whole::<People>(&fixture("release-0.1.0-1eb9400/state/people.json"));
    assert_opens_whole::<WatchIndex>(&fixture("release-0.1.0-1eb9400/state/watch.json"));
}
