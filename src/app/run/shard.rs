//! What one shard reads, and which accounts it answers for.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::result::ShardResult;
use crate::aws::collect::Progress;
use crate::model::{Account, AccountId, Cause, Principal, Snapshot, Unread, Version, Versioned};

/// One part of a run. A run that is not sharded has one shard, with every account.
pub(crate) struct Shard {
    pub(super) origin: SnapshotOrigin,
    pub(super) accounts: ShardAccounts,
}

/// Where a shard's snapshot comes from.
pub(super) enum SnapshotOrigin {
    /// The shard scans AWS. `plan` lists the accounts of the whole run, none of them read yet.
    Scan { plan: Snapshot, progress: Box<dyn Fn(Progress) + Send + Sync> },
    /// The shard audits snapshots that the user gave.
    Saved(Vec<Snapshot>),
    /// The shard stands in for those that failed. Their accounts are unread in this snapshot.
    Unread(Snapshot),
}

/// The accounts whose clusters a shard audits.
pub(super) enum ShardAccounts {
    /// The shard is one of several that run side by side, and has these accounts.
    Only(BTreeSet<AccountId>),
    /// The shard is the last or only one. It has every account that no other shard audited,
    /// including those that only the state or another snapshot knows.
    Rest {
        audited: BTreeSet<AccountId>,
        /// The Identity Center roles that are mapped in the clusters of the other shards.
        mapped_roles: BTreeSet<Principal>,
    },
}

impl Shard {
    /// The only shard of a scan of the accounts in `plan`.
    pub(crate) fn scan(plan: Snapshot) -> Self {
        Self::scan_with_progress(plan, |_| ())
    }

    /// Like [`Self::scan`]. The shard drops `progress` as soon as it has read the clusters.
    pub(crate) fn scan_with_progress(
        plan: Snapshot,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Self {
        Self {
            origin: SnapshotOrigin::Scan { plan, progress: Box::new(progress) },
            accounts: ShardAccounts::ALL,
        }
    }

    /// The only shard of an audit of saved snapshots.
    pub(crate) fn saved(snapshots: Vec<Snapshot>) -> Self {
        Self { origin: SnapshotOrigin::Saved(snapshots), accounts: ShardAccounts::ALL }
    }
}

impl ShardAccounts {
    const ALL: Self = Self::Rest { audited: BTreeSet::new(), mapped_roles: BTreeSet::new() };

    pub(super) fn has(&self, account: AccountId) -> bool {
        match self {
            Self::Only(own) => own.contains(&account),
            Self::Rest { audited, .. } => !audited.contains(&account),
        }
    }
}

/// The accounts of a sharded scan, divided into shards. The first step stores this for the others.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShardPlan {
    schema_version: Version<{ ShardPlan::VERSION }>,
    shard_size: NonZeroUsize,
    /// This lists every account, none of them read yet.
    fleet: Snapshot,
}

impl Versioned for ShardPlan {
    const VERSION: u32 = 1;
}

impl ShardPlan {
    pub(crate) fn new(fleet: Snapshot, shard_size: NonZeroUsize) -> Self {
        Self { schema_version: Version, shard_size, fleet }
    }

    pub(crate) fn shard_numbers(&self) -> Range<usize> {
        0..self.fleet.accounts.len().div_ceil(self.shard_size.get())
    }

    pub(crate) fn into_shard(self, number: usize) -> Shard {
        let accounts = ShardAccounts::Only(self.accounts_of(number).collect());
        Shard { accounts, ..Shard::scan(self.fleet) }
    }

    /// The shard that ends the run, given the results of the others by their numbers. It reports
    /// the accounts of each shard without a result as gaps, so their findings stay open.
    pub(crate) fn into_last_shard(self, results: &[(usize, ShardResult)]) -> Shard {
        let audited = results.iter().flat_map(|(number, _)| self.accounts_of(*number)).collect();
        let mapped_roles =
            results.iter().flat_map(|(_, result)| &result.mapped_roles).cloned().collect();
        let why = Unread::new(
            Cause::Failed,
            "its shard of the scan left no result",
            "See the state machine's Map Run and the function's log. Smaller shards need less time.",
        );
        let mut fleet = self.fleet;
        for account in fleet.accounts.values_mut() {
            *account = Account::unread(account.name.take(), account.units.clone(), why.clone());
        }
        Shard {
            origin: SnapshotOrigin::Unread(fleet),
            accounts: ShardAccounts::Rest { audited, mapped_roles },
        }
    }

    fn accounts_of(&self, number: usize) -> impl Iterator<Item = AccountId> {
        let size = self.shard_size.get();
        self.fleet.accounts.keys().skip(number.saturating_mul(size)).take(size).copied()
    }
}
