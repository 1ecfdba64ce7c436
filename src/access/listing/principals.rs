//! Decides who has a given level of access to one cluster, for the policies and the report.

use std::fmt;

use super::rows::has_hidden_creator;
use super::{AccessRow, Action};
use crate::access::escalation::route_in_new_cluster;
use crate::access::{
    Access, Decision, Effective, Escalation, Existence, Grant, Purpose, RbacIndex, Route, Routes,
    StandardGrant, Via,
};
use crate::model::{AccessPolicy, AccountId, Cluster, Principal, Reading, Source};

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
    cluster: &'a Cluster,
    access: &'a Access,
    routes: Routes<'a>,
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

    fn by(route: Route) -> Self {
        Self {
            reasons: route.numbered().collect(),
            route: Some(route),
            ..Self::certain(Vec::new())
        }
    }
}

impl<'a> ClusterPrincipals<'a> {
    pub(in crate::access) fn new(rows: &'a [AccessRow], routes: Routes<'a>) -> Self {
        let is_deleted = |row: &AccessRow| {
            let only_in_log = row.identity.as_ref().filter(|_| row.via.is_none());
            only_in_log.is_some_and(|caller| {
                Existence::of(caller, row.last_use.at(), routes.trust.fleet) == Existence::Deleted
            })
        };
        Self {
            rows: rows.iter().filter(|row| row.works && !is_deleted(row)).collect(),
            has_hidden_creator: has_hidden_creator(routes.access, rows),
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
        reasons.into_iter().flatten().map(str::to_owned).collect()
    }

    /// Returns the principal's ARN with its path, and whether that path is known. aws-auth rows and
    /// logs leave out a role's path.
    pub(crate) fn full_arn<'r>(&'r self, who: &'r Principal) -> (&'r Principal, bool) {
        match self.access.get(&who.key()) {
            Some(mapped) => (
                mapped.true_arn(),
                mapped.entry.is_some() || matches!(mapped.existence, Existence::Exists(_)),
            ),
            None => (who, false),
        }
    }

    /// Returns why the row has the level, or `None` if it certainly does not.
    pub(crate) fn evidence(&self, row: &AccessRow, level: &Level) -> Option<LevelEvidence> {
        let effective = row.effective.as_ref()?;
        let standard = self.standard(row);
        let admin = self.as_admin(row, effective, standard);
        let mut evidence = match level {
            Level::Admin => admin?,
            Level::Any => {
                let is_standard =
                    self.holds_only(row, standard) && !admin.is_some_and(|admin| admin.is_certain);
                LevelEvidence { is_standard, ..LevelEvidence::certain(Vec::new()) }
            }
            Level::Can(action) => {
                let beyond = standard.map(|standard| effective.beyond(standard));
                self.as_allowed(action, beyond.as_ref().unwrap_or(effective), admin)?
            }
        };
        if row.via.is_none() && !row.is_creator(self.access) {
            return Some(LevelEvidence::possible(vec!["its mapping was not read".to_owned()]));
        }
        if evidence.is_standard
            && standard == Some(StandardGrant::Capability)
            && self.lacks_capabilities()
        {
            let why = format!("{} was not read", Source::Capabilities);
            return Some(LevelEvidence::possible(vec![why]));
        }
        evidence.is_standard |= !evidence.is_certain && self.holds_only(row, standard);
        Some(evidence)
    }

    fn lacks_capabilities(&self) -> bool {
        self.cluster.capability_roles.items().is_err()
    }

    /// Returns the kind of standard grant that the row may have. Unlike
    /// [`crate::access::PrincipalAccess::standard`], this includes self-managed nodes and another
    /// deployment's auditor.
    fn standard(&self, row: &AccessRow) -> Option<StandardGrant> {
        let who = row.identity.as_ref()?;
        let has_capability_policy = row.grant.policies.iter().any(AccessPolicy::is_for_capability);
        let others = [
            (StandardGrant::Node, row.purpose == Purpose::Node),
            (StandardGrant::Auditor, self.access.is_like_auditors(who, &row.grant)),
            (StandardGrant::Capability, has_capability_policy && self.lacks_capabilities()),
        ];
        let known = self.access.get(&who.key()).and_then(|mapped| mapped.standard);
        known.or_else(|| others.into_iter().find_map(|(standard, holds)| holds.then_some(standard)))
    }

    fn holds_only(&self, row: &AccessRow, standard: Option<StandardGrant>) -> bool {
        standard.zip(row.identity.as_ref()).is_some_and(|(standard, who)| {
            standard.covers(who, &row.grant) || self.access.is_like_auditors(who, &row.grant)
        })
    }

    fn as_admin(
        &self,
        row: &AccessRow,
        effective: &Effective,
        standard: Option<StandardGrant>,
    ) -> Option<LevelEvidence> {
        let is_through_iam =
            row.escalation.route().is_some_and(|route| route.assumes().next().is_some());
        let escalation = match standard {
            _ if standard.is_none() || effective.is_admin() => row.escalation.clone(),
            // AWS creates a service-linked role's entry, and the bindings of its username and
            // groups.
            Some(StandardGrant::ServiceLinked) if effective.via == Via::AccessEntry => {
                Escalation::None
            }
            _ if is_through_iam && row.purpose == Purpose::People => row.escalation.clone(),
            _ => self
                .routes
                .in_kubernetes(row.identity.as_ref()?, &effective.without_policies_of(standard)),
        };
        match escalation {
            Escalation::Admin => Some(LevelEvidence::certain(effective.admin_reasons())),
            Escalation::Route(route) => Some(LevelEvidence::by(route)),
            Escalation::Unknown(why) => Some(LevelEvidence::possible(why)),
            Escalation::None => None,
        }
    }

    /// Returns why the principal can perform the action. As in `who --can`, getting the same result
    /// in another way counts.
    fn as_allowed(
        &self,
        action: &Action,
        effective: &Effective,
        admin: Option<LevelEvidence>,
    ) -> Option<LevelEvidence> {
        let verdict = action.verdict(effective, self.access.rbac.as_ref());
        if verdict.decision == Decision::Yes {
            return Some(LevelEvidence::certain(verdict.reasons));
        }
        let (admin, may_be_admin): (Vec<_>, _) =
            admin.into_iter().partition(|evidence| evidence.is_certain);
        let doubt = || match verdict.decision {
            Decision::Unknown => {
                Some(LevelEvidence::possible(effective.unknowns(self.access.rbac.as_ref())))
                    .filter(|evidence| !evidence.reasons.is_empty())
                    .or_else(|| Some(LevelEvidence::possible(verdict.reasons.clone())))
            }
            _ => may_be_admin.into_iter().next(),
        };
        (action.workaround(effective).map(|how| LevelEvidence::certain(vec![how])))
            .or_else(|| admin.into_iter().next())
            .or_else(|| action.route(effective, self.routes).map(LevelEvidence::by))
            .or_else(doubt)
    }
}

impl Level {
    /// Whether the grant would give this level to whichever principal gets it, in a cluster that
    /// has no bindings of its own yet. Standard node access does not count.
    pub(crate) fn may_come_with(&self, grant: &Grant) -> bool {
        let anyone = Principal::anyone_in("aws", AccountId::NONE);
        let rbac = RbacIndex::default();
        let whole = Effective::new(&anyone, Via::AccessEntry, grant.clone(), Some(&rbac));
        let beyond = whole.without_policies_of(Some(StandardGrant::Node));
        let is_for_nodes = grant.is_for_nodes() || grant.policies != beyond.grant.policies;
        let may_be_admin = || route_in_new_cluster(&beyond).decision() == Decision::Yes;
        match self {
            Self::Any => !is_for_nodes,
            Self::Admin => may_be_admin(),
            Self::Can(action) => {
                may_be_admin()
                    || action.verdict(&beyond, Some(&rbac)).decision != Decision::No
                    || action.workaround(&beyond).is_some()
            }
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
