//! How a cluster's access differs from what was last accepted.
//!
//! A change is measured against the accepted access, not against the previous scan. So it stays
//! until it is undone, declared or acknowledged, however many scans see the same state.

mod admission;
mod assumers;
mod attribution;
mod bindings;
mod presence;
mod recorded;
mod replay;
mod rollback;
mod routine;
mod rows;
mod timeline;
mod transient;
mod trust;

use std::collections::{BTreeMap, BTreeSet};

use self::trust::TrustCheck;
pub(crate) use admission::Admission;
pub(crate) use assumers::RoleTrust;
use jiff::Timestamp;
pub(crate) use recorded::{RecordedAccess, RouteToAdmin};
pub(crate) use replay::{
    ENTRY_PROPAGATION, Log, LogQuery, Logs, ReplayInputs, Search, Span, after, before,
};
pub(crate) use rollback::Rollback;
pub(crate) use rows::Rows;
use serde::{Deserialize, Serialize};
pub(crate) use timeline::{Flip, Revision, Timeline, Topic};
pub(crate) use transient::{Transient, TransientGrant};

use self::bindings::BindingStore;
use self::presence::Presence;
use self::recorded::Validity;
use self::replay::{Replaced, Replay};
use crate::access::{Access, Admin, Difference, RbacIndex, Routes, Via};
use crate::drift::declared::Declared;
use crate::model::{
    Author, CLOCK_SKEW, Cluster, Mode, Principal, PrincipalKey, Source, is_default,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Changes {
    accepted_mode: Mode,
    accepted: BTreeMap<PrincipalKey, RecordedAccess>,
    /// Until a source has been seen once, what it holds is a baseline and not a change.
    saw_rows: bool,
    /// Together with the rows, which is what it takes to see the callers of `mapAccounts`.
    #[serde(default, skip_serializing_if = "is_default")]
    saw_rbac: bool,
    /// The mode when the entries were last known. `None` makes them a baseline, as above.
    entries_seen_in: Option<Mode>,
    pub mode: Option<ModeChange>,
    pub principals: BTreeMap<PrincipalKey, PrincipalChange>,
    pub timeline: Timeline,
    #[serde(default, skip_serializing_if = "BindingStore::is_empty")]
    bindings: BindingStore,
    /// The highest [`PrincipalChange::sequence`] so far.
    #[serde(default, skip_serializing_if = "is_default")]
    sequence: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    replay: Replay,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transients: BTreeMap<PrincipalKey, Transient>,
    /// The last write to aws-auth whose content no log or scan shows, with its sequence number.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlogged: Option<(Author, u64)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub admissions: BTreeMap<PrincipalKey, Admission>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub presence: Presence,
    #[serde(default, skip_serializing_if = "is_default")]
    pub role_trust: BTreeMap<PrincipalKey, RoleTrust>,
    /// The last reading of Identity Center whose changes are in the timeline.
    #[serde(default, skip_serializing_if = "is_default")]
    people_seen_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModeChange {
    pub from: Mode,
    pub to: Mode,
    pub seen_at: Timestamp,
    pub author: Option<Author>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust: Option<TrustCheck>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PrincipalChange {
    pub principal: Principal,
    pub before: Option<RecordedAccess>,
    pub now: Option<RecordedAccess>,
    pub seen_at: Timestamp,
    pub author: Option<Author>,
    #[serde(rename = "occasion")]
    pub kind: ChangeKind,
    /// Rises whenever the access moves further from the accepted one, which is a new alert.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sequence: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust: Option<TrustCheck>,
}

/// What else happened in the scan that first saw a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ChangeKind {
    Ordinary,
    /// aws-auth was gone or empty, and this principal's row with it.
    AwsAuthWiped,
    /// Access entries were turned on, and this is the one new admin: probably the creator.
    EntriesEnabled,
}

/// One scan's view of a cluster.
#[derive(Clone, Copy)]
pub(crate) struct Observation<'a> {
    pub cluster: &'a Cluster,
    pub access: &'a Access,
    pub declared: Option<&'a Declared>,
    pub at: Timestamp,
}

impl PrincipalChange {
    pub(crate) fn is_trusted(&self) -> bool {
        self.trust.as_ref().is_some_and(|trust| trust.is_proved)
    }

    /// The log that has its write. `None` if only RBAC or IAM changed.
    pub(crate) fn log(&self, mode: Mode) -> Option<Log> {
        log_of(self.before.as_ref(), self.now.as_ref(), mode)
    }
}

impl Changes {
    pub(crate) fn starting_in(mode: Mode) -> Self {
        Self {
            accepted_mode: mode,
            accepted: BTreeMap::new(),
            saw_rows: false,
            saw_rbac: false,
            entries_seen_in: None,
            mode: None,
            principals: BTreeMap::new(),
            timeline: Timeline::default(),
            bindings: BindingStore::default(),
            sequence: 0,
            replay: Replay::default(),
            transients: BTreeMap::new(),
            unlogged: None,
            admissions: BTreeMap::new(),
            presence: Presence::default(),
            role_trust: BTreeMap::new(),
            people_seen_at: None,
        }
    }

    /// Compares one scan's readings with the accepted access. [`Self::replay`] adds the logs.
    pub(crate) fn observe(&mut self, seen: Observation<'_>) {
        let is_unused_aws_grant = |key: &PrincipalKey| {
            self.accepted.get(key).is_some_and(|recorded| recorded.is_unused_aws_grant(seen))
        };
        let is_edited = self.timeline.observe_aws_auth(seen, is_unused_aws_grant);
        let mut hint = None;
        if is_edited {
            self.await_author(None, self.between(Log::AuditLog, seen), seen.at);
            hint = self.timeline.revisions.last().and_then(|revision| revision.author.clone());
        }
        self.observe_mode(seen);
        if seen.cluster.entries.current().is_ok() {
            self.observe_principals(seen, hint.as_ref());
            self.replay.entries.observe(seen);
            self.presence.observe(seen);
        }
        let replaced = self.timeline.revisions.iter().nth_back(1).filter(|_| is_edited);
        self.replay.rows.observe(seen, replaced);
        self.observe_sign_in(seen);
    }

    /// For times that a run with a wrong clock recorded.
    pub(crate) fn forget_future(&mut self, now: Timestamp) {
        let latest = after(now, CLOCK_SKEW);
        self.replay.rows.forget_future(latest);
        self.replay.entries.forget_future(latest);
    }

    /// `hint` is the field manager that wrote aws-auth, if this scan found it edited.
    fn observe_principals(&mut self, seen: Observation<'_>, hint: Option<&Author>) {
        let present = seen.access.principals().map(|who| who.principal.key());
        let known = self.accepted.keys().chain(self.principals.keys()).cloned();
        let routes = seen.access.routes();
        for key in present.chain(known).collect::<BTreeSet<_>>() {
            self.observe_principal(&key, seen, &routes, hint);
        }
        let mode = seen.access.mode;
        if self.entries_seen_in.replace(mode) == Some(Mode::ConfigMap) && mode.uses_entries() {
            self.mark_creator(seen.at);
        }
        self.saw_rows |= seen.access.complete().is_ok();
        self.saw_rbac |= seen.access.complete().is_ok() && seen.access.rbac.is_some();
        let recorded =
            self.accepted.values().chain(self.principals.values().flat_map(|it| &it.now));
        self.bindings.retain(&recorded.flat_map(|it| &it.bindings).flatten().collect());
    }

    fn observe_mode(&mut self, seen: Observation<'_>) {
        let (last_mode, mode) = (self.last_mode(), seen.access.mode);
        if mode != last_mode {
            let what = format!("the mode went from {last_mode} to {mode}");
            self.timeline.record(seen.at, Topic::Mode, &what);
            let from = self.accepted_mode;
            let between = self.between(Log::Cloudtrail, seen);
            self.await_author(Some(Topic::Mode), between, seen.at);
            let trust = TrustCheck::after(self.mode.take().map(|open| open.trust), between);
            self.mode = Some(ModeChange { from, to: mode, seen_at: seen.at, author: None, trust });
        }
        if mode == self.accepted_mode || seen.declared.and_then(Declared::mode) == Some(mode) {
            self.accept_mode();
        }
    }

    fn observe_principal(
        &mut self,
        key: &PrincipalKey,
        seen: Observation<'_>,
        routes: &Routes<'_>,
        hint: Option<&Author>,
    ) {
        let mut before = self.accepted.get(key).cloned();
        let last =
            self.principals.get(key).map_or_else(|| before.clone(), |change| change.now.clone());
        let last = last.as_ref();
        let who = seen.access.get(key);
        let recorded = who.map(|who| {
            RecordedAccess::of(who, [last, before.as_ref()], seen, routes, &mut self.bindings)
        });
        let now = recorded.as_ref();
        let Some(principal) = now.or(last).or(before.as_ref()).map(|s| s.principal.clone()) else {
            return;
        };
        let is_same_grant = RecordedAccess::same_grant(last, now);
        if let Some(entry) = last.filter(|it| it.via == Via::AccessEntry && !is_same_grant) {
            let until = seen.cluster.read_by(Source::AccessEntries).unwrap_or(seen.at);
            let since = self.principals.get(key).map(|change| change.seen_at);
            self.replay
                .entries
                .record_replaced(key, Replaced { grant: entry.grant.clone(), since, until });
        }
        if !is_same_grant && !self.may_be_unread(last, now, seen) {
            self.accept_if_proved(key, seen.at);
            before = self.accepted.get(key).cloned();
        }
        let before = before.as_ref();
        if self.is_baseline(key, now, seen) {
            self.accept(key, recorded);
            return;
        }
        if self.may_be_unread(last, now, seen) || routine::may_be_routine(before, now, seen) {
            return;
        }

        let rbac = seen.access.rbac.as_ref();
        let (step, total) = (self.difference(last, now, rbac), self.difference(before, now, rbac));
        let moved = !step.is_equivalent();
        let log = log_of(last, now, seen.access.mode);
        let between = log.and_then(|log| self.between(log, seen));
        let author = hint.filter(|_| log == Some(Log::AuditLog)).cloned();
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
        // `principal-deleted` and `principal-recreated` report what IAM alone took away.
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
        } else if let (false, Some(change)) = (moved, open) {
            change.now = recorded;
        } else {
            let is_further =
                (step.may_gain() && total.may_gain()) || (step.may_lose() && total.may_lose());
            let sequence = self.principals.get(key).filter(|_| !is_further).map(|it| it.sequence);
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

    /// For the timeline. `None` if nothing happened.
    fn describe_step(
        &self,
        last: Option<&RecordedAccess>,
        now: Option<&RecordedAccess>,
        step: &Difference,
        rbac: Option<&RbacIndex>,
    ) -> Option<String> {
        let works = [last, now].into_iter().all(|it| RecordedAccess::in_effect(it).is_some());
        if !works || !RecordedAccess::same_grant(last, now) || step.admin_gained || step.admin_lost
        {
            let [was, is] = [last, now].map(RecordedAccess::describe);
            return (!step.is_equivalent() || is_worth_recording(last, now))
                .then(|| format!("was {was}; now {is}"));
        }
        let clause = |verb, it: &Difference| {
            let route = it.route_gained.then(|| "a route to admin".to_owned());
            let parts: Vec<_> =
                route.into_iter().chain(it.rights_gained().map(ToString::to_string)).collect();
            (!parts.is_empty()).then(|| format!("{verb} through RBAC: {}", parts.join("; ")))
        };
        let clauses = [clause("gained", step), clause("lost", &self.difference(now, last, rbac))];
        clauses.into_iter().flatten().reduce(|gained, lost| format!("{gained}; {lost}"))
    }

    /// Whether it only comes from a source that is read for the first time.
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
            // Its username is a service account's, whose bindings were not collected before.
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

    pub(crate) fn difference(
        &self,
        before: Option<&RecordedAccess>,
        now: Option<&RecordedAccess>,
        today: Option<&RbacIndex>,
    ) -> Difference {
        RecordedAccess::difference(before, now, &self.bindings, today)
    }

    /// With RBAC unread, records no admin, so that an admin who shows later is a change.
    fn unknown_admin_as_no(&self, mut recorded: Option<RecordedAccess>) -> Option<RecordedAccess> {
        if let Some(it) = recorded.as_mut().filter(|it| self.saw_rbac && it.admin == Admin::Unknown)
        {
            it.admin = Admin::No;
        }
        recorded
    }

    /// For a state that does not yet record which grants have no effect.
    pub(crate) fn mark_inactive(&mut self, key: &PrincipalKey) {
        let latest = match self.principals.get_mut(key) {
            Some(change) => change.now.as_mut(),
            None => self.accepted.get_mut(key),
        };
        if let Some(recorded) = latest {
            recorded.validity = Validity::Inactive;
        }
    }

    /// The access that was last accepted, or that a trusted writer has set since.
    pub(crate) fn accepted(&self, key: &PrincipalKey) -> Option<&RecordedAccess> {
        match self.principals.get(key).filter(|it| it.is_trusted()) {
            Some(trusted) => trusted.now.as_ref(),
            None => self.accepted.get(key),
        }
    }

    pub(crate) fn last_mode(&self) -> Mode {
        self.mode.as_ref().map_or(self.accepted_mode, |change| change.to)
    }

    /// Turning entries on makes one for the hidden creator, which gains nothing by it.
    fn mark_creator(&mut self, at: Timestamp) {
        let mut new_admins = self.principals.values_mut().filter(|change| {
            change.seen_at == at && change.now.as_ref().is_some_and(RecordedAccess::is_like_creator)
        });
        if let (Some(only), None) = (new_admins.next(), new_admins.next()) {
            only.kind = ChangeKind::EntriesEnabled;
        }
    }

    fn accept(&mut self, key: &PrincipalKey, recorded: Option<RecordedAccess>) {
        self.principals.remove(key);
        match recorded {
            Some(recorded) => self.accepted.insert(key.clone(), recorded),
            None => self.accepted.remove(key),
        };
    }

    pub(crate) fn accept_mode(&mut self) {
        if let Some(change) = self.mode.take() {
            self.accepted_mode = change.to;
        }
    }

    /// Accepts, as last seen, the changes that `chosen` picks.
    pub(crate) fn accept_where(&mut self, chosen: impl Fn(&PrincipalChange) -> bool) {
        let changes = self.principals.iter().filter(|(_, change)| chosen(change));
        for key in changes.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            if let Some(change) = self.principals.remove(&key) {
                self.accept(&key, self.unknown_admin_as_no(change.now));
            }
        }
    }
}

fn log_of(
    before: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
    mode: Mode,
) -> Option<Log> {
    let has_entry = [before, now].into_iter().flatten().any(|it| it.via == Via::AccessEntry);
    let log = if has_entry || !mode.uses_aws_auth() { Log::Cloudtrail } else { Log::AuditLog };
    (!RecordedAccess::same_grant(before, now)).then_some(log)
}

/// Declared state says nothing of RBAC or IAM, so it cannot explain what they alone changed.
fn can_be_declared(
    before: Option<&RecordedAccess>,
    now: Option<&RecordedAccess>,
    difference: &Difference,
) -> bool {
    let worked = RecordedAccess::in_effect(before);
    match now.map(|now| now.via) {
        Some(Via::MapAccounts) => {
            worked.is_some_and(|it| it.via != Via::MapAccounts) && !difference.may_gain()
        }
        // An entry that works again has been created again.
        Some(Via::AccessEntry) => !RecordedAccess::same_grant(worked, now),
        Some(Via::AwsAuth) | None => !RecordedAccess::same_grant(before, now),
    }
}

/// An edit that changes no permission today, but may once RBAC or IAM changes.
fn is_worth_recording(last: Option<&RecordedAccess>, now: Option<&RecordedAccess>) -> bool {
    match (RecordedAccess::in_effect(last), RecordedAccess::in_effect(now)) {
        (Some(last), Some(now)) => {
            last.grant.groups != now.grant.groups
                && ![last, now].iter().all(|it| it.is_admin() || it.grant.is_for_nodes())
        }
        _ => !RecordedAccess::same_grant(last, now),
    }
}

/// Gone or empty, as opposed to unparsable, which has a rule of its own.
fn is_wiped(access: &Access) -> bool {
    let aws_auth = access.live_aws_auth();
    aws_auth.is_some_and(|it| it.rows().next().is_none() && !timeline::is_unparsable(it))
}
