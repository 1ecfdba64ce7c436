//! Decides whether trusted writers made a change. Their changes go to the timeline without an
//! alert.
//!
//! A change is proved once the logged writes of trusted writers produce exactly the new grant. It
//! is accepted only when the log has delivered all its events, because a late event may show
//! another writer.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::effects::{Effect, Interval, ReplayInputs, apply};
use super::{Log, RecordedAccess};
use crate::access::{Grant, Via};
use crate::model::{EntryType, Mode, PrincipalKey};
use crate::parse::log_event::Target;

/// A change has this check for as long as it may turn out to be a trusted writer's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TrustCheck {
    /// The time from the last reading of the accepted access to the reading of the change.
    pub(super) between: Interval,
    /// Whether the change is proved. A proved change raises no finding, and the alert for an
    /// unproved one is held back.
    pub is_proved: bool,
    /// The access that the trusted writes so far produce, or `None` before the first write.
    logged: Option<LoggedAccess>,
    /// The time of the first reading that the writes do not explain.
    unproved_at: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LoggedAccess {
    pub mode: Option<Mode>,
    entry: Option<Grant>,
    row: Option<Grant>,
}

/// A proved change that was accepted before the log had delivered all its events, because the
/// access changed again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct AcceptedEarly {
    pub key: PrincipalKey,
    pub between: Interval,
    pub before: Option<Grant>,
}

impl TrustCheck {
    /// Returns the check for a new change. If that change replaces an open one, `earlier` holds the
    /// open change's check. A change that has been announced gets no new check, and so stays an
    /// alert. A held alert keeps its deadline, however often the access changes.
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

    /// Applies the logged writes to the check. Returns `None` if the change is not a trusted
    /// writer's, or if its alert must wait no longer.
    pub(super) fn update<'a>(
        mut self,
        effects: impl Iterator<Item = &'a Effect<'a>>,
        accepted: Option<&RecordedAccess>,
        explains: impl Fn(&LoggedAccess) -> bool,
        inputs: ReplayInputs<'_>,
    ) -> Option<Self> {
        inputs.is_trusted?;
        let between = self.between;
        for effect in effects.filter(|effect| between.began_before(effect)) {
            if !inputs.trusts(effect.write) {
                return None;
            }
            if effect.is_proof {
                self.logged.get_or_insert_with(|| LoggedAccess::starting_at(accepted)).add(effect);
            }
        }
        self.is_proved = self.logged.as_ref().is_some_and(explains);
        let may_arrive =
            Interval { until: self.unproved_at, ..between }.may_still_arrive(inputs.now);
        let waits = if inputs.has(between.log) { may_arrive } else { inputs.is_by_hand };
        (self.is_proved || waits).then_some(self)
    }
}

impl LoggedAccess {
    fn starting_at(accepted: Option<&RecordedAccess>) -> Self {
        let grant =
            |via| accepted.filter(|access| access.via == via).map(|access| access.grant.clone());
        Self { mode: None, entry: grant(Via::AccessEntry), row: grant(Via::AwsAuth) }
    }

    /// Applies one write. Each write sets values outright, so replaying the same writes gives the
    /// same result.
    fn add(&mut self, effect: &Effect<'_>) {
        match &effect.write.target {
            Target::AwsAuth { .. } => self.row.clone_from(&effect.row),
            Target::Entry(principal, call) => {
                self.entry = apply(call, principal, self.entry.take());
            }
            Target::Mode(mode) => self.mode = Some(*mode),
        }
    }

    /// Whether the writes produce exactly the grant that the scan read.
    pub(super) fn gives(&self, now: Option<&RecordedAccess>) -> bool {
        let row = self.row.as_ref().filter(|_| self.mode != Some(Mode::Api));
        match (self.entry.as_ref().or(row), now.map(|now| &now.grant)) {
            // EKS chooses the username and groups of any entry that is not of the standard type, so
            // those are not compared.
            (Some(logged), Some(read))
                if read
                    .entry_type
                    .as_ref()
                    .is_some_and(|entry_type| *entry_type != EntryType::Standard) =>
            {
                (&logged.entry_type, &logged.policies) == (&read.entry_type, &read.policies)
            }
            (logged, read) => logged == read,
        }
    }
}
