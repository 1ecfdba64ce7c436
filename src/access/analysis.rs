//! Holds everything that is worked out about one cluster, so that all its readers agree.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::graph::{Graph, LimitKind, RouteCache};
use super::listing::{self, AccessRow, ClusterPrincipals};
use super::{Access, Admin, Assumed, Entrance, Escalation, PrincipalAccess, Routes};
use crate::model::{Cause, Cluster, Gap, Principal, PrincipalKey, Source, Unread};

/// One cluster, with its access, its routes to admin and its principals. The routes and the
/// principals are worked out when they are first needed, and then kept.
///
/// To ask "what if", change a clone of the [`Cluster`] and analyse that.
pub(crate) struct ClusterAnalysis<'a> {
    pub graph: &'a Graph<'a>,
    cluster: Cow<'a, Cluster>,
    access: Cow<'a, Access>,
    routes: RouteCache,
    rows: OnceLock<Vec<AccessRow>>,
}

impl<'a> ClusterAnalysis<'a> {
    /// Fails only if the cluster's mode is unknown.
    pub(crate) fn new(cluster: &'a Cluster, graph: &'a Graph<'a>) -> Result<Self, Unread> {
        let access = Access::resolve(cluster, graph.fleet)?;
        Ok(Self::with_access(Cow::Borrowed(cluster), Cow::Owned(access), graph))
    }

    /// Takes access that the caller has resolved, perhaps under its own assumptions about IAM.
    pub(crate) fn with_access(
        cluster: Cow<'a, Cluster>,
        access: Cow<'a, Access>,
        graph: &'a Graph<'a>,
    ) -> Self {
        Self { graph, cluster, access, routes: RouteCache::default(), rows: OnceLock::new() }
    }

    /// Analyses the same cluster again, with `assumed` in place of what IAM says about those
    /// principals. Returns `None` if nothing is assumed.
    pub(crate) fn assuming(&self, assumed: &Assumed) -> Option<ClusterAnalysis<'_>> {
        (!assumed.is_empty()).then(|| {
            let access = self.access.assuming(assumed, &self.cluster, self.graph.fleet);
            ClusterAnalysis::with_access(
                Cow::Borrowed(self.cluster()),
                Cow::Owned(access),
                self.graph,
            )
        })
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub(crate) fn access(&self) -> &Access {
        &self.access
    }

    pub(crate) fn routes(&self) -> Routes<'_> {
        Routes::new(&self.cluster, &self.access, self.graph, &self.routes)
    }

    /// Lists everyone who can get in.
    pub(crate) fn principals(&self) -> ClusterPrincipals<'_> {
        ClusterPrincipals::new(self.rows(), self.routes())
    }

    /// Lists everyone who can get in, and every mapping that lets nobody in.
    pub(crate) fn rows(&self) -> &[AccessRow] {
        self.rows.get_or_init(|| listing::rows(self.routes()))
    }

    /// Returns the row of a mapped principal. Those rows come first, in the order of their keys.
    pub(crate) fn row_of(&self, mapped: &PrincipalKey) -> Option<&AccessRow> {
        let rows = &self.rows()[..self.access.principals().len()];
        let key = |row: &AccessRow| row.identity.iam().map(Principal::key);
        rows.get(rows.binary_search_by_key(&Some(mapped.clone()), key).ok()?)
    }

    /// Whether a person or pipeline with an IAM identity is admin. A role that nobody can assume
    /// does not count, and neither does the hidden creator of a `CONFIG_MAP` cluster.
    pub(crate) fn has_usable_admin(&self) -> Admin {
        self.access.has_admin_among(|who| !self.graph.admits_nobody(&who.principal))
    }

    /// Whether an admin that `counts` can take over from one that is to be removed. An Identity
    /// Center role cannot while no enabled person is assigned to it.
    pub(crate) fn has_spare_admin(&self, counts: impl Fn(&PrincipalAccess) -> bool) -> Admin {
        let is_unassigned =
            |role: &Principal| self.graph.fleet.people().is_some_and(|it| it.is_unassigned(role));
        self.access.has_admin_among(|who| {
            counts(who)
                && !self.graph.admits_nobody(&who.principal)
                && !is_unassigned(&who.principal)
        })
    }

    /// Describes the undecided conditions on which the row's route to admin depends.
    pub(crate) fn undecided(&self, row: &AccessRow) -> Vec<String> {
        let is_unknown = matches!(row.escalation, Escalation::Unknown(_));
        if is_unknown { self.routes().undecided(row) } else { Vec::new() }
    }

    /// Returns a gap for each source that was not read, or that was read but cannot be used.
    pub(crate) fn gaps(&self) -> Vec<Gap> {
        let cluster = self.cluster();
        let mut gaps = cluster.gaps();
        if let Err(unread) = &self.access.aws_auth
            && cluster.aws_auth.live().is_ok()
        {
            let gap = Gap::in_cluster(&cluster.arn, Source::AwsAuth, unread);
            gaps.push(Gap { essential: self.access.mode.uses_aws_auth(), ..gap });
        }
        let mut limits = self.routes().limits();
        if let Some(limit) = limits.find(|limit| limit.kind == LimitKind::AssociationsNotListed)
            && gaps.iter().all(|gap| gap.source != Source::PodIdentities)
        {
            let fix = "Take the snapshot again with this release.";
            let why = Unread::new(Cause::Skipped, &limit.cause, fix);
            gaps.push(Gap::in_cluster(&cluster.arn, Source::PodIdentities, &why));
        }
        let iam = (self.undecided_existence())
            .or_else(|| self.limit_of_search())
            .or_else(|| self.undecided_route());
        gaps.extend(iam.map(|why| Gap::in_cluster(&cluster.arn, Source::Iam, &why)));
        gaps
    }

    fn undecided_existence(&self) -> Option<Unread> {
        let cause = format!(
            "the mapping of {} or its IAM identity may have changed between the two readings",
            self.access.undecided().next()?.principal
        );
        Some(Unread::new(Cause::Stale, cause, "Scan that account and this cluster in one run."))
    }

    fn limit_of_search(&self) -> Option<Unread> {
        self.routes().limits().find_map(|limit| {
            let (kind, fix) = match limit.kind {
                LimitKind::TrustNotUnderstood => {
                    (Cause::Failed, "Review that policy yourself, and upgrade eks-access-auditor.")
                }
                LimitKind::ClusterNotScanned | LimitKind::AccountsNotListed => (
                    Cause::Undecided,
                    "Audit a snapshot of the whole fleet, which has what this run lacks.",
                ),
                LimitKind::AssociationsNotListed
                | LimitKind::Unread
                | LimitKind::PoliciesUnread(_)
                | LimitKind::ProvidersUnread => return None,
            };
            Some(Unread::new(kind, &limit.cause, fix))
        })
    }

    fn undecided_route(&self) -> Option<Unread> {
        self.rows().iter().filter(|row| row.via != Entrance::Administrator).find_map(|row| {
            let conditions = self.undecided(row);
            let cause = format!(
                "whether {} can become admin was not decided; {}",
                row.identity.short(),
                conditions.first()?
            );
            let fix = "Check that condition yourself. If the principal is not meant to be admin, \
                       take it out of the policy that has the condition.";
            Some(Unread::new(Cause::Undecided, cause, fix))
        })
    }
}
