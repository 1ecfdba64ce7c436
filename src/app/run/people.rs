//! The end of step 2: reading which people can use each mapped Identity Center role.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::context::RunContext;
use super::deadlines::quarter_of_time_to;
use super::shard::ShardAccounts;
use crate::access::Graph;
use crate::aws::collect::Collector;
use crate::aws::storage::StorageError;
use crate::model::{AccountId, Principal, Snapshot};
use crate::rules::policy::Policy;
use crate::state::People;

/// The collector and the account for reading Identity Center, or `None` if this run does not use
/// it.
fn identity_center<'a>(cx: &RunContext<'a>) -> Option<(&'a Collector, AccountId)> {
    cx.collector.zip(cx.settings.scope.identity_center)
}

/// Whether this shard calls Identity Center, and so reports a failure to read it. Only the last or
/// only shard of a full scan does, because the others together would exceed its rate limit.
pub(super) fn is_read_by(cx: &RunContext<'_>, accounts: &ShardAccounts) -> bool {
    !cx.is_rescan() && matches!(accounts, ShardAccounts::Rest { .. })
}

/// The Identity Center roles that lead to a cluster. The last shard gets those of every shard.
pub(super) fn mapped_roles(
    cx: &RunContext<'_>,
    snapshot: &Snapshot,
    accounts: &ShardAccounts,
) -> Vec<Principal> {
    if identity_center(cx).is_none() {
        return Vec::new();
    }
    let mut roles = BTreeSet::from_iter(Graph::new(snapshot).identity_center_roles());
    if let ShardAccounts::Rest { mapped_roles, .. } = accounts {
        roles.extend(mapped_roles.iter().cloned());
    }
    Vec::from_iter(roles)
}

/// Puts the people in the snapshot. Returns an error if `people.json` could not be read or saved.
///
/// Rescans, and the shards before the last, use the reading that the previous scan stored.
pub(super) async fn add_to(
    cx: &RunContext<'_>,
    snapshot: &mut Snapshot,
    accounts: &ShardAccounts,
    mapped_roles: &[Principal],
) -> Option<StorageError> {
    let (collector, account) = identity_center(cx)?;
    let store = cx.store_until(|deadlines| quarter_of_time_to(deadlines.save));
    if !is_read_by(cx, accounts) {
        let loaded = store.load(People::default()).await;
        let error = loaded.error().cloned();
        snapshot.directory = Some(loaded.state.reading(account, mapped_roles, None));
        return error;
    }

    let loaded = store.load_to_rebuild(People::default()).await;
    let policies = cx.settings.config.policies.iter().flatten();
    let groups: Vec<_> = policies.flat_map(Policy::group_patterns).collect();
    let due = loaded.state.due(account, mapped_roles, &groups, Timestamp::now());
    let read = if due.is_empty() {
        Ok(None)
    } else {
        let deadline = cx.deadline(|deadlines| deadlines.scan);
        Box::pin(collector.read_directory(account, &due, &groups, deadline)).await.map(Some)
    };
    let (people, error) = if let Ok(Some(directory)) = &read {
        let record = |mut people: People, now| {
            people.record(directory.clone(), now);
            (people.clone(), people)
        };
        let (people, saved) = store.save(loaded, record).await;
        (people, saved.err())
    } else {
        let error = loaded.error().cloned();
        (loaded.state, error)
    };
    snapshot.directory = Some(people.reading(account, mapped_roles, read.err()));
    error
}
