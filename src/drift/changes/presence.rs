//! Records when each principal had a working mapping, to tell whether a past sign-in came through
//! one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Observation, after};
use crate::model::{AccountId, Principal, PrincipalKey, is_default};
use crate::parse::log_event::LATE_DELIVERY;

/// Ended mappings are kept as long as sign-ins.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(400 * 24);
const MAX_ENDED: usize = 1_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Presence {
    /// `mappings` has every mapping that a scan has seen since this time.
    since: Option<Timestamp>,
    /// An account in `mapAccounts` is stored as a role named `*` in that account.
    mappings: BTreeMap<PrincipalKey, MappedPeriod>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct MappedPeriod {
    /// The first scan that saw the mapping, or `None` if the mapping was in the baseline.
    #[serde(default, skip_serializing_if = "is_default")]
    from: Option<Timestamp>,
    /// The first scan without the mapping, or `None` while the mapping lasts.
    #[serde(default, skip_serializing_if = "is_default")]
    until: Option<Timestamp>,
    /// The account and the name of the permission set, if the mapping made that set's role admin.
    #[serde(default, skip_serializing_if = "is_default")]
    admin_set: Option<(AccountId, String)>,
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
                self.mappings.insert(
                    key,
                    MappedPeriod { from: self.since.map(|_| seen.at), ..MappedPeriod::default() },
                );
            }
        }
        for (who, access) in seen.access.working() {
            let set = who.principal.permission_set().filter(|_| access.is_admin());
            if let Some(period) = self.mappings.get_mut(&who.principal.key()) {
                period.admin_set = set.map(|name| (who.principal.account, name.to_lowercase()));
            }
        }
        self.since.get_or_insert(seen.at);
        self.expire(seen.at);
    }

    fn expire(&mut self, now: Timestamp) {
        let mut ends: Vec<_> = self.mappings.values().filter_map(|period| period.until).collect();
        ends.sort_unstable_by(|left, right| right.cmp(left));
        let expired = ends.iter().find(|end| now.duration_since(**end) > KEPT_FOR);
        if let Some(&newest) = expired.max(ends.get(MAX_ENDED)) {
            self.mappings.retain(|_, period| period.until.is_none_or(|until| until > newest));
            self.since = self.since.max(Some(after(newest, LATE_DELIVERY)));
        }
    }

    /// Records a mapping that only a log shows, and that had ended by `at`.
    pub(super) fn record_ended(&mut self, key: PrincipalKey, at: Timestamp) {
        let mapped = self
            .mappings
            .entry(key)
            .or_insert(MappedPeriod { until: Some(at), ..MappedPeriod::default() });
        mapped.until = mapped.until.map(|until| until.max(at));
    }

    /// Returns the time of the scan that first saw the principal's latest mapping, unless that scan
    /// was the baseline.
    pub(crate) fn mapped_at(&self, principal: &Principal) -> Option<Timestamp> {
        self.mappings.get(&principal.key())?.from
    }

    /// Whether an earlier role of the same permission set used to be admin.
    pub(crate) fn has_admin_predecessor(&self, role: &Principal) -> bool {
        let set = role.permission_set().map(|name| (role.account, name.to_lowercase()));
        let own = role.key();
        let mut ended = self.mappings.iter().filter(|(key, it)| it.until.is_some() && **key != own);
        set.is_some() && ended.any(|(_, period)| period.admin_set == set)
    }

    /// Whether the caller, or its whole account, was mapped at that time or later. Returns `None`
    /// if the records do not go back that far.
    pub(crate) fn was_mapped(&self, caller: &Principal, at: Timestamp) -> Option<bool> {
        let keys = [caller.key(), Principal::anyone_in(&caller.partition, caller.account).key()];
        // `until` is when a scan began, and the scan read the cluster some minutes later.
        let lasted = |period: &MappedPeriod| {
            period.until.is_none_or(|until| after(until, LATE_DELIVERY) >= at)
        };
        let was_mapped = keys.iter().filter_map(|key| self.mappings.get(key)).any(lasted);
        (was_mapped || self.since? <= at).then_some(was_mapped)
    }
}
