//! Builds the entrants that sign in through IAM, each with the reasons for its access.

use super::{Entrance, Entrant, Identity};
use crate::access::{
    Access, Admin, Effective, Existence, Grant, LastUse, PrincipalAccess, Purpose, StandardGrant,
    Via, caller_of,
};
use crate::model::{AccessPolicy, Cluster, LastSignIn, Principal};
use crate::parse::aws_auth::{AwsAuth, Problem, Row};

#[derive(Clone, Copy)]
pub(super) struct IamEntrants<'a> {
    pub cluster: &'a Cluster,
    pub access: &'a Access,
}

impl IamEntrants<'_> {
    /// Builds the entrant of a mapped principal.
    pub(super) fn named(self, who: &PrincipalAccess) -> Entrant {
        let Some(effective) = &who.effective else {
            let (via, grant) = who.configured();
            let entrant = shut_out(&who.principal, via, grant, who.why_no_access());
            return Entrant { purpose: who.purpose, ..entrant };
        };
        let mut entrant = self.working(&who.principal, &who.existence, effective.clone());
        entrant.purpose = who.purpose;
        entrant.standard = who.standard.or_else(|| self.standard(&who.principal, &entrant));
        entrant.reasons.extend(match (effective.via, who.row_grant()) {
            (Via::AccessEntry, Some(row)) => Some(format!("overrides its aws-auth row: {row}")),
            (Via::AwsAuth | Via::MapAccounts, _) if who.entry.is_some() => {
                Some("probably applies because its access entry is stale".to_owned())
            }
            _ => None,
        });
        entrant
    }

    /// Builds the entrant of a caller that only `mapAccounts` admits.
    pub(super) fn unnamed(self, caller: &Principal) -> Entrant {
        self.working(caller, &Existence::Unknown, self.access.unnamed(caller))
    }

    pub(super) fn whole_account(self, anyone: Principal) -> Entrant {
        let entrant = self.unnamed(&anyone);
        Entrant { identity: Identity::Account(anyone), last_use: LastUse::Unknown, ..entrant }
    }

    /// Builds the entrant of a caller from its last sign-in. The log shows the username and groups,
    /// but no access policies.
    pub(super) fn seen(self, last: &LastSignIn, why: &str, works: bool) -> Entrant {
        let mut effective =
            Effective::new(&last.caller, Via::AwsAuth, last.grant(), self.access.rbac.as_ref());
        if self.cluster.entries.items().is_err() {
            effective.admin = effective.admin.max(Admin::Unknown);
        }
        let mut entrant = if works {
            self.working(&last.caller, &Existence::Unknown, effective)
        } else {
            mapped(&last.caller, Via::AwsAuth, last.grant())
        };
        entrant.standard = self.standard(&last.caller, &entrant);
        let seen = format!("seen in the authenticator's log with {}", entrant.grant);
        Entrant {
            via: Entrance::Log,
            reasons: vec![seen, why.to_owned()],
            last_use: LastUse::At(last.at),
            ..entrant
        }
    }

    /// Lists the aws-auth rows whose ARN can match no caller, unless the principal has another
    /// mapping.
    pub(super) fn unmatched_rows(self) -> Vec<Entrant> {
        let access = self.access;
        let unmatched = |row: &Row| {
            let named: Principal = row.arn.parse().ok()?;
            let why = match caller_of(row) {
                _ if access.is_out_of_reach(&named) => "the cluster is in another partition",
                None => "a role's ARN in aws-auth must not have a path",
                Some(_) => return None,
            };
            (access.complete().is_ok() && access.get(&named.key()).is_none())
                .then(|| shut_out(&named, Via::AwsAuth, row.into(), why))
        };
        access.live_aws_auth().into_iter().flat_map(AwsAuth::rows).filter_map(unmatched).collect()
    }

    /// Lists the aws-auth rows that do not load, each with the access that it would give once
    /// repaired.
    pub(super) fn lost_rows(self) -> Vec<Entrant> {
        let lost = |problem: &Problem, row: &Row| {
            let named: Principal = row.arn.parse().ok()?;
            let why = format!(
                "its row in {} does not load; once that is repaired, it gives this access",
                problem.data_key
            );
            let mut entrant = shut_out(&named, Via::AwsAuth, row.into(), &why);
            entrant.reasons.push(problem.message.clone());
            // An entry would override the repaired row.
            (!self.access.has_entry(&named.key())).then_some(entrant)
        };
        let problems = self.access.hidden_rows();
        problems
            .flat_map(|problem| problem.lost.iter().filter_map(|row| lost(problem, row)))
            .collect()
    }

    fn working(self, principal: &Principal, existence: &Existence, own: Effective) -> Entrant {
        let log = self.cluster.sign_in_log();
        let last_use = log.map(|log| log.last_use(principal, existence, &own.grant.username));
        let entrant = mapped(principal, own.via, own.grant.clone());
        Entrant {
            works: true,
            last_use: last_use.unwrap_or(LastUse::Unknown),
            effective: Some(own),
            ..entrant
        }
    }

    /// Recognises a standard grant by its shape, for a role that EKS does not list as its own.
    fn standard(self, principal: &Principal, entrant: &Entrant) -> Option<StandardGrant> {
        let grant = &entrant.grant;
        if entrant.purpose == Purpose::Node {
            Some(StandardGrant::Node)
        } else if self.access.is_like_auditors(principal, grant) {
            Some(StandardGrant::Auditor)
        } else {
            (self.cluster.capability_roles.items().is_err()
                && grant.policies.iter().any(AccessPolicy::is_for_capability))
            .then_some(StandardGrant::Capability)
        }
    }
}

/// Builds an entrant that shows what the mapping says, and has no access yet.
fn mapped(principal: &Principal, via: Via, grant: Grant) -> Entrant {
    let reason = format!("{via}: {grant}");
    Entrant::new(Identity::Iam(principal.clone()), Entrance::Mapping(via), grant, reason)
}

fn shut_out(principal: &Principal, via: Via, grant: Grant, why: &str) -> Entrant {
    let mut entrant = mapped(principal, via, grant);
    entrant.reasons.push(format!("lets nobody in: {why}"));
    entrant
}
