//! The writes to access entries and the mode, from CloudTrail. Nothing shows that entries were
//! left alone, so every scan asks.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Effect, Effects, HORIZON, ReplayInputs, before};
use crate::access::{Access, Grant, PrincipalAccess, Via};
use crate::drift::changes::rows::Mapping;
use crate::drift::changes::timeline::keep_last;
use crate::drift::changes::{Changes, Topic};
use crate::model::{Cluster, EntryType, Mode, Principal, PrincipalKey};
use crate::parse::log_event::{EntryCall, LATE_DELIVERY, Names, Target, Write};

/// A reading that begins sooner than this after a call may not show it yet.
pub(crate) const ENTRY_PROPAGATION: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::drift::changes) struct Position {
    times: Option<Times>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    replaced: BTreeMap<PrincipalKey, Vec<Replaced>>,
}

/// An entry that scans have seen, and that is gone or changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::drift::changes) struct Replaced {
    pub grant: Grant,
    /// The first scan with it. `None` if it was accepted.
    pub since: Option<Timestamp>,
    /// The first reading without it.
    pub until: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Times {
    /// Of the baseline. Earlier calls are not replayed.
    first_read: Timestamp,
    last_read: Timestamp,
    cursor: Timestamp,
}

const MAX_REPLACED: usize = 20;

impl Position {
    pub(super) fn start(&mut self, at: Timestamp) {
        self.times.get_or_insert(Times { first_read: at, last_read: at, cursor: at });
    }

    pub(super) fn known_to(&self) -> Option<Timestamp> {
        self.times.map(|times| times.last_read)
    }

    pub(super) fn cursor(&self) -> Option<Timestamp> {
        self.times.map(|times| times.cursor)
    }

    pub(super) fn query(&self, mode: Mode) -> Option<Timestamp> {
        let times = self.times.filter(|times| times.last_read > times.first_read)?;
        mode.uses_entries().then_some(times.cursor)
    }

    pub(in crate::drift::changes) fn observe(&mut self, cluster: &Cluster) {
        let Some(at) = cluster.entries.at() else { return };
        self.start(at);
        let Some(times) = &mut self.times else { return };
        times.last_read = times.last_read.max(at);
        if cluster.mode() == Some(Mode::ConfigMap) {
            // The call that turns entries on comes some minutes before the new mode.
            times.cursor = before(times.last_read, LATE_DELIVERY);
        }
    }

    pub(in crate::drift::changes) fn record_replaced(
        &mut self,
        key: &PrincipalKey,
        replaced: Replaced,
    ) {
        let all = self.replaced.entry(key.clone()).or_default();
        all.retain(|known| (&known.grant, known.since) != (&replaced.grant, replaced.since));
        all.push(replaced);
        keep_last(all, MAX_REPLACED);
    }

    pub(in crate::drift::changes) fn forget_future(&mut self, now: Timestamp) {
        if let Some(Times { first_read, last_read, cursor }) = &mut self.times {
            for time in [first_read, last_read, cursor] {
                *time = now.min(*time);
            }
        }
    }
}

/// The entry after a call. With none before it, only what the call itself gives.
pub(in crate::drift::changes) fn apply(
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
        EntryCall::Disassociate(name) => entry.policies.retain(|it| it.name != *name),
        EntryCall::Associate(policy) => {
            entry.policies.retain(|it| it.name != policy.name);
            entry.policies.insert(policy.clone());
        }
    }
    Some(entry)
}

/// Orders the calls of one second. What the entry still has was removed first and given again, as
/// when Terraform replaces it.
fn rank(write: &Write, access: &Access) -> u8 {
    let Target::Entry(principal, call) = &write.target else { return 0 };
    let entry = access.get(&principal.key()).and_then(|who| who.entry.as_ref());
    match call {
        EntryCall::Disassociate(name)
            if entry.is_some_and(|it| it.policies.iter().any(|it| it.name == *name)) =>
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
    let has_policy = |name: &str| given.policies.iter().any(|it| it.name == name);
    match call {
        EntryCall::Create(..) => given.entry_type.is_none(),
        _ if given.entry_type.is_none() => false,
        EntryCall::Delete => true,
        EntryCall::Update(Names { username, groups }) => {
            given.policies.is_empty()
                && (username.as_ref().is_some_and(|it| *it != given.username)
                    || groups.as_ref().is_some_and(|it| *it != given.groups))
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
        let search = inputs.logs.cloudtrail.as_ref().filter(|it| it.from <= times.cursor);
        let logged = search.into_iter().flat_map(|it| &it.writes).map(|write| (write, true));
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
            if inputs.seen.cluster.entries.current().is_ok() {
                self.replay_calls(&key, &calls, times.last_read, inputs);
            }
            effects.principals.entry(key).or_default().extend(calls);
        }

        if let Some(search) = search.filter(|_| inputs.seen.cluster.entries.current().is_ok()) {
            let judged_to = before(times.last_read, ENTRY_PROPAGATION);
            times.cursor = times.cursor.max(search.complete_to.min(judged_to));
        }
        if times.cursor < before(inputs.now, HORIZON) && inputs.seen.access.mode.uses_entries() {
            times.cursor = times.last_read;
            let note = "CloudTrail has not been searched for seven days; an entry may have come \
                and gone unseen";
            self.timeline.record(inputs.seen.at, Topic::Note, note);
        }
        self.replay.entries.times = Some(times);
        self.replay.entries.replaced.retain(|_, all| {
            all.retain(|it| it.until >= oldest);
            !all.is_empty()
        });
    }

    /// Judges what each call gave by itself, since the calls before it may not be delivered yet.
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
            [Some(who.configured().1), who.effective.as_ref().map(|it| it.grant.clone())]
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
            let removed_at =
                calls[position..].iter().find(|it| is_removal(it.write)).map(|it| it.write.at);
            if effect.write.at > before(read_at, ENTRY_PROPAGATION) && removed_at.is_none() {
                continue;
            }
            // A scan after the removal saw someone else's grant.
            let could_see = |since: Option<Timestamp>| {
                since.zip(removed_at).is_none_or(|(seen, end)| seen.as_second() <= end.as_second())
            };
            let earlier =
                replaced.iter().filter(|it| it.until >= effect.write.at && could_see(it.since));
            let is_present_seen = could_see(self.principals.get(key).map(|change| change.seen_at));
            let held: Vec<_> = earlier
                .map(|it| &it.grant)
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
