//! Decides who has a given level of access to one cluster, for the policies and the report.

use std::fmt;

use super::access_row::administrator_rows;
use super::{AccessRow, Action};
use crate::access::entrants::{has_hidden_creator, may_admit_anonymous};
use crate::access::{
    Access, Decision, Entrance, Escalation, Existence, IdentityPattern, MASTERS, Route, Routes,
    StandardGrant,
};
use crate::model::{Cluster, Principal, Reading, Source};

/// A result names at most this many of the places where a search stopped.
const MOST_LIMITS: usize = 3;

#[derive(Debug, Clone)]
pub(crate) enum Level {
    Any,
    /// Cluster admin, or a route to it.
    Admin,
    Can(Action),
}

/// Everyone who can get in to one cluster.
pub(crate) struct ClusterPrincipals<'a> {
    pub rows: Vec<&'a AccessRow>,
    pub has_hidden_creator: bool,
    pub cluster: &'a Cluster,
    access: &'a Access,
    pub routes: Routes<'a>,
}

/// Why one principal has, or may have, a level of access.
pub(crate) struct LevelEvidence {
    pub is_certain: bool,
    /// What gives the principal that level, or why that is unknown.
    pub reasons: Vec<String>,
    /// The steps that the principal has to take first.
    pub route: Option<Route>,
    /// Whether the principal has only what AWS or `onboard` gives to such a role.
    pub is_standard: bool,
}

impl LevelEvidence {
    fn certain(reasons: Vec<String>) -> Self {
        Self { is_certain: true, reasons, route: None, is_standard: false }
    }

    fn possible(reasons: Vec<String>) -> Self {
        Self { is_certain: false, ..Self::certain(reasons) }
    }

    /// Returns `None` if there is certainly no route.
    fn by(escalation: &Escalation) -> Option<Self> {
        match escalation {
            Escalation::Route(route) => Some(Self {
                route: Some(route.clone()),
                ..Self::certain(route.numbered().collect())
            }),
            Escalation::Unknown(why) => Some(Self::possible(why.clone())),
            Escalation::Admin | Escalation::None => None,
        }
    }
}

impl<'a> ClusterPrincipals<'a> {
    pub(in crate::access) fn new(rows: &'a [AccessRow], routes: Routes<'a>) -> Self {
        Self {
            rows: rows.iter().filter(|row| row.works).collect(),
            has_hidden_creator: has_hidden_creator(routes.access, routes.entrants()),
            cluster: routes.cluster,
            access: routes.access,
            routes,
        }
    }

    /// Lists the reasons why someone may have the level although the rows do not show it.
    pub(crate) fn missing(&self, level: &Level) -> Vec<String> {
        let mode = self.access.mode;
        let entries = self.cluster.entries.live().err().filter(|_| mode.uses_entries());
        let rows = match &self.cluster.aws_auth {
            _ if !mode.uses_aws_auth() => None,
            Reading::Copy { .. } => Some("aws-auth is a copy, and may have changed since"),
            _ => self.access.aws_auth.is_err().then_some("aws-auth was not read"),
        };
        let has_old_rbac =
            matches!(self.cluster.rbac, Reading::Copy { .. }) && !matches!(level, Level::Any);
        let reasons = [
            entries.map(|_| "the access entries were not read"),
            rows,
            self.has_hidden_creator.then_some(
                "the cluster's creator is admin in CONFIG_MAP mode, and is listed nowhere",
            ),
            has_old_rbac.then_some("RBAC is a copy, and may have changed since"),
        ];
        let limits: Vec<_> = match level {
            Level::Admin => self.routes.limits_to_admin().collect(),
            Level::Any | Level::Can(_) => self.routes.limits().collect(),
        };
        let limits = limits.into_iter().filter(|limit| limit.kind.may_hide_someone());
        let limits = limits.take(MOST_LIMITS).map(|limit| &*limit.cause);
        reasons.into_iter().flatten().chain(limits).map(str::to_owned).collect()
    }

    /// Returns a row for each administrator of an account, in place of the one row for them all.
    pub(crate) fn administrators(&self) -> Vec<AccessRow> {
        administrator_rows(&self.rows, self.routes)
    }

    /// Returns a row for each role or user that `patterns` name, and that has none because it only
    /// assumes other roles.
    pub(crate) fn assuming(&self, patterns: &[IdentityPattern]) -> Vec<AccessRow> {
        let has_row = |who: &Principal| {
            let mut working = self.rows.iter().filter(|row| row.works);
            working.any(|row| row.identity.iam().is_some_and(|own| own.key() == who.key()))
        };
        let is_chosen =
            |who: &Principal| patterns.iter().any(|it| it.names_arn(who)) && !has_row(who);
        let visitors = self.routes.assuming_visitors(is_chosen).into_iter();
        visitors.map(|visitor| AccessRow::through_iam(visitor, self.routes)).collect()
    }

    /// Says why someone who does not sign in through IAM may have the level without a row.
    pub(crate) fn missing_outside_iam(&self, level: &Level) -> Option<String> {
        let providers = self.cluster.oidc_providers.items();
        let depends_on_rbac = !matches!(level, Level::Any);
        let who = if providers.map_or(depends_on_rbac, |all| !all.is_empty()) {
            "OIDC users"
        } else if depends_on_rbac && may_admit_anonymous(self.cluster) {
            "anonymous requests"
        } else {
            return None;
        };
        self.access
            .rbac
            .is_none()
            .then(|| format!("RBAC was not read, and may give access to {who}"))
    }

    /// Says which OIDC provider may make its users admin without any binding.
    pub(crate) fn unprefixed_groups(&self) -> Option<String> {
        let mut providers = self.cluster.oidc_providers.items().unwrap_or_default().iter();
        let name = &providers.find(|provider| provider.has_unprefixed_groups())?.name;
        Some(format!("the OIDC provider {name} adds no prefix to groups, so it may give {MASTERS}"))
    }

    /// Returns the principal's ARN with its path, and whether that path is known. aws-auth rows and
    /// logs leave out a role's path.
    pub(crate) fn full_arn<'r>(&'r self, who: &'r Principal) -> (&'r Principal, bool) {
        match self.access.get(&who.key()) {
            Some(mapped) => (
                mapped.true_arn(),
                mapped.entry.is_some() || matches!(mapped.existence, Existence::Exists(_)),
            ),
            // Someone who has no mapping has the ARN that IAM gives it.
            None => (who, !who.path.is_empty() || self.routes.graph.policies.has_read(who.account)),
        }
    }

    /// Returns why the row has the level, or `None` if it certainly does not.
    pub(crate) fn evidence(&self, row: &AccessRow, level: &Level) -> Option<LevelEvidence> {
        let admin = match (&row.escalation, &row.effective) {
            (Escalation::Admin, Some(own)) => Some(LevelEvidence::certain(own.admin_reasons())),
            (escalation, _) => LevelEvidence::by(escalation),
        };
        let mut evidence = match (level, &row.visit) {
            (Level::Admin, _) => admin?,
            (Level::Any, Some(visit)) => LevelEvidence::by(&visit.way_in)?,
            (Level::Any, None) => {
                let is_standard = row.has_only_standard_grant();
                LevelEvidence { is_standard, ..LevelEvidence::certain(Vec::new()) }
            }
            (Level::Can(action), _) => self.as_allowed(action, row, admin)?,
        };
        let doubt = match row.via {
            Entrance::Log if !row.is_creator => "its mapping was not read".to_owned(),
            Entrance::PossiblyOidc => "the cluster's OIDC providers were not read".to_owned(),
            Entrance::IamPermission if row.has_only_standard_grant() => {
                return Some(LevelEvidence { is_standard: true, ..evidence });
            }
            _ if evidence.is_standard
                && row.standard == Some(StandardGrant::Capability)
                && self.cluster.capability_roles.items().is_err() =>
            {
                format!("{} was not read", Source::Capabilities)
            }
            _ => {
                evidence.is_standard |= !evidence.is_certain
                    && row.is_standard_mapping
                    && self.routes.undecided(row).is_empty();
                return Some(evidence);
            }
        };
        Some(LevelEvidence::possible(vec![doubt]))
    }

    /// Returns why the row can perform the action. As in `who --can`, getting the same result in
    /// another way counts.
    fn as_allowed(
        &self,
        action: &Action,
        row: &AccessRow,
        admin: Option<LevelEvidence>,
    ) -> Option<LevelEvidence> {
        let rbac = self.access.rbac.as_ref();
        let own = row.effective.as_ref().map(|own| match row.standard {
            Some(standard) => own.beyond(standard),
            None => own.clone(),
        });
        let mut doubt = None;
        if let Some(own) = &own {
            let verdict = action.verdict(own, rbac);
            if verdict.decision == Decision::Yes {
                return Some(LevelEvidence::certain(verdict.reasons));
            }
            if let Some(how) = action.workaround(own) {
                return Some(LevelEvidence::certain(vec![how]));
            }
            let unknowns = Some(own.unknowns(rbac)).filter(|unknowns| !unknowns.is_empty());
            doubt = (verdict.decision == Decision::Unknown)
                .then(|| LevelEvidence::possible(unknowns.unwrap_or(verdict.reasons)));
        }
        if admin.as_ref().is_some_and(|admin| admin.is_certain) {
            return admin;
        }
        match LevelEvidence::by(&action.route(row, self.routes)) {
            Some(route) if route.is_certain => Some(route),
            possible => doubt.or(admin).or(possible),
        }
    }
}

/// Writes the words that follow "may", such as "be admin".
impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("have access"),
            Self::Admin => f.write_str("be admin"),
            Self::Can(action) => action.fmt(f),
        }
    }
}
