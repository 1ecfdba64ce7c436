//! Builds findings about who is behind a mapped role, which means who can assume it, directly or
//! through other roles.

use std::cmp::Reverse;
use std::iter::once;

use itertools::Itertools;

use super::{FindingBuilder, RuleContext};
use crate::access::graph::Hop;
use crate::access::listing::AccessRow;
use crate::access::trust::{Exposure, Trustee};
use crate::access::{Admin, Escalation, PrincipalAccess};
use crate::model::{AccountId, Confidence, Evidence, Finding, Source};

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
            || self.fleet.accounts.get(&account).is_some_and(|it| !it.is_stand_in());
        match &self.fleet.organization {
            _ if is_known => None,
            Some(reading) => {
                (!reading.value()?.members.contains(&account)).then_some(Confidence::High)
            }
            None => (!self.trusted_accounts.is_empty()).then_some(Confidence::Medium),
        }
    }

    /// Returns whether a mapped principal is admin, or can become admin.
    pub(crate) fn escalation(&self, who: &PrincipalAccess) -> &Escalation {
        self.analysis.row_of(&who.principal.key()).map_or(&Escalation::None, |row| &row.escalation)
    }

    /// Whether the finding's principal may have a route to admin that a condition leaves undecided.
    pub(crate) fn is_undecided(&self, finding: &Finding) -> bool {
        let Some(key) = finding.principal_key() else { return false };
        let rows = self.analysis.rows();
        let visitors = rows.iter().rev().take_while(|row| row.visit.is_some());
        let own = visitors.filter(|row| row.identity.iam().is_some_and(|who| who.key() == key));
        let mut own = self.analysis.row_of(&key).into_iter().chain(own);
        own.any(|row| !self.analysis.undecided(row).is_empty())
    }

    /// Returns the row's mapped principal. A visitor has none.
    pub(crate) fn mapping_of(&self, row: &AccessRow) -> Option<&PrincipalAccess> {
        self.access.get(&row.identity.iam()?.key()).filter(|_| row.visit.is_none())
    }

    /// Lists the rows of the mapped principals that can get in.
    pub(crate) fn mapped_rows(&self) -> impl Iterator<Item = &AccessRow> {
        self.access.working().filter_map(|(who, _)| self.analysis.row_of(&who.principal.key()))
    }

    /// Builds one finding for all the trustees behind a role that `judge` objects to.
    pub(crate) fn trust_finding(
        &self,
        row: &AccessRow,
        judge: impl Fn(&Trustee, &Exposure) -> Option<Objection>,
        fix: &str,
    ) -> Option<FindingBuilder> {
        let graph = self.analysis.graph;
        let mapped = self.mapping_of(row);
        let role = mapped.map(|who| &who.principal).or(row.identity.iam())?;
        let hops = self.analysis.routes().behind(role);
        let mut found = Vec::new();
        for hop in hops.iter().filter(|hop| !hop.is_administrator()) {
            for (trustee, exposure) in hop.policy.exposures() {
                found.extend(judge(trustee, exposure).map(|objection| (hop, trustee, objection)));
            }
        }
        // The route of a principal without a mapping is all the access that it has.
        let route =
            row.escalation.route().filter(|_| row.escalation.is_certain() || mapped.is_none());
        let most = route.map_or(Confidence::High, |route| route.confidence);
        let confidence =
            |hop: &Hop, objection: &Objection| objection.confidence.min(hop.confidence()).min(most);
        let (hop, _, worst) =
            found.iter().min_by_key(|(hop, _, objection)| Reverse(confidence(hop, objection)))?;
        let has = match route {
            _ if row.admin() == Admin::Yes => "is cluster admin",
            Some(_) => "can become admin",
            None => "has access",
        };
        let through = hop.via().next().map(|role| format!(", through {role}")).unwrap_or_default();
        let evidence = found.iter().map(|(hop, trustee, _)| {
            let conditions = trustee.conditions().into_iter().chain(hop.conditions());
            let admitted = once(graph.name_of(trustee, hop.role())).chain(conditions).join("; ");
            Evidence::new(
                Source::Iam,
                format!("the trust policy of {} admits {admitted}", hop.role()),
            )
        });
        let roles = once(role).chain(found.iter().flat_map(|(hop, ..)| hop.via()));
        Some(
            FindingBuilder::new(
                format!("{} {has}, and {} can assume it{through}", role.short(), worst.who),
                format!("In the trust policy of {}, {fix}", hop.role()),
            )
            .editing_trust_of(hop.role())
            .about(role)
            .confidence(confidence(hop, worst))
            .evidence(evidence)
            .evidence(mapped.into_iter().flat_map(|who| self.both_sides(who)))
            .relying_on(route)
            .fixed_in_trust_of(hop.role())
            .relying_on_trust_of(roles.cloned()),
        )
    }
}
