//! Records each principal's access, and decides whether a scan has read enough to judge it.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::progress::entries::ReplacedEntry;
use super::recorded::Validity;
use super::{ChangeKind, Changes, Observation, RecordedAccess, Topic, routine};
use crate::access::Via;
use crate::model::{Author, Mode, PrincipalKey, Source};

impl Changes {
    /// `field_manager` is the writer that aws-auth itself names, if this scan found aws-auth
    /// edited. It stands as the author until a log names a better one. Returns the open changes
    /// that turn out to be explained.
    pub(super) fn observe_principals(
        &mut self,
        seen: Observation<'_>,
        field_manager: Option<&Author>,
    ) -> BTreeSet<Topic> {
        self.find_unaccepted(seen);
        let present = seen.access.principals().map(|who| who.principal.key());
        let known = self.accepted.keys().chain(self.principals.keys()).cloned();
        let mut keys: BTreeSet<_> = present.chain(known).collect();
        keys.retain(|key| self.observe_principal(key, seen, field_manager));

        let mode = seen.access.mode;
        if self.entries_seen_in.replace(mode) == Some(Mode::ConfigMap) && mode.uses_entries() {
            self.mark_creator(seen);
        }
        self.saw_rows |= seen.access.complete().is_ok();
        self.saw_rbac |= seen.access.complete().is_ok() && seen.access.rbac.is_some();
        let open = self.principals.values().flat_map(|it| it.now.iter().chain(&it.mapping));
        let recorded = self.accepted.values().chain(open);
        self.bindings.retain(&recorded.flat_map(RecordedAccess::stored_bindings).collect());
        keys.into_iter().map(Topic::Principal).collect()
    }

    /// Records one principal's access, unless it is too early to judge it. Returns whether its open
    /// change turns out to be explained.
    fn observe_principal(
        &mut self,
        key: &PrincipalKey,
        seen: Observation<'_>,
        field_manager: Option<&Author>,
    ) -> bool {
        let last = self.last_seen(key).cloned();
        let last = last.as_ref();
        let earlier = [last, self.accepted.get(key)];
        let mut recorded = seen
            .access
            .get(key)
            .map(|who| RecordedAccess::of(who, earlier, seen, &mut self.bindings));
        let now = recorded.as_ref();
        let is_same_grant = RecordedAccess::same_grant(last, now);
        if let Some(entry) = last.filter(|last| last.via == Via::AccessEntry && !is_same_grant) {
            let until = seen.cluster.read_by(Source::AccessEntries).unwrap_or(seen.at);
            let since = self.principals.get(key).map(|change| change.seen_at);
            self.replay
                .entries
                .record_replaced(key, ReplacedEntry { grant: entry.grant.clone(), since, until });
        }
        if !is_same_grant && !self.may_be_unread(last, now, seen) {
            self.accept_if_proved(key, seen);
        }
        // Nothing is a change in a baseline, and nothing is decided while a source that could
        // explain the difference is unread.
        if self.is_baseline(key, now, seen) {
            self.accept(key, recorded);
            return false;
        }
        if self.may_be_unread(last, now, seen)
            || routine::may_be_routine(self.accepted.get(key), now, seen)
        {
            return false;
        }
        self.catch_up_on_rbac(key, seen);
        match now.and_then(|now| self.without_new_admins(now, seen)) {
            Some(rest) if rest.is_admin() => recorded = Some(rest),
            // Only the new binding keeps the principal admin, so that is the change.
            Some(rest) => self.accept(key, Some(rest)),
            None => {}
        }
        self.compare(key, recorded, seen, field_manager)
    }

    /// Whether the access only seems to have changed, because a source is being read for the first
    /// time.
    fn is_baseline(
        &self,
        key: &PrincipalKey,
        now: Option<&RecordedAccess>,
        seen: Observation<'_>,
    ) -> bool {
        let entry = seen.access.get(key).and_then(|who| who.entry.as_ref());
        match (self.accepted.get(key), now.map(|now| now.via)) {
            _ if self.entries_seen_in.is_none() => true,
            _ if self.principals.contains_key(key) => false,
            (None, Some(Via::AwsAuth)) => !self.saw_rows,
            (None, Some(Via::MapAccounts)) => !self.saw_rbac,
            (Some(before), Some(_))
                if before.validity == Validity::Unchecked
                    && RecordedAccess::in_effect(now).is_none() =>
            {
                RecordedAccess::same_grant(Some(before), now)
            }
            // The principal has a service account's username, and earlier scans did not collect
            // that service account's bindings.
            (Some(before), Some(_))
                if before.route.is_none()
                    && before.earlier.is_none()
                    && now.is_some_and(|now| now.route.is_some() && now.grant == before.grant)
                    && before.grant.service_account(&before.principal).is_some() =>
            {
                true
            }
            // The entry turns out to be stale, so that the row applies.
            (Some(before), Some(Via::AwsAuth | Via::MapAccounts)) => {
                (before.validity == Validity::Unchecked || !self.saw_rows)
                    && entry.is_some_and(|entry| before.grant == entry.into())
            }
            _ => false,
        }
    }

    /// Whether a principal that seems to have no access may have some in an unread source.
    fn may_be_unread(
        &self,
        last: Option<&RecordedAccess>,
        now: Option<&RecordedAccess>,
        seen: Observation<'_>,
    ) -> bool {
        let needs_rbac = last.is_some_and(|last| {
            last.via == Via::MapAccounts && seen.access.maps_account(last.principal.account)
        });
        RecordedAccess::in_effect(now).is_none()
            && ((self.saw_rows && seen.access.complete().is_err())
                || (needs_rbac && seen.access.rbac.is_none()))
    }

    /// Marks the only admin entry as that of the cluster's probable creator. When access entries
    /// are turned on, EKS makes one for the creator, who was already an admin without any visible
    /// mapping. A second admin entry might be the creator's too, even if it changes no access.
    fn mark_creator(&mut self, seen: Observation<'_>) {
        let with_entries = seen.access.principals().filter(|who| who.entry.is_some());
        let admins = with_entries.filter(|who| who.configured().1.is_admin_outright());
        if let Ok(only) = admins.exactly_one()
            && let Some(change) = self.principals.get_mut(&only.principal.key())
            && change.seen_at == seen.at
            && change.now.as_ref().is_some_and(RecordedAccess::is_like_creator)
        {
            change.kind = ChangeKind::EntriesEnabled;
        }
    }
}
