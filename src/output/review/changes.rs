//! Compares the holdings of one cluster, and groups the differences that many clusters share.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::holding::{Holding, relative};
use crate::access::graph::AssumerKind;
use crate::model::ClusterArn;
use crate::output::who::ReviewLevel;

/// What one holder has in a cluster at one level.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Access {
    pub level: ReviewLevel,
    pub rights: Vec<String>,
}

impl From<&Holding> for Access {
    fn from(holding: &Holding) -> Self {
        let rights = holding.details.rights.iter().map(ToString::to_string).collect();
        Self { level: holding.level, rights }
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
pub(super) struct Changes(BTreeMap<(AssumerKind, String, What), Change>);

impl Changes {
    /// Adds the difference between holdings of one holder in one cluster.
    pub(super) fn add(&mut self, before: &[&Holding], after: &[&Holding], doubt: Option<String>) {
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
        let is_in_title = |role: &String| change.who.split(' ').next() == Some(role);
        let through = shown.iter().flat_map(|it| it.through()).filter(|it| !is_in_title(it));
        change.through.extend(through.collect_vec());
    }

    pub(super) fn into_vec(self) -> Vec<Change> {
        self.0.into_values().collect()
    }
}

impl Holding {
    pub(super) fn through(&self) -> impl Iterator<Item = String> {
        let groups = self.details.groups.iter().map(|name| AssumerKind::Group.label(name));
        groups.chain(self.details.roles.iter().map(|role| relative(role, &self.cluster)))
    }
}

/// Pairs the holdings of one cluster by their holder.
pub(super) fn by_holder<'a>(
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
