//! Running a scan: a task for each account and cluster, and one loop that serves them.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::kubernetes::BindingPool;
use super::retry::Patience;
use super::session::Sessions;
use super::{Collector, account};
use crate::model::{
    Account, AccountId, Cause, ClusterArn, ConfigMap, Probe, Reading, Scope, Snapshot, Unread,
};

/// Enough to fill every slot while most accounts wait for their rate limits.
const ACCOUNTS_AT_ONCE: usize = 128;
/// Each takes a file descriptor.
const ENDPOINTS_AT_ONCE: usize = 128;
const RECALLS_AT_ONCE: usize = 24;

pub(crate) struct ScanOptions<'a> {
    /// The scan returns by then with all that it has read. The rest is out of time.
    pub deadline: Option<Instant>,
    /// The accounts to start with.
    pub first: &'a BTreeSet<AccountId>,
    /// Asked only about a cluster whose endpoint is restricted, or could not be read.
    pub recall: &'a (dyn Fn(ClusterArn) -> BoxFuture<'a, Option<Recalled>> + Sync),
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

/// What earlier scans knew of a cluster.
pub(crate) struct Recalled {
    /// If the cluster has been recreated since, the rest is ignored.
    pub created_at: Option<Timestamp>,
    pub probe: Probe,
    /// The last that was known.
    pub aws_auth: Reading<ConfigMap>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    AccountDone,
    ClusterFound,
    ClusterDone,
}

/// The callbacks borrow from the caller, so tasks reach them through the loop.
enum Request {
    Report(Progress),
    Recall(ClusterArn, oneshot::Sender<Option<Recalled>>),
}

/// What the tasks of one scan share.
pub(super) struct Scan {
    pub scope: Arc<Scope>,
    pub sessions: Arc<Sessions>,
    pub patience: Patience,
    /// The plan, without its accounts.
    pub plan: Snapshot,
    pub bindings: BindingPool,
    /// Apart, so that a fleet of private clusters that all time out delays no public one.
    pub open_endpoints: Semaphore,
    pub restricted_endpoints: Semaphore,
    recalls: Semaphore,
    requests: mpsc::UnboundedSender<Request>,
}

impl Scan {
    pub(super) fn report(&self, progress: Progress) {
        // The loop is gone only if the whole scan was dropped.
        _ = self.requests.send(Request::Report(progress));
    }

    pub(super) async fn recall(&self, cluster: &ClusterArn) -> Option<Recalled> {
        let asking = async {
            let _turn = self.recalls.acquire().await;
            let (reply, answer) = oneshot::channel();
            self.requests.send(Request::Recall(cluster.clone(), reply)).ok()?;
            answer.await.ok()?
        };
        self.patience.in_time(asking).await.ok()?
    }
}

/// Stands for a part of the scan until its task returns, and stays if the task panics.
pub(super) fn crashed() -> Unread {
    Unread::new(
        Cause::Failed,
        "the auditor crashed while reading this",
        "Report this as a bug, with the log of the run.",
    )
}

impl Collector {
    /// Reads the accounts of a plan, or of any part of one.
    pub(crate) async fn scan(&self, mut plan: Snapshot, options: ScanOptions<'_>) -> Snapshot {
        let mut accounts = std::mem::take(&mut plan.accounts);
        let mut order: Vec<_> = accounts.keys().copied().collect();
        order.sort_by_key(|id| !options.first.contains(id));
        for account in accounts.values_mut() {
            *account = Account::unread(account.name.take(), account.units.clone(), crashed());
        }
        let (requests, mut inbox) = mpsc::unbounded_channel();
        let run = Arc::new(Scan {
            scope: Arc::clone(&self.scope),
            sessions: Arc::clone(&self.sessions),
            patience: self.sessions.patience(options.deadline),
            plan: plan.clone(),
            bindings: BindingPool::default(),
            open_endpoints: Semaphore::new(ENDPOINTS_AT_ONCE),
            restricted_endpoints: Semaphore::new(ENDPOINTS_AT_ONCE),
            recalls: Semaphore::new(RECALLS_AT_ONCE),
            requests,
        });
        let turns = Arc::new(Semaphore::new(ACCOUNTS_AT_ONCE.min(self.scope.concurrency.get())));
        let mut waiting = order.into_iter().peekable();
        let (mut tasks, mut recalls) = (JoinSet::new(), FuturesUnordered::new());
        while waiting.peek().is_some() || !tasks.is_empty() {
            tokio::select! {
                Some(request) = inbox.recv() => match request {
                    Request::Report(progress) => (options.progress)(progress),
                    Request::Recall(cluster, reply) => {
                        let recalling = (options.recall)(cluster);
                        recalls.push(async move { _ = reply.send(recalling.await) });
                    }
                },
                Some(()) = recalls.next() => {}
                Some(finished) = tasks.join_next() => {
                    if let Ok((id, read, clusters)) = finished
                        && let Some(Account { name, units, .. }) = accounts.remove(&id)
                    {
                        accounts.insert(id, Account { name, units, ..read });
                        plan.clusters.extend::<Vec<_>>(clusters);
                    }
                    (options.progress)(Progress::AccountDone);
                }
                Ok(turn) = Arc::clone(&turns).acquire_owned(), if waiting.peek().is_some() => {
                    if let Some(id) = waiting.next() {
                        let run = Arc::clone(&run);
                        tasks.spawn(async move {
                            let (account, clusters) = account::read(run, id, Arc::new(turn)).await;
                            (id, account, clusters)
                        });
                    }
                }
            }
        }
        while let Ok(request) = inbox.try_recv() {
            if let Request::Report(progress) = request {
                (options.progress)(progress);
            }
        }
        plan.clusters.sort_by(|a, b| a.arn.cmp(&b.arn));
        Snapshot { accounts, ..plan }
    }
}
