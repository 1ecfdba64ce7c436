//! Step 2, after the scan: the logs that name the author of a change.

use super::{Pipeline, Purpose};
use crate::parse::log_event::Write;
use crate::state::{ClusterState, Readings};

impl Pipeline<'_> {
    /// Oldest first. A missing or slow log gives nothing, and the finding then has no author.
    pub(super) async fn collect_logs(
        &self,
        state: &ClusterState,
        readings: Readings<'_>,
    ) -> Vec<Write> {
        let (Some(collector), Ok(cluster)) = (self.collector, readings.cluster) else {
            return Vec::new();
        };
        let mut writes = Vec::new();
        if let Some(query) = state.log_query(cluster, readings.fleet, readings.declared) {
            let read = collector.read_logs(cluster, query);
            writes = match self.deadlines {
                Some(by) => tokio::time::timeout_at(by.logs, read).await.unwrap_or_default(),
                None => read.await,
            };
        }
        if let Purpose::Rescan(known) = self.purpose {
            let known = known.iter().filter(|(arn, _)| *arn == cluster.arn);
            writes.extend(known.map(|(_, write)| write.clone()));
            writes.sort_by_key(|write| write.author.at);
        }
        writes
    }
}
