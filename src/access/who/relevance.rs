//! Decides which gaps and limits could change an answer about one principal.

use std::collections::BTreeSet;

use super::of_principal::{Picked, PrincipalSearch};
use crate::access::graph::{AssumerKind, LimitKind};
use crate::access::listing::AccessRow;
use crate::access::{Decision, Entrance, Existence, Purpose, Routes, Via};
use crate::model::{
    AccessPolicy, AccountId, ClusterArn, Gap, Principal, SERVICE_ACCOUNT, Selected, Snapshot,
    Source,
};

/// What the reader of an answer has to know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// The access that applies now.
    Access,
    /// Also a row that an entry overrides, because deleting the entry would revive it.
    EveryMapping,
}

/// What matters to the answer, over the clusters so far.
pub(super) struct Relevance {
    need: Need,
    /// The accounts whose IAM and identity policies matter.
    accounts: BTreeSet<AccountId>,
    /// The sources that matter, of those that the whole fleet shares.
    shared: BTreeSet<Source>,
    /// The clusters in which the principal can sign in.
    pub entered: BTreeSet<ClusterArn>,
    /// Whether the principal may be a service account, or sign in through an OIDC provider.
    pub may_be_outside_iam: bool,
    /// Whether it signs in to some cluster without being admin.
    pub may_gain_more: bool,
}

/// What matters to the answer in one cluster.
pub(super) struct Concerns {
    sources: BTreeSet<Source>,
    pub may_be_creator: bool,
    pub may_be_oidc: bool,
    pub may_have_route: bool,
}

impl Concerns {
    pub(super) fn has(&self, gap: &Gap) -> bool {
        self.sources.contains(&gap.source)
    }
}

impl Relevance {
    pub(super) fn new(need: Need) -> Self {
        let (accounts, shared, entered, may_be_outside_iam, may_gain_more) = Default::default();
        Self { need, accounts, shared, entered, may_be_outside_iam, may_gain_more }
    }

    /// Takes note of one cluster, and returns what matters in it.
    pub(super) fn add(
        &mut self,
        search: &PrincipalSearch<'_>,
        picked: &Picked,
        routes: Routes<'_>,
    ) -> Concerns {
        let (cluster, access) = (routes.cluster, routes.access);
        let any = |test: &dyn Fn(&AccessRow) -> bool| picked.all().any(test);
        let is_in = any(&|row| row.works);
        let is_admin = picked.rows.iter().any(|row| row.admin() == Decision::Yes);
        let is_unsure = any(&|row| row.escalation.decision() == Decision::Unknown);
        let is_iam = search.is_iam()
            || (search.query.is_username() && any(&|it| it.identity.iam().is_some()));
        let is_pod = search.query.text.starts_with(SERVICE_ACCOUNT);
        let is_settled = self.need == Need::Access && is_admin_by_entries(search, routes);

        let providers = cluster.oidc_providers.items();
        let has_unexplained_name =
            routes.entrants().iter().any(|it| it.via == Entrance::PossiblyOidc);
        let may_be_oidc = !is_iam
            && providers
                .map_or(has_unexplained_name || access.rbac.is_none(), |all| !all.is_empty());
        let may_be_creator = !is_admin
            && (search.reach.contains_key(&cluster.arn.account) || !search.is_name_known && !is_in);
        let reads_rows = access.mode.uses_aws_auth() && !is_settled;
        let may_be_in = is_in || access.complete().is_err() || !is_iam;
        let is_node = any(&|row| row.purpose == Purpose::Node);
        let is_undecided = |row: &AccessRow| {
            let mapped = row.identity.iam().and_then(|who| access.get(&who.key()));
            mapped.is_some_and(|who| who.existence == Existence::Undecided)
        };
        let sources = [
            (Source::Cluster, true),
            (Source::AccessEntries, true),
            (Source::AwsAuth, reads_rows),
            (Source::AuditLog, reads_rows),
            (Source::Rbac, may_be_in && !is_settled),
            (Source::NodeGroups, is_node),
            (Source::FargateProfiles, is_node),
            (
                Source::Capabilities,
                any(&|row| row.grant.policies.iter().any(AccessPolicy::is_for_capability)),
            ),
            (Source::OidcProviders, may_be_oidc),
            (Source::PodIdentities, is_pod || (is_in && !is_admin)),
            (Source::SignIns, is_in || may_be_creator || access.complete().is_err()),
            (Source::Iam, is_unsure || any(&is_undecided) || picked.doubt.is_some()),
        ];

        self.add_accounts(search, picked, routes);
        self.entered.extend(is_in.then(|| cluster.arn.clone()));
        self.may_be_outside_iam |= may_be_oidc || is_pod;
        self.may_gain_more |= is_in && !is_admin;
        Concerns {
            sources: sources.into_iter().filter(|(_, it)| *it).map(|(source, _)| source).collect(),
            may_be_creator,
            may_be_oidc,
            may_have_route: !is_admin && !search.query.is_username(),
        }
    }

    fn add_accounts(&mut self, search: &PrincipalSearch<'_>, picked: &Picked, routes: Routes<'_>) {
        let unread_policies = |kind| match kind {
            LimitKind::PoliciesUnread(account) => Some(account),
            _ => None,
        };
        let on_the_way = routes.limits().filter_map(|limit| unread_policies(limit.kind));
        self.accounts.extend(on_the_way.filter(|account| search.may_have_role_in(*account)));
        for row in picked.all() {
            self.accounts.extend(row.identity.iam().map(|who| who.account));
            if row.escalation.decision() == Decision::Unknown {
                let limits = routes.limits_to_admin();
                self.accounts.extend(limits.filter_map(|limit| unread_policies(limit.kind)));
            }
            // An SCP can only refuse a call to IAM, STS or EKS.
            if row.escalation.route().is_some_and(|route| route.lacks_scps)
                || row.visit.is_some()
                || row.is_assumed && row.assumers().any(|it| !it.conditions().is_empty())
            {
                self.shared.insert(Source::ControlPolicies);
            }
            for unknown in row.assumers().filter(|it| it.kind == AssumerKind::Unknown) {
                self.accounts.insert(unknown.role().account);
                if unknown.role().is_of_identity_center() {
                    self.shared.insert(Source::IdentityCenter);
                }
            }
        }
    }

    /// Returns the gaps outside the clusters that could change the answer.
    pub(super) fn fleet_gaps(
        &self,
        search: &PrincipalSearch<'_>,
        selected: &Selected<'_>,
        fleet: &Snapshot,
    ) -> Vec<Gap> {
        let query = search.query;
        let mut accounts = self.accounts.clone();
        accounts.extend(search.reach.keys());
        accounts.extend(search.unknown.iter().map(|unknown| unknown.role().account));
        let may_be_person = !search.is_iam() && query.may_be_person();
        let is_nameless = may_be_person && !search.is_name_known && !search.is_username_known;
        let selection: BTreeSet<_> = selected.gaps.iter().collect();
        let relevant = |gap: Gap| {
            let is_selected = selection.contains(&gap);
            let is_involved = gap.account.is_some_and(|id| accounts.contains(&id));
            let matters = match gap.source {
                Source::Iam => is_involved || (is_nameless && is_selected),
                Source::IdentityPolicies => is_involved,
                Source::IdentityCenter => may_be_person || self.shared.contains(&gap.source),
                Source::ControlPolicies => self.shared.contains(&gap.source),
                // This account hides no selected cluster, but its IAM is unread too.
                Source::Account if is_involved && !is_selected => {
                    return Some(Gap { essential: false, ..gap });
                }
                // An unread account or Region may hold a cluster that maps anyone.
                _ => is_selected,
            };
            matters.then_some(gap)
        };
        fleet.fleet_gaps().into_iter().filter_map(relevant).collect()
    }
}

/// Whether each role that the principal can act as is admin by its access entry. Neither aws-auth
/// nor RBAC can then add or take away anything.
fn is_admin_by_entries(search: &PrincipalSearch<'_>, routes: Routes<'_>) -> bool {
    let is_admin = |role: &Principal| {
        let own = routes.access.get(&role.key()).and_then(|who| who.effective.as_ref());
        own.is_some_and(|own| own.via == Via::AccessEntry && own.grant.is_admin_outright())
    };
    search.is_iam() && !search.reach.is_empty() && search.reach.values().flatten().all(is_admin)
}
