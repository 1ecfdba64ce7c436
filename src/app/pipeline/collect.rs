//! Step 2, after the scan: the logs of what happened since the stored readings.

use jiff::Timestamp;

use super::{Pipeline, Purpose};
use crate::drift::changes::Logs;
use crate::model::Gap;
use crate::state::{ClusterState, Readings};

impl Pipeline<'_> {
    /// What a log does not give now, a later scan asks for again.
    pub(super) async fn collect_logs(
        &self,
        state: &ClusterState,
        readings: Readings<'_>,
        now: Timestamp,
    ) -> (Logs, Vec<Gap>) {
        let (Some(collector), Ok(cluster)) = (self.collector, readings.cluster) else {
            return Default::default();
        };
        let query = state.log_query(cluster, readings.fleet, readings.declared, now);
        let deadline = self.deadlines.map(|by| by.logs);
        let (mut logs, gaps) =
            collector.read_logs(cluster, query.unwrap_or_default(), deadline).await;
        if let Purpose::Rescan(events) = self.purpose {
            let own = events.iter().filter(|(arn, _)| *arn == cluster.arn);
            logs.events = own.map(|(_, write)| write.clone()).collect();
        }
        (logs, gaps)
    }
}
