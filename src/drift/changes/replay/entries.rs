//! Replays CloudTrail's writes to access entries and to the mode. Entries have no version that
//! would show that nobody touched them, so every scan searches CloudTrail.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::access::{Access, Grant, PrincipalAccess, Via};
use crate::drift::changes::Changes;
use crate::drift::changes::effects::{Effect, Effects, ReplayInputs, apply};
use crate::drift::changes::logs::{HORIZON, before};
use crate::drift::changes::rows::Mapping;
use crate::model::PrincipalKey;
use crate::parse::log_event::{EntryCall, Names, Target, Write};

/// A reading that begins sooner than this after a call may not show the call's effect yet.
pub(crate) const ENTRY_PROPAGATION: SignedDuration = SignedDuration::from_secs(5);

/// Orders the calls that CloudTrail dates to the same second. If a call removed something that the
/// entry still has, the removal must have come first, as when Terraform replaces the entry.
fn rank(write: &Write, access: &Access) -> u8 {
    let Target::Entry(principal, call) = &write.target else { return 0 };
    let entry = access.get(&principal.key()).and_then(|who| who.entry.as_ref());
    match call {
        EntryCall::Disassociate(name)
            if entry
                .is_some_and(|entry| entry.policies.iter().any(|policy| policy.name == *name)) =>
        {
            0
        }
        EntryCall::Delete if entry.is_some() => 1,
        EntryCall::Create(..) => 2,
        EntryCall::Update(_) => 3,
        EntryCall::Associate(_) => 4,
        EntryCall::Disassociate(_) => 5,
        EntryCall::Delete => 6,
    }
}

/// Whether a call takes away what an earlier one gave.
fn ends(call: &EntryCall, given: &Grant) -> bool {
    let has_policy = |name: &str| given.policies.iter().any(|policy| policy.name == name);
    match call {
        EntryCall::Create(..) => given.entry_type.is_none(),
        _ if given.entry_type.is_none() => false,
        EntryCall::Delete => true,
        EntryCall::Update(Names { username, groups }) => {
            given.policies.is_empty()
                && (username.as_ref().is_some_and(|username| *username != given.username)
                    || groups.as_ref().is_some_and(|groups| *groups != given.groups))
        }
        EntryCall::Associate(policy) => {
            has_policy(&policy.name) && !given.policies.contains(policy)
        }
        EntryCall::Disassociate(name) => has_policy(name),
    }
}

impl Changes {
    pub(super) fn replay_entries<'a>(
        &mut self,
        inputs: ReplayInputs<'a>,
        effects: &mut Effects<'a>,
    ) {
        let Some(mut times) = self.replay.entries.times else { return };
        let oldest = self.replay.oldest_replayed(inputs.now);
        let search = inputs.logs.cloudtrail.as_ref().filter(|search| search.from <= times.cursor);
        let logged =
            search.into_iter().flat_map(|search| &search.writes).map(|write| (write, true));
        let mut writes: Vec<_> =
            inputs.logs.events.iter().map(|write| (write, false)).chain(logged).collect();
        writes.retain(|(write, _)| {
            (before(oldest, SignedDuration::from_secs(1))..=times.last_read).contains(&write.at)
        });
        writes.sort_by_key(|(write, _)| (write.at, rank(write, inputs.seen.access)));

        let mut calls = BTreeMap::<_, Vec<_>>::new();
        for (write, is_proof) in writes {
            let effect = Effect { write, row: None, is_proof };
            match &write.target {
                Target::Mode(_) => effects.mode.push(effect),
                // CloudTrail's times are whole seconds.
                Target::Entry(who, _) if write.at.as_second() >= times.first_read.as_second() => {
                    calls.entry(who.key()).or_default().push(effect);
                }
                _ => {}
            }
        }
        for (key, calls) in calls {
            if inputs.seen.cluster.entries.live().is_ok() {
                self.replay_calls(&key, &calls, times.last_read, inputs);
            }
            effects.principals.entry(key).or_default().extend(calls);
        }

        if let Some(search) = search.filter(|_| inputs.seen.cluster.entries.live().is_ok()) {
            let judged_to = before(times.last_read, ENTRY_PROPAGATION);
            times.cursor = times.cursor.max(search.complete_to.min(judged_to));
        }
        if times.cursor < before(inputs.now, HORIZON) && inputs.seen.access.mode.uses_entries() {
            times.cursor = times.last_read;
            let note = "CloudTrail has not been searched for seven days; an entry may have come \
                and gone unseen";
            self.timeline.record_routine(inputs.seen.at, note);
            self.timeline.coverage.unsearched_until = Some(inputs.seen.at);
        }
        self.replay.entries.times = Some(times);
        self.replay.entries.replaced.retain(|_, all| {
            all.retain(|entry| entry.until >= oldest);
            !all.is_empty()
        });
    }

    /// Looks for transient access in the calls for one principal. Each call is judged by itself,
    /// because the calls before it may not have been delivered yet.
    fn replay_calls(
        &mut self,
        key: &PrincipalKey,
        calls: &[Effect<'_>],
        read_at: Timestamp,
        inputs: ReplayInputs<'_>,
    ) {
        let who = inputs.seen.access.get(key);
        let replaced = self.replay.entries.replaced.get(key).cloned().unwrap_or_default();
        let present = who.into_iter().flat_map(|who| {
            [
                Some(who.configured().1),
                who.effective.as_ref().map(|effective| effective.grant.clone()),
            ]
        });
        let present: Vec<_> = present.flatten().collect();
        for (position, effect) in calls.iter().enumerate() {
            let Target::Entry(principal, call) = &effect.write.target else { continue };
            self.end_transient(key, effect, |given| ends(call, given));
            let given = match call {
                EntryCall::Disassociate(_) => None,
                // The row that the entry overrode applies again.
                EntryCall::Delete => {
                    who.and_then(PrincipalAccess::row_grant).map(|row| (Via::AwsAuth, row))
                }
                _ => apply(call, principal, None).map(|grant| (Via::AccessEntry, grant)),
            };
            let Some((via, grant)) = given else { continue };
            let is_removal = |later: &Write| {
                let Target::Entry(_, call) = &later.target else { return false };
                matches!(call, EntryCall::Delete | EntryCall::Disassociate(_)) && ends(call, &grant)
            };
            let removed_at = calls[position..]
                .iter()
                .find(|later| is_removal(later.write))
                .map(|later| later.write.at);
            if effect.write.at > before(read_at, ENTRY_PROPAGATION) && removed_at.is_none() {
                continue;
            }
            // If a scan saw the same grant after its removal, another call gave it again. That scan
            // did not see what this call gave.
            let could_see = |since: Option<Timestamp>| {
                since.zip(removed_at).is_none_or(|(seen, end)| seen.as_second() <= end.as_second())
            };
            let earlier = replaced
                .iter()
                .filter(|entry| entry.until >= effect.write.at && could_see(entry.since));
            let is_present_seen = could_see(self.principals.get(key).map(|change| change.seen_at));
            let held: Vec<_> = earlier
                .map(|entry| &entry.grant)
                .chain(present.iter().filter(|_| is_present_seen))
                .collect();
            self.record_transient(
                &Mapping { principal: principal.clone(), via, grant },
                effect,
                &held,
                read_at,
                inputs,
            );
        }
    }
}
