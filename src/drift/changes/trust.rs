//! Changes by trusted writers, which go to the timeline without an alert.
//!
//! A change is proved once the logged writes of trusted writers produce exactly the new grant. It
//! is accepted only when delivery is over, since a late event may show another writer.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::attribution::Interval;
use super::replay::{Effect, Effects, Log, ReplayInputs, apply};
use super::{ChangeKind, Changes, PrincipalChange, RecordedAccess, Topic};
use crate::access::{Admin, Effective, Escalation, Grant, Via};
use crate::model::{EntryType, Mode, PrincipalKey};
use crate::parse::log_event::Target;

/// Present on a change for as long as it may turn out to be a trusted writer's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TrustCheck {
    /// From the last reading of the accepted access.
    between: Interval,
    /// If so, it is no finding. If not, its alert waits.
    pub is_proved: bool,
    /// What the trusted writes so far give. `None` before the first.
    logged: Option<Logged>,
    /// The first reading that the writes do not explain.
    unproved_at: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Logged {
    mode: Option<Mode>,
    entry: Option<Grant>,
    row: Option<Grant>,
}

/// A proved change that was accepted before delivery was over, because its access moved again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct AcceptedEarly {
    key: PrincipalKey,
    pub between: Interval,
    pub before: Option<Grant>,
}

impl TrustCheck {
    /// `earlier` is the check of the open change that this one replaces, if there is one. A change
    /// that has been announced stays an alert, and moving again does not put off one that waits.
    #[expect(clippy::option_option, reason = "an open change may have no check")]
    pub(super) fn after(earlier: Option<Option<Self>>, between: Option<Interval>) -> Option<Self> {
        let later = between?;
        let Some(earlier) = earlier else {
            return Some(Self {
                between: later,
                is_proved: false,
                logged: None,
                unproved_at: later.until,
            });
        };
        let earlier = earlier?;
        let log = if later.log == earlier.between.log { later.log } else { Log::Cloudtrail };
        Some(Self {
            between: Interval { log, since: earlier.between.since, until: later.until },

            is_proved: false,
            ..earlier
        })
    }

    /// `None` if the change is not a trusted writer's, or if its alert must wait no longer.
    fn update<'a>(
        mut self,
        effects: impl Iterator<Item = &'a Effect<'a>>,
        accepted: Option<&RecordedAccess>,
        explains: impl Fn(&Logged) -> bool,
        inputs: ReplayInputs<'_>,
    ) -> Option<Self> {
        inputs.is_trusted?;
        let between = self.between;
        for effect in effects.filter(|effect| between.is_after_start(effect)) {
            if !inputs.trusts(effect.write) {
                return None;
            }
            if effect.is_proof {
                self.logged.get_or_insert_with(|| Logged::starting_at(accepted)).add(effect);
            }
        }
        self.is_proved = self.logged.as_ref().is_some_and(explains);
        let may_arrive =
            Interval { until: self.unproved_at, ..between }.may_still_arrive(inputs.now);
        (self.is_proved || (may_arrive && inputs.has(between.log))).then_some(self)
    }
}

impl Logged {
    fn starting_at(accepted: Option<&RecordedAccess>) -> Self {
        let grant = |via| accepted.filter(|it| it.via == via).map(|it| it.grant.clone());
        Self { mode: None, entry: grant(Via::AccessEntry), row: grant(Via::AwsAuth) }
    }

    /// Each write assigns, so adding the same ones again ends the same.
    fn add(&mut self, effect: &Effect<'_>) {
        match &effect.write.target {
            Target::AwsAuth { .. } => self.row.clone_from(&effect.row),
            Target::Entry(principal, call) => {
                self.entry = apply(call, principal, self.entry.take());
            }
            Target::Mode(mode) => self.mode = Some(*mode),
        }
    }

    fn gives(&self, now: Option<&RecordedAccess>) -> bool {
        let row = self.row.as_ref().filter(|_| self.mode != Some(Mode::Api));
        match (self.entry.as_ref().or(row), now.map(|now| &now.grant)) {
            // EKS chooses the names for every other type.
            (Some(logged), Some(read))
                if read.entry_type.as_ref().is_some_and(|it| *it != EntryType::Standard) =>
            {
                (&logged.entry_type, &logged.policies) == (&read.entry_type, &read.policies)
            }
            (logged, read) => logged == read,
        }
    }
}

impl Changes {
    /// Returns the changes that are proved, and whether any alert is waiting for a log.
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
                    |it| it.gives(change.now.as_ref()),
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
            let has_cut_off = self
                .principals
                .values()
                .any(|it| it.seen_at == change.seen_at && it.trust.is_none() && it.now.is_none());
            change.trust = change.trust.take().filter(|_| !has_cut_off).and_then(|trust| {
                trust.update(effects.mode.iter(), None, |it| it.mode == Some(change.to), inputs)
            });
            all.extend(change.trust.clone().map(|trust| (Topic::Mode, trust)));
        }

        let is_waiting = all.iter().any(|(_, trust)| !trust.is_proved);
        all.retain(|(_, trust)| trust.is_proved);
        for (topic, TrustCheck { between: Interval { log, until, .. }, .. }) in &all {
            if self.replay.is_complete(*log, *until)
                && self.replay.is_complete(Log::AuditLog, *until)
            {
                self.accept_trusted(topic, inputs.seen.at);
            }
        }
        (all.into_iter().map(|(topic, _)| topic).collect(), is_waiting)
    }

    /// Call it when a principal's access has moved. The next change is then measured from the
    /// trusted one, or giving back what a pipeline took away would look like no change at all.
    pub(super) fn accept_if_proved(&mut self, key: &PrincipalKey, at: Timestamp) {
        let Some(PrincipalChange { trust: Some(trust), before, .. }) = self.principals.get(key)
        else {
            return;
        };
        if trust.is_proved {
            let before = before.as_ref().map(|it| it.grant.clone());
            self.replay.accepted_early.push(AcceptedEarly {
                key: key.clone(),
                between: trust.between,
                before,
            });
            self.accept_trusted(&Topic::Principal(key.clone()), at);
        }
    }

    /// The change that a late write by someone else turns out to be part of.
    pub(super) fn accepted_early(
        &self,
        key: &PrincipalKey,
        effect: &Effect<'_>,
    ) -> Option<&AcceptedEarly> {
        let mut all = self.replay.accepted_early.iter();
        all.find(|it| {
            it.key == *key
                && it.between.is_after_start(effect)
                && effect.write.at <= it.between.until
        })
    }

    fn accept_trusted(&mut self, topic: &Topic, at: Timestamp) {
        let what = if let Topic::Principal(key) = topic {
            let Some(change) = self.principals.remove(key) else { return };
            self.accept(key, self.unknown_admin_as_no(change.now));
            format!("the change to {}", change.principal)
        } else {
            self.accept_mode();
            "the change of mode".to_owned()
        };
        self.timeline.record(
            at,
            Topic::Note,
            &format!("accepted {what}: made by a trusted writer"),
        );
    }

    fn is_always_an_alert(&self, change: &PrincipalChange, inputs: ReplayInputs<'_>) -> bool {
        let (access, before, now) =
            (inputs.seen.access, change.before.as_ref(), change.now.as_ref());
        let difference = self.difference(before, now, access.rbac.as_ref());
        let leads_to_admin = |it: &RecordedAccess| {
            let effective =
                Effective::new(&it.principal, it.via, it.grant.clone(), access.rbac.as_ref());
            inputs.seen.routes.in_kubernetes(&it.principal, &effective) != Escalation::None
        };
        let may_have_been_admin = before.is_some_and(|it| it.admin != Admin::No);
        change.kind != ChangeKind::Ordinary
            || difference.cuts_off_nodes()
            || (difference.may_gain() && now.is_some_and(leads_to_admin))
            || (difference.may_lose() && may_have_been_admin && access.has_admin() != Admin::Yes)
    }
}
