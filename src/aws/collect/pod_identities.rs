//! Reads Pod Identity associations, after a scan has read the mappings and IAM.
//!
//! Each association takes a call, and most roles that pods use lead to no cluster. So a scan reads
//! associations only in the accounts where one of those roles does.

use futures::future::join_all;
use futures::{StreamExt, stream};
use itertools::Itertools;
use jiff::Timestamp;
use tokio::time::Instant;

use super::collector::Collector;
use super::eks::Eks;
use super::readings::timed;
use crate::access::Graph;
use crate::model::{Cluster, Reading, Snapshot, Source};

const REGIONS_AT_ONCE: usize = 64;

impl Collector {
    /// Reads the associations of each cluster whose account has a role that trusts Pod Identity and
    /// leads to a cluster. Call this when the snapshot's IAM is complete.
    pub(crate) async fn add_pod_identities(&self, fleet: &mut Snapshot, deadline: Option<Instant>) {
        let accounts = Graph::new(fleet).pod_identity_accounts();
        let clusters = fleet.clusters.iter_mut().filter(|cluster| {
            accounts.contains(&cluster.arn.account) && cluster.details.live().is_ok()
        });
        self.read_pod_identities(clusters.collect(), deadline).await;
    }

    /// Puts each cluster's associations in the cluster, or else the reason why they are unread.
    pub(super) async fn read_pod_identities(
        &self,
        clusters: Vec<&mut Cluster>,
        deadline: Option<Instant>,
    ) {
        let retry = self.sessions.retry_until(deadline);
        // The clusters of one account and Region share a client, and so its rate limit.
        let by_region = (clusters.into_iter())
            .into_group_map_by(|cluster| (cluster.arn.account, cluster.arn.region.clone()));
        let reads = stream::iter(by_region).map(|((account, region), clusters)| async move {
            let session = self.sessions.enter(account, retry).await;
            let eks = session.map(|session| Eks::new(&session, &region));
            join_all(clusters.into_iter().map(async |cluster| {
                let (reading, until) = match &eks {
                    Ok(eks) => Box::pin(timed(eks.pod_identities(&cluster.arn.name))).await,
                    Err(why) => (Reading::Unread(why.clone()), Timestamp::now()),
                };
                cluster.pod_identities = Some(reading);
                cluster.read_until.insert(Source::PodIdentities, until);
            }))
            .await;
        });
        reads.buffer_unordered(REGIONS_AT_ONCE).collect::<()>().await;
    }
}
