//! When each principal had a working mapping, to tell what a past sign-in came through.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Observation, after};
use crate::model::{Principal, PrincipalKey, is_default};
use crate::parse::log_event::LATE_DELIVERY;

/// As long as sign-ins are kept.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(400 * 24);
const MAX_ENDED: usize = 1_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Presence {
    /// Every mapping that a scan saw from then on is here.
    since: Option<Timestamp>,
    /// An account of `mapAccounts` is here as its role `*`.
    mappings: BTreeMap<PrincipalKey, Mapped>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Mapped {
    /// `None` if it was in the baseline.
    #[serde(default, skip_serializing_if = "is_default")]
    from: Option<Timestamp>,
    /// `None` while it lasts.
    #[serde(default, skip_serializing_if = "is_default")]
    until: Option<Timestamp>,
}

impl Presence {
    pub(super) fn observe(&mut self, seen: Observation<'_>) {
        if seen.access.complete().is_err() {
            return;
        }
        let named = seen.access.working().map(|(who, _)| who.principal.key());
        let present: BTreeSet<_> =
            named.chain(seen.access.mapped_accounts().iter().map(Principal::key)).collect();
        for (_, gone) in self.mappings.iter_mut().filter(|(key, _)| !present.contains(*key)) {
            gone.until.get_or_insert(seen.at);
        }
        for key in present {
            if self.mappings.get(&key).is_none_or(|known| known.until.is_some()) {
                self.mappings
                    .insert(key, Mapped { from: self.since.map(|_| seen.at), until: None });
            }
        }
        self.since.get_or_insert(seen.at);
        self.expire(seen.at);
    }

    fn expire(&mut self, now: Timestamp) {
        let mut ends: Vec<_> = self.mappings.values().filter_map(|it| it.until).collect();
        ends.sort_unstable_by(|a, b| b.cmp(a));
        let expired = ends.iter().find(|end| now.duration_since(**end) > KEPT_FOR);
        if let Some(&newest) = expired.max(ends.get(MAX_ENDED)) {
            self.mappings.retain(|_, it| it.until.is_none_or(|until| until > newest));
            self.since = self.since.max(Some(after(newest, LATE_DELIVERY)));
        }
    }

    /// For a mapping that only a log shows.
    pub(super) fn record_ended(&mut self, key: PrincipalKey, at: Timestamp) {
        let mapped = self.mappings.entry(key).or_insert(Mapped { from: None, until: Some(at) });
        mapped.until = mapped.until.map(|until| until.max(at));
    }

    /// The scan that first saw its present mapping, unless that was the baseline.
    pub(crate) fn mapped_at(&self, principal: &Principal) -> Option<Timestamp> {
        self.mappings.get(&principal.key())?.from
    }

    /// Whether it, or its account, was mapped at that time or later. `None` if no scan can say.
    pub(crate) fn was_mapped(&self, caller: &Principal, at: Timestamp) -> Option<bool> {
        let keys = [caller.key(), Principal::anyone_in(&caller.partition, caller.account).key()];
        // A scan reads a cluster some minutes after it begins.
        let lasted = |it: &Mapped| it.until.is_none_or(|until| after(until, LATE_DELIVERY) >= at);
        let was_mapped = keys.iter().filter_map(|key| self.mappings.get(key)).any(lasted);
        (was_mapped || self.since? <= at).then_some(was_mapped)
    }
}
