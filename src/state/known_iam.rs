//! Remembers the mappings that did not work when IAM was last listed, such as those of deleted
//! roles. A scan that cannot read IAM, or does not cover that account, must not treat them as
//! working again.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::access::{Access, Assumed, Existence, PrincipalAccess};
use crate::model::{Identity, PrincipalKey, Snapshot, is_in_future, stable_id};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct KnownIam(BTreeMap<PrincipalKey, IamRecord>);

/// What one listing of IAM showed about a mapped principal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct IamRecord {
    at: Timestamp,
    /// The principal as IAM has it, or `None` if it is deleted. One that exists is recorded because
    /// it is newer than its access entry, or has another path than its mapping.
    identity: Option<Identity>,
    /// A hash of the principal's aws-auth row, or of an empty text if it has no row. This is `None`
    /// until aws-auth is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    row: Option<String>,
}

impl KnownIam {
    pub(super) fn mark_deleted(&mut self, key: PrincipalKey, at: Timestamp) {
        self.0.insert(key, IamRecord { at, identity: None, row: None });
    }

    /// Records what this scan's listing of IAM shows. Returns what earlier scans found out about
    /// the principals for which this scan has no listing, or only an older one.
    pub(super) fn update(&mut self, access: &Access, fleet: &Snapshot, now: Timestamp) -> Assumed {
        let is_all_read = access.complete().is_ok() && access.rbac.is_some();
        self.0.retain(|key, known| match access.get(key) {
            Some(who) => known.still_applies_to(who, access),
            None => !is_all_read && now.duration_since(known.at) < super::RETENTION,
        });
        let mut assumed = Assumed::new();
        for who in access.principals() {
            let key = who.principal.key();
            let listed_at =
                fleet.accounts.get(&who.principal.account).and_then(|account| account.iam.at());
            let listed_at = listed_at.filter(|_| who.existence.is_known());
            let is_older = |known: &&IamRecord| {
                listed_at.is_none_or(|at| {
                    is_in_future(at, now) || (at < known.at && !is_in_future(known.at, now))
                })
            };
            if let Some(known) = self.0.get(&key).filter(is_older) {
                assumed.insert(
                    key,
                    known.identity.clone().map_or(Existence::Deleted, Existence::Exists),
                );
            } else if let Some(record) =
                listed_at.and_then(|at| IamRecord::of(who, access, at.min(now)))
            {
                self.0.insert(key, record);
            } else {
                self.0.remove(&key);
            }
        }
        assumed
    }
}

impl IamRecord {
    /// Returns `None` if there is nothing to remember, because a scan without IAM would reach the
    /// same result.
    fn of(who: &PrincipalAccess, access: &Access, at: Timestamp) -> Option<Self> {
        let identity = match &who.existence {
            Existence::Deleted => None,
            Existence::Exists(real) if who.entry_is_stale() || who.true_user_arn().is_some() => {
                Some(real.clone())
            }
            _ => return None,
        };
        Some(Self { at, identity, row: row_digest(who, access) })
    }

    /// Whether the mapping is still the one that was checked. A listing says nothing about a
    /// mapping that was written after it. If the row was unread at the time, this records its hash
    /// now.
    fn still_applies_to(&mut self, who: &PrincipalAccess, access: &Access) -> bool {
        let row = row_digest(who, access);
        self.row = self.row.take().or_else(|| row.clone());
        let has_new_row = self.identity.is_none() && who.row.is_some() && row != self.row;
        !has_new_row && who.entry.as_ref().and_then(|entry| entry.created_at) <= Some(self.at)
    }
}

fn row_digest(who: &PrincipalAccess, access: &Access) -> Option<String> {
    let row = who.row_grant().map(|row| row.to_string()).unwrap_or_default();
    access.complete().is_ok().then(|| stable_id(&[&row]))
}
