//! Changes by trusted writers, which go to the timeline without an alert.
//!
//! A change is proved once the logged writes of trusted writers produce exactly the new grant. It
//! is accepted only when delivery is over, since a late event may show another writer.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::effects::{Effect, Interval, ReplayInputs, apply};
use super::{Log, RecordedAccess};
use crate::access::{Grant, Via};
use crate::model::{EntryType, Mode, PrincipalKey};
use crate::parse::log_event::Target;

/// Present on a change for as long as it may turn out to be a trusted writer's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TrustCheck {
    /// From the last reading of the accepted access.
    pub(super) between: Interval,
    /// If so, it is no finding. If not, its alert waits.
    pub is_proved: bool,
    /// What the trusted writes so far give. `None` before the first.
    logged: Option<Logged>,
    /// The first reading that the writes do not explain.
    unproved_at: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Logged {
    pub mode: Option<Mode>,
    entry: Option<Grant>,
    row: Option<Grant>,
}

/// A proved change that was accepted before delivery was over, because its access moved again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct AcceptedEarly {
    pub key: PrincipalKey,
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
    pub(super) fn update<'a>(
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

    pub(super) fn gives(&self, now: Option<&RecordedAccess>) -> bool {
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
