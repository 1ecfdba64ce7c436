//! Decides whether a snapshot proves that someone lacks some access, or only fails to show it.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::holding::{Holding, holdings};
use crate::access::Decision;
use crate::access::graph::AssumerKind;
use crate::access::who::{Question, answer};
use crate::model::{AccountId, ClusterArn, FleetPart, Gap, Mode, Snapshot, Source};
use crate::output::who::ReviewLevel;

/// The sources that show the access which no mapping gives by itself.
const SOURCES_OF_ROUTES: [Source; 4] =
    [Source::Rbac, Source::OidcProviders, Source::PodIdentities, Source::Iam];

/// What one snapshot shows of the clusters that are compared.
pub(super) struct Evidence<'a> {
    pub fleet: &'a Snapshot,
    holdings: BTreeMap<ClusterArn, Vec<Holding>>,
    pub gaps: Vec<Gap>,
    /// Whether the question leaves out some of those who have access.
    is_filtered: bool,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(
        fleet: &'a Snapshot,
        part: &FleetPart,
        question: &Question,
        by_group: bool,
    ) -> Self {
        let answer = answer(question, &part.select(fleet), fleet);
        let usable = holdings(&answer, by_group).into_iter().filter(|it| it.has_it != Decision::No);
        Self {
            fleet,
            holdings: usable.into_group_map_by(|it| it.cluster.clone()).into_iter().collect(),
            gaps: answer.gaps,
            is_filtered: question.admins_only
                || question.can.is_some()
                || question.principal.is_some(),
        }
    }

    pub(super) fn holdings(&self, cluster: &ClusterArn) -> &[Holding] {
        self.holdings.get(cluster).map_or(&[], Vec::as_slice)
    }

    /// Says why the snapshot may have missed a holding that it lacks. `others` are the holdings of
    /// that cluster on the other side of the comparison.
    pub(super) fn doubt(&self, lacking: &Holding, others: &[Holding]) -> Option<String> {
        let arn = &lacking.cluster;
        let Ok(at) = self.fleet.clusters.binary_search_by(|cluster| cluster.arn.cmp(arn)) else {
            let names = self.fleet.listing(arn).and_then(|listing| listing.live().ok()?);
            let is_gone = names.is_some_and(|names| !names.contains(&arn.name));
            return (!is_gone).then(|| "the cluster was not scanned".to_owned());
        };
        let cluster = &self.fleet.clusters[at];
        let is_direct = lacking.is_direct() && !self.is_filtered;
        let hides_it = |gap: &&Gap| {
            gap.cluster.as_ref() == Some(arn)
                && (gap.essential || (!is_direct && SOURCES_OF_ROUTES.contains(&gap.source)))
        };
        if let Some(gap) = self.gaps.iter().filter(hides_it).max_by_key(|gap| gap.essential) {
            return Some(format!("there is a gap in {}: {}", gap.source.label(), gap.cause));
        }
        if let Some(doubt) = self.stand_in(lacking, others) {
            return Some(doubt);
        }
        if is_direct {
            return None;
        }
        if cluster.mode() == Some(Mode::ConfigMap) && cluster.sign_in_log().is_none() {
            return Some(
                "sign-ins were not read, and only they show a cluster's creator".to_owned(),
            );
        }
        let unread = accounts_on_the_way(lacking).find(|id| !self.has_policies_of(*id))?;
        Some(format!("the IAM policies of account {unread} were not read"))
    }

    pub(super) fn has_policies_of(&self, account: AccountId) -> bool {
        self.fleet.accounts.get(&account).is_some_and(|it| it.identity_policies.live().is_ok())
    }

    /// Looks for a holding that only this side has, and that may be the lacking one in disguise.
    fn stand_in(&self, lacking: &Holding, others: &[Holding]) -> Option<String> {
        let is_new = |it: &&Holding| {
            !others
                .iter()
                .any(|other| other.is_same(it) && other.is_unresolved() == it.is_unresolved())
        };
        self.holdings(&lacking.cluster).iter().find_map(|it| {
            let is_unknown = it.level == ReviewLevel::Unknown;
            let doubt = if it.holder == lacking.holder && is_unknown {
                "the level of access is unknown".to_owned()
            } else if may_include(it, lacking) && (is_unknown || it.level >= lacking.level) {
                format!("the access is open to {}", it.title())
            } else {
                return None;
            };
            is_new(&it).then_some(doubt)
        })
    }
}

/// Whether `callers` are the unread callers of a role that `holding` has. One trusted account does
/// not include another.
fn may_include(callers: &Holding, holding: &Holding) -> bool {
    callers.is_unresolved()
        && (callers.kind, holding.kind) != (AssumerKind::Account, AssumerKind::Account)
        && callers.shares_a_role_with(holding)
}

/// Lists the cluster's account, and those in the ARNs that lead to the holding.
fn accounts_on_the_way(holding: &Holding) -> impl Iterator<Item = AccountId> {
    let texts = holding.details.roles.iter().chain(&holding.details.via);
    let named = texts.flat_map(|text| text.split(':')).filter_map(|field| field.parse().ok());
    [holding.cluster.account].into_iter().chain(named)
}
