//! Holds everything that is worked out about one cluster, so that all its readers agree.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::escalation::RouteCache;
use super::listing::{self, AccessRow, ClusterPrincipals};
use super::trust::{TrustIndex, TrustUnknown};
use super::{Access, Assumed, Routes};
use crate::model::{Cause, Cluster, Gap, Source, Unread};

/// One cluster, with its access, its routes to admin and its principals. The routes and the
/// principals are worked out when they are first needed, and then kept.
///
/// To ask "what if", change a clone of the [`Cluster`] and analyse that.
pub(crate) struct ClusterAnalysis<'a> {
    pub trust: &'a TrustIndex<'a>,
    cluster: Cow<'a, Cluster>,
    access: Cow<'a, Access>,
    routes: RouteCache,
    rows: OnceLock<Vec<AccessRow>>,
}

impl<'a> ClusterAnalysis<'a> {
    /// Fails only if the cluster's mode is unknown.
    pub(crate) fn new(cluster: &'a Cluster, trust: &'a TrustIndex<'a>) -> Result<Self, Unread> {
        let access = Access::resolve(cluster, trust.fleet)?;
        Ok(Self::with_access(Cow::Borrowed(cluster), Cow::Owned(access), trust))
    }

    /// Takes access that the caller has resolved, perhaps under its own assumptions about IAM.
    pub(crate) fn with_access(
        cluster: Cow<'a, Cluster>,
        access: Cow<'a, Access>,
        trust: &'a TrustIndex<'a>,
    ) -> Self {
        Self { trust, cluster, access, routes: RouteCache::default(), rows: OnceLock::new() }
    }

    /// Analyses the same cluster again, with `assumed` in place of what IAM says about those
    /// principals. Returns `None` if nothing is assumed.
    pub(crate) fn assuming(&self, assumed: &Assumed) -> Option<ClusterAnalysis<'_>> {
        (!assumed.is_empty()).then(|| {
            let access = self.access.assuming(assumed, &self.cluster, self.trust.fleet);
            ClusterAnalysis::with_access(
                Cow::Borrowed(self.cluster()),
                Cow::Owned(access),
                self.trust,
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
        Routes::new(&self.cluster, &self.access, self.trust, &self.routes)
    }

    /// Lists everyone who can get in.
    pub(crate) fn principals(&self) -> ClusterPrincipals<'_> {
        ClusterPrincipals::new(self.rows(), self.routes())
    }

    /// Lists every mapping, including those that let nobody in.
    pub(super) fn rows(&self) -> &[AccessRow] {
        self.rows.get_or_init(|| listing::rows(self.routes()))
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
        let iam = self.undecided_existence().or_else(|| self.unclear_trust_policy());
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

    /// Names the first trust policy behind a mapped role that is not understood.
    fn unclear_trust_policy(&self) -> Option<Unread> {
        self.access.working().find_map(|(who, _)| {
            self.routes().behind(&who.principal).iter().find_map(|hop| {
                let Err(why @ TrustUnknown::NotUnderstood(_)) = hop.trustees() else { return None };
                let cause = format!("who can assume {} is unknown, since {why}", hop.role);
                let fix = "Review that policy yourself, and upgrade eks-access-auditor.";
                Some(Unread::new(Cause::Failed, cause, fix))
            })
        })
    }
}
