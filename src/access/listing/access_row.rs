//! Defines one row of a cluster's listing: an entrant, with what the graph says about it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use itertools::Itertools;

use crate::access::graph::{Assumer, AssumerKind, IamVisitor, Visitor};
use crate::access::{
    Admin, Decision, Effective, Entrance, Entrant, Escalation, Grant, GrantPermissions, Identity,
    LastUse, MASTERS, Purpose, Rights, RightsInBrief, Routes, StandardGrant,
};
use crate::model::text_safety::some_of;
use crate::model::{ClusterArn, Principal, PrincipalKind, RbacSubject, SignInLog};

/// One identity's access to one cluster. What grows with the number of its bindings is worked out
/// only when it is printed.
#[derive(Debug, Clone)]
pub(crate) struct AccessRow {
    entrant: Entrant,
    pub cluster: ClusterArn,
    /// The identity as reports write it.
    pub principal: String,
    /// Whether the identity can become admin. Every list of admins, rule and policy goes by this.
    pub escalation: Escalation,
    /// What the identity's standard grant would add to that answer.
    pub by_standard_grant: Option<Escalation>,
    /// The route that the identity has as an administrator of an account, or by assuming one's
    /// role.
    pub as_administrator: Option<Escalation>,
    pub visit: Option<Box<Visit>>,
    /// Who can assume the role, and when they last used it. This is empty until
    /// [`Self::set_assumers`] is called. Only people have a last use of their own.
    pub assumable_by: Vec<(Arc<Assumer>, LastUse)>,
    /// The row as each person has it, by username, if a binding names one session of the role.
    pub(in crate::access) own_rows: BTreeMap<String, Arc<Self>>,
    /// The answer to `--can`, and its reasons.
    pub can: Option<Decision>,
    pub(in crate::access) can_reasons: Vec<String>,
    /// Whether the question is about someone behind this role, and not about the role.
    pub is_assumed: bool,
    /// Whether the mapping has no more than what AWS or `onboard` gives to such a role.
    pub(super) is_standard_mapping: bool,
    unknowns: Vec<String>,
    aws_auth_exists: bool,
}

/// How an identity with no access of its own gets in through another cluster, or through IAM.
#[derive(Debug, Clone)]
pub(crate) struct Visit {
    pub way_in: Escalation,
    /// Whether the identity is admin of the cluster in which it signs in.
    pub is_admin_abroad: bool,
    /// The members, if the row is for the administrators of an account.
    pub administrators: Vec<Principal>,
    /// The access of the mapped role that it gets.
    host: Option<Effective>,
}

impl Deref for AccessRow {
    type Target = Entrant;

    fn deref(&self) -> &Entrant {
        &self.entrant
    }
}

impl DerefMut for AccessRow {
    fn deref_mut(&mut self) -> &mut Entrant {
        &mut self.entrant
    }
}

/// Lists the cluster's entrants in their order, then those who come through another cluster, then
/// those who come through IAM. The administrators of each account are one row.
pub(in crate::access) fn rows(routes: Routes<'_>) -> Vec<AccessRow> {
    let own = routes.entrants().iter().map(|entrant| AccessRow::new(entrant.clone(), routes));
    let abroad = routes.visitors().into_iter().map(|it| AccessRow::from_abroad(it, routes));
    let mut rows: Vec<_> = own.chain(abroad).collect();
    let (mut administrators, mut others): (Vec<_>, Vec<_>) =
        routes.iam_visitors().into_iter().partition(|visitor| visitor.is_administrator);
    if !others.is_empty() {
        let working = rows.iter().filter(|row| row.works).filter_map(|row| row.identity.iam());
        let listed: HashSet<_> = working.map(Principal::key).collect();
        others.retain(|visitor| !listed.contains(&visitor.who.key()));
    }
    others.sort_by_key(|visitor| visitor.who);
    rows.extend(others.into_iter().map(|visitor| AccessRow::through_iam(visitor, routes)));
    // The line for a trusted organization stands for the administrators of all its accounts.
    administrators.retain(|visitor| !visitor.is_from_any_account);
    let by_account = administrators.into_iter().into_group_map_by(|visitor| visitor.who.account);
    let own = routes.cluster.arn.account;
    for (account, all) in by_account.into_iter().sorted_by_key(|(id, _)| (*id != own, *id)) {
        let members = all.iter().map(|visitor| visitor.who.clone()).sorted().collect();
        let Some(IamVisitor { host, way_in, .. }) = all.into_iter().next() else { continue };
        let visit = Visit { administrators: members, ..Visit::new(way_in, host) };
        let identity = Identity::Administrators(account);
        rows.push(AccessRow::visiting(
            identity,
            Entrance::Administrator,
            Purpose::People,
            visit,
            routes,
        ));
    }
    rows
}

/// Returns a row for each administrator who can get in, and for each mapped principal that can
/// assume the role of one.
pub(in crate::access) fn administrator_rows(
    rows: &[&AccessRow],
    routes: Routes<'_>,
) -> Vec<AccessRow> {
    let members = routes.iam_visitors().into_iter().filter(|visitor| visitor.is_administrator);
    let behind = rows.iter().filter_map(|row| {
        let (who, way_in) = (row.identity.iam()?, row.as_administrator.clone()?);
        Some(IamVisitor {
            who,
            host: None,
            way_in,
            is_administrator: true,
            is_from_any_account: false,
        })
    });
    let all = members.chain(behind).unique_by(|visitor| visitor.who.key());
    all.map(|visitor| AccessRow::through_iam(visitor, routes)).collect()
}

impl Visit {
    fn new(way_in: Escalation, host: Option<&Entrant>) -> Self {
        let host = host.and_then(|host| host.effective.clone());
        Self { way_in, is_admin_abroad: false, administrators: Vec::new(), host }
    }
}

impl AccessRow {
    pub(in crate::access) fn new(entrant: Entrant, routes: Routes<'_>) -> Self {
        let own = entrant.effective.as_ref().filter(|_| entrant.works);
        let escalation = match routes.to_admin(&entrant) {
            Escalation::None
                if own.is_some_and(|own| own.admin == Admin::Unknown)
                    && entrant.via == Entrance::Log =>
            {
                let why = "it may have access policies, which the log does not show";
                Escalation::Unknown(vec![why.to_owned()])
            }
            escalation => escalation,
        };
        Self::with(entrant, escalation, routes)
    }

    pub(super) fn with(entrant: Entrant, escalation: Escalation, routes: Routes<'_>) -> Self {
        let own = entrant.effective.as_ref().filter(|_| entrant.works);
        let by_standard_grant = own
            .filter(|_| entrant.standard.is_some())
            .map(|whole| routes.in_kubernetes(whole))
            .filter(|whole| whole.decision() > escalation.decision());
        let as_administrator = (entrant.identity.iam())
            .filter(|_| entrant.works && escalation.decision() != Decision::Yes)
            .map(|who| routes.as_administrator(who))
            .filter(|found| found.decision() > escalation.decision());
        let standard = entrant.standard.zip(entrant.identity.iam());
        Self {
            is_standard_mapping: standard.is_some_and(|(standard, who)| {
                standard.covers(who, &entrant.grant)
                    || routes.access.is_like_auditors(who, &entrant.grant)
            }),
            cluster: routes.cluster.arn.clone(),
            principal: entrant.identity.to_string(),
            unknowns: own.map(|own| own.unknowns(routes.access.rbac.as_ref())).unwrap_or_default(),
            aws_auth_exists: routes.access.aws_auth_exists,
            escalation,
            by_standard_grant,
            as_administrator,
            entrant,
            visit: None,
            assumable_by: Vec::new(),
            own_rows: BTreeMap::new(),
            can: None,
            can_reasons: Vec::new(),
            is_assumed: false,
        }
    }

    fn from_abroad(Visitor { abroad, host, way_in }: Visitor<'_>, routes: Routes<'_>) -> Self {
        let identity = match abroad.identity.clone() {
            Identity::Iam(who) => Identity::Iam(routes.graph.trust.true_arn(who)),
            other => other,
        };
        let visit =
            Visit { is_admin_abroad: abroad.admin() == Admin::Yes, ..Visit::new(way_in, host) };
        Self::visiting(identity, Entrance::OtherCluster, abroad.purpose, visit, routes)
    }

    pub(super) fn through_iam(visitor: IamVisitor<'_>, routes: Routes<'_>) -> Self {
        let IamVisitor { who, host, way_in, is_administrator, .. } = visitor;
        let via = if is_administrator { Entrance::Administrator } else { Entrance::IamPermission };
        let purpose = if routes.graph.trust.policy(who).is_of_aws_service() {
            Purpose::Service
        } else {
            Purpose::People
        };
        Self::visiting(Identity::Iam(who.clone()), via, purpose, Visit::new(way_in, host), routes)
    }

    fn visiting(
        identity: Identity,
        via: Entrance,
        purpose: Purpose,
        visit: Visit,
        routes: Routes<'_>,
    ) -> Self {
        let names: Vec<_> = visit.administrators.iter().map(Principal::short).collect();
        let opening = match names[..] {
            [] => "has no access of its own, but".to_owned(),
            [ref one] => format!("{one} can edit its own IAM permissions, and so"),
            _ => format!("{} can edit their own IAM permissions, and so", some_of(&names)),
        };
        let reason = match &visit.way_in {
            Escalation::Route(route) => format!("{opening} can {route}"),
            Escalation::Unknown(doubts) => format!("{opening} may get in: {}", doubts.join("; ")),
            Escalation::Admin | Escalation::None => "has no access of its own".to_owned(),
        };
        let entrant = Entrant::new(identity, via, Grant::default(), reason);
        Self {
            visit: Some(Box::new(visit)),
            ..Self::new(Entrant { works: true, purpose, ..entrant }, routes)
        }
    }

    /// Returns the members, if the row is for the administrators of an account.
    pub(crate) fn administrators(&self) -> &[Principal] {
        self.visit.as_ref().map_or(&[], |visit| &visit.administrators)
    }

    /// Whether the identity is admin now. A binding that lets nobody in makes nobody admin.
    pub(crate) fn admin(&self) -> Admin {
        self.entrant.admin().min(self.works.into())
    }

    /// Whether the identity is a node, an AWS service or the auditor, with only its usual access.
    pub(crate) fn has_only_standard_grant(&self) -> bool {
        match self.via {
            // AWS chooses what its own services may do.
            Entrance::IamPermission => self.purpose == Purpose::Service,
            _ => self.is_standard_mapping && self.escalation.decision() != Decision::Yes,
        }
    }

    pub(crate) fn is_auditor(&self) -> bool {
        self.standard == Some(StandardGrant::Auditor)
    }

    pub(crate) fn kind(&self) -> AssumerKind {
        match &self.identity {
            Identity::Iam(who) if who.kind == PrincipalKind::Role => AssumerKind::Role,
            Identity::Iam(_) => AssumerKind::User,
            Identity::Account(_) => AssumerKind::Account,
            Identity::Administrators(_) => AssumerKind::AccountAdmins,
            Identity::Oidc(oidc) => match oidc.subject {
                RbacSubject::User(_) => AssumerKind::OidcUser,
                RbacSubject::Group(_) => AssumerKind::OidcGroup,
            },
            Identity::Anonymous => AssumerKind::Anonymous,
        }
    }

    /// Returns the identity's own access or, for a visitor, that of the role which it gets.
    fn usable(&self) -> Option<&Effective> {
        let host = self.visit.as_ref().and_then(|visit| visit.host.as_ref());
        self.effective.as_ref().or(host).filter(|_| self.works)
    }

    pub(crate) fn rights(&self) -> Rights {
        let rights = |it: &Effective| GrantPermissions::new(&it.grant, it.bindings.iter()).rights();
        self.usable().map(rights).unwrap_or_default()
    }

    pub(crate) fn rights_in_brief(&self) -> RightsInBrief {
        self.usable().map(|it| RightsInBrief::new(&it.grant, &it.bindings)).unwrap_or_default()
    }

    pub(crate) fn binding_names(&self) -> BTreeSet<String> {
        let bindings = self.effective.iter().flat_map(|own| own.bindings.iter());
        bindings.map(|bound| bound.binding.to_string()).collect()
    }

    /// `None` if no known rule allows the write, but the identity may be admin.
    pub(crate) fn can_write_aws_auth(&self) -> Option<bool> {
        let own = self.effective.as_ref().filter(|_| self.works);
        let writes =
            own.is_some_and(|own| own.aws_auth_write_reason(self.aws_auth_exists).is_some());
        match self.admin() {
            Admin::Unknown if !writes => None,
            admin => Some(writes || admin == Admin::Yes),
        }
    }

    /// Explains the access: first the mapping, then what gives each privilege.
    pub(crate) fn explanation(&self) -> Vec<String> {
        let mut all = self.reasons.clone();
        if let Some(own) = &self.effective {
            let is_master = own.grant.groups.contains(MASTERS);
            all.extend(is_master.then(|| format!("the group {MASTERS} may do anything")));
            // Kubernetes' own bindings for every signed-in user would hide the ones that matter.
            let relevant = own
                .bindings
                .listed()
                .filter(|it| !it.is_default_discovery() && !it.is_for_masters());
            all.extend(relevant.map(ToString::to_string));
            let more = own.bindings.unlisted();
            all.extend((more > 0).then(|| format!("and {more} more bindings, which JSON lists")));
        }
        all.extend(self.unknowns.iter().chain(&self.can_reasons).cloned());
        all
    }

    /// Returns the row as this assumer has it, if that may differ from the role's.
    pub(crate) fn own_row(&self, assumer: &Assumer) -> Option<&Self> {
        self.own_rows
            .get(&assumer.name)
            .filter(|_| assumer.kind == AssumerKind::Person)
            .map(|own| &**own)
    }

    pub(crate) fn as_used_by(&self, assumer: &Assumer) -> &Self {
        self.own_row(assumer).unwrap_or(self)
    }

    pub(crate) fn assumers(&self) -> impl Iterator<Item = &Assumer> {
        self.assumable_by.iter().map(|(assumer, _)| &**assumer)
    }

    /// Whether the question is about those whom this role seems to admit, but who cannot use it.
    /// Such a person is disabled in Identity Center.
    pub(crate) fn is_only_assigned(&self) -> bool {
        self.is_assumed && self.assumers().all(|assumer| assumer.can_assume == Decision::No)
    }

    pub(crate) fn set_assumers(&mut self, assumers: &[Arc<Assumer>], log: Option<&SignInLog>) {
        // A person who goes on to assume another role chooses that session's name, so the log
        // identifies only those who are assigned this role directly.
        let is_direct = |assumer: &&Arc<Assumer>| {
            assumer.kind == AssumerKind::Person && self.is_of(assumer.role())
        };
        let people: Vec<_> =
            assumers.iter().filter(is_direct).map(|assumer| assumer.name.as_str()).collect();
        let own = (log.filter(|_| self.visit.is_none()))
            .zip(self.identity.iam())
            .map(|(log, role)| log.last_uses_by(role, &self.grant, &people));
        let mut own = own.into_iter().flatten();
        // If nobody used the role, nobody behind it did.
        let shared = self.last_use.none_since().map_or(LastUse::Unknown, LastUse::NoneSince);
        let with_use = |assumer: &Arc<Assumer>| {
            let own = is_direct(&assumer).then(|| own.next()).flatten();
            (Arc::clone(assumer), own.unwrap_or(shared))
        };
        self.assumable_by = assumers.iter().map(with_use).collect();
    }
}
