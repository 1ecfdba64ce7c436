//! Builds findings about who is behind a mapped role, which means who can assume it, directly or
//! through other roles.

use std::cmp::Reverse;
use std::iter::once;

use itertools::Itertools;

use super::{FindingBuilder, RuleContext};
use crate::access::trust::{Exposure, Hop, Trustee};
use crate::access::{Effective, PrincipalAccess, Route};
use crate::model::{AccountId, Confidence, Evidence, Source};

/// A rule's objection to a trustee, which is a set of callers that a trust policy admits.
pub(crate) struct Objection {
    /// The callers who can assume the role, such as "any branch".
    pub who: String,
    pub confidence: Confidence,
}

impl RuleContext<'_> {
    /// Returns the confidence that an account is external, or `None` if the account is not external
    /// or that is unknown.
    pub(crate) fn external(&self, account: AccountId) -> Option<Confidence> {
        let is_known = account == self.cluster.arn.account
            || self.trusted_accounts.contains(&account)
            || self.fleet.accounts.contains_key(&account);
        match &self.fleet.organization {
            _ if is_known => None,
            Some(reading) => {
                (!reading.value()?.members.contains(&account)).then_some(Confidence::High)
            }
            None => (!self.trusted_accounts.is_empty()).then_some(Confidence::Medium),
        }
    }

    /// Whether the principal is certainly cluster admin, or certainly can become admin.
    pub(crate) fn leads_to_admin(&self, who: &PrincipalAccess, access: &Effective) -> bool {
        self.analysis.routes().with_irsa(&who.principal, access).is_certain()
    }

    /// Builds one finding for all the trustees behind a role that `judge` objects to.
    pub(crate) fn trust_finding(
        &self,
        who: &PrincipalAccess,
        access: &Effective,
        judge: impl Fn(&Trustee, &Exposure) -> Option<Objection>,
        fix: &str,
    ) -> Option<FindingBuilder> {
        let trust = self.analysis.trust;
        let hops = self.analysis.routes().behind(&who.principal);
        let mut found = Vec::new();
        for hop in hops.iter() {
            for (trustee, exposure) in hop.exposures() {
                found.extend(judge(trustee, exposure).map(|objection| (hop, trustee, objection)));
            }
        }
        // A step from one role to the next may be stopped by the first role's IAM permissions,
        // which the auditor does not read.
        let confidence = |hop: &Hop, objection: &Objection| {
            let limit = if hop.is_certain(trust) { Confidence::High } else { Confidence::Medium };
            objection.confidence.min(limit)
        };
        let (hop, _, worst) =
            found.iter().min_by_key(|(hop, _, objection)| Reverse(confidence(hop, objection)))?;
        let escalation = self.analysis.routes().with_irsa(&who.principal, access);
        let route = escalation.route().filter(|_| escalation.is_certain());
        let has = match route {
            _ if access.is_admin() => "is cluster admin",
            Some(_) => "can become admin",
            None => "has access",
        };
        let through = hop.via().next().map(|role| format!(", through {role}")).unwrap_or_default();
        let evidence = found.iter().map(|(hop, trustee, _)| {
            let conditions = trustee.conditions().into_iter().chain(hop.conditions(trust));
            let admitted = once(trust.name_of(trustee, &hop.role)).chain(conditions).join("; ");
            Evidence::new(
                Source::Iam,
                format!("the trust policy of {} admits {admitted}", hop.role),
            )
        });
        // The finding also depends on the trust policies of the roles along the route to admin.
        let roles = (route.into_iter().flat_map(Route::assumes))
            .chain(found.iter().flat_map(|(hop, ..)| hop.via()))
            .chain([&who.principal]);
        Some(
            FindingBuilder::new(
                format!(
                    "{} {has}, and {} can assume it{through}",
                    who.principal.short(),
                    worst.who
                ),
                format!("In the trust policy of {}, {fix}", hop.role),
            )
            .about(&who.principal)
            .confidence(confidence(hop, worst))
            .evidence(evidence)
            .evidence(self.both_sides(who))
            .relying_on_trust_of(roles.cloned()),
        )
    }
}
