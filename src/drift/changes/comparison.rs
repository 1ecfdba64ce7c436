//! Compares one principal's access with the accepted one, and accepts it or opens a change.

use super::accepted::log_of;
use super::trust_check::TrustCheck;
use super::{
    ChangeKind, Changes, Log, Observation, PrincipalChange, QuietKind, RecordedAccess, Topic,
    routine, timeline,
};
use crate::access::{Access, Admin, Difference, RbacIndex, Via};
use crate::drift::declared::Declared;
use crate::model::text_safety::clip;
use crate::model::{Author, Principal, PrincipalKey};

impl Changes {
    /// Returns what the last scan saw of a principal.
    pub(super) fn last_seen(&self, key: &PrincipalKey) -> Option<&RecordedAccess> {
        self.principals.get(key).map_or(self.accepted.get(key), |change| change.now.as_ref())
    }

    /// Compares three versions of one principal's access: `before` is the accepted one, `last` is
    /// what the last scan saw, and `now` is what this scan sees. Returns whether the open change
    /// turns out to be explained.
    pub(super) fn compare(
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
        let described = self.describe_step(last, now, &step, rbac);
        if let Some(what) = &described {
            let topic = Topic::Principal(key.clone());
            self.await_author(Some(topic.clone()), between, seen.at);
            let what = format!("{principal}: {what}");
            self.timeline.record_with(seen.at, topic, &what, author.clone());
            self.timeline.mark_last_routine(routine::are_of_machines([last, now]));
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
            if described.is_some() && log.is_some() && now.or(last).is_some_and(|it| it.made_by_aws)
            {
                self.timeline.count_last(QuietKind::AwsGrant, &principal.short());
            }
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
                let is_announced = open.as_ref().is_some_and(|open| open.trust.is_none());
                let is_minor =
                    log.is_none() && !(step.admin_gained || step.admin_lost || step.route_gained);
                let earlier = open.as_ref().filter(|_| is_minor || !is_further);
                let minor_steps_after =
                    earlier.map(|open| open.minor_steps_after.unwrap_or(open.sequence));
                PrincipalChange {
                    minor_steps_after,
                    principal,
                    before,
                    now: recorded,
                    mapping,
                    seen_at: seen.at,
                    author: author.filter(|_| is_in_mapping),
                    trust: TrustCheck::after(open.map(|open| open.trust), between),
                    kind: if wiped { ChangeKind::AwsAuthWiped } else { ChangeKind::Ordinary },
                    sequence: sequence.unwrap_or(self.sequence),
                    last_step: (is_announced && is_further).then(|| in_words(&step, log)),
                    was_forbidden: false,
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
}

/// Describes a step in the words that follow the principal's name.
fn in_words(step: &Difference, log: Option<Log>) -> String {
    let what = match step.to_string() {
        _ if step.admin_gained => "is now cluster admin".to_owned(),
        words if words.is_empty() && step.route_gained => "now has a route to admin".to_owned(),
        words if words.is_empty() => "is no longer cluster admin".to_owned(),
        words => format!("now also {words}"),
    };
    clip(&what, 500) + if log.is_none() { " through RBAC" } else { "" }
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
