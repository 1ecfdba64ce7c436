//! Finds the gaps that may hide a step of the plan, although they hide no row or entry.

use std::collections::BTreeSet;

use crate::access::graph::AssumerKind;
use crate::access::who::PrincipalQuery;
use crate::access::{ClusterAnalysis, Graph};
use crate::model::{AccountId, Gap, Mode, Principal, PrincipalKey, Source};

pub(super) struct HiddenSteps<'a> {
    graph: &'a Graph<'a>,
    may_be_person: bool,
    /// The roles whose trust policies need no further look. The targets' own never do.
    checked: BTreeSet<PrincipalKey>,
    /// The accounts of the roles and users that the targets can act as.
    acting_accounts: BTreeSet<AccountId>,
    /// The accounts of the roles that lead to a cluster, and whose trust policy is unknown.
    trusting_accounts: BTreeSet<AccountId>,
    cluster_gaps: Vec<Gap>,
}

impl<'a> HiddenSteps<'a> {
    /// `callers` are the query's, and `targets` are the roles and users whose mappings the plan
    /// removes.
    pub(super) fn new(
        query: &PrincipalQuery,
        callers: &[Principal],
        targets: &[Principal],
        graph: &'a Graph<'a>,
    ) -> Self {
        let reach = graph.assumable_from(callers, |_, _| false);
        Self {
            graph,
            may_be_person: targets.is_empty() || query.is_pattern(),
            checked: targets.iter().map(Principal::key).collect(),
            acting_accounts: reach.iter().chain(targets).map(|who| who.account).collect(),
            trusting_accounts: BTreeSet::new(),
            cluster_gaps: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, analysis: &ClusterAnalysis<'_>) {
        let (cluster, routes) = (analysis.cluster(), analysis.routes());
        let mapped = analysis.access().working().map(|(who, _)| &who.principal);
        for role in mapped.chain(routes.through_iam()) {
            if !role.is_service_linked() && self.checked.insert(role.key()) {
                let behind = self.graph.assumers(&routes.behind(role));
                let unknown = behind.iter().filter(|it| it.kind == AssumerKind::Unknown);
                self.trusting_accounts.extend(unknown.map(|it| it.role().account));
            }
        }
        let has_oidc = cluster.oidc_providers.value().is_some_and(|all| !all.is_empty());
        let hides_step = |gap: &Gap| match gap.source {
            // A person may also sign in through the cluster's OIDC provider.
            Source::Rbac => self.may_be_person && has_oidc,
            // Only the log shows who the cluster's creator is.
            Source::SignIns => !self.may_be_person && analysis.access().mode == Mode::ConfigMap,
            _ => false,
        };
        self.cluster_gaps.extend(cluster.gaps().into_iter().filter(hides_step));
    }

    /// Includes gaps outside the selected clusters' accounts, because a role may be anywhere.
    pub(super) fn gaps(self) -> Vec<Gap> {
        let hides_step = |gap: &Gap| match (gap.source, gap.account) {
            (Source::IdentityCenter, _) => self.may_be_person,
            (Source::IdentityPolicies, Some(id)) => self.acting_accounts.contains(&id),
            (Source::Account | Source::Iam, Some(id)) => {
                self.acting_accounts.contains(&id) || self.trusting_accounts.contains(&id)
            }
            _ => false,
        };
        let fleet_gaps = self.graph.fleet.fleet_gaps().into_iter().filter(hides_step);
        fleet_gaps.chain(self.cluster_gaps).collect()
    }
}
