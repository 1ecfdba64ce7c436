//! Checks each open change against the logged writes, and accepts the changes that trusted writers
//! made.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use crate::access::{Admin, Effective, Escalation, StandardGrant};
use crate::drift::changes::effects::{Effect, Effects, Interval, ReplayInputs};
use crate::drift::changes::routine::are_of_machines;
use crate::drift::changes::trust_check::{AcceptedEarly, TrustCheck};
use crate::drift::changes::{
    ChangeKind, Changes, Log, Observation, PrincipalChange, QuietKind, RecordedAccess, Topic,
};
use crate::model::{Principal, PrincipalKey};

/// A scan may find a new cluster before its code has mapped the admins. A scan that came this much
/// later would have taken them as the baseline.
const BUILDING_TAKES: SignedDuration = SignedDuration::from_hours(3);

impl Changes {
    /// Returns the changes that are proved to be a trusted writer's, and whether any alert is
    /// waiting for a log.
    pub(super) fn check_trust(
        &mut self,
        inputs: ReplayInputs<'_>,
        effects: &Effects<'_>,
    ) -> (BTreeSet<Topic>, bool) {
        let has_outage = self.has_new_outage(inputs);
        let checked = self.principals.iter().filter(|(_, change)| change.trust.is_some());
        let checks = checked.map(|(key, change)| {
            let topic = Topic::Principal(key.clone());
            let trust = change.trust.clone().and_then(|trust| {
                let writes = effects.of(&topic, trust.between.log);
                trust.update(
                    writes,
                    change.before.as_ref(),
                    |logged| logged.gives(change.now.as_ref()),
                    inputs,
                )
            });
            (key.clone(), trust.filter(|_| !self.is_always_an_alert(change, has_outage, inputs)))
        });
        let mut all = Vec::new();
        for (key, trust) in checks.collect::<Vec<_>>() {
            if let Some(change) = self.principals.get_mut(&key) {
                change.trust.clone_from(&trust);
            }
            all.extend(trust.map(|trust| (Topic::Principal(key), trust)));
        }
        if let Some(change) = &mut self.mode {
            let has_cut_off = self.principals.values().any(|other| {
                other.seen_at == change.seen_at && other.trust.is_none() && other.now.is_none()
            });
            change.trust = change.trust.take().filter(|_| !has_cut_off).and_then(|trust| {
                trust.update(
                    effects.mode.iter(),
                    None,
                    |logged| logged.mode == Some(change.to),
                    inputs,
                )
            });
            all.extend(change.trust.clone().map(|trust| (Topic::Mode, trust)));
        }

        let is_waiting = all.iter().any(|(_, trust)| !trust.is_proved);
        all.retain(|(_, trust)| trust.is_proved);
        for (topic, TrustCheck { between: Interval { log, until, .. }, .. }) in &all {
            if self.replay.is_complete(*log, *until)
                && self.replay.is_complete(Log::AuditLog, *until)
            {
                self.accept_trusted(topic, inputs.seen);
            } else if let Topic::Principal(key) = topic
                && self.trusted_part(key, inputs.seen).is_some_and(|(_, is_whole)| !is_whole)
            {
                // The alert about RBAC must not wait for the log.
                self.accept_if_proved(key, inputs.seen);
            }
        }
        (all.into_iter().map(|(topic, _)| topic).collect(), is_waiting)
    }

    /// Accepts a principal's open change at once if it is proved. Call this when the access has
    /// changed again, so that the next change is measured from the trusted one. Otherwise, giving
    /// back what a trusted writer took away would look like no change at all.
    pub(in crate::drift::changes) fn accept_if_proved(
        &mut self,
        key: &PrincipalKey,
        seen: Observation<'_>,
    ) {
        let Some(PrincipalChange { trust: Some(trust), before, .. }) = self.principals.get(key)
        else {
            return;
        };
        if trust.is_proved {
            let before = before.as_ref().map(|before| before.grant.clone());
            self.replay.accepted_early.push(AcceptedEarly {
                key: key.clone(),
                between: trust.between,
                before,
            });
            self.accept_trusted(&Topic::Principal(key.clone()), seen);
        }
    }

    /// Returns the change that was accepted early, if this write falls within its interval.
    pub(super) fn accepted_early(
        &self,
        key: &PrincipalKey,
        effect: &Effect<'_>,
    ) -> Option<&AcceptedEarly> {
        let mut all = self.replay.accepted_early.iter();
        all.find(|early| {
            early.key == *key
                && early.between.began_before(effect)
                && effect.write.at <= early.between.until
        })
    }

    /// Returns the access that the write of a row or entry explains, and whether that is all of the
    /// open change.
    fn trusted_part(
        &mut self,
        key: &PrincipalKey,
        seen: Observation<'_>,
    ) -> Option<(Option<RecordedAccess>, bool)> {
        let PrincipalChange { before, now, mapping, .. } = self.principals.get(key)?.clone();
        let earlier = [before.as_ref(), mapping.as_ref()];
        let mapping = now.as_ref().map(|now| self.with_rbac_of(&earlier, now, seen));
        let rest = self.difference(mapping.as_ref(), now.as_ref(), seen.access.rbac.as_ref());
        Some((mapping, rest.is_equivalent()))
    }

    fn accept_trusted(&mut self, topic: &Topic, seen: Observation<'_>) {
        let mut is_routine = false;
        let (what, kind, name) = if let Topic::Principal(key) = topic {
            let Some((mapping, is_whole)) = self.trusted_part(key, seen) else { return };
            let Some(change) = self.principals.remove(key) else { return };
            is_routine = are_of_machines([change.before.as_ref(), change.now.as_ref()]);
            let name = change.principal.short();
            let (what, kind) = match self.node_successors.get(key) {
                Some(new) => {
                    let what = format!("the replacement of {name} by {}", new.short());
                    (what, QuietKind::NodeRoleReplaced)
                }
                None => (format!("the change to {}", change.principal), QuietKind::TrustedChange),
            };
            self.accept(key, self.unknown_admin_as_no(mapping));
            if !is_whole {
                let before = self.accepted.get(key).cloned();
                let rest =
                    PrincipalChange { before, mapping: None, author: None, trust: None, ..change };
                self.principals.insert(key.clone(), rest);
            }
            (what, kind, name)
        } else {
            self.accept_mode();
            ("the change of mode".to_owned(), QuietKind::TrustedChange, "the mode".to_owned())
        };
        let what = format!("accepted {what}: made by a trusted writer");
        self.timeline.record_quiet(seen.at, &what, kind, &name);
        self.timeline.mark_last_routine(is_routine);
    }

    /// Whether the change cuts off nodes, or leaves no admin for everyday work.
    fn is_outage(&self, change: &PrincipalChange, inputs: ReplayInputs<'_>) -> bool {
        let access = inputs.seen.access;
        let before = change.before.as_ref();
        let difference = self.difference(before, change.now.as_ref(), access.rbac.as_ref());
        let is_for_everyday = |who: &Principal| {
            !(inputs.is_emergency_role)(who) && !inputs.is_trusted.is_some_and(|trusts| trusts(who))
        };
        let has_lost_last_admin = || {
            access.has_admin() != Admin::Yes
                || (is_for_everyday(&inputs.as_in_iam(&change.principal))
                    && access.has_admin_among(|who| is_for_everyday(who.true_arn())) != Admin::Yes)
        };
        let may_have_been_admin = before.is_some_and(|before| before.admin != Admin::No);
        (difference.cuts_off_nodes() && !self.node_successors.contains_key(&change.principal.key()))
            || (difference.may_lose() && may_have_been_admin && has_lost_last_admin())
    }

    /// Whether this scan found an outage. The edit that caused it was probably an accident, and so
    /// was whatever else it took away.
    fn has_new_outage(&self, inputs: ReplayInputs<'_>) -> bool {
        let is_locked_out =
            |key| self.admissions.get(key).is_some_and(|known| known.refusal.is_some());
        let mut new = self.principals.iter().filter(|(_, it)| it.seen_at == inputs.seen.at);
        new.any(|(key, change)| is_locked_out(key) || self.is_outage(change, inputs))
    }

    /// Whether a change is too serious to accept in silence, even from a trusted writer.
    fn is_always_an_alert(
        &self,
        change: &PrincipalChange,
        has_outage: bool,
        inputs: ReplayInputs<'_>,
    ) -> bool {
        let access = inputs.seen.access;
        // The scan that found the change has judged it, and this one knows less.
        if change.seen_at != inputs.seen.at && (access.rbac.is_none() || access.complete().is_err())
        {
            return false;
        }
        let before = change.before.as_ref();
        let now = change.now.as_ref();
        let difference = self.difference(before, now, access.rbac.as_ref());
        let escalation = |recorded: &RecordedAccess| {
            let effective = Effective::new(
                &recorded.principal,
                recorded.via,
                recorded.grant.clone(),
                access.rbac.as_ref(),
            );
            inputs.seen.routes.in_kubernetes(&effective)
        };
        let newly_leads_to_admin = |now: &RecordedAccess| match escalation(now) {
            Escalation::None => false,
            // Most private clusters have unread RBAC, and every node has the same grant.
            Escalation::Unknown(_) if access.rbac.is_none() => {
                !(now.grant.is_for_nodes()
                    && StandardGrant::Node.covers(&now.principal, &now.grant))
            }
            Escalation::Route(_) if access.rbac.is_some() => {
                !RecordedAccess::in_effect(before).is_some_and(|it| escalation(it).is_certain())
            }
            _ => true,
        };
        let created_at = inputs.seen.cluster.details.value().and_then(|details| details.created_at);
        let is_being_built =
            created_at.is_some_and(|at| change.seen_at.duration_since(at) < BUILDING_TAKES);
        let is_replaced = self.node_successors.contains_key(&change.principal.key());
        change.kind != ChangeKind::Ordinary
            || self.is_outage(change, inputs)
            || (difference.may_gain() && now.is_some_and(newly_leads_to_admin) && !is_being_built)
            || (difference.may_lose()
                && has_outage
                && change.seen_at == inputs.seen.at
                && !is_replaced)
    }
}
