//! Merges snapshots that were taken from different networks, by different shards or at different
//! times.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem;

use jiff::{SignedDuration, Timestamp};

use super::reading::{absorb_optional, recency};
use super::{Account, Cause, Cluster, Mode, Reading, Snapshot, Unread};

impl<T> Reading<T> {
    /// Turns a reading that was taken before `oldest` into a copy.
    pub(super) fn expire(&mut self, oldest: Timestamp) {
        let Some(at) = self.at().filter(|at| *at < oldest && self.live().is_ok()) else {
            return;
        };
        let value = match mem::replace(self, Self::Absent { at }) {
            Self::Read { value, .. } => Some(value),
            _ => None,
        };
        let unread = Unread::new(
            Cause::Stale,
            format!("the freshest reading is from {at:.0}"),
            "Take that snapshot again, or raise max_snapshot_age.",
        );
        *self = Self::Copy { at, value, origin: "an old snapshot".to_owned(), unread };
    }
}

impl Snapshot {
    /// Keeps the newest reading of each source. A reading that is more than `max_age` older than
    /// the newest snapshot becomes a copy. Returns `None` if there is no snapshot.
    pub(crate) fn merge(
        mut snapshots: Vec<Self>,
        max_age: SignedDuration,
        now: Timestamp,
    ) -> Option<Self> {
        snapshots.sort_by_key(|snapshot| recency(snapshot.taken_at, now));
        let mut merged = snapshots.pop()?;
        if snapshots.is_empty() {
            return Some(merged);
        }
        let newest = mem::take(&mut merged.clusters).into_iter();
        let mut clusters: BTreeMap<_, _> =
            newest.map(|cluster| (cluster.arn.clone(), cluster)).collect();
        for older in snapshots.into_iter().rev() {
            // The merged snapshot takes an older scan's scope only if that contains its own.
            // Combining two scopes could claim clusters that neither scan covered.
            let is_as_wide = covers(&older.only_regions, &merged.only_regions)
                && covers(&older.only_clusters, &merged.only_clusters);
            if is_as_wide && covers(&older.only_accounts, &merged.only_accounts) {
                merged.take_narrowing(&older);
            }
            absorb_optional(&mut merged.organization, older.organization, now);
            absorb_optional(&mut merged.control_policies, older.control_policies, now);
            absorb_optional(&mut merged.unit_names, older.unit_names, now);
            absorb_optional(&mut merged.directory, older.directory, now);
            merged.auditor_names.extend(older.auditor_names);
            for (id, account) in older.accounts {
                insert_or_absorb(merged.accounts.entry(id), account, |ours, theirs| {
                    ours.absorb(theirs, is_as_wide, now);
                });
            }
            for mut cluster in older.clusters {
                cluster.merged_from.get_or_insert(older.taken_at);
                insert_or_absorb(clusters.entry(cluster.arn.clone()), cluster, |ours, theirs| {
                    ours.absorb(theirs, now);
                });
            }
        }
        merged.clusters =
            clusters.into_values().filter(|cluster| !merged.is_deleted(cluster)).collect();
        merged.expire(merged.taken_at.checked_sub(max_age).unwrap_or(Timestamp::MIN));
        Some(merged)
    }

    /// Whether the newest listing of the cluster's Region no longer has the cluster.
    fn is_deleted(&self, cluster: &Cluster) -> bool {
        let names = self.listing(&cluster.arn).and_then(Reading::value);
        names.is_some_and(|names| !names.contains(&cluster.arn.name))
    }

    fn expire(&mut self, oldest: Timestamp) {
        self.control_policies.iter_mut().for_each(|reading| reading.expire(oldest));
        for account in self.accounts.values_mut() {
            account.iam.expire(oldest);
            account.identity_policies.expire(oldest);
            account.regions.values_mut().for_each(|listing| listing.expire(oldest));
        }
        for cluster in &mut self.clusters {
            cluster.expire_readings(oldest);
        }
    }
}

/// Whether `wide` selects everything that `narrow` does. An empty list selects everything.
fn covers<T: PartialEq>(wide: &[T], narrow: &[T]) -> bool {
    wide.is_empty() || (!narrow.is_empty() && narrow.iter().all(|item| wide.contains(item)))
}

fn insert_or_absorb<K: Ord, V>(slot: Entry<'_, K, V>, value: V, absorb: impl FnOnce(&mut V, V)) {
    match slot {
        Entry::Vacant(slot) => _ = slot.insert(value),
        Entry::Occupied(slot) => absorb(slot.into_mut(), value),
    }
}

impl Account {
    /// If the newer scan could not read this account, the older scan closes that gap only if it
    /// `is_as_wide`, which means that it covered at least the same Regions and clusters.
    fn absorb(&mut self, older: Self, is_as_wide: bool, now: Timestamp) {
        if is_as_wide && older.unread.is_none() && self.unread.is_some() {
            (self.unread, self.regions_unread) = (None, older.regions_unread);
        }
        self.name = self.name.take().or(older.name);
        if self.units.is_empty() {
            self.units = older.units;
        }
        self.iam.absorb(older.iam, now);
        self.identity_policies.absorb(older.identity_policies, now);
        for (region, listing) in older.regions {
            insert_or_absorb(self.regions.entry(region), listing, |ours, theirs| {
                ours.absorb(theirs, now);
            });
        }
    }
}

impl Cluster {
    fn absorb(&mut self, mut older: Self, now: Timestamp) {
        let created_at =
            |cluster: &Self| cluster.details.value().and_then(|details| details.created_at);
        // The older readings are of no use if the cluster was deleted and created again since.
        if created_at(self).zip(created_at(&older)).is_some_and(|(ours, theirs)| ours != theirs) {
            return;
        }
        let unread_entries = self.entries.live_or_copy().err().cloned();
        if older.aws_auth.at() > self.aws_auth.at() {
            self.merged_from = older.merged_from;
        }
        absorb_optional(&mut self.sign_ins, older.sign_ins.take(), now);
        self.absorb_readings(older, now);
        // An older scan in `CONFIG_MAP` mode found no access entries. That says nothing about the
        // entries after the mode has changed, so they stay unread.
        if let (Reading::Absent { .. }, Some(unread)) = (&self.entries, unread_entries)
            && self.mode().is_some_and(Mode::uses_entries)
        {
            self.entries = Reading::Unread(unread);
        }
    }
}
