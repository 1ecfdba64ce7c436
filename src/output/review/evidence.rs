//! Decides whether one side of a comparison proves that someone lacks some access, or only fails to
//! show it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::holding::{Basis, Holding, holdings};
use super::signed::{SignedRow, SignedSheet};
use crate::access::Decision;
use crate::access::graph::AssumerKind;
use crate::access::who::{Question, answer};
use crate::model::{AccountId, Cluster, ClusterArn, FleetPart, Gap, Mode, Snapshot, Source};
use crate::output::who::ReviewLevel;

/// What a snapshot or a sheet shows of the clusters that are compared.
#[derive(Default)]
pub(super) struct Evidence<'a> {
    /// This is `None` for a sheet.
    fleet: Option<&'a Snapshot>,
    /// Each list is sorted by [`Holding::key`].
    holdings: BTreeMap<ClusterArn, Vec<Holding>>,
    pub gaps: Vec<Gap>,
    /// The clusters whose creator the authenticator's log shows.
    with_known_creator: BTreeSet<ClusterArn>,
    /// Whether the question leaves out some of those who have access.
    is_filtered: bool,
}

impl<'a> Evidence<'a> {
    pub(super) fn of_snapshot(fleet: &'a Snapshot, part: &FleetPart, question: &Question) -> Self {
        let answer = answer(question, &part.select(fleet), fleet);
        let creators = answer.access.iter().filter(|row| row.is_creator);
        let Question { principal, admins_only, can } = question;
        Self {
            fleet: Some(fleet),
            holdings: by_cluster(holdings(&answer, fleet, false).into_iter()),
            with_known_creator: creators.map(|row| row.cluster.clone()).collect(),
            gaps: answer.gaps,
            is_filtered: *admins_only || can.is_some() || principal.is_some(),
        }
    }

    /// Takes the rows that `is_wanted` picks, with each group as its members.
    pub(super) fn of_sheet(sheet: &SignedSheet, is_wanted: impl Fn(&SignedRow) -> bool) -> Self {
        let rows = sheet.rows.iter().filter(|row| is_wanted(row));
        let all = rows.flat_map(|row| &row.holdings).flat_map(Holding::members_or_itself);
        Self { holdings: by_cluster(all), ..Self::default() }
    }

    /// Gives each person the name that they have in a later snapshot.
    pub(super) fn with_names_of(mut self, later: &Snapshot) -> Self {
        for all in self.holdings.values_mut() {
            for holding in &mut *all {
                holding.follow_rename(later.people());
            }
            all.sort_by(|a, b| a.key().cmp(&b.key()));
        }
        self
    }

    pub(super) fn holdings(&self, cluster: &ClusterArn) -> &[Holding] {
        self.holdings.get(cluster).map_or(&[], Vec::as_slice)
    }

    /// Finds the same holder's holding at the same level.
    pub(super) fn same_as(&self, wanted: &Holding) -> Option<&Holding> {
        let all = self.holdings(&wanted.cluster);
        let at = all.binary_search_by(|it| it.key().cmp(&wanted.key())).ok()?;
        all.get(at)
    }

    /// Whether the account was scanned, and if so, whether its IAM policies were read.
    pub(super) fn has_policies_of(&self, account: AccountId) -> Option<bool> {
        Some(self.fleet?.accounts.get(&account)?.identity_policies.live().is_ok())
    }

    pub(super) fn is_a_sheet(&self) -> bool {
        self.fleet.is_none()
    }

    /// Says why this side may have missed a holding that it lacks, in words that follow "the scan"
    /// or "the sheet". `others` are the cluster's holdings on the other side.
    pub(super) fn doubt(&self, lacking: &Holding, others: &[Holding]) -> Option<String> {
        let Some(fleet) = self.fleet else { return self.stand_in(lacking, others) };
        let arn = &lacking.cluster;
        if let Ok(at) = fleet.clusters.binary_search_by(|cluster| cluster.arn.cmp(arn)) {
            return self
                .unread(lacking, &fleet.clusters[at])
                .or_else(|| self.stand_in(lacking, others));
        }
        let names = fleet.listing(arn).and_then(|listing| listing.live().ok()?);
        let is_gone = names.is_some_and(|names| !names.contains(&arn.name));
        (!is_gone).then(|| "did not read the cluster".to_owned())
    }

    /// Looks for a source that could have shown the holding, and that was not read.
    fn unread(&self, lacking: &Holding, cluster: &Cluster) -> Option<String> {
        let has = |basis| lacking.details.basis.contains(&basis);
        let is_still_mapped =
            || self.holdings(&cluster.arn).iter().any(|it| it.holder == lacking.holder);
        let needs_routes = has(Basis::Route)
            || self.is_filtered
            || (lacking.level == ReviewLevel::CanBecomeAdmin && is_still_mapped());
        let hides_it = |gap: &&Gap| match gap.source {
            Source::Rbac => needs_routes || has(Basis::Rbac),
            Source::OidcProviders => has(Basis::Rbac),
            Source::PodIdentities | Source::Iam => needs_routes,
            _ => gap.essential,
        };
        let gaps = self.gaps.iter().filter(|gap| gap.cluster.as_ref() == Some(&cluster.arn));
        if let Some(gap) = gaps.filter(hides_it).max_by_key(|gap| gap.essential) {
            return Some(format!("has a gap in {}: {}", gap.source.label(), gap.cause));
        }
        let hides_creator = cluster.mode() == Some(Mode::ConfigMap)
            && lacking.level == ReviewLevel::Admin
            && !self.with_known_creator.contains(&cluster.arn);
        if has(Basis::Log) && hides_creator {
            return Some(
                "saw no sign-in of the cluster's creator, who stays admin in CONFIG_MAP mode"
                    .to_owned(),
            );
        }
        if has(Basis::Log) && cluster.sign_in_log().is_none() {
            return Some("did not read the authenticator's log".to_owned());
        }
        // The account of a role that comes in by a route must have been read once.
        let roles = lacking.details.roles.iter().filter(|_| has(Basis::Route));
        let of_roles = roles.flat_map(|arn| arn.split(':')).filter_map(|field| field.parse().ok());
        let mut accounts =
            [cluster.arn.account].into_iter().chain(of_roles).filter(|_| needs_routes);
        let unread = accounts.find(|id| self.has_policies_of(*id) != Some(true))?;
        Some(format!("did not read the IAM policies of account {unread}"))
    }

    /// Looks for a holding that only this side has, and that may stand for the lacking one.
    fn stand_in(&self, lacking: &Holding, others: &[Holding]) -> Option<String> {
        let is_on_both_sides =
            |it: &Holding| others.iter().any(|other| other.is_same(it) && other.kind == it.kind);
        self.holdings(&lacking.cluster).iter().find_map(|it| {
            let is_unknown = it.level == ReviewLevel::Unknown;
            let doubt = if it.holder == lacking.holder && is_unknown {
                "could not tell the level of access".to_owned()
            } else if it.is_unresolved()
                && (is_unknown || it.level >= lacking.level)
                && it.may_include(lacking)
            {
                format!("has no names for {}", it.title())
            } else {
                return None;
            };
            (!is_on_both_sides(it)).then_some(doubt)
        })
    }
}

impl Holding {
    /// Lists the members of a group on a short sheet, or else the holding itself.
    pub(super) fn members_or_itself(&self) -> Vec<Self> {
        let members = self.details.people.iter().map(|it| self.of_member(AssumerKind::Person, it));
        members.chain(self.details.people.is_empty().then(|| self.clone())).collect()
    }
}

/// Leaves out the holdings that nobody can use, and merges those of one holder and level.
fn by_cluster(all: impl Iterator<Item = Holding>) -> BTreeMap<ClusterArn, Vec<Holding>> {
    let mut clusters = BTreeMap::<_, Vec<Holding>>::new();
    let usable = all.filter(|it| it.has_it != Decision::No);
    for holding in usable.sorted_by(|a, b| a.key().cmp(&b.key())) {
        let known = clusters.entry(holding.cluster.clone()).or_default();
        match known.last_mut().filter(|last| last.is_same(&holding)) {
            Some(last) => last.add(holding),
            None => known.push(holding),
        }
    }
    clusters
}
