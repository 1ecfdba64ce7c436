//! Compares each principal's access with the accepted one, and accepts it or opens a change.

use std::collections::BTreeSet;

use jiff::Timestamp;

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
use crate::model::{Author, Mode, PrincipalKey, Source};

impl Changes {
    /// `field_manager` is the writer that aws-auth itself names, if this scan found aws-auth
    /// edited. It stands as the author until a log names a better one.
    pub(super) fn observe_principals(
        &mut self,
        seen: Observation<'_>,
        field_manager: Option<&Author>,
    ) {
        let present = seen.access.principals().map(|who| who.principal.key());
        let known = self.accepted.keys().chain(self.principals.keys()).cloned();
        for key in present.chain(known).collect::<BTreeSet<_>>() {
            self.observe_principal(&key, seen, field_manager);
        }
        let mode = seen.access.mode;
        if self.entries_seen_in.replace(mode) == Some(Mode::ConfigMap) && mode.uses_entries() {
            self.mark_creator(seen.at);
        }
        self.saw_rows |= seen.access.complete().is_ok();
        self.saw_rbac |= seen.access.complete().is_ok() && seen.access.rbac.is_some();
        let recorded =
            self.accepted.values().chain(self.principals.values().flat_map(|change| &change.now));
        self.bindings.retain(&recorded.flat_map(|access| &access.bindings).flatten().collect());
    }

    /// Compares three versions of one principal's access: `before` is the accepted one, `last` is
    /// what the last scan saw, and `now` is what this scan sees.
    fn observe_principal(
        &mut self,
        key: &PrincipalKey,
        seen: Observation<'_>,
        field_manager: Option<&Author>,
    ) {
        let mut before = self.accepted.get(key).cloned();
        let last =
            self.principals.get(key).map_or_else(|| before.clone(), |change| change.now.clone());
        let last = last.as_ref();
        let who = seen.access.get(key);
        let recorded = who
            .map(|who| RecordedAccess::of(who, [last, before.as_ref()], seen, &mut self.bindings));
        let now = recorded.as_ref();
        let Some(principal) = now.or(last).or(before.as_ref()).map(|known| known.principal.clone())
        else {
            return;
        };
        let is_same_grant = RecordedAccess::same_grant(last, now);
        if let Some(entry) = last.filter(|last| last.via == Via::AccessEntry && !is_same_grant) {
            let until = seen.cluster.read_by(Source::AccessEntries).unwrap_or(seen.at);
            let since = self.principals.get(key).map(|change| change.seen_at);
            self.replay
                .entries
                .record_replaced(key, ReplacedEntry { grant: entry.grant.clone(), since, until });
        }
        if !is_same_grant && !self.may_be_unread(last, now, seen) {
            self.accept_if_proved(key, seen.at);
            before = self.accepted.get(key).cloned();
        }
        let before = before.as_ref();
        // Nothing is a change in a baseline, and nothing is decided while a source that could
        // explain the difference is unread.
        if self.is_baseline(key, now, seen) {
            self.accept(key, recorded);
            return;
        }
        if self.may_be_unread(last, now, seen) || routine::may_be_routine(before, now, seen) {
            return;
        }

        let rbac = seen.access.rbac.as_ref();
        // `step` is the difference from the last scan, and `total` is that from the accepted
        // access.
        let step = self.difference(last, now, rbac);
        let total = self.difference(before, now, rbac);
        let moved = !step.is_equivalent();
        let log = log_of(last, now, seen.access.mode);
        let between = log.and_then(|log| self.interval_since_last_reading(log, seen));
        let author = field_manager.filter(|_| log == Some(Log::AuditLog)).cloned();
        if let Some(what) = self.describe_step(last, now, &step, rbac) {
            let topic = Topic::Principal(key.clone());
            self.await_author(Some(topic.clone()), between, seen.at);
            self.timeline.record_with(
                seen.at,
                topic,
                &format!("{principal}: {what}"),
                author.clone(),
            );
        }
        let via = |recorded: Option<&RecordedAccess>| recorded.map(|recorded| recorded.via);
        // Access that was lost only through IAM is not a change. The rules `principal-deleted` and
        // `principal-recreated` report it.
        let is_gone_from_iam = is_same_grant
            && RecordedAccess::in_effect(last).is_some()
            && RecordedAccess::in_effect(now).is_none();
        let is_declared = |declared: &Declared| {
            can_be_declared(before, now, &total)
                && declared.explains(&principal, who, via(before), seen.access)
        };
        let open = self.principals.get_mut(key);
        if total.is_equivalent()
            || is_gone_from_iam
            || routine::is_routine(RecordedAccess::in_effect(before), now, &total, seen)
        {
            let admin_was_known = before.is_none_or(|before| before.admin != Admin::Unknown);
            self.accept(
                key,
                if admin_was_known { self.unknown_admin_as_no(recorded) } else { recorded },
            );
        } else if seen.declared.is_some_and(is_declared) {
            self.accept(key, recorded);
        } else if !moved && let Some(change) = open {
            // The open change is still the same, so it keeps its time and author.
            change.now = recorded;
        } else {
            // The sequence number rises, and sends a new alert, only if the access has moved
            // further from the accepted access.
            let is_further =
                (step.may_gain() && total.may_gain()) || (step.may_lose() && total.may_lose());
            let sequence =
                self.principals.get(key).filter(|_| !is_further).map(|change| change.sequence);
            self.sequence = self.sequence.saturating_add(sequence.is_none().into());
            let wiped = now.is_none() && via(before) == Some(Via::AwsAuth) && is_wiped(seen.access);
            let change = PrincipalChange {
                principal,
                before: before.cloned(),
                now: recorded,
                seen_at: seen.at,
                author,
                trust: TrustCheck::after(
                    self.principals.remove(key).map(|open| open.trust),
                    between,
                ),
                kind: if wiped { ChangeKind::AwsAuthWiped } else { ChangeKind::Ordinary },
                sequence: sequence.unwrap_or(self.sequence),
            };
            self.principals.insert(key.clone(), change);
        }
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

    /// Marks the only new admin as the probable creator of the cluster. When access entries are
    /// turned on, EKS makes one for the creator, who was already an admin without any visible
    /// mapping.
    fn mark_creator(&mut self, at: Timestamp) {
        let mut new_admins = self.principals.values_mut().filter(|change| {
            change.seen_at == at && change.now.as_ref().is_some_and(RecordedAccess::is_like_creator)
        });
        if let (Some(only), None) = (new_admins.next(), new_admins.next()) {
            only.kind = ChangeKind::EntriesEnabled;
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
