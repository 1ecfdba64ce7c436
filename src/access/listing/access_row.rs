//! Defines one row of a cluster's listing, and builds it with the reasons for its access.

use std::collections::BTreeSet;

use crate::access::trust::{Assumer, AssumerKind};
use crate::access::{
    Access, Admin, Decision, Effective, Escalation, Existence, Grant, GrantPermissions, LastUse,
    MASTERS, PrincipalAccess, Purpose, Rights, Routes, Via, caller_of,
};
use crate::model::{Cluster, ClusterArn, LastSignIn, Principal, SignInLog};
use crate::parse::aws_auth::{AwsAuth, Problem, Row};

/// One principal's access to one cluster.
#[derive(Debug, Clone)]
pub(crate) struct AccessRow {
    pub cluster: ClusterArn,
    /// The principal's ARN, or `arn:PARTITION:iam::ACCOUNT:*` for a whole account.
    pub principal: String,
    /// `None` for a whole account.
    pub identity: Option<Principal>,
    /// [`Principal::anyone_in`] the account, if the row is for a whole account.
    pub whole_account: Option<Principal>,
    pub purpose: Purpose,
    /// False for a mapping that has no effect.
    pub works: bool,
    /// `None` if only the authenticator's log shows the principal.
    pub via: Option<Via>,
    pub grant: Grant,
    pub admin: Admin,
    /// `None` if no known rule allows the write, but the principal may be admin.
    pub can_write_aws_auth: Option<bool>,
    pub bindings: BTreeSet<String>,
    /// The explanation of the access: first the mapping, then what gives each privilege.
    pub reasons: Vec<String>,
    pub escalation: Escalation,
    pub rights: Rights,
    pub last_use: LastUse,
    /// Who can assume the role, and when they last used it. This is empty until
    /// [`Self::set_assumers`] is called. Only people have a last use of their own.
    pub assumable_by: Vec<(Assumer, LastUse)>,
    /// The answer to `--can`.
    pub can: Option<Decision>,
    /// Whether the question is about someone behind this role, and not about the role.
    pub is_assumed: bool,
    pub(in crate::access) effective: Option<Effective>,
}

/// Builds the rows of one cluster.
#[derive(Clone, Copy)]
pub(super) struct RowContext<'a> {
    pub cluster: &'a Cluster,
    pub access: &'a Access,
    pub routes: Routes<'a>,
}

impl AccessRow {
    pub(crate) fn assumers(&self) -> impl Iterator<Item = &Assumer> {
        self.assumable_by.iter().map(|(assumer, _)| assumer)
    }

    /// Whether the question is about people who are assigned this role, but are all disabled in
    /// Identity Center.
    pub(crate) fn is_only_assigned(&self) -> bool {
        self.is_assumed && self.assumers().all(|assumer| assumer.can_assume == Decision::No)
    }

    /// Returns a name that is short enough to use in a sentence.
    pub(crate) fn short_name(&self) -> String {
        match (&self.identity, &self.whole_account) {
            (Some(principal), _) => principal.short(),
            (None, Some(anyone)) => format!("anyone in account {}", anyone.account),
            (None, None) => self.principal.clone(),
        }
    }

    /// Whether this is the cluster's creator. If every mapping was read, nobody else can get in
    /// without one.
    pub(super) fn is_creator(&self, access: &Access) -> bool {
        self.works && self.via.is_none() && access.complete().is_ok()
    }

    pub(super) fn is_of(&self, principal: &Principal) -> bool {
        self.identity.as_ref().is_some_and(|own| own.key() == principal.key())
    }

    pub(super) fn for_whole_account(self) -> Self {
        Self { identity: None, whole_account: self.identity, last_use: LastUse::Unknown, ..self }
    }

    pub(crate) fn set_assumers(&mut self, assumers: &[Assumer], log: Option<&SignInLog>) {
        // A person who goes on to assume another role chooses that session's name, so the log
        // identifies only those who are assigned this role directly.
        let is_direct =
            |assumer: &&Assumer| assumer.kind == AssumerKind::Person && self.is_of(&assumer.role);
        let people: Vec<_> =
            assumers.iter().filter(is_direct).map(|assumer| assumer.name.as_str()).collect();
        let own = log
            .zip(self.identity.as_ref())
            .map(|(log, role)| log.last_uses_by(role, &self.grant, &people));
        let mut own = own.into_iter().flatten();
        // If nobody used the role, nobody behind it did.
        let shared = self.last_use.none_since().map_or(LastUse::Unknown, LastUse::NoneSince);
        let with_use = |assumer: &Assumer| {
            (assumer.clone(), is_direct(&assumer).then(|| own.next()).flatten().unwrap_or(shared))
        };
        self.assumable_by = assumers.iter().map(with_use).collect();
    }
}

impl<'a> RowContext<'a> {
    pub(super) fn new(routes: Routes<'a>) -> Self {
        Self { cluster: routes.cluster, access: routes.access, routes }
    }

    /// Builds the row of a mapped principal.
    pub(super) fn named(self, who: &PrincipalAccess) -> AccessRow {
        let Some(effective) = &who.effective else {
            let (via, grant) = who.configured();
            return AccessRow {
                purpose: who.purpose,
                ..self.no_access(&who.principal, via, grant, who.why_no_access())
            };
        };
        let mut row = self.working(&who.principal, &who.existence, effective.clone());
        row.purpose = who.purpose;
        match (effective.via, who.row_grant()) {
            (Via::AccessEntry, Some(overridden)) => {
                row.reasons.insert(1, format!("overrides its aws-auth row: {overridden}"));
            }
            (Via::AwsAuth | Via::MapAccounts, _) if who.entry.is_some() => {
                row.reasons
                    .insert(1, "probably applies because its access entry is stale".to_owned());
            }
            _ => {}
        }
        row
    }

    /// Builds the row of a caller that only `mapAccounts` admits.
    pub(super) fn unnamed(self, caller: &Principal, label: Option<String>) -> AccessRow {
        let row = self.working(caller, &Existence::Unknown, self.access.unnamed(caller));
        AccessRow { principal: label.unwrap_or(row.principal.clone()), ..row }
    }

    /// Builds the row of a caller from its last sign-in. The log shows the username and groups, but
    /// no access policies.
    pub(super) fn seen(self, last: &LastSignIn, why: &str, works: bool) -> AccessRow {
        let mut effective =
            Effective::new(&last.caller, Via::AwsAuth, last.grant(), self.access.rbac.as_ref());
        let may_have_policies = self.cluster.entries.items().is_err();
        if may_have_policies {
            effective.admin = effective.admin.max(Admin::Unknown);
        }
        let mut row = if works {
            self.working(&last.caller, &Existence::Unknown, effective)
        } else {
            self.configured(&last.caller, Via::AwsAuth, last.grant())
        };
        row.reasons.splice(
            ..1,
            [format!("seen in the authenticator's log with {}", row.grant), why.to_owned()],
        );
        AccessRow { via: None, last_use: LastUse::At(last.at), ..row }
    }

    /// Lists the aws-auth rows whose ARN can match no caller, unless the principal has another
    /// mapping.
    pub(super) fn unmatched_rows(self) -> Vec<AccessRow> {
        let access = self.access;
        let unmatched = |row: &Row| {
            let named: Principal = row.arn.parse().ok()?;
            let why = match caller_of(row) {
                _ if access.is_out_of_reach(&named) => "the cluster is in another partition",
                None => "a role's ARN in aws-auth must not have a path",
                Some(_) => return None,
            };
            (access.complete().is_ok() && access.get(&named.key()).is_none())
                .then(|| self.no_access(&named, Via::AwsAuth, row.into(), why))
        };
        access.live_aws_auth().into_iter().flat_map(AwsAuth::rows).filter_map(unmatched).collect()
    }

    /// Lists the aws-auth rows that do not load, each with the access that it would give once
    /// repaired.
    pub(super) fn lost_rows(self) -> Vec<AccessRow> {
        let lost = |problem: &Problem, row: &Row| {
            let named: Principal = row.arn.parse().ok()?;
            let why = format!(
                "its row in {} does not load; once that is repaired, it gives this access",
                problem.data_key
            );
            let mut access_row = self.no_access(&named, Via::AwsAuth, row.into(), &why);
            access_row.reasons.push(problem.message.clone());
            // An entry would override the repaired row.
            (!self.access.has_entry(&named.key())).then_some(access_row)
        };
        let problems = self.access.hidden_rows();
        problems
            .flat_map(|problem| problem.lost.iter().filter_map(|row| lost(problem, row)))
            .collect()
    }

    fn no_access(self, principal: &Principal, via: Via, grant: Grant, why: &str) -> AccessRow {
        let mut row = self.configured(principal, via, grant);
        row.reasons.push(format!("lets nobody in: {why}"));
        row
    }

    /// Builds a row that shows what the mapping says, and grants nothing yet.
    fn configured(self, principal: &Principal, via: Via, grant: Grant) -> AccessRow {
        AccessRow {
            cluster: self.cluster.arn.clone(),
            principal: principal.to_string(),
            identity: Some(principal.clone()),
            whole_account: None,
            purpose: if grant.is_for_nodes() { Purpose::Node } else { Purpose::People },
            works: false,
            via: Some(via),
            admin: Admin::No,
            can_write_aws_auth: Some(false),
            bindings: BTreeSet::new(),
            reasons: vec![format!("{via}: {grant}")],
            grant,
            escalation: Escalation::None,
            rights: Rights::default(),
            last_use: LastUse::Unknown,
            assumable_by: Vec::new(),
            can: None,
            is_assumed: false,
            effective: None,
        }
    }

    fn working(
        self,
        principal: &Principal,
        existence: &Existence,
        effective: Effective,
    ) -> AccessRow {
        let Effective { via, grant, bindings, admin, .. } = &effective;
        let mut row = self.configured(principal, *via, grant.clone());
        if grant.groups.contains(MASTERS) {
            row.reasons.push(format!("the group {MASTERS} may do anything"));
        }
        // Kubernetes' own bindings for every signed-in user would hide the ones that matter.
        let relevant = bindings
            .iter()
            .filter(|bound| !bound.is_default_discovery() && !bound.is_for_masters());
        row.reasons.extend(relevant.map(ToString::to_string));
        row.reasons.extend(effective.unknowns(self.access.rbac.as_ref()));
        let writes = effective.aws_auth_write_reason(self.access.aws_auth_exists).is_some();
        let escalation = match self.routes.with_irsa(principal, &effective) {
            Escalation::None if *admin == Admin::Unknown => Escalation::Unknown(vec![
                "it may have access policies, which the log does not show".to_owned(),
            ]),
            escalation => escalation,
        };
        let log = self.cluster.sign_in_log();
        AccessRow {
            works: true,
            admin: *admin,
            can_write_aws_auth: match admin {
                Admin::Unknown if !writes => None,
                _ => Some(writes || effective.is_admin()),
            },
            bindings: bindings.iter().map(|bound| bound.binding.to_string()).collect(),
            escalation,
            rights: GrantPermissions::new(grant, bindings).rights(),
            last_use: log.map_or(LastUse::Unknown, |log| {
                log.last_use(principal, existence, &grant.username)
            }),
            effective: Some(effective),
            ..row
        }
    }
}
