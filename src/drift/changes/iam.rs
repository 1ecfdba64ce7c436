//! Tracks the principals whose IAM permissions are one step from admin: they can grant themselves
//! access, or take over or assume a mapped principal that is or can become admin.
//!
//! Longer routes are left out, because they come and go with the accounts that each scan reads.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tracked::Tracked;
use super::{Observation, Timeline, Topic};
use crate::access::trust::Callers;
use crate::access::{Decision, Gain, Permit, PrincipalAccess};
use crate::model::{AccountId, Confidence, Principal, PrincipalKey, Source, is_default};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct IamAccess {
    #[serde(skip_serializing_if = "is_default")]
    pub holders: BTreeMap<PrincipalKey, Tracked<IamGain>>,
    /// The accounts whose identity policies have been read. The first reading is the baseline.
    accounts: BTreeMap<AccountId, AccountReading>,
    /// The mapped principals that are or can become admin. Those who can assume a new one have not
    /// gained a permission, and the change of its mapping has its own finding.
    targets: BTreeSet<PrincipalKey>,
    /// The sources of the cluster that have been read. What the first reading of one shows is no
    /// change.
    sources: BTreeSet<Source>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct AccountReading {
    /// When IAM was first listed with today's holders. An overlapping scan may bring an older
    /// listing, which is ignored.
    listed_at: Timestamp,
    has_scps: bool,
}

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
    /// The mapped principal that it can take over or assume. This is `None` if it can grant access.
    #[serde(default, skip_serializing_if = "is_default")]
    through: Option<Principal>,
    /// Only a scan that reads these sources of the cluster can show that the permission is gone.
    sources: BTreeSet<Source>,
    /// Whether it appeared just as the SCPs became unreadable, so that they may deny it.
    #[serde(default, skip_serializing_if = "is_default")]
    is_provisional: bool,
}

/// What decides whether a gain is a change, apart from the readings.
pub(super) struct Exemptions<'a> {
    pub is_trusted_writer: &'a dyn Fn(&Principal) -> bool,
    /// Whether this scan found that the role's trust policy admits more. That is a change already.
    pub is_newly_trusting: &'a dyn Fn(&PrincipalKey) -> bool,
}

impl IamGain {
    fn new(gain: Gain, through: Option<&Principal>, sources: &BTreeSet<Source>) -> Self {
        Self {
            permits: gain.permits.iter().map(ToString::to_string).collect(),
            cause: gain.permits.first().map(Permit::cause),
            holder: gain.holder,
            action: gain.action,
            conditions: gain.conditions,
            confidence: gain.confidence,
            is_administrator: gain.is_administrator,
            through: through.cloned(),
            sources: sources.clone(),
            is_provisional: false,
        }
    }

    fn exceeds(&self, before: &Self) -> bool {
        (self.confidence.is_some() && before.confidence.is_none())
            || (self.is_administrator && !before.is_administrator)
            || (before.is_provisional && !self.is_provisional)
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

    /// Lists the roles whose trust policies say who else has their permissions. Those of an
    /// account's administrators are left out.
    pub(super) fn roles(&self) -> impl Iterator<Item = &Principal> {
        let all = self.holders.values().filter_map(Tracked::latest);
        all.filter(|gain| !gain.is_administrator && gain.confidence.is_some())
            .map(|gain| &gain.holder)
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
        exemptions: &Exemptions<'_>,
        sequence: &mut u64,
        timeline: &mut Timeline,
    ) {
        let policies = &seen.routes.graph.policies;
        let targets = targets(seen);
        let readings = self.usable_readings(seen, &targets);
        if readings.is_empty() {
            return;
        }
        let sources = sources_read(seen);
        let has_new_source = !sources.is_subset(&self.sources);
        let gains = self.gains(seen, &targets, &sources, exemptions);
        let mut changed = BTreeSet::new();

        let is_gone = |key: &PrincipalKey, known: &mut Tracked<IamGain>| {
            known.latest().is_none_or(|last| {
                !gains.contains_key(key)
                    && readings.contains_key(&last.holder.account)
                    && last.sources.is_subset(&sources)
                    && last
                        .through
                        .as_ref()
                        .is_none_or(|it| seen.routes.graph.trust.knows_trustees(it))
            })
        };
        for (_, known) in self.holders.extract_if(.., is_gone) {
            let Some(last) = known.latest() else { continue };
            changed.insert(last.holder.account);
            let what = format!("{} can no longer {}", last.holder.short(), last.action);
            timeline.record(seen.at, Topic::Note, &what);
        }

        for (key, (mut now, is_news)) in gains {
            let account = now.holder.account;
            if !readings.contains_key(&account) {
                continue;
            }
            let lost_scps = self.had_scps(account) && !policies.has_scps(account);
            let is_first = has_new_source || !self.has_baseline(account) || !is_news;
            let is_exempt = (exemptions.is_trusted_writer)(&now.holder)
                || seen.access.get(&key).is_some_and(PrincipalAccess::is_admin);
            let known = self.holders.entry(key).or_insert(Tracked::NEW);
            let last = known.latest();
            let goes_further = last.is_none_or(|last| now.exceeds(last));
            now.is_provisional = !policies.has_scps(account)
                && ((lost_scps && goes_further) || last.is_some_and(|last| last.is_provisional));
            let is_baseline = known.open.is_none()
                && (is_exempt || (is_first && last.is_none()) || (lost_scps && now.is_provisional));
            changed.extend(goes_further.then_some(account));
            let what = format!("{} gained the permission to {}", now.holder.short(), now.action);
            let is_change = known.observe(now, is_baseline, IamGain::exceeds, (seen.at, sequence));
            if is_change || (is_exempt && goes_further && !is_first && !lost_scps) {
                timeline.record(seen.at, Topic::Note, &what);
            }
        }

        for (account, listed_at) in readings {
            let known = self.accounts.get(&account).filter(|_| !changed.contains(&account));
            let listed_at = known.map_or(listed_at, |known| known.listed_at);
            self.accounts.insert(
                account,
                AccountReading { listed_at, has_scps: policies.has_scps(account) },
            );
        }
        if self.sources.is_subset(&sources) {
            self.targets.clear();
        }
        self.targets.extend(targets.iter().map(|target| target.key()));
        self.sources.extend(sources);
    }

    /// Returns the time of each reading of identity policies that bears on the cluster, unless the
    /// state already has a later one.
    fn usable_readings(
        &self,
        seen: Observation<'_>,
        targets: &[&Principal],
    ) -> BTreeMap<AccountId, Timestamp> {
        let graph = seen.routes.graph;
        let mapped = seen.access.principals().map(|who| who.principal.account);
        let mut accounts: BTreeSet<_> = mapped.chain([seen.cluster.arn.account]).collect();
        accounts.extend(self.accounts.keys());
        for target in targets {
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

    /// Returns each holder's best gain, with whether any of its gains can be due to a change in its
    /// own permissions.
    fn gains(
        &self,
        seen: Observation<'_>,
        targets: &[&Principal],
        sources: &BTreeSet<Source>,
        exemptions: &Exemptions<'_>,
    ) -> BTreeMap<PrincipalKey, (IamGain, bool)> {
        let granting = seen.routes.gains_of_admin().into_iter().map(|gain| (gain, None));
        let through_targets = targets.iter().flat_map(|target| {
            seen.routes.gains_of(target).into_iter().map(move |gain| (gain, Some(*target)))
        });
        let mut all = BTreeMap::<_, (IamGain, bool)>::new();
        for (gain, through) in granting.chain(through_targets) {
            if gain.lacks_source && self.sources.contains(&Source::Rbac) {
                continue;
            }
            let is_news = through.map(Principal::key).is_none_or(|target| {
                self.targets.contains(&target) && !(exemptions.is_newly_trusting)(&target)
            });
            let gain = IamGain::new(gain, through, sources);
            let (best, has_news) =
                all.entry(gain.holder.key()).or_insert_with(|| (gain.clone(), false));
            *has_news |= is_news;
            if gain.confidence > best.confidence {
                *best = gain;
            }
        }
        all
    }
}

fn targets(seen: Observation<'_>) -> Vec<&Principal> {
    let strong = seen.access.working().filter(|(who, effective)| {
        let own = effective.without_policies_of(who.standard);
        seen.routes.in_kubernetes(&own).decision() == Decision::Yes
    });
    strong.map(|(who, _)| who.true_arn()).collect()
}

fn sources_read(seen: Observation<'_>) -> BTreeSet<Source> {
    let read = [
        (Source::AwsAuth, seen.access.complete().is_ok()),
        (Source::Rbac, seen.access.rbac.is_some()),
    ];
    read.into_iter().filter_map(|(source, is_read)| is_read.then_some(source)).collect()
}
