//! Findings about who is behind a mapped role.

use super::{FindingBuilder, RuleContext};
use crate::access::trust::{Hop, Trust, Trustee};
use crate::access::{Effective, PrincipalAccess};
use crate::model::{AccountId, Confidence, Evidence, Principal, Source};

/// A trustee that a rule objects to.
pub(crate) struct Objection {
    /// Who gets in, such as "any branch".
    pub who: String,
    pub confidence: Confidence,
}

impl RuleContext<'_> {
    /// How sure it is that an account is external. `None` if it is not, or if that is unknown.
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

    /// Whether whoever holds this access surely has, or can take, full control.
    pub(crate) fn leads_to_admin(&self, access: &Effective) -> bool {
        let escalation = self.access.routes().of(access);
        access.is_admin() || escalation.route().is_some_and(|it| it.confidence == Confidence::High)
    }

    /// One finding for all the trustees behind a role that `judge` objects to. It gets each with
    /// the role whose policy has it.
    pub(crate) fn trust_finding(
        &self,
        who: &PrincipalAccess,
        access: &Effective,
        judge: impl Fn(&Trustee, &Principal) -> Option<Objection>,
        fix: &str,
    ) -> Option<FindingBuilder> {
        let trust = Trust::new(self.fleet);
        let hops = trust.behind(&who.principal);
        let trustees =
            hops.iter().flat_map(|hop| hop.trustees.iter().flatten().map(move |it| (hop, it)));
        let found: Vec<_> =
            trustees.filter_map(|(hop, it)| Some((hop, it, judge(it, &hop.role)?))).collect();
        // The first role's own policies, which are not read, may stop the next step.
        let confidence = |hop: &Hop, objection: &Objection| {
            objection.confidence.min(if hop.conditions.is_empty() {
                Confidence::High
            } else {
                Confidence::Medium
            })
        };
        let (hop, _, worst) =
            found.iter().min_by_key(|(hop, _, it)| std::cmp::Reverse(confidence(hop, it)))?;
        let has = match (access.is_admin(), self.leads_to_admin(access)) {
            (true, _) => "is cluster admin",
            (_, true) => "can become admin",
            _ => "has access",
        };
        let through = hop.via.first().map(|role| format!(", through {role}")).unwrap_or_default();
        let evidence = found.iter().map(|(hop, trustee, _)| {
            let conditions = trustee.conditions().into_iter().chain(hop.conditions.iter().cloned());
            let parts: Vec<_> =
                [trust.name_of(trustee, &hop.role)].into_iter().chain(conditions).collect();
            Evidence::new(
                Source::Iam,
                format!("the trust policy of {} admits {}", hop.role, parts.join("; ")),
            )
        });
        let roles = found.iter().flat_map(|(hop, ..)| &hop.via).chain([&who.principal]);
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
