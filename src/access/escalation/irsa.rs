//! Finds the mapped roles that a cluster's own pods can assume through IRSA.

use super::service_accounts::ServiceAccountNames;
use crate::access::trust::{Callers, Hop, TrustIndex, Trustee};
use crate::access::{Effective, PrincipalAccess};
use crate::model::{Confidence, Principal, SERVICE_ACCOUNT};

pub(super) struct Irsa {
    issuer: String,
    pub roles: Vec<IrsaRole>,
    /// The bound service accounts, and those that the roles' trust policies name.
    pub service_accounts: ServiceAccountNames,
}

/// One way in which service accounts of the cluster can assume a mapped role.
pub(super) struct IrsaRole {
    /// The role that trusts the service accounts, then each role up to the mapped one.
    pub roles: Vec<Principal>,
    pub effective: Effective,
    trustees: Vec<Trustee>,
    /// Whether each role can certainly assume the next.
    is_certain: bool,
}

impl IrsaRole {
    /// Returns `None` unless the hop's role trusts `issuer`. The hop must lead to `mapped`.
    pub(super) fn new(
        hop: &Hop,
        mapped: &PrincipalAccess,
        issuer: &str,
        trust: &TrustIndex<'_>,
    ) -> Option<Self> {
        let has_issuer = |trustee: &&Trustee| match &trustee.callers {
            Callers::Oidc { issuer: trusted, .. } => trusted == issuer,
            _ => false,
        };
        let trustees: Vec<_> = hop.trustees().ok()?.iter().filter(has_issuer).cloned().collect();
        if trustees.is_empty() {
            return None;
        }
        Some(Self {
            roles: hop.via().chain([mapped.true_arn()]).cloned().collect(),
            effective: mapped.effective.clone()?,
            trustees,
            is_certain: hop.is_certain(trust),
        })
    }
}

impl Irsa {
    pub(super) fn new(issuer: &str, roles: Vec<IrsaRole>, bound: &ServiceAccountNames) -> Self {
        let mut service_accounts = bound.clone();
        for trustee in roles.iter().flat_map(|role| &role.trustees) {
            if let Callers::Oidc { subject, .. } = &trustee.callers {
                service_accounts.add(subject);
            }
        }
        Self { issuer: issuer.to_owned(), roles, service_accounts }
    }

    /// Lists the roles that one service account can assume, each with its position in `roles`.
    /// `namespace` and `name` may be patterns from a trust policy, and then match that same
    /// pattern.
    pub(super) fn assumable_by(
        &self,
        namespace: &str,
        name: &str,
        trust: &TrustIndex<'_>,
    ) -> Vec<(usize, &[Principal], Confidence)> {
        let subject = format!("{SERVICE_ACCOUNT}{namespace}:{name}");
        let account = Callers::Oidc { issuer: self.issuer.clone(), subject };
        let admitted = self.roles.iter().enumerate().filter_map(|(position, role)| {
            let first = role.roles.first()?;
            let trustees = role.trustees.iter();
            let admitting =
                trustees.filter_map(|trustee| trust.limited_to(trustee, account.clone(), first));
            let is_certain =
                admitting.map(|trustee| trustee.is_certain()).max()? && role.is_certain;
            let confidence = if is_certain { Confidence::High } else { Confidence::Medium };
            Some((position, &*role.roles, confidence))
        });
        admitted.collect()
    }
}
