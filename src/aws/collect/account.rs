//! Reads one account: its Regions, the clusters in them, and IAM.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use jiff::Timestamp;
use tokio::task::JoinSet;

use super::context::{AccountPermit, Progress, Scan, crashed};
use super::eks::Eks;
use super::organization::pinned;
use super::readings::skipped;
use super::regions::{self, RegionStatus};
use super::session::Session;
use super::{cluster, iam};
use crate::aws::call::{CallError, RejectionKind};
use crate::model::{
    Account, AccountId, Cluster, ClusterArn, Iam, IdentityPolicies, OptionalSource, Reading, Unread,
};

/// Reads an account and its clusters. The caller fills in the account's name and organizational
/// units.
pub(super) async fn read(
    scan: &Arc<Scan>,
    id: AccountId,
    permit: AccountPermit,
) -> (Account, Vec<Cluster>) {
    let session = match scan.sessions.enter(id, scan.retry).await {
        Ok(session) => Arc::new(session),
        Err(why) => return (Account::unread(None, Vec::new(), why), Vec::new()),
    };
    let iam = Box::pin(read_iam(scan, &session, Arc::clone(&permit)));
    let all_regions = async {
        let found = Box::pin(regions::in_scope(&session, &requested_regions(scan, id))).await;
        let regions = found.statuses.into_iter().map(|(region, status)| {
            Box::pin(read_region(scan, &session, region, status, Arc::clone(&permit)))
        });
        let regions = join_all(regions);
        drop(permit);
        (regions.await, found.unread)
    };
    let ((iam, identity_policies), (read, regions_unread)) = tokio::join!(iam, all_regions);
    let mut regions = BTreeMap::new();
    let mut clusters = Vec::new();
    for mut region in read.into_iter().flatten() {
        regions.insert(region.name, region.listing);
        clusters.append(&mut region.clusters);
    }
    (
        Account {
            name: None,
            units: Vec::new(),
            unread: None,
            regions_unread,
            regions,
            iam,
            identity_policies,
        },
        clusters,
    )
}

async fn read_iam(
    scan: &Scan,
    session: &Session,
    _permit: AccountPermit,
) -> (Reading<Iam>, Reading<IdentityPolicies>) {
    if scan.scope.skip.contains(&OptionalSource::Iam) {
        return (skipped("iam"), skipped("iam"));
    }
    iam::read(session, &scan.aws_policies).await
}

/// Returns the Regions that the scan is limited to. An empty list means every enabled Region.
fn requested_regions(scan: &Scan, account: AccountId) -> Vec<String> {
    if !scan.scope.regions.is_empty() {
        return scan.scope.regions.clone();
    }
    let here = pinned(&scan.plan.only_clusters).into_iter().filter(|arn| arn.account == account);
    here.map(|arn| arn.region).collect()
}

struct RegionRead {
    name: String,
    listing: Reading<BTreeSet<String>>,
    clusters: Vec<Cluster>,
}

/// Returns `None` for a disabled Region. Such a Region gets no listing, not even an empty one,
/// because its clusters may still exist.
async fn read_region(
    scan: &Arc<Scan>,
    session: &Arc<Session>,
    region: String,
    status: RegionStatus,
    permit: AccountPermit,
) -> Option<RegionRead> {
    let at = Timestamp::now();
    let eks = Arc::new(Eks::new(session, &region));
    let arns = match Box::pin(list(scan, session, &eks, &region, status)).await {
        Ok(arns) => arns?,
        Err(why) => {
            return Some(RegionRead {
                name: region,
                listing: Reading::Unread(why),
                clusters: Vec::new(),
            });
        }
    };
    let mut names: BTreeSet<_> = arns.iter().map(|arn| arn.name.clone()).collect();
    let mut tasks = JoinSet::new();
    let mut unfinished = BTreeSet::new();
    for arn in arns.into_iter().filter(|arn| scan.plan.wanted(arn)) {
        (scan.progress)(Progress::ClusterFound);
        unfinished.insert(arn.clone());
        let scan = Arc::clone(scan);
        let session = Arc::clone(session);
        let eks = Arc::clone(&eks);
        let permit = Arc::clone(&permit);
        tasks.spawn(async move {
            let cluster = cluster::read(&scan, &session, eks, &arn, permit).await;
            (arn, cluster)
        });
    }
    drop(eks);
    drop(permit);
    let mut clusters = Vec::new();
    while let Some(finished) = tasks.join_next().await {
        (scan.progress)(Progress::ClusterDone);
        let Ok((arn, cluster)) = finished else { continue };
        unfinished.remove(&arn);
        match cluster {
            Some(cluster) => clusters.push(cluster),
            None => _ = names.remove(&arn.name),
        }
    }
    clusters.extend(unfinished.into_iter().map(|arn| Cluster::unread(arn, &crashed())));
    Some(RegionRead { name: region, listing: Reading::Read { at, value: names }, clusters })
}

/// Lists the clusters of a Region. Returns `None` if the Region is disabled.
async fn list(
    scan: &Scan,
    session: &Session,
    eks: &Eks,
    region: &str,
    status: RegionStatus,
) -> Result<Option<Vec<ClusterArn>>, Unread> {
    if status == RegionStatus::Disabled {
        return Ok(None);
    }
    let names = match eks.cluster_names().await {
        Err(error)
            if status == RegionStatus::Unknown
                && error.kind() == Some(RejectionKind::UnknownToken) =>
        {
            return Ok(None);
        }
        names => names?,
    };
    let partition = &scan.sessions.partition;
    let account = session.account;
    let arn = |name| format!("arn:{partition}:eks:{region}:{account}:cluster/{name}").parse();
    let arns = names.into_iter().map(arn).collect::<Result<_, _>>();
    arns.map(Some).map_err(|_| CallError::Malformed.explain("eks:ListClusters"))
}
