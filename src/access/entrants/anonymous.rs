//! Finds what RBAC gives to requests that have no credentials.

use super::identity::{ANONYMOUS, UNAUTHENTICATED};
use super::{Entrance, Entrant, Identity};
use crate::access::permissions::{Decision, Permission, Permissions, Rules};
use crate::access::{Access, Bound};
use crate::model::{Cluster, PolicyRule, RbacSubject, is_version_before};

/// From this version of Kubernetes, EKS answers anonymous requests only on its health endpoints.
pub(crate) const REFUSED_FROM: &str = "1.32";

/// Returns `None` unless the anonymous user is bound to more than Kubernetes binds it to.
pub(super) fn entrant(cluster: &Cluster, access: &Access) -> Option<Entrant> {
    let subjects =
        [RbacSubject::User(ANONYMOUS.to_owned()), RbacSubject::Group(UNAUTHENTICATED.to_owned())];
    let reason = "a request without credentials has this username".to_owned();
    let rbac = access.rbac.as_ref()?;
    let mut entrant =
        Entrant::of_subjects(Identity::Anonymous, Entrance::Anonymous, &subjects, rbac, reason);
    let bindings = &mut entrant.effective.as_mut()?.bindings;
    bindings.retain(|bound| !is_public_information(bound));
    bindings.iter().next()?;
    if !may_admit_anonymous(cluster) {
        let why = format!("EKS refuses such requests from Kubernetes {REFUSED_FROM}");
        entrant.reasons.push(format!("lets nobody in: {why}"));
        entrant.works = false;
    }
    Some(entrant)
}

/// Whether the cluster's version lets anonymous requests reach RBAC. An unknown version may.
pub(in crate::access) fn may_admit_anonymous(cluster: &Cluster) -> bool {
    let version = cluster.details.value().and_then(|details| details.version.as_deref());
    version.is_none_or(|version| is_version_before(version, REFUSED_FROM))
}

/// Whether the binding allows no more than the default `system:public-info-viewer`.
fn is_public_information(bound: &Bound) -> bool {
    let paths = ["/healthz", "/livez", "/readyz", "/version", "/version/"];
    let default = [PolicyRule {
        verbs: vec!["get".to_owned()],
        non_resource_urls: paths.map(str::to_owned).into(),
        ..PolicyRule::default()
    }];
    let default = Permission { rules: Rules::Exactly(&default), namespace: None };
    Permissions::from(default).covers(&bound.permission().into()) == Decision::Yes
}
