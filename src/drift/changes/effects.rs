//! The inputs of a replay, and what each logged write did to a principal or to the mode.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::logs::{Log, Logs, before};
use super::{Observation, Topic};
use crate::access::{Existence, Grant};
use crate::model::{EntryType, Principal, PrincipalKey};
use crate::parse::log_event::{EntryCall, LATE_DELIVERY, Names, Target, Write};

/// The inputs of one replay.
#[derive(Clone, Copy)]
pub(crate) struct ReplayInputs<'a> {
    pub seen: Observation<'a>,
    pub logs: &'a Logs,
    /// Whether a principal is among the trusted writers. `None` if there are none.
    pub is_trusted: Option<&'a dyn Fn(&Principal) -> bool>,
    pub is_emergency_role: &'a dyn Fn(&Principal) -> bool,
    /// Whether the alerts are left to a later run, which may read a log that this one lacks.
    pub is_by_hand: bool,
    pub now: Timestamp,
}

/// One write, as it affected one principal or the mode.
pub(super) struct Effect<'a> {
    pub write: &'a Write,
    /// For a write to aws-auth, the principal's row after it.
    pub row: Option<Grant>,
    /// Whether a log shows that this write made this change.
    pub is_proof: bool,
}

/// The effects of all replayed writes. Within each list, the writes of one log are oldest first.
#[derive(Default)]
pub(super) struct Effects<'a> {
    pub aws_auth: Vec<Effect<'a>>,
    pub mode: Vec<Effect<'a>>,
    pub principals: BTreeMap<PrincipalKey, Vec<Effect<'a>>>,
}

impl ReplayInputs<'_> {
    pub(super) fn has(&self, log: Log) -> bool {
        match log {
            Log::AuditLog => self.logs.audit_log.is_some(),
            Log::Cloudtrail => self.logs.cloudtrail.is_some(),
        }
    }

    /// Returns the principal as IAM spells it. The audit log and aws-auth leave out its path, and
    /// may not keep its case.
    pub(super) fn as_in_iam(&self, principal: &Principal) -> Principal {
        match Existence::of(principal, None, self.seen.fleet) {
            Existence::Exists(real) if real.arn.key() == principal.key() => real.arn,
            _ => principal.clone(),
        }
    }

    pub(super) fn trusts(&self, write: &Write) -> bool {
        let writer = write.writer.principal.as_ref().zip(self.is_trusted);
        writer.is_some_and(|(principal, is_trusted)| is_trusted(&self.as_in_iam(principal)))
    }
}

impl<'a> Effects<'a> {
    /// Returns the writes that affected this topic. A principal that has no write of its own may
    /// have lost its row when the mode stopped using aws-auth, so it gets that change of mode.
    pub(super) fn of(&self, topic: &Topic, log: Log) -> impl Iterator<Item = &Effect<'a>> {
        let own = match topic {
            Topic::Principal(key) => self.principals.get(key),
            Topic::Mode | Topic::Note => None,
        };
        let is_cutoff = move |effect: &&Effect<'_>| {
            log == Log::Cloudtrail
                && matches!(effect.write.target, Target::Mode(mode) if !mode.uses_aws_auth())
        };
        let is_mode = *topic == Topic::Mode;
        let modes =
            self.mode.iter().filter(move |effect| is_mode || (own.is_none() && is_cutoff(effect)));
        own.into_iter().flatten().chain(modes)
    }
}

/// The times of the two readings between which a change was made, and the log that should show its
/// write.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Interval {
    pub log: Log,
    pub since: Timestamp,
    pub until: Timestamp,
}

impl Interval {
    /// Whether the write may have taken effect after the first of the two readings.
    pub(super) fn began_before(&self, effect: &Effect<'_>) -> bool {
        match effect.write.target {
            Target::AwsAuth { .. } => effect.write.at > self.since,
            // CloudTrail's times are whole seconds.
            Target::Entry(..) => effect.write.at.as_second() >= self.since.as_second(),
            // The mode changes some minutes after its call.
            Target::Mode(_) => effect.write.at >= before(self.since, LATE_DELIVERY),
        }
    }

    /// Whether the log may still deliver a write from this interval.
    pub(super) fn may_still_arrive(&self, now: Timestamp) -> bool {
        before(now, LATE_DELIVERY) < self.until
    }
}

/// Returns the access entry as a call leaves it, or `None` if the call deletes it. If `entry` is
/// `None`, the result has only what the call itself gives.
pub(super) fn apply(
    call: &EntryCall,
    principal: &Principal,
    entry: Option<Grant>,
) -> Option<Grant> {
    let blank = |entry_type: &EntryType| Grant {
        entry_type: Some(entry_type.clone()),
        username: principal.default_username(),
        groups: BTreeSet::new(),
        policies: BTreeSet::new(),
    };
    let named = |Names { username, groups }: &Names, entry: Grant| Grant {
        username: username.clone().unwrap_or(entry.username),
        groups: groups.clone().unwrap_or(entry.groups),
        ..entry
    };
    let mut entry = entry.unwrap_or_else(|| blank(&EntryType::Standard));
    match call {
        EntryCall::Delete => return None,
        EntryCall::Create(entry_type, names) => entry = named(names, blank(entry_type)),
        EntryCall::Update(names) => entry = named(names, entry),
        EntryCall::Disassociate(name) => entry.policies.retain(|known| known.name != *name),
        EntryCall::Associate(policy) => {
            entry.policies.retain(|known| known.name != policy.name);
            entry.policies.insert(policy.clone());
        }
    }
    Some(entry)
}
