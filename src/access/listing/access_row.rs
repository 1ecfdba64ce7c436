//! Defines one row of a cluster's listing: an entrant, with what the graph says about it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::access::graph::{Assumer, AssumerKind, Visitor};
use crate::access::{
    Admin, Decision, Effective, Entrance, Entrant, Escalation, Grant, GrantPermissions, Identity,
    LastUse, MASTERS, Rights, RightsInBrief, Routes,
};
use crate::model::{ClusterArn, PrincipalKind, RbacSubject, SignInLog};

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
    pub visit: Option<Visit>,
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
    unknowns: Vec<String>,
    aws_auth_exists: bool,
}

/// How an identity with no access of its own gets in through another cluster.
#[derive(Debug, Clone)]
pub(crate) struct Visit {
    pub way_in: Escalation,
    /// Whether the identity is admin of the cluster in which it signs in.
    pub is_admin_abroad: bool,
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

/// Lists the cluster's entrants in their order, and then those who come through another cluster.
pub(in crate::access) fn rows(routes: Routes<'_>) -> Vec<AccessRow> {
    let own = routes.entrants().iter().map(|entrant| AccessRow::new(entrant.clone(), routes));
    own.chain(routes.visitors().into_iter().map(|it| AccessRow::visiting(it, routes))).collect()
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
        Self {
            cluster: routes.cluster.arn.clone(),
            principal: entrant.identity.to_string(),
            unknowns: own.map(|own| own.unknowns(routes.access.rbac.as_ref())).unwrap_or_default(),
            aws_auth_exists: routes.access.aws_auth_exists,
            escalation,
            by_standard_grant,
            entrant,
            visit: None,
            assumable_by: Vec::new(),
            own_rows: BTreeMap::new(),
            can: None,
            can_reasons: Vec::new(),
            is_assumed: false,
        }
    }

    fn visiting(Visitor { abroad, host, way_in }: Visitor<'_>, routes: Routes<'_>) -> Self {
        let reason = match &way_in {
            Escalation::Route(route) => format!("has no access of its own, but can {route}"),
            Escalation::Unknown(doubts) => {
                format!("has no access of its own, but may get in: {}", doubts.join("; "))
            }
            Escalation::Admin | Escalation::None => "has no access of its own".to_owned(),
        };
        let identity = match abroad.identity.clone() {
            Identity::Iam(who) => Identity::Iam(routes.graph.trust.true_arn(who)),
            other => other,
        };
        let entrant = Entrant::new(identity, Entrance::OtherCluster, Grant::default(), reason);
        let is_admin_abroad = abroad.admin() == Admin::Yes;
        Self {
            visit: Some(Visit { way_in, is_admin_abroad, host: host.effective.clone() }),
            ..Self::new(Entrant { works: true, purpose: abroad.purpose, ..entrant }, routes)
        }
    }

    /// Whether the identity is admin now. A binding that lets nobody in makes nobody admin.
    pub(crate) fn admin(&self) -> Admin {
        self.entrant.admin().min(self.works.into())
    }

    pub(crate) fn kind(&self) -> AssumerKind {
        match &self.identity {
            Identity::Iam(who) if who.kind == PrincipalKind::Role => AssumerKind::Role,
            Identity::Iam(_) => AssumerKind::User,
            Identity::Account(_) => AssumerKind::Account,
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
