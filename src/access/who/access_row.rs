//! One line of the answer, with its reasons.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::access::{
    Access, Admin, Effective, Grant, MASTERS, PrincipalAccess, Purpose, Via, caller_of,
};
use crate::model::{Cluster, ClusterArn, Principal, Reading};
use crate::parse::aws_auth::{AwsAuth, Problem, Row};

/// One principal's access to one cluster.
#[derive(Debug, Serialize)]
pub(crate) struct AccessRow {
    pub cluster: ClusterArn,
    /// `arn:PARTITION:iam::ACCOUNT:*` for a whole account.
    pub principal: String,
    purpose: Purpose,
    /// False for a mapping that has no effect.
    pub works: bool,
    pub via: Via,
    pub username: String,
    pub groups: Vec<String>,
    pub admin: Admin,
    /// `None` if that is as unknown as `admin`.
    can_write_aws_auth: Option<bool>,
    pub policies: Vec<String>,
    bindings: BTreeSet<String>,
    /// From the mapping to each privilege.
    pub reasons: Vec<String>,
}

impl AccessRow {
    pub(super) fn named(cluster: &Cluster, access: &Access, who: &PrincipalAccess) -> Self {
        let Some(effective) = &who.effective else {
            let (via, grant) = who.configured();
            let row = Self::no_access(cluster, &who.principal, via, &grant, who.why_no_access());
            return Self { purpose: who.purpose, ..row };
        };
        let mut access_row = Self::working(cluster, access, &who.principal, effective);
        access_row.purpose = who.purpose;
        match (effective.via, who.row_grant()) {
            (Via::AccessEntry, Some(row)) => {
                access_row.reasons.insert(1, format!("overrides its aws-auth row: {row}"));
            }
            (Via::AwsAuth | Via::MapAccounts, _) if who.entry.is_some() => {
                let reason = "probably applies because its access entry is stale";
                access_row.reasons.insert(1, reason.to_owned());
            }
            _ => {}
        }
        access_row
    }

    /// A caller that only `mapAccounts` admits.
    pub(super) fn unnamed(
        cluster: &Cluster,
        access: &Access,
        caller: &Principal,
        label: String,
    ) -> Self {
        Self { principal: label, ..Self::working(cluster, access, caller, &access.unnamed(caller)) }
    }

    /// The rows that name a principal in a way that no caller matches, unless it gets in otherwise.
    pub(super) fn unmatched_rows(
        cluster: &Cluster,
        access: &Access,
        is_asked_for: impl Fn(&Principal) -> bool,
    ) -> Vec<Self> {
        let unmatched = |row: &Row| {
            let named: Principal = row.arn.parse().ok().filter(&is_asked_for)?;
            let why = match caller_of(row) {
                _ if access.is_out_of_reach(&named) => "the cluster is in another partition",
                None => "a role's ARN in aws-auth must not have a path",
                Some(_) => return None,
            };
            (access.complete().is_ok() && access.get(&named.key()).is_none())
                .then(|| Self::no_access(cluster, &named, Via::AwsAuth, &row.into(), why))
        };
        access.live_aws_auth().into_iter().flat_map(AwsAuth::rows).filter_map(unmatched).collect()
    }

    /// The rows that are written but do not load, each with what a repair would give.
    pub(super) fn lost_rows(
        cluster: &Cluster,
        access: &Access,
        is_asked_for: impl Fn(&Principal) -> bool,
    ) -> Vec<Self> {
        let lost = |problem: &Problem, row: &Row| {
            let named: Principal = row.arn.parse().ok().filter(&is_asked_for)?;
            let why = format!(
                "its row in {} does not load; once that is repaired, it gives this access",
                problem.data_key
            );
            let mut access_row = Self::no_access(cluster, &named, Via::AwsAuth, &row.into(), &why);
            access_row.reasons.push(problem.message.clone());
            // An entry would override the repaired row.
            (!access.has_entry(&named.key())).then_some(access_row)
        };
        access
            .hidden_rows()
            .flat_map(|problem| problem.lost.iter().filter_map(|row| lost(problem, row)))
            .collect()
    }

    fn no_access(
        cluster: &Cluster,
        principal: &Principal,
        via: Via,
        grant: &Grant,
        why: &str,
    ) -> Self {
        let mut access_row = Self::configured(cluster, principal, via, grant);
        access_row.reasons.push(format!("lets nobody in: {why}"));
        access_row
    }

    /// What the mapping says, before it is known to grant anything.
    fn configured(cluster: &Cluster, principal: &Principal, via: Via, grant: &Grant) -> Self {
        Self {
            cluster: cluster.arn.clone(),
            principal: principal.to_string(),
            purpose: if grant.is_for_nodes() { Purpose::Node } else { Purpose::People },
            works: false,
            via,
            username: grant.username.clone(),
            groups: grant.groups.iter().cloned().collect(),
            admin: Admin::No,
            can_write_aws_auth: Some(false),
            policies: grant.policies.iter().map(ToString::to_string).collect(),
            bindings: BTreeSet::new(),
            reasons: vec![format!("{via}: {grant}")],
        }
    }

    fn working(
        cluster: &Cluster,
        access: &Access,
        principal: &Principal,
        effective: &Effective,
    ) -> Self {
        let Effective { via, grant, bindings, admin } = effective;
        let mut access_row = Self::configured(cluster, principal, *via, grant);
        let reasons = &mut access_row.reasons;
        if grant.groups.contains(MASTERS) {
            reasons.push(format!("the group {MASTERS} may do anything"));
        }
        reasons.extend(grant.unknowns(principal));
        // Kubernetes' own bindings for every signed-in user would hide the ones that matter.
        let relevant = bindings
            .iter()
            .filter(|bound| !bound.is_default_discovery() && !bound.is_for_masters());
        reasons.extend(relevant.map(ToString::to_string));
        if access.rbac.is_none() {
            reasons.push("RBAC could not be read, and may grant more".to_owned());
        }
        let exists = !matches!(cluster.aws_auth, Reading::Absent { .. });
        let writes = !effective.aws_auth_write_reasons(exists).is_empty();
        if writes && !effective.is_admin() && access.mode.uses_aws_auth() {
            reasons.push("can rewrite aws-auth, and so become admin".to_owned());
        }
        Self {
            works: true,
            admin: *admin,
            can_write_aws_auth: match admin {
                Admin::Unknown if !writes => None,
                _ => Some(writes || effective.is_admin()),
            },
            bindings: bindings.iter().map(|bound| bound.binding.to_string()).collect(),
            ..access_row
        }
    }
}
