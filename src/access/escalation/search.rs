//! Searches for the shortest route from a grant to admin.
//!
//! The search visits identities: the principal, then each service account, user, group, role or
//! mapped IAM role whose permissions one step gives it.

use std::collections::{BTreeSet, VecDeque};

use super::permissions::EscalationPermissions;
use super::service_accounts::service_account;
use super::steps::{self, Edge, StepFinder, Target};
use super::{Escalation, Route, Step, stock};
use crate::access::permissions::{Granted, Permission, Rules};
use crate::access::rbac::EVERYONE;
use crate::access::{Effective, RbacIndex};
use crate::model::{Binding, Confidence, RbacSubject, RoleRef, ServiceAccounts};

struct Visit<'a> {
    permissions: EscalationPermissions<'a>,
    bindings: Vec<&'a Binding>,
    steps: Vec<(Step, Confidence)>,
}

impl Effective {
    /// A policy or binding that lets it change what aws-auth says.
    pub(crate) fn aws_auth_write_reason(&self, aws_auth_exists: bool) -> Option<String> {
        let writers =
            self.granted().collect::<EscalationPermissions<'_>>().aws_auth_writers(aws_auth_exists);
        writers.first().map(|it| it.by.to_string())
    }
}

impl<'a> StepFinder<'a> {
    /// The shortest of the most certain routes.
    pub(super) fn of(&self, effective: &'a Effective) -> Escalation {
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
            if from.permissions.is_empty() {
                continue;
            }
            if steps::may_impersonate_masters(&from.permissions) {
                doubts.insert("it may impersonate system:masters together with any user that it may impersonate".to_owned());
            }
            for Edge { to, action, allowed } in self.edges(&from.permissions, &from.bindings) {
                if allowed.confidence < least || !seen.insert(to.clone()) {
                    continue;
                }
                let mapped =
                    if let Target::Mapped(index) = to { self.irsa_role(index) } else { None };
                let mut next = self.arrive(&to, &from, doubts);
                let admin = match mapped {
                    Some(role) => role.effective.admin_reasons().into_iter().next(),
                    None => next.permissions.admin().map(|it| it.by.to_string()),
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
                    || next.permissions.granted().chain(bound).any(|it| is_goal(&it))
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
                if let Some(role) = self.irsa_role(*index) {
                    return Visit::of(&role.effective);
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
                granted.extend(from.permissions.granted());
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
        Visit { permissions: granted.into_iter().collect(), bindings, steps: Vec::new() }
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
        Self { permissions: effective.granted().collect(), bindings, steps: Vec::new() }
    }
}
