//! Compares each principal's access with the accepted one, and accepts it or opens a change.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::accepted::log_of;
use super::progress::entries::ReplacedEntry;
use super::recorded::Validity;
use super::trust_check::TrustCheck;
use super::{
    ChangeKind, Changes, Log, Observation, PrincipalChange, RecordedAccess, Topic, routine,
    timeline,
};
use crate::access::{Access, Admin, Difference, RbacIndex, Via};
use crate::drift::declared::Declared;
use crate::model::{Author, Mode, Principal, PrincipalKey, Source};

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

    /// Returns what the last scan saw of a principal.
    fn last_seen(&self, key: &PrincipalKey) -> Option<&RecordedAccess> {
        self.principals.get(key).map_or(self.accepted.get(key), |change| change.now.as_ref())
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

    /// Compares three versions of one principal's access: `before` is the accepted one, `last` is
    /// what the last scan saw, and `now` is what this scan sees. Returns whether the open change
    /// turns out to be explained.
    fn compare(
        &mut self,
        key: &PrincipalKey,
        recorded: Option<RecordedAccess>,
        seen: Observation<'_>,
        field_manager: Option<&Author>,
    ) -> bool {
        let (before, last) = (self.accepted.get(key).cloned(), self.last_seen(key).cloned());
        let (before, last, now) = (before.as_ref(), last.as_ref(), recorded.as_ref());
        let Some(principal) = now.or(last).or(before).map(|known| known.principal.clone()) else {
            return false;
        };
        let rbac = seen.access.rbac.as_ref();
        // `step` is the difference from the last scan, and `total` is that from the accepted
        // access.
        let mut step = self.difference(last, now, rbac);
        let mut total = self.difference(before, now, rbac);
        let log = log_of(last, now, seen.access.mode);
        let between = log.and_then(|log| self.interval_since_last_reading(log, seen));
        let author = field_manager.filter(|_| log == Some(Log::AuditLog)).cloned();
        if let Some(what) = self.describe_step(last, now, &step, rbac) {
            let topic = Topic::Principal(key.clone());
            self.await_author(Some(topic.clone()), between, seen.at);
            let what = format!("{principal}: {what}");
            self.timeline.record_with(seen.at, topic, &what, author.clone());
        }

        // Access that was lost only through IAM is not a change. The rules `principal-deleted` and
        // `principal-recreated` report it.
        let is_gone_from_iam = log.is_none()
            && RecordedAccess::in_effect(last).is_some()
            && RecordedAccess::in_effect(now).is_none();
        if total.is_equivalent() || is_gone_from_iam {
            self.accept_seen(key, recorded, seen);
            return false;
        }
        let open = self.principals.remove(key);
        let mut mapping = open.as_ref().and_then(|open| open.mapping.clone());
        let is_edited = !RecordedAccess::same_grant(RecordedAccess::in_effect(before), now);
        let edited = now.filter(|_| is_edited);
        let edited = edited.map(|now| self.with_rbac_of(&[before, mapping.as_ref()], now, seen));
        if !is_edited || !self.accept_mapping_if_explained(&principal, edited.as_ref(), seen) {
            mapping = edited.or(mapping);
        } else {
            mapping = None;
            let last = now.map(|now| self.with_rbac_of(&[last], now, seen));
            step = self.difference(last.as_ref(), now, rbac);
            total = self.difference(self.accepted.get(key), now, rbac);
        }
        let before = self.accepted.get(key).cloned();
        if total.is_equivalent()
            || routine::is_routine(RecordedAccess::in_effect(before.as_ref()), now, &total, seen)
        {
            self.accept_seen(key, recorded, seen);
            return open.is_some() && log.is_none();
        }

        // The last scan could not read RBAC for this grant, so its alert said less than `total`.
        if let Some(last) = last.filter(|last| last.bindings.is_none() && !last.is_admin())
            && rbac.is_some()
        {
            step = step.with_rights(total.rights_gained().cloned().unwrap_or_default());
            step.admin_gained |= total.admin_gained;
            step.route_gained |= total.route_gained && last.route.is_none();
        }
        let is_in_mapping = !RecordedAccess::same_grant(before.as_ref(), now);
        let change = match open {
            // The open change is still the same, so it keeps its time and author.
            Some(open) if step.is_equivalent() => PrincipalChange {
                before,
                now: recorded,
                mapping,
                author: open.author.filter(|_| is_in_mapping),
                trust: open.trust.filter(|_| is_in_mapping),
                ..open
            },
            open => {
                // The sequence number rises, and sends a new alert, only if the access has moved
                // further from the accepted access.
                let is_further =
                    (step.may_gain() && total.may_gain()) || (step.may_lose() && total.may_lose());
                let sequence = open.as_ref().filter(|_| !is_further).map(|open| open.sequence);
                self.sequence = self.sequence.saturating_add(sequence.is_none().into());
                let had_row = before.as_ref().is_some_and(|before| before.via == Via::AwsAuth);
                let wiped = now.is_none() && had_row && is_wiped(seen.access);
                let between = between.filter(|_| is_in_mapping);
                PrincipalChange {
                    principal,
                    before,
                    now: recorded,
                    mapping,
                    seen_at: seen.at,
                    author: author.filter(|_| is_in_mapping),
                    trust: TrustCheck::after(open.map(|open| open.trust), between),
                    kind: if wiped { ChangeKind::AwsAuthWiped } else { ChangeKind::Ordinary },
                    sequence: sequence.unwrap_or(self.sequence),
                }
            }
        };
        self.principals.insert(key.clone(), change);
        false
    }

    /// Accepts what this scan sees. The accepted RBAC stays if RBAC is unread, or if the mapping
    /// has no effect, because the scan has then not compared it.
    fn accept_seen(
        &mut self,
        key: &PrincipalKey,
        mut now: Option<RecordedAccess>,
        seen: Observation<'_>,
    ) {
        let before = self.accepted.get(key);
        let admin_was_known = before.is_none_or(|before| before.admin != Admin::Unknown);
        if seen.access.rbac.is_none() || RecordedAccess::in_effect(now.as_ref()).is_none() {
            let before = before.cloned();
            now = now.map(|now| self.with_rbac_of(&[before.as_ref()], &now, seen));
        }
        self.accept(key, if admin_was_known { self.unknown_admin_as_no(now) } else { now });
    }

    /// Accepts the principal's mapping, and not its RBAC, if the mapping is declared, routine or
    /// equivalent to the accepted one. Returns whether it did.
    fn accept_mapping_if_explained(
        &mut self,
        principal: &Principal,
        mapping: Option<&RecordedAccess>,
        seen: Observation<'_>,
    ) -> bool {
        let key = &principal.key();
        let before = self.accepted.get(key);
        let worked = RecordedAccess::in_effect(before);
        let difference = self.difference(before, mapping, seen.access.rbac.as_ref());
        let is_declared = |declared: &Declared| {
            let was = before.map(|before| before.via);
            can_be_declared(before, mapping, &difference)
                && declared.explains(principal, seen.access.get(key), was, seen.access)
        };
        if seen.declared.is_some_and(is_declared) {
            self.accept(key, mapping.cloned());
        } else if difference.is_equivalent()
            || routine::is_routine(worked, mapping, &difference, seen)
        {
            self.accept(key, self.unknown_admin_as_no(mapping.cloned()));
        } else {
            return false;
        }
        true
    }

    /// Describes for the timeline what happened since the last scan. Returns `None` if nothing did.
    fn describe_step(
        &self,
        last: Option<&RecordedAccess>,
        now: Option<&RecordedAccess>,
        step: &Difference,
        rbac: Option<&RbacIndex>,
    ) -> Option<String> {
        let works =
            [last, now].into_iter().all(|access| RecordedAccess::in_effect(access).is_some());
        if !works || !RecordedAccess::same_grant(last, now) || step.admin_gained || step.admin_lost
        {
            let [was, is] = [last, now].map(RecordedAccess::describe);
            return (!step.is_equivalent() || is_worth_recording(last, now))
                .then(|| format!("was {was}; now {is}"));
        }
        let clause = |verb, difference: &Difference| {
            let route = difference.route_gained.then(|| "a route to admin".to_owned());
            let parts: Vec<_> = route
                .into_iter()
                .chain(difference.rights_gained().map(ToString::to_string))
                .collect();
            (!parts.is_empty()).then(|| format!("{verb} through RBAC: {}", parts.join("; ")))
        };
        let clauses = [clause("gained", step), clause("lost", &self.difference(now, last, rbac))];
        clauses.into_iter().flatten().reduce(|gained, lost| format!("{gained}; {lost}"))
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

/// Whether a declaration could explain this difference. Declared access says nothing about RBAC or
/// IAM, so it cannot explain a change that only they made.
fn can_be_declared(
    before: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
    difference: &Difference,
) -> bool {
    let worked = RecordedAccess::in_effect(before);
    match now.map(|now| now.via) {
        Some(Via::MapAccounts) => {
            worked.is_some_and(|worked| worked.via != Via::MapAccounts) && !difference.may_gain()
        }
        // An entry that works again has been created again.
        Some(Via::AccessEntry) => !RecordedAccess::same_grant(worked, now),
        Some(Via::AwsAuth) | None => !RecordedAccess::same_grant(before, now),
    }
}

/// Whether an edit that changes no permission today belongs in the timeline, because it may change
/// one once RBAC or IAM changes.
fn is_worth_recording(last: Option<&RecordedAccess>, now: Option<&RecordedAccess>) -> bool {
    match (RecordedAccess::in_effect(last), RecordedAccess::in_effect(now)) {
        (Some(last), Some(now)) => {
            last.grant.groups != now.grant.groups
                && ![last, now]
                    .iter()
                    .all(|access| access.is_admin() || access.grant.is_for_nodes())
        }
        _ => !RecordedAccess::same_grant(last, now),
    }
}

/// Whether aws-auth is gone or empty. An unparsable one does not count, because it has a rule of
/// its own.
fn is_wiped(access: &Access) -> bool {
    let aws_auth = access.live_aws_auth();
    aws_auth.is_some_and(|aws_auth| {
        aws_auth.rows().next().is_none() && !timeline::is_unparsable(aws_auth)
    })
}
