//! Compares the holdings of one cluster, and groups the differences that many clusters share.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::evidence::Evidence;
use super::holding::{Basis, Holding};
use super::names::{plain, relative};
use crate::access::Decision;
use crate::access::graph::AssumerKind;
use crate::model::ClusterArn;
use crate::output::who::ReviewLevel;

/// What one holder has in a cluster at one level.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Access {
    pub level: ReviewLevel,
    pub rights: Vec<String>,
    /// This is false if the access depends on a condition, or on what was not read.
    pub is_certain: bool,
}

impl From<&Holding> for Access {
    fn from(holding: &Holding) -> Self {
        let rights = holding.details.rights.iter().map(ToString::to_string).collect();
        Self { level: holding.level, rights, is_certain: holding.has_it == Decision::Yes }
    }
}

/// What is the same about a difference in all its clusters.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct What {
    pub before: Vec<Access>,
    pub after: Vec<Access>,
    /// Why one side may lack the access only because it was not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

/// One holder's difference, in every cluster that has it.
#[derive(Debug, Serialize)]
pub(super) struct Change {
    pub who: String,
    pub kind: AssumerKind,
    #[serde(flatten)]
    pub what: What,
    pub clusters: BTreeSet<ClusterArn>,
    /// The groups and the mapped roles that give or gave the access.
    pub through: BTreeSet<String>,
}

#[derive(Default)]
struct Changes(BTreeMap<(AssumerKind, String, What), Change>);

impl Changes {
    /// Adds the difference between holdings of one holder in one cluster.
    fn add(&mut self, before: &[&Holding], after: &[&Holding], doubt: Option<String>) {
        let shown = if after.is_empty() { before } else { after };
        let Some(first) = shown.first() else { return };
        let access = |all: &[&Holding]| all.iter().map(|it| Access::from(*it)).sorted().collect();
        let what = What { before: access(before), after: access(after), doubt };
        let (kind, who) = (first.kind, first.title());
        let change = self.0.entry((kind, who.clone(), what.clone())).or_insert_with(|| Change {
            who,
            kind,
            what,
            clusters: BTreeSet::new(),
            through: BTreeSet::new(),
        });
        change.clusters.insert(first.cluster.clone());
        change.through.extend(shown.iter().flat_map(|it| it.through()));
    }

    fn into_vec(self) -> Vec<Change> {
        self.0.into_values().collect()
    }
}

impl Holding {
    /// Names the groups and roles that give the access, except a role that the title names.
    pub(super) fn through(&self) -> impl Iterator<Item = String> {
        let title = self.title();
        let groups = self.details.groups.iter().map(|name| AssumerKind::Group.label(name));
        let roles = self.details.roles.iter().map(|role| relative(role, &self.cluster));
        groups.chain(roles.filter(move |role| title.split(' ').next() != Some(role)))
    }
}

#[derive(Serialize)]
pub(super) struct Differences {
    pub gained: Vec<Change>,
    pub lost: Vec<Change>,
    /// Other rights at the same level.
    pub changed: Vec<Change>,
    /// Access that the earlier side could not have shown.
    pub first_seen: Vec<Change>,
    /// Access that the later snapshot could not have shown.
    pub no_longer_seen: Vec<Change>,
}

impl Differences {
    pub(super) fn between(
        before: &Evidence<'_>,
        after: &Evidence<'_>,
        clusters: &BTreeSet<ClusterArn>,
    ) -> Self {
        let mut all = Collector::default();
        for cluster in clusters {
            for [old, new] in by_holder(before.holdings(cluster), after.holdings(cluster)) {
                // Another level means nothing to someone who is admin anyway.
                let is_admin =
                    |all: &[&Holding]| all.iter().any(|it| it.level == ReviewLevel::Admin);
                let stays_admin = is_admin(&old) && is_admin(&new);
                if !stays_admin {
                    all.add_levels(
                        &only_in(&old, before, after),
                        &only_in(&new, after, before),
                        before,
                        after,
                    );
                }
                for (old, new) in old.iter().cartesian_product(&new).filter(|(a, b)| a.is_same(b)) {
                    all.add_within_level(old, new, stays_admin);
                }
            }
        }
        let Collector { gained, lost, changed, first_seen, no_longer_seen } = all;
        let [gained, lost, changed, first_seen, no_longer_seen] =
            [gained, lost, changed, first_seen, no_longer_seen].map(Changes::into_vec);
        Self { gained, lost, changed, first_seen, no_longer_seen }
    }
}

#[derive(Default)]
struct Collector {
    gained: Changes,
    lost: Changes,
    changed: Changes,
    first_seen: Changes,
    no_longer_seen: Changes,
}

impl Collector {
    /// Adds the levels that one holder no longer has and newly has. The highest of them decides
    /// whether that is a gain or a loss.
    fn add_levels(
        &mut self,
        gone: &[&Holding],
        added: &[&Holding],
        before: &Evidence<'_>,
        after: &Evidence<'_>,
    ) {
        let Some(top) = gone.iter().chain(added).max_by_key(|it| it.level) else { return };
        let (list, doubt) = if added.iter().any(|it| it.level == top.level) {
            let doubt = before.doubt(top, after.holdings(&top.cluster));
            (if doubt.is_some() { &mut self.first_seen } else { &mut self.gained }, doubt)
        } else {
            let doubt = after.doubt(top, before.holdings(&top.cluster));
            (if doubt.is_some() { &mut self.no_longer_seen } else { &mut self.lost }, doubt)
        };
        list.add(gone, added, doubt);
    }

    fn add_within_level(&mut self, old: &Holding, new: &Holding, is_admin: bool) {
        for member in new.administrators_not_in(old) {
            self.gained.add(&[], &[&member], None);
        }
        for member in old.administrators_not_in(new) {
            self.lost.add(&[&member], &[], None);
        }
        // The rights of someone who can become admin name the route, which may change at no gain.
        let rights_matter = !is_admin && new.level < ReviewLevel::CanBecomeAdmin;
        let has_lost_a_condition = old.has_it < new.has_it && !old.is_unresolved();
        if (rights_matter && !old.has_same_rights(new)) || has_lost_a_condition {
            self.changed.add(&[old], &[new], None);
        }
    }
}

impl Holding {
    /// Lists the administrators of an account who come in by a route, and whom `other` lacks.
    fn administrators_not_in(&self, other: &Self) -> Vec<Self> {
        let has_members = |it: &Self| {
            it.kind == AssumerKind::AccountAdmins && it.details.basis == [Basis::Route].into()
        };
        if !has_members(self) || !has_members(other) {
            return Vec::new();
        }
        let known = other.plain_roles();
        let new = self.details.roles.iter().filter(|it| !known.contains(&plain(it, &self.cluster)));
        let member = |arn: &String| {
            let kind = if arn.contains(":user/") { AssumerKind::User } else { AssumerKind::Role };
            let mut member = self.of_member(kind, arn);
            member.details.roles = [self.title()].into();
            member
        };
        new.map(member).collect()
    }
}

/// Returns those of one holder's holdings, from the side `ours`, that the side `theirs` lacks.
///
/// A role that stands for itself is no difference if the other side has that role at that level.
/// One side then only knows more about who is behind it.
fn only_in<'a>(
    all: &[&'a Holding],
    ours: &Evidence<'_>,
    theirs: &Evidence<'_>,
) -> Vec<&'a Holding> {
    let is_resolved_by_them = |account| {
        ours.has_policies_of(account) != Some(true)
            && (theirs.has_policies_of(account) == Some(true)
                || (theirs.is_a_sheet() && ours.has_policies_of(account).is_some()))
    };
    let is_in_theirs = |own: &Holding| {
        let is_the_role = match own.kind {
            AssumerKind::Role | AssumerKind::Group => {
                own.standing_role.is_some() || own.details.via.is_empty()
            }
            AssumerKind::Account => own.trusted_account.is_some_and(is_resolved_by_them),
            kind => kind == AssumerKind::Unknown,
        };
        let mut alike = theirs.holdings(&own.cluster).iter().filter(|it| it.level == own.level);
        theirs.same_as(own).is_some()
            || alike.any(|it| it.includes(own) || (is_the_role && it.shares_a_role_with(own)))
    };
    all.iter().copied().filter(|own| !is_in_theirs(own)).collect()
}

/// Pairs the holdings of one cluster by their holder.
fn by_holder<'a>(
    before: &'a [Holding],
    after: &'a [Holding],
) -> impl Iterator<Item = [Vec<&'a Holding>; 2]> {
    let mut all = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (side, holdings) in [before, after].into_iter().enumerate() {
        for holding in holdings {
            all.entry(&holding.holder).or_default()[side].push(holding);
        }
    }
    all.into_values()
}
