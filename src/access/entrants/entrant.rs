//! Describes one identity's own access to a cluster, before any step that gives it more.

use std::fmt;

use super::Identity;
use crate::access::bindings::Bindings;
use crate::access::{Admin, Effective, Grant, LastUse, Purpose, RbacIndex, StandardGrant, Via};
use crate::model::{Principal, RbacSubject};

/// How an identity gets in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entrance {
    Mapping(Via),
    /// Only the authenticator's log shows the principal.
    Log,
    Oidc,
    /// RBAC binds a name that no mapping gives, and the OIDC providers were not read.
    PossiblyOidc,
    Anonymous,
    /// The identity can run a pod in another cluster, and that pod can assume a mapped role.
    OtherCluster,
    /// Its IAM permissions let it grant itself access, or take over a principal that has some.
    IamPermission,
    /// The same, for an administrator of an account.
    Administrator,
}

#[derive(Debug, Clone)]
pub(crate) struct Entrant {
    pub identity: Identity,
    pub via: Entrance,
    pub purpose: Purpose,
    /// False for a mapping or binding that lets nobody in.
    pub works: bool,
    pub grant: Grant,
    /// `None` if the identity has no access of its own.
    pub effective: Option<Effective>,
    /// The kind of standard grant that the identity may have. Unlike
    /// [`crate::access::PrincipalAccess::standard`], this includes self-managed nodes and another
    /// deployment's auditor.
    pub standard: Option<StandardGrant>,
    /// How the identity gets in, or why it does not.
    pub reasons: Vec<String>,
    pub last_use: LastUse,
    /// Whether the log shows that the identity created the cluster.
    pub is_creator: bool,
}

impl Entrant {
    /// Returns an entrant that has no access yet.
    pub(in crate::access) fn new(
        identity: Identity,
        via: Entrance,
        grant: Grant,
        reason: String,
    ) -> Self {
        Self {
            identity,
            via,
            purpose: if grant.is_for_nodes() { Purpose::Node } else { Purpose::People },
            works: false,
            grant,
            effective: None,
            standard: None,
            reasons: vec![reason],
            last_use: LastUse::Unknown,
            is_creator: false,
        }
    }

    /// Returns an entrant that signs in without IAM, and has the bindings of these subjects.
    pub(super) fn of_subjects(
        identity: Identity,
        via: Entrance,
        subjects: &[RbacSubject],
        rbac: &RbacIndex,
        reason: String,
    ) -> Self {
        let mut grant = Grant::default();
        let mut bindings = Bindings::default();
        for subject in subjects {
            match subject {
                RbacSubject::User(name) => grant.username.clone_from(name),
                RbacSubject::Group(name) => _ = grant.groups.insert(name.clone()),
            }
            bindings.subjects.extend(rbac.bindings_of(subject));
        }
        let effective = Effective {
            via: Via::AwsAuth,
            grant: grant.clone(),
            admin: bindings.is_admin(),
            bindings,
            is_service_account: false,
        };
        Self { works: true, effective: Some(effective), ..Self::new(identity, via, grant, reason) }
    }

    pub(crate) fn admin(&self) -> Admin {
        self.effective.as_ref().map_or(Admin::No, |effective| effective.admin)
    }

    pub(crate) fn is_of(&self, principal: &Principal) -> bool {
        self.identity.iam().is_some_and(|own| own.key() == principal.key())
    }

    /// Returns the access that the identity is judged by, which leaves out what AWS or `onboard`
    /// gives to every such role. Returns `None` if nothing is left to judge.
    pub(in crate::access) fn beyond_standard(&self) -> Option<Effective> {
        let effective = self.effective.as_ref()?;
        // AWS creates a service-linked role's entry, and the bindings of its username and groups.
        let is_by_aws = self.standard == Some(StandardGrant::ServiceLinked)
            && self.via == Entrance::Mapping(Via::AccessEntry);
        (effective.is_admin() || !is_by_aws).then(|| effective.without_policies_of(self.standard))
    }
}

impl fmt::Display for Entrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mapping(via) => return via.fmt(f),
            Self::Log => "authenticator log",
            Self::Oidc | Self::PossiblyOidc => "OIDC provider",
            Self::Anonymous => "anonymous request",
            Self::OtherCluster => "another cluster",
            Self::IamPermission | Self::Administrator => "IAM permissions",
        })
    }
}
