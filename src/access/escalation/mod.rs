//! The shortest route from a grant to admin.
//!
//! A search over identities: the principal, then each service account, user, group, role or mapped
//! IAM role whose permissions one step gives it.

mod holder;
mod steps;
mod stock;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

pub(super) use holder::CONTROLLERS;
pub(crate) use holder::is_step;

use self::holder::Holder;
use self::steps::Edge;
use self::stock::{STOCK_CONTROLLER, STOCK_USER};
use super::permissions::{Decision, Granted, Permission, Rules};
use super::rbac::EVERYONE;
use super::trust::{Callers, Hop, Trust, Trustee};
use super::{Access, Effective, RbacIndex};
use crate::model::{
    Binding, Cluster, Confidence, Principal, RbacSubject, RoleRef, SERVICE_ACCOUNT,
    ServiceAccounts, Snapshot,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Escalation {
    /// It is admin already.
    Admin,
    Route(Route),
    /// No route is known, and each of these may hide one.
    Unknown(Vec<String>),
    None,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Route {
    /// Never empty.
    pub steps: Vec<Step>,
    /// That of its least certain step.
    pub confidence: Confidence,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Step {
    /// Completes "it can …".
    pub action: String,
    /// The policy or binding that allows it.
    pub by: String,
    /// The roles whose trust policies it relies on.
    pub assumes: Vec<Principal>,
}

impl Escalation {
    pub(crate) fn decision(&self) -> Decision {
        match self {
            Self::Admin | Self::Route(_) => Decision::Yes,
            Self::Unknown(_) => Decision::Unknown,
            Self::None => Decision::No,
        }
    }

    pub(crate) fn route(&self) -> Option<&Route> {
        if let Self::Route(route) = self { Some(route) } else { None }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.action, self.by)
    }
}

impl Route {
    /// The roles whose trust policies it relies on.
    pub(crate) fn assumes(&self) -> impl Iterator<Item = &Principal> {
        self.steps.iter().flat_map(|step| &step.assumes)
    }

    /// Each step as evidence.
    pub(crate) fn numbered(&self) -> impl Iterator<Item = String> {
        self.steps.iter().zip(1..).map(|(step, number)| format!("step {number}: {step}"))
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let actions: Vec<_> = self.steps.iter().map(|step| step.action.as_str()).collect();
        f.write_str(&actions.join(", then "))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target<'a> {
    Admin,
    Subject(RbacSubject),
    /// What it had, and this role in a namespace or everywhere.
    Role(RoleRef, Option<&'a str>),
    /// An index into [`Routes::irsa`].
    Mapped(usize),
}

/// A way in which service accounts of the cluster itself can assume a mapped role.
struct IrsaRole<'a> {
    /// The role that trusts them, then each that is assumed next, up to the mapped one.
    roles: Vec<Principal>,
    effective: &'a Effective,
    trustees: Vec<Trustee>,
    /// Whether each role surely can assume the next.
    is_certain: bool,
}

/// What is the same for every search in one cluster.
pub(crate) struct Routes<'a> {
    rbac: Option<&'a RbacIndex>,
    /// `None` if rewriting aws-auth is no step.
    aws_auth_exists: Option<bool>,
    /// By namespace, the names of those that are bound to something or can assume a mapped role.
    service_accounts: BTreeMap<&'a str, BTreeSet<&'a str>>,
    irsa: Option<&'a Irsa<'a>>,
}

/// The mapped roles that a cluster's own pods can assume.
pub(crate) struct Irsa<'a> {
    trust: Trust<'a>,
    issuer: &'a str,
    roles: Vec<IrsaRole<'a>>,
}

struct Visit<'a> {
    holder: Holder<'a>,
    bindings: Vec<&'a Binding>,
    steps: Vec<(Step, Confidence)>,
}

impl Access {
    /// The routes inside Kubernetes.
    pub(crate) fn routes(&self) -> Routes<'_> {
        Routes::new(self.rbac.as_ref(), self.mode.uses_aws_auth().then_some(self.aws_auth_exists))
    }

    pub(crate) fn irsa<'a>(&'a self, cluster: &'a Cluster, fleet: &'a Snapshot) -> Irsa<'a> {
        let (trust, issuer) = (Trust::new(fleet), cluster.oidc_issuer().unwrap_or_default());
        let is_own = |it: &Trustee| matches!(&it.callers, Callers::Oidc { issuer: its, .. } if its == issuer);
        let mut roles = Vec::new();
        for (who, effective) in self.working().filter(|_| !issuer.is_empty()) {
            for Hop { via, conditions, trustees, .. } in trust.behind(&who.principal) {
                let trustees: Vec<_> = trustees.into_iter().flatten().filter(is_own).collect();
                if !trustees.is_empty() {
                    let chain = via.into_iter().chain([who.true_arn().clone()]).collect();
                    roles.push(IrsaRole {
                        roles: chain,
                        effective,
                        trustees,
                        is_certain: conditions.is_empty(),
                    });
                }
            }
        }
        Irsa { trust, issuer, roles }
    }
}

impl Effective {
    /// A policy or binding that lets it change what aws-auth says.
    pub(crate) fn aws_auth_write_reason(&self, aws_auth_exists: bool) -> Option<String> {
        let writers = self.granted().collect::<Holder<'_>>().aws_auth_writers(aws_auth_exists);
        writers.first().map(|it| it.by.to_string())
    }
}

impl<'a> Routes<'a> {
    pub(super) fn new(rbac: Option<&'a RbacIndex>, aws_auth_exists: Option<bool>) -> Self {
        let mut routes =
            Self { rbac, aws_auth_exists, service_accounts: BTreeMap::new(), irsa: None };
        let users = rbac.into_iter().flat_map(RbacIndex::usernames);
        users.chain([STOCK_CONTROLLER]).for_each(|username| routes.add_service_account(username));
        let groups = rbac.into_iter().flat_map(RbacIndex::group_names);
        for namespace in groups.filter_map(|group| group.strip_prefix("system:serviceaccounts:")) {
            routes.service_accounts.entry(namespace).or_default();
        }
        routes
    }

    /// Also the routes through a mapped role that a service account can assume.
    pub(crate) fn with_irsa(mut self, irsa: &'a Irsa<'a>) -> Self {
        for trustee in irsa.roles.iter().flat_map(|role| &role.trustees) {
            if let Callers::Oidc { subject, .. } = &trustee.callers {
                self.add_service_account(subject);
            }
        }
        Self { irsa: Some(irsa), ..self }
    }

    /// The routes that `API` mode would leave.
    pub(crate) fn without_aws_auth(self) -> Self {
        Self { aws_auth_exists: None, ..self }
    }

    fn add_service_account(&mut self, username: &'a str) {
        if let Some((namespace, name)) = service_account(username) {
            self.service_accounts.entry(namespace).or_default().insert(name);
        }
    }

    /// The names in a trust policy may be patterns, which then stand for themselves.
    fn irsa_roles_of(
        &self,
        namespace: &str,
        name: &str,
    ) -> Vec<(usize, &'a [Principal], Confidence)> {
        let Some(irsa) = self.irsa else { return Vec::new() };
        let subject = format!("{SERVICE_ACCOUNT}{namespace}:{name}");
        let account = Callers::Oidc { issuer: irsa.issuer.to_owned(), subject };
        let admitted = |(index, way): (usize, &'a IrsaRole<'a>)| {
            let first = way.roles.first()?;
            let trustees = way
                .trustees
                .iter()
                .filter_map(|it| irsa.trust.limited_to(it, account.clone(), first));
            let is_certain = trustees.map(|it| it.is_certain()).max()? && way.is_certain;
            Some((
                index,
                &*way.roles,
                if is_certain { Confidence::High } else { Confidence::Medium },
            ))
        };
        irsa.roles.iter().enumerate().filter_map(admitted).collect()
    }

    /// The shortest of the most certain routes.
    pub(crate) fn of(&self, effective: &'a Effective) -> Escalation {
        if effective.is_admin() {
            return Escalation::Admin;
        }
        let mut doubts = BTreeSet::new();
        let Some(any) = self.search(effective, Confidence::Low, &|_| false, &mut doubts) else {
            let doubts: Vec<_> = effective.unknowns(self.rbac).into_iter().chain(doubts).collect();
            return if doubts.is_empty() { Escalation::None } else { Escalation::Unknown(doubts) };
        };
        let surer =
            [Confidence::High, Confidence::Medium].into_iter().filter(|it| *it > any.confidence);
        let surer = surer
            .into_iter()
            .find_map(|least| self.search(effective, least, &|_| false, &mut doubts));
        Escalation::Route(surer.unwrap_or(any))
    }

    /// The shortest certain route to admin, or to a permission that passes the test.
    pub(super) fn to(
        &self,
        effective: &'a Effective,
        is_goal: &dyn Fn(&Granted<'_>) -> bool,
    ) -> Option<Route> {
        self.search(effective, Confidence::High, is_goal, &mut BTreeSet::new())
    }

    /// Breadth first, over the steps of at least this confidence.
    fn search(
        &self,
        start: &'a Effective,
        least: Confidence,
        is_goal: &dyn Fn(&Granted<'_>) -> bool,
        doubts: &mut BTreeSet<String>,
    ) -> Option<Route> {
        let mut queue = VecDeque::from([Visit::of(start)]);
        let mut seen = BTreeSet::new();
        while let Some(from) = queue.pop_front() {
            if from.holder.is_empty() {
                continue;
            }
            if steps::may_impersonate_masters(&from.holder) {
                doubts.insert("it may impersonate system:masters together with any user that it may impersonate".to_owned());
            }
            for Edge { to, action, allowed } in self.edges(&from.holder, &from.bindings) {
                if allowed.confidence < least || !seen.insert(to.clone()) {
                    continue;
                }
                let mapped =
                    if let Target::Mapped(index) = to { self.irsa?.roles.get(index) } else { None };
                let mut next = self.arrive(&to, &from, doubts);
                let admin = match mapped {
                    Some(role) => role.effective.admin_reasons().into_iter().next(),
                    None => next.holder.admin().map(|it| it.by.to_string()),
                };
                let action = match admin.as_ref().filter(|_| !matches!(to, Target::Role(..))) {
                    Some(reason) => format!("{action}, which is admin by {reason}"),
                    None => action,
                };
                let step = Step {
                    action,
                    by: allowed.by.to_string(),
                    assumes: mapped.map(|it| it.roles.clone()).unwrap_or_default(),
                };
                next.steps =
                    from.steps.iter().cloned().chain([(step, allowed.confidence)]).collect();
                let bound =
                    next.bindings.iter().map(|&it| Granted { origin: it, permission: it.into() });
                if to == Target::Admin
                    || admin.is_some()
                    || next.holder.granted().chain(bound).any(|it| is_goal(&it))
                {
                    let confidence = next.steps.iter().map(|(_, it)| *it).min()?;
                    let steps = next.steps.into_iter().map(|(step, _)| step).collect();
                    return Some(Route { steps, confidence });
                }
                queue.push_back(next);
            }
        }
        None
    }

    /// What is held after a step.
    fn arrive(
        &self,
        target: &Target<'a>,
        from: &Visit<'a>,
        doubts: &mut BTreeSet<String>,
    ) -> Visit<'a> {
        let (mut granted, mut bindings) = (Vec::new(), Vec::new());
        match target {
            Target::Admin => {}
            Target::Mapped(index) => {
                if let Some(role) = self.irsa.and_then(|irsa| irsa.roles.get(*index)) {
                    return Visit::of(role.effective);
                }
            }
            Target::Subject(subject) => {
                let mut groups = vec![EVERYONE.to_owned()];
                if let RbacSubject::User(name) = subject
                    && let Some((namespace, _)) = service_account(name)
                {
                    groups.extend(
                        ["", &format!(":{namespace}")]
                            .map(|it| format!("system:serviceaccounts{it}")),
                    );
                    if self.rbac.is_some_and(|it| it.service_accounts == ServiceAccounts::Unread) {
                        doubts.insert(
                            "the snapshot lacks the bindings of service accounts; scan again"
                                .to_owned(),
                        );
                    }
                }
                for subject in
                    groups.into_iter().map(RbacSubject::Group).chain([subject.clone()]).rev()
                {
                    bindings
                        .extend(self.rbac.into_iter().flat_map(|rbac| rbac.bindings_of(&subject)));
                    bindings.extend(stock::bindings_of(&subject));
                }
                granted.extend(
                    bindings.iter().map(|&it| Granted { origin: it, permission: it.into() }),
                );
            }
            Target::Role(role, namespace) => {
                bindings.clone_from(&from.bindings);
                granted.extend(from.holder.granted());
                match self.rules_of(role, *namespace) {
                    Some(rules) => {
                        let permission = Permission { rules, namespace: *namespace };
                        granted.push(Granted { origin: &"the role that it gained", permission });
                    }
                    None => {
                        doubts.insert(format!("it may bind the {role}, whose rules were not read"));
                    }
                }
            }
        }
        Visit { holder: granted.into_iter().collect(), bindings, steps: Vec::new() }
    }

    fn rules_of(&self, role: &RoleRef, namespace: Option<&str>) -> Option<Rules<'a>> {
        let mut bound =
            self.rbac.into_iter().flat_map(RbacIndex::bindings).filter(|it| it.role == *role);
        match role {
            RoleRef::Role(_) => bound.find(|it| it.namespace.as_deref() == namespace),
            RoleRef::ClusterRole(name) if name == "cluster-admin" => None,
            RoleRef::ClusterRole(_) => bound.next(),
        }
        .map(|binding| Rules::Exactly(&binding.rules))
        .or_else(|| stock::role(role))
    }
}

impl<'a> Visit<'a> {
    fn of(effective: &'a Effective) -> Self {
        let own = effective.bindings.iter().map(|bound| &*bound.binding);
        let everyone = RbacSubject::Group(EVERYONE.to_owned());
        let bindings = own.chain(stock::bindings_of(&everyone)).collect();
        Self { holder: effective.granted().collect(), bindings, steps: Vec::new() }
    }
}

/// The namespace and name in a service account's username.
fn service_account(username: &str) -> Option<(&str, &str)> {
    username.strip_prefix(SERVICE_ACCOUNT)?.split_once(':')
}
