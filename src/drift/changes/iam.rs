//! Tracks the principals whose IAM permissions are a step towards admin: they can grant themselves
//! access, or take over or assume a principal that is or can become admin.
//!
//! Each step is tracked apart from the route that it is on, because routes come and go with the
//! accounts that each scan reads.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tracked::{KEPT_UNUSED, Tracked};
use super::{Observation, Timeline, Topic};
use crate::access::trust::Callers;
use crate::access::{Entrance, Gain, Permit};
use crate::model::{
    AccountId, Confidence, Principal, PrincipalKey, PrincipalKind, Source, is_default,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct IamAccess {
    #[serde(skip_serializing_if = "is_default")]
    pub holders: BTreeMap<PrincipalKey, Tracked<IamGain>>,
    /// The roles and users that are or can become admin. Those who can assume a new one have not
    /// gained a permission, and whatever made it lead to admin has its own finding.
    pub targets: BTreeSet<Principal>,
    #[serde(skip_serializing_if = "is_default")]
    former_targets: BTreeMap<Principal, FormerTarget>,
    /// The accounts whose identity policies have been read. The first reading is the baseline.
    accounts: BTreeMap<AccountId, AccountReading>,
    /// The sources of the cluster that have been read. What the first reading of one shows is no
    /// change.
    sources: BTreeSet<Source>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct AccountReading {
    /// When IAM was first listed with today's holders. An overlapping scan may bring an older
    /// listing, which is ignored.
    listed_at: Timestamp,
    has_scps: bool,
    /// A digest of the identity policies, if they were last compared together with the SCPs. A scan
    /// that lacks the SCPs and finds the same policies knows nothing new.
    #[serde(default, skip_serializing_if = "is_default")]
    with_scps: Option<String>,
}

/// All the steps of one holder. The words describe its newest step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct IamGain {
    pub holder: Principal,
    /// The words that follow "it can".
    pub action: String,
    /// Each permission, with the policy that gives it.
    pub permits: Vec<String>,
    pub cause: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<String>,
    /// `None` if a condition was not decided.
    pub confidence: Option<Confidence>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_administrator: bool,
    steps: Steps,
    /// Only a scan that reads these sources of the cluster can show that a step is gone.
    sources: BTreeSet<Source>,
}

/// Each principal that a holder can take over or assume, or `None` if it can grant access, with
/// whether that is certain. A certain step is listed both ways, so that more is always a superset.
type Steps = BTreeSet<(Option<Principal>, bool)>;

/// A role or user that used to lead to admin.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct FormerTarget {
    until: Timestamp,
    /// Those whose step to it was accepted.
    holders: BTreeSet<PrincipalKey>,
}

/// What the cluster's other changes say about a gain.
pub(super) struct OtherFacts<'a> {
    /// Whether the holder is a trusted writer, or is accepted as cluster admin.
    pub is_exempt: &'a dyn Fn(&Principal) -> bool,
    /// Whether this scan found the holder newly admitted by the role's trust policy. That is a
    /// change already.
    pub is_newly_trusted: &'a dyn Fn(&Principal, &Principal) -> bool,
    /// Whether an open change has cut off a target, which may therefore come back.
    pub has_open_loss: bool,
}

/// What one scan shows, apart from the gains.
struct Sight<'a> {
    seen: Observation<'a>,
    targets: BTreeSet<&'a Principal>,
    sources: BTreeSet<Source>,
    /// Whether a target may be missing, because the search for routes had to stop, or because an
    /// open change has cut the target off.
    is_cut_short: bool,
}

fn steps_of(gain: &Gain) -> impl Iterator<Item = (Option<Principal>, bool)> {
    [false, gain.confidence.is_some()].into_iter().map(|sure| (gain.through.clone(), sure))
}

impl IamGain {
    fn new(gain: &Gain, steps: Steps, sources: BTreeSet<Source>) -> Self {
        Self {
            holder: gain.holder.clone(),
            action: gain.action.clone(),
            permits: gain.permits.iter().map(ToString::to_string).collect(),
            cause: gain.permits.first().map(Permit::cause),
            conditions: gain.conditions.clone(),
            confidence: gain.confidence,
            is_administrator: gain.is_administrator,
            steps,
            sources,
        }
    }

    /// Lists the principals that the holder can take over or assume, and could not with `before`.
    pub(crate) fn new_targets(&self, before: Option<&Self>) -> BTreeSet<&Principal> {
        let new =
            self.steps.iter().filter(|step| !before.is_some_and(|it| it.steps.contains(step)));
        new.filter_map(|(target, _)| target.as_ref()).collect()
    }

    /// An administrator can give itself any step, so no step is new for one.
    fn exceeds(&self, before: &Self) -> bool {
        !before.is_administrator && (self.is_administrator || !self.steps.is_subset(&before.steps))
    }
}

impl Sight<'_> {
    /// Whether this scan would have found a step that was found with these sources.
    fn would_show(&self, through: Option<&Principal>, sources: &BTreeSet<Source>) -> bool {
        let is_read = |source: &Source| match source {
            Source::SignIns => self.seen.cluster.sign_in_log().is_some(),
            _ => self.sources.contains(source),
        };
        let has_sources = sources.iter().all(is_read);
        match through {
            None => has_sources,
            Some(_) if sources.contains(&Source::SignIns) && !is_read(&Source::SignIns) => false,
            Some(target) if self.targets.contains(target) => {
                self.seen.routes.graph.trust.knows_trustees(target)
                    || target.kind != PrincipalKind::Role
            }
            Some(_) => has_sources && !self.is_cut_short,
        }
    }

    /// Whether only the authenticator's log shows that the gain's target has access.
    fn is_by_log(&self, gain: &Gain) -> bool {
        let mut logged = self.seen.routes.entrants().iter().filter(|it| it.via == Entrance::Log);
        let target = gain.through.as_ref().map(Principal::key);
        logged.any(|entrant| entrant.identity.iam().map(Principal::key) == target)
    }

    /// Returns the holder's earlier steps that still count, because this scan cannot rule them out.
    fn unrefuted(&self, last: &IamGain, found: &Steps) -> Steps {
        let mut steps = last.steps.clone();
        steps.retain(|(through, _)| {
            found.contains(&(through.clone(), false))
                || !self.would_show(through.as_ref(), &last.sources)
        });
        steps
    }
}

impl IamAccess {
    pub(crate) fn has_baseline(&self, account: AccountId) -> bool {
        self.accounts.contains_key(&account)
    }

    /// Whether the last reading of the account came with its SCPs.
    pub(crate) fn had_scps(&self, account: AccountId) -> bool {
        self.accounts.get(&account).is_some_and(|reading| reading.has_scps)
    }

    /// Corrects the times after `latest`, which a run with a wrong clock stored.
    pub(super) fn forget_future(&mut self, latest: Timestamp) {
        for reading in self.accounts.values_mut().filter(|reading| reading.listed_at > latest) {
            reading.listed_at = Timestamp::UNIX_EPOCH;
        }
    }

    pub(crate) fn accept(&mut self, holder: &PrincipalKey) {
        if let Some(known) = self.holders.get_mut(holder) {
            known.accept();
        }
    }

    /// `sequence` is the cluster's counter of changes.
    pub(super) fn observe(
        &mut self,
        seen: Observation<'_>,
        others: &OtherFacts<'_>,
        sequence: &mut u64,
        timeline: &mut Timeline,
    ) {
        let (targets, gains) = seen.routes.steps_towards_admin();
        let is_cut_short =
            others.has_open_loss || seen.routes.limits().any(|limit| limit.kind.may_hide_a_route());
        let sight = Sight { seen, targets, sources: sources_read(seen), is_cut_short };
        let mut readings = self.usable_readings(&sight);
        if readings.is_empty() {
            return;
        }
        self.set_aside_without_scps(seen, &mut readings);
        let has_had_rbac = self.sources.contains(&Source::Rbac);
        let gains = gains.into_iter().filter(|gain| !(gain.lacks_source && has_had_rbac));
        let gains = gains.into_group_map_by(|gain| gain.holder.key());
        let mut changed = BTreeSet::new();
        self.record_former_targets(&sight);

        let is_gone = |key: &PrincipalKey, known: &mut Tracked<IamGain>| {
            known.latest().is_none_or(|last| {
                !gains.contains_key(key)
                    && readings.contains_key(&last.holder.account)
                    && sight.unrefuted(last, &Steps::new()).is_empty()
            })
        };
        for (_, known) in self.holders.extract_if(.., is_gone) {
            let Some(last) = known.latest() else { continue };
            changed.insert(last.holder.account);
            let what = format!("{} can no longer {}", last.holder.short(), last.action);
            timeline.record(seen.at, Topic::Note, &what);
        }
        for (_, own) in gains.iter().sorted_by_key(|(key, _)| *key) {
            if readings.contains_key(&own[0].holder.account)
                && let Some(what) = self.compare(own, &sight, others, sequence)
            {
                changed.insert(own[0].holder.account);
                timeline.record(seen.at, Topic::Note, &what);
            }
        }

        let policies = &seen.routes.graph.policies;
        for (account, listed_at) in readings {
            let known = self.accounts.get(&account).filter(|_| !changed.contains(&account));
            let listed_at = known.map_or(listed_at, |known| known.listed_at);
            let has_scps = policies.has_scps(account);
            let with_scps = policies.digest(account).filter(|_| has_scps);
            self.accounts.insert(account, AccountReading { listed_at, has_scps, with_scps });
        }
        if self.sources.is_subset(&sight.sources) && !is_cut_short {
            self.targets.clear();
        }
        self.former_targets.retain(|target, former| {
            !sight.targets.contains(target) && seen.at.duration_since(former.until) < KEPT_UNUSED
        });
        self.targets.extend(sight.targets.into_iter().cloned());
        self.sources.extend(sight.sources);
    }

    /// Notes who had an accepted step to each target that this scan does not find.
    fn record_former_targets(&mut self, sight: &Sight<'_>) {
        for target in self.targets.iter().filter(|target| !sight.targets.contains(target)) {
            let step = (Some(target.clone()), false);
            let holders = self.holders.iter().filter(|(_, known)| {
                known.accepted.as_ref().is_some_and(|accepted| accepted.steps.contains(&step))
            });
            let holders = holders.map(|(key, _)| key.clone()).collect();
            let former = FormerTarget { until: sight.seen.at, holders };
            self.former_targets.insert(target.clone(), former);
        }
    }

    /// Records the steps of one holder. Returns a line for the timeline if it gained one.
    fn compare(
        &mut self,
        gains: &[Gain],
        sight: &Sight<'_>,
        others: &OtherFacts<'_>,
        sequence: &mut u64,
    ) -> Option<String> {
        let holder = &gains.first()?.holder;
        let is_first =
            !sight.sources.is_subset(&self.sources) || !self.has_baseline(holder.account);
        let is_explained = |gain: &&Gain| {
            let is_new_target = |target: &Principal| {
                let former = self.former_targets.get(target);
                (!self.targets.contains(target)
                    && former.is_none_or(|former| former.holders.contains(&holder.key())))
                    || (others.is_newly_trusted)(holder, target)
            };
            is_first || gain.through.as_ref().is_some_and(is_new_target)
        };
        let explained: Steps = gains.iter().filter(is_explained).flat_map(steps_of).collect();
        let mut steps: Steps = gains.iter().flat_map(steps_of).collect();
        let mut sources = sight.sources.clone();
        sources.extend(gains.iter().any(|gain| sight.is_by_log(gain)).then_some(Source::SignIns));
        let known = self.holders.entry(holder.key()).or_insert(Tracked::NEW);
        let is_baseline = known.latest().is_none() && steps == explained;
        if let Some(last) = known.latest() {
            let unrefuted = sight.unrefuted(last, &steps);
            sources.extend(last.sources.iter().filter(|_| !unrefuted.is_subset(&steps)));
            steps.extend(unrefuted);
        }
        for earlier in known.accepted.iter_mut().chain(known.open.iter_mut().map(|it| &mut it.now))
        {
            earlier.steps.extend(explained.iter().cloned());
        }

        let is_new_to = |earlier: Option<&IamGain>, gain: &Gain| {
            let known = earlier.map_or(&explained, |earlier| &earlier.steps);
            steps_of(gain).any(|step| !known.contains(&step))
        };
        let newest = gains.iter().rev().max_by_key(|gain| {
            let is_unaccepted = is_new_to(known.accepted.as_ref(), gain);
            (gain.is_administrator, is_new_to(known.latest(), gain), is_unaccepted, gain.confidence)
        })?;
        let now = IamGain::new(newest, steps, sources);
        let goes_further = !is_baseline && known.latest().is_none_or(|last| now.exceeds(last));
        let what = format!("{} gained the permission to {}", holder.short(), now.action);
        let is_accepted = is_baseline || ((others.is_exempt)(holder) && known.open.is_none());
        known.observe(now, is_accepted, IamGain::exceeds, (sight.seen.at, sequence));
        goes_further.then_some(what)
    }

    /// Returns the time of each reading of identity policies that bears on the cluster, unless the
    /// state already has a later one.
    fn usable_readings(&self, sight: &Sight<'_>) -> BTreeMap<AccountId, Timestamp> {
        let Sight { seen, targets, .. } = sight;
        let graph = seen.routes.graph;
        let mapped = seen.access.principals().map(|who| who.principal.account);
        let mut accounts: BTreeSet<_> = mapped.chain([seen.cluster.arn.account]).collect();
        accounts.extend(self.accounts.keys());
        for target in targets {
            accounts.insert(target.account);
            for trustee in graph.trust.policy(target).known_trustees() {
                match trustee.callers {
                    Callers::Iam { account: Some(id), .. } => _ = accounts.insert(id),
                    Callers::Iam { account: None, .. } => {
                        accounts.extend(seen.fleet.accounts.keys());
                    }
                    _ => {}
                }
            }
        }
        let read = accounts.into_iter().filter(|account| graph.policies.has_read(*account));
        let usable = read.filter_map(|account| {
            let at = seen.fleet.accounts.get(&account)?.identity_policies.at()?.min(seen.at);
            let known = self.accounts.get(&account);
            known.is_none_or(|known| known.listed_at <= at).then_some((account, at))
        });
        usable.collect()
    }

    /// Drops the readings that differ from the last only by lacking the SCPs. Whatever those deny
    /// would otherwise look like a gain.
    fn set_aside_without_scps(
        &mut self,
        seen: Observation<'_>,
        readings: &mut BTreeMap<AccountId, Timestamp>,
    ) {
        let policies = &seen.routes.graph.policies;
        readings.retain(|account, _| {
            let Some(known) = self.accounts.get_mut(account) else { return true };
            known.has_scps = policies.has_scps(*account);
            known.has_scps || known.with_scps != policies.digest(*account)
        });
    }
}

fn sources_read(seen: Observation<'_>) -> BTreeSet<Source> {
    let read = [
        (Source::AwsAuth, seen.access.complete().is_ok()),
        (Source::Rbac, seen.access.rbac.is_some()),
    ];
    read.into_iter().filter_map(|(source, is_read)| is_read.then_some(source)).collect()
}
