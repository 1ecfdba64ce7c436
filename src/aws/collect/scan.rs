//! Runs a scan, with one task for each account.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::collector::Collector;
use super::context::{PreviousScan, Progress, Scan, crashed};
use super::kubernetes::BindingPool;
use super::{account, iam};
use crate::access::{Existence, Graph, mapped_principals};
use crate::model::{Account, AccountId, OptionalSource, Reading, Snapshot};

/// This many accounts keep every call slot busy, even while most wait for their rate limits.
const ACCOUNTS_AT_ONCE: usize = 64;
/// Each connection to an endpoint takes a file descriptor.
pub(super) const ENDPOINTS_AT_ONCE: usize = 128;
/// Each read holds a cluster's RBAC lists in memory. A cluster takes a slot only after its endpoint
/// has answered.
const RBAC_READS_AT_ONCE: usize = 32;

impl Collector {
    /// Reads the accounts of a plan, or of any part of one. Returns by `deadline`, with whatever
    /// was not read by then marked as out of time.
    pub(crate) async fn scan(
        &self,
        mut plan: Snapshot,
        previous: PreviousScan,
        deadline: Option<Instant>,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Snapshot {
        self.trail.clear();
        self.aws_policies.clear();
        let mut accounts = std::mem::take(&mut plan.accounts);
        let mut order: Vec<_> = accounts.keys().copied().collect();
        order.sort_by_key(|id| !previous.go_first.contains(id));
        for account in accounts.values_mut() {
            *account = Account::unread(account.name.take(), account.units.clone(), crashed());
        }
        let scan = Arc::new(Scan {
            scope: Arc::clone(&self.scope),
            sessions: Arc::clone(&self.sessions),
            contexts: Arc::clone(&self.contexts),
            retry: self.sessions.retry_until(deadline),
            plan: plan.clone(),
            previous,
            progress: Box::new(progress),
            bindings: BindingPool::default(),
            aws_policies: Arc::clone(&self.aws_policies),
            open_endpoints: Semaphore::new(ENDPOINTS_AT_ONCE),
            restricted_endpoints: Semaphore::new(ENDPOINTS_AT_ONCE),
            rbac_reads: Semaphore::new(RBAC_READS_AT_ONCE),
        });
        let permits = Arc::new(Semaphore::new(ACCOUNTS_AT_ONCE.min(self.scope.concurrency.get())));
        let mut tasks = JoinSet::new();
        for id in order {
            let Ok(permit) = Arc::clone(&permits).acquire_owned().await else { break };
            let scan = Arc::clone(&scan);
            tasks.spawn(async move {
                // Boxing lets a finished task free its memory before it is joined.
                let read = Box::pin(account::read(&scan, id, Arc::new(permit))).await;
                (scan.progress)(Progress::AccountDone);
                (id, read)
            });
        }
        while let Some(finished) = tasks.join_next().await {
            if let Ok((id, (read, clusters))) = finished
                && let Some(Account { name, units, .. }) = accounts.remove(&id)
            {
                accounts.insert(id, Account { name, units, ..read });
                plan.clusters.extend(clusters);
            }
        }
        plan.clusters.sort_unstable_by(|a, b| a.arn.cmp(&b.arn));
        let mut fleet = Snapshot { accounts, ..plan };
        self.list_iam_again(&mut fleet, deadline).await;
        fleet
    }

    /// Lists IAM again where a mapped principal was missing. The principal may have been created
    /// since the first listing. Only a listing made after the mapping was read proves a deletion.
    async fn list_iam_again(&self, fleet: &mut Snapshot, deadline: Option<Instant>) {
        let accounts = (fleet.clusters.iter())
            .flat_map(|cluster| mapped_principals(cluster, fleet))
            .filter(|(_, existence)| *existence == Existence::Undecided)
            .map(|(principal, _)| principal.account)
            .collect();
        self.list_iam(fleet, accounts, deadline).await;
    }

    /// Adds the other shards' accounts to a shard's snapshot. Lists IAM in the accounts that this
    /// shard's clusters involve, and in those that are `needed` for the clusters' open findings.
    pub(crate) async fn add_other_accounts(
        &self,
        fleet: &mut Snapshot,
        others: BTreeMap<AccountId, Account>,
        mut needed: BTreeSet<AccountId>,
        deadline: Option<Instant>,
    ) {
        let mut unlisted: BTreeSet<_> = others.keys().copied().collect();
        fleet.accounts.extend(others);
        while !unlisted.is_empty() && !self.scope.skip.contains(&OptionalSource::Iam) {
            // Each round adds listings to the snapshot, so each needs its own index.
            needed.extend(Graph::new(fleet).accounts_involved());
            let next: BTreeSet<_> = unlisted.extract_if(.., |id| needed.contains(id)).collect();
            if next.is_empty() {
                return;
            }
            self.list_iam(fleet, next, deadline).await;
        }
    }

    async fn list_iam(
        &self,
        fleet: &mut Snapshot,
        accounts: BTreeSet<AccountId>,
        deadline: Option<Instant>,
    ) {
        let retry = self.sessions.retry_until(deadline);
        let listings = stream::iter(accounts).map(|id| async move {
            let readings = match self.sessions.enter(id, retry).await {
                Ok(session) => Box::pin(iam::read(&session, &self.aws_policies)).await,
                Err(why) => (Reading::Unread(why.clone()), Reading::Unread(why)),
            };
            (id, readings)
        });
        let mut listings = listings.buffer_unordered(ACCOUNTS_AT_ONCE);
        while let Some((id, (iam, policies))) = listings.next().await {
            // A failed listing does not replace an earlier successful one. Each cluster that needed
            // the newer listing reports a gap.
            if let Some(account) = fleet.accounts.get_mut(&id)
                && (iam.live().is_ok() || account.iam.live().is_err())
            {
                account.iam = iam;
                if policies.live().is_ok() || account.identity_policies.live().is_err() {
                    account.identity_policies = policies;
                }
            }
        }
    }
}
