//! Which objects the state folder holds, and the path of each.

use serde::Serialize;

use crate::aws::storage::Location;
use crate::model::{ClusterArn, Versioned};
use crate::state::watch::WatchIndex;
use crate::state::{ClusterState, FleetState, People, upgrade};

/// The folder that holds one object for each cluster.
pub(super) const CLUSTERS: &str = "clusters";
/// Only releases before 0.2.0 wrote this object. See [`upgrade::SavedTimes`].
pub(super) const SAVED_TIMES: &str = "times.json";

/// An object in the state folder.
pub(crate) trait Stored: Clone + Serialize + Versioned {
    /// The object's path under the state folder.
    fn key(&self) -> String;

    /// The cluster whose state this is.
    fn cluster(&self) -> Option<&ClusterArn> {
        None
    }

    /// Converts what an earlier release wrote. The store calls this on every object that it loads.
    fn upgrade(&mut self) {}
}

impl Stored for ClusterState {
    fn key(&self) -> String {
        let ClusterArn { partition, account, region, name } = &self.cluster;
        format!("{CLUSTERS}/{partition}/{account}/{region}/{name}.json")
    }

    fn cluster(&self) -> Option<&ClusterArn> {
        Some(&self.cluster)
    }

    fn upgrade(&mut self) {
        upgrade::cluster_state(self);
    }
}

impl Stored for FleetState {
    fn key(&self) -> String {
        "fleet.json".to_owned()
    }

    fn upgrade(&mut self) {
        upgrade::fleet_state(self);
    }
}

impl Stored for People {
    fn key(&self) -> String {
        "people.json".to_owned()
    }
}

impl Stored for WatchIndex {
    fn key(&self) -> String {
        "watch.json".to_owned()
    }
}

/// The cluster whose state is in `file`, or `None` if the path is not that of a cluster's state.
pub(super) fn cluster_of(file: &Location) -> Option<ClusterArn> {
    let path = file.to_string();
    let parts: Vec<_> = path.strip_suffix(".json")?.rsplitn(5, ['/', '\\']).collect();
    let [name, region, account, partition, _] = parts[..] else { return None };
    format!("arn:{partition}:eks:{region}:{account}:cluster/{name}").parse().ok()
}
