//! Answers whether a principal has a route to admin. Every search starts in this file.

use std::sync::{Arc, OnceLock};

use super::irsa::{Irsa, IrsaRole};
use super::service_accounts::ServiceAccountNames;
use super::steps::StepFinder;
use super::{Escalation, Route};
use crate::access::memo::Memo;
use crate::access::permissions::Granted;
use crate::access::trust::{Hop, TrustIndex};
use crate::access::{Access, Effective, Grant, RbacIndex};
use crate::model::{Cluster, Principal};

/// The routes to admin in one cluster.
#[derive(Clone, Copy)]
pub(crate) struct Routes<'a> {
    pub(in crate::access) cluster: &'a Cluster,
    pub(in crate::access) access: &'a Access,
    pub(in crate::access) trust: &'a TrustIndex<'a>,
    cache: &'a RouteCache,
}

/// What the searches in one cluster have found so far.
#[derive(Default)]
pub(in crate::access) struct RouteCache {
    hops: Memo<Principal, Arc<[Arc<Hop>]>>,
    service_accounts: OnceLock<ServiceAccountNames>,
    irsa: OnceLock<Option<Irsa>>,
    /// The result of each search. The key is enough because, in one cluster, a principal and its
    /// grant decide which bindings apply.
    escalations: Memo<(View, Principal, Grant), Escalation>,
}

/// Which steps a search may take.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum View {
    WithIrsa,
    InKubernetes,
    InApiMode,
}

impl<'a> Routes<'a> {
    pub(in crate::access) fn new(
        cluster: &'a Cluster,
        access: &'a Access,
        trust: &'a TrustIndex<'a>,
        cache: &'a RouteCache,
    ) -> Self {
        Self { cluster, access, trust, cache }
    }

    /// Finds the best route, which may pass through a mapped role that a pod can assume. Use this
    /// to say what a principal can do today.
    pub(crate) fn with_irsa(self, principal: &Principal, effective: &Effective) -> Escalation {
        let view = if self.irsa().is_some() { View::WithIrsa } else { View::InKubernetes };
        self.search(view, principal, effective)
    }

    /// Finds the best route that needs no IAM role. Use this to compare scans, because a route
    /// through IRSA would come and go with the accounts that each scan can read.
    pub(crate) fn in_kubernetes(self, principal: &Principal, effective: &Effective) -> Escalation {
        self.search(View::InKubernetes, principal, effective)
    }

    /// Finds the best route inside Kubernetes that would remain after a switch to `API` mode.
    pub(crate) fn in_api_mode(self, principal: &Principal, effective: &Effective) -> Escalation {
        self.search(View::InApiMode, principal, effective)
    }

    /// Finds the shortest certain route inside Kubernetes to admin, or to a wanted permission.
    pub(in crate::access) fn to_permission(
        self,
        effective: &Effective,
        is_wanted: &dyn Fn(&Granted<'_>) -> bool,
    ) -> Option<Route> {
        self.step_finder(View::InKubernetes).route_to(effective, is_wanted)
    }

    /// Returns a mapped role, then each role that leads to it, nearest first.
    pub(crate) fn behind(self, mapped: &Principal) -> Arc<[Arc<Hop>]> {
        self.cache.hops.get(mapped, || self.trust.behind(mapped).into())
    }

    fn search(self, view: View, principal: &Principal, effective: &Effective) -> Escalation {
        if effective.is_admin() {
            return Escalation::Admin;
        }
        let key = (view, principal.clone(), effective.grant.clone());
        self.cache.escalations.get(&key, || self.step_finder(view).best_route(effective))
    }

    fn step_finder(self, view: View) -> StepFinder<'a> {
        let irsa = if view == View::WithIrsa { self.irsa() } else { None };
        let is_aws_auth_live = view != View::InApiMode && self.access.mode.uses_aws_auth();
        StepFinder {
            rbac: self.access.rbac.as_ref(),
            aws_auth_exists: is_aws_auth_live.then_some(self.access.aws_auth_exists),
            service_accounts: irsa.map_or(self.service_accounts(), |irsa| &irsa.service_accounts),
            irsa: irsa.map(|irsa| (irsa, self.trust)),
        }
    }

    fn service_accounts(self) -> &'a ServiceAccountNames {
        let rbac = self.access.rbac.as_ref();
        self.cache.service_accounts.get_or_init(|| ServiceAccountNames::bound_in(rbac))
    }

    /// `None` if the cluster's pods can assume no mapped role.
    fn irsa(self) -> Option<&'a Irsa> {
        let find = || {
            let issuer = self.cluster.oidc_issuer()?;
            let mut roles = Vec::new();
            for (who, _) in self.access.working() {
                let hops = self.behind(&who.principal);
                roles.extend(
                    hops.iter().filter_map(|hop| IrsaRole::new(hop, who, issuer, self.trust)),
                );
            }
            (!roles.is_empty()).then(|| Irsa::new(issuer, roles, self.service_accounts()))
        };
        self.cache.irsa.get_or_init(find).as_ref()
    }
}

/// Finds the best route in a cluster that is in `API` mode and has no bindings of its own yet.
pub(in crate::access) fn route_in_new_cluster(effective: &Effective) -> Escalation {
    let rbac = Some(&RbacIndex::default());
    let service_accounts = &ServiceAccountNames::bound_in(rbac);
    StepFinder { rbac, aws_auth_exists: None, service_accounts, irsa: None }.best_route(effective)
}
