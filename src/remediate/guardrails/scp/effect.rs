//! Works out whom an SCP would have blocked, whom it restrains, and who can get round it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;

use super::scope::Scope;
use crate::access::iam::Action;
use crate::access::{ClusterAnalysis, Gain, Graph, PrincipalAccess};
use crate::drift::changes::Topic;
use crate::model::text_safety::{count, some_of};
use crate::model::{AccountId, AuthorSource, ClusterArn, Principal};
use crate::remediate::guardrails::principals::principal_of;
use crate::remediate::guardrails::{Guardrail, Known};

pub(super) struct Effect<'a> {
    pub scope: &'a Scope<'a>,
    pub known: Known<'a>,
    pub is_exempt: &'a dyn Fn(&Principal) -> bool,
    pub backup_roles: &'a [Principal],
}

/// The clusters in which each sentence holds. A role that every account has is one sentence.
#[derive(Default)]
struct Places(BTreeMap<String, BTreeSet<ClusterArn>>);

impl Places {
    fn add(&mut self, sentence: String, cluster: &ClusterArn) {
        self.0.entry(sentence).or_default().insert(cluster.clone());
    }

    /// Puts what holds in the most clusters first.
    fn sentences(self) -> impl Iterator<Item = String> {
        let all = self.0.into_iter().sorted_by_key(|(_, clusters)| usize::MAX - clusters.len());
        all.map(|(sentence, clusters)| format!("{sentence}, in {}.", place(&clusters)))
    }
}

fn place(clusters: &BTreeSet<ClusterArn>) -> String {
    if let Ok(only) = clusters.iter().exactly_one() {
        return only.short();
    }
    let accounts = match clusters.iter().map(|arn| arn.account).dedup().exactly_one() {
        Ok(only) => format!("account {only}"),
        Err(several) => count(several.count(), "account"),
    };
    format!("{} of {accounts}", count(clusters.len(), "cluster"))
}

/// Identity Center gives the role of a permission set another suffix in each account.
fn name(who: &Principal) -> String {
    who.permission_set().map_or_else(|| who.short(), |set| format!("The permission set {set}"))
}

impl Effect<'_> {
    fn is_blocked(&self, who: &Principal) -> bool {
        let was_listed = self
            .known
            .fleet()
            .accounts
            .get(&who.account)
            .and_then(|account| account.iam.value()?.by_name(who));
        // A log leaves out the path, so the name has to do if IAM does not list the role.
        let is_service_linked =
            who.has_service_path() || (was_listed.is_none() && who.is_service_linked());
        self.scope.management != Some(who.account)
            && !is_service_linked
            && !(self.is_exempt)(who)
            && !self.backup_roles.contains(who)
    }

    /// Goes through the changes of entries and modes that CloudTrail attributed.
    pub(super) fn add_past(&self, guardrail: &mut Guardrail) {
        let bound = self.scope.clusters.iter().filter(|it| self.scope.binds(it.arn.account));
        let timelines = guardrail.timelines(&bound.copied().collect_vec(), self.known);
        let mut writers = BTreeMap::<String, (usize, BTreeSet<ClusterArn>, Timestamp)>::new();
        let (mut allowed, mut unattributed) = (0, Vec::new());
        for (cluster, timeline) in &timelines {
            for event in &timeline.events {
                let Some(author) = &event.author else {
                    unattributed.extend((event.topic != Topic::Note).then(|| cluster.arn.short()));
                    continue;
                };
                if author.source != AuthorSource::Cloudtrail {
                    continue;
                }
                let writer = match principal_of(author, self.known.fleet()) {
                    Some(who) => self.is_blocked(&who).then(|| name(&who)),
                    None => Some(author.who.clone()).filter(|it| !it.ends_with(".amazonaws.com")),
                };
                let Some(writer) = writer else {
                    allowed += 1;
                    continue;
                };
                let at = author.at.unwrap_or(event.seen_at);
                let (changes, clusters, last) =
                    writers.entry(writer).or_insert((0, BTreeSet::new(), at));
                *changes += 1;
                clusters.insert(cluster.arn.clone());
                *last = at.max(*last);
            }
        }
        if writers.is_empty() && !timelines.is_empty() {
            guardrail.past.push(format!(
                "The history of {} names nobody that it would have blocked. It has {} by exempt \
                 callers.",
                count(timelines.len(), "cluster"),
                count(allowed, "change")
            ));
        }
        if !unattributed.is_empty() {
            guardrail.past.push(format!(
                "It may have blocked {} with no known author, in {}.",
                count(unattributed.len(), "change"),
                some_of(&unattributed.into_iter().dedup().collect_vec())
            ));
        }
        let writers = writers.into_iter().sorted_by_key(|(_, (changes, ..))| usize::MAX - changes);
        guardrail.past.extend(writers.map(|(writer, (changes, clusters, last))| {
            let (changes, place) = (count(changes, "change"), place(&clusters));
            format!("{writer} made {changes} in {place}, last at {last:.0}.")
        }));
        if !timelines.is_empty() {
            guardrail.unseen.push(
                "The history does not say who created a cluster, changed an OIDC provider or \
                 edited an exempt role. It has only the calls that scans found in CloudTrail."
                    .to_owned(),
            );
        }
    }

    /// Compares the ways to admin through IAM, without the SCP and with it.
    pub(super) fn add_present(&self, guardrail: &mut Guardrail) {
        let bound = self.scope.accounts.iter().copied().filter(|id| self.scope.binds(*id));
        let attached = Graph::with_scp(self.known.fleet(), &guardrail.document, bound.collect());
        let [mut stopped, mut remaining] = <[Places; 2]>::default();
        let [mut stopped_admins, mut remaining_admins] = <[BTreeSet<AccountId>; 2]>::default();
        for cluster in &self.scope.clusters {
            let Ok(today) = ClusterAnalysis::new(cluster, self.known.graph) else {
                guardrail.gaps.extend(cluster.gaps());
                continue;
            };
            guardrail.gaps.extend(today.gaps());
            if !self.scope.binds(cluster.arn.account) {
                continue;
            }
            let Ok(later) = ClusterAnalysis::new(cluster, &attached) else { continue };
            let [before, after] = [&today, &later].map(|it| it.routes().steps_towards_admin().1);
            let grants = |gain: &&Gain| gain.through.is_none();
            let still: BTreeSet<_> = after.iter().filter(grants).map(|it| &it.holder).collect();
            let was_by_eks = |gain: &Gain| gain.permits.iter().any(|it| it.action.is_of_eks());
            for gain in before.iter().filter(grants).filter(|it| self.is_blocked(&it.holder)) {
                if gain.is_administrator {
                    stopped_admins.insert(gain.holder.account);
                } else if was_by_eks(gain) || !still.contains(&gain.holder) {
                    let can = if gain.confidence.is_some() { "can" } else { "may be able to" };
                    let policies = gain.permits.iter().map(|it| &it.policy).unique().join(" and ");
                    let name = name(&gain.holder);
                    stopped.add(format!("{name} {can} grant admin with {policies}"), &cluster.arn);
                }
            }
            let is_admin = |who: &Principal| {
                later.access().get(&who.key()).is_some_and(PrincipalAccess::is_admin)
            };
            for gain in after.iter().filter(|gain| self.gets_round(gain)) {
                let leads_to_exempt = gain.through.as_ref().is_some_and(self.is_exempt);
                if gain.is_administrator && !leads_to_exempt {
                    remaining_admins.insert(gain.holder.account);
                } else if leads_to_exempt || !is_admin(&gain.holder) {
                    let can = if gain.confidence.is_some() { "can" } else { "may be able to" };
                    let exempt = if leads_to_exempt { ", which is exempt" } else { "" };
                    let (name, action) = (name(&gain.holder), &gain.action);
                    remaining.add(format!("{name} {can} still {action}{exempt}"), &cluster.arn);
                }
            }
        }
        let administrators = |accounts: &BTreeSet<AccountId>, what: &str| {
            let accounts = Some(accounts.len()).filter(|number| *number > 0)?;
            Some(format!("The administrators of {} can {what}.", count(accounts, "account")))
        };
        guardrail.restrained.extend(administrators(&stopped_admins, "grant admin"));
        guardrail.restrained.extend(stopped.sentences());
        let binds_a_cluster = self.scope.clusters.iter().any(|it| self.scope.binds(it.arn.account));
        if guardrail.restrained.is_empty() && binds_a_cluster {
            let none = "The IAM policies that were read show nobody else who can grant admin.";
            guardrail.restrained.push(none.to_owned());
        }
        let takeover = "still become admin, as by taking over a role that a cluster maps";
        guardrail.remaining.extend(administrators(&remaining_admins, takeover));
        guardrail.remaining.extend(remaining.sentences());
    }

    /// Assuming a mapped role is how people are meant to get in, so that alone does not count.
    fn gets_round(&self, gain: &Gain) -> bool {
        let only_assumes = gain.permits.iter().all(|permit| permit.action == Action::AssumeRole);
        !(self.is_exempt)(&gain.holder)
            && !gain.holder.has_service_path()
            && gain.through.as_ref().is_none_or(|role| !only_assumes || (self.is_exempt)(role))
    }
}
