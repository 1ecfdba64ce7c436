//! Checks each open change against the logged writes, and accepts the changes that trusted writers
//! made.

use std::collections::BTreeSet;

use crate::access::{Admin, Effective, Escalation};
use crate::drift::changes::effects::{Effect, Effects, Interval, ReplayInputs};
use crate::drift::changes::trust_check::{AcceptedEarly, TrustCheck};
use crate::drift::changes::{
    ChangeKind, Changes, Log, Observation, PrincipalChange, RecordedAccess, Topic,
};
use crate::model::PrincipalKey;

impl Changes {
    /// Returns the changes that are proved to be a trusted writer's, and whether any alert is
    /// waiting for a log.
    pub(super) fn check_trust(
        &mut self,
        inputs: ReplayInputs<'_>,
        effects: &Effects<'_>,
    ) -> (BTreeSet<Topic>, bool) {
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
            (key.clone(), trust.filter(|_| !self.is_always_an_alert(change, inputs)))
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
        let what = if let Topic::Principal(key) = topic {
            let Some((mapping, is_whole)) = self.trusted_part(key, seen) else { return };
            let Some(change) = self.principals.remove(key) else { return };
            let what = format!("the change to {}", change.principal);
            self.accept(key, self.unknown_admin_as_no(mapping));
            if !is_whole {
                let before = self.accepted.get(key).cloned();
                let rest =
                    PrincipalChange { before, mapping: None, author: None, trust: None, ..change };
                self.principals.insert(key.clone(), rest);
            }
            what
        } else {
            self.accept_mode();
            "the change of mode".to_owned()
        };
        self.timeline.record(
            seen.at,
            Topic::Note,
            &format!("accepted {what}: made by a trusted writer"),
        );
    }

    /// Whether a change is too serious to accept in silence, even from a trusted writer.
    fn is_always_an_alert(&self, change: &PrincipalChange, inputs: ReplayInputs<'_>) -> bool {
        let access = inputs.seen.access;
        // The scan that found the change has judged it, and this one knows less.
        if change.seen_at != inputs.seen.at && (access.rbac.is_none() || access.complete().is_err())
        {
            return false;
        }
        let before = change.before.as_ref();
        let now = change.now.as_ref();
        let difference = self.difference(before, now, access.rbac.as_ref());
        let leads_to_admin = |recorded: &RecordedAccess| {
            let effective = Effective::new(
                &recorded.principal,
                recorded.via,
                recorded.grant.clone(),
                access.rbac.as_ref(),
            );
            inputs.seen.routes.in_kubernetes(&effective) != Escalation::None
        };
        let may_have_been_admin = before.is_some_and(|before| before.admin != Admin::No);
        change.kind != ChangeKind::Ordinary
            || difference.cuts_off_nodes()
            || (difference.may_gain() && now.is_some_and(leads_to_admin))
            || (difference.may_lose() && may_have_been_admin && access.has_admin() != Admin::Yes)
    }
}
