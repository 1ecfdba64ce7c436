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

/// An identity that the search has reached, and the steps that led to it.
struct Visit<'a> {
    permissions: EscalationPermissions<'a>,
    bindings: Vec<&'a Binding>,
    steps: Vec<(Step, Confidence)>,
}

impl Effective {
    /// Names a policy or binding that lets the principal change aws-auth.
    pub(crate) fn aws_auth_write_reason(&self, aws_auth_exists: bool) -> Option<String> {
        let writers =
            self.granted().collect::<EscalationPermissions<'_>>().aws_auth_writers(aws_auth_exists);
        writers.first().map(|writer| writer.by.to_string())
    }
}

impl<'a> StepFinder<'a> {
    /// Finds the most certain route to admin, and the shortest one if several are equally certain.
    pub(super) fn best_route(&self, effective: &'a Effective) -> Escalation {
        if effective.is_admin() {
            return Escalation::Admin;
        }
        let mut doubts = BTreeSet::new();
        let Some(any) = self.search(effective, Confidence::Low, &|_| false, &mut doubts) else {
            let doubts: Vec<_> = effective.unknowns(self.rbac).into_iter().chain(doubts).collect();
            return if doubts.is_empty() { Escalation::None } else { Escalation::Unknown(doubts) };
        };
        let surer = [Confidence::High, Confidence::Medium]
            .into_iter()
            .filter(|level| *level > any.confidence);
        let surer = surer
            .into_iter()
            .find_map(|least| self.search(effective, least, &|_| false, &mut doubts));
        Escalation::Route(surer.unwrap_or(any))
    }

    /// Finds the shortest certain route to admin, or to a permission for which `is_goal` is true.
    pub(super) fn route_to(
        &self,
        effective: &'a Effective,
        is_goal: &dyn Fn(&Granted<'_>) -> bool,
    ) -> Option<Route> {
        self.search(effective, Confidence::High, is_goal, &mut BTreeSet::new())
    }

    /// Searches breadth first, taking only steps whose confidence is at least `least`. Adds to
    /// `doubts` each reason why a route may have been missed.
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
                let doubt = "it may impersonate system:masters together with any user that it may \
                             impersonate";
                doubts.insert(doubt.to_owned());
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
                    None => next.permissions.admin().map(|allowed| allowed.by.to_string()),
                };
                let action = match admin.as_ref().filter(|_| !matches!(to, Target::Role(..))) {
                    Some(reason) => format!("{action}, which is admin by {reason}"),
                    None => action,
                };
                let step = Step {
                    action,
                    by: allowed.by.to_string(),
                    assumes: mapped.map(|role| role.roles.clone()).unwrap_or_default(),
                };
                next.steps =
                    from.steps.iter().cloned().chain([(step, allowed.confidence)]).collect();
                let bound = next
                    .bindings
                    .iter()
                    .map(|&binding| Granted { origin: binding, permission: binding.into() });
                if to == Target::Admin
                    || admin.is_some()
                    || next.permissions.granted().chain(bound).any(|granted| is_goal(&granted))
                {
                    let confidence = next.steps.iter().map(|(_, confidence)| *confidence).min()?;
                    let steps = next.steps.into_iter().map(|(step, _)| step).collect();
                    return Some(Route { steps, confidence });
                }
                queue.push_back(next);
            }
        }
        None
    }

    /// Returns the permissions and bindings that the principal has after a step to `target`.
    fn arrive(
        &self,
        target: &Target<'a>,
        from: &Visit<'a>,
        doubts: &mut BTreeSet<String>,
    ) -> Visit<'a> {
        let mut granted = Vec::new();
        let mut bindings = Vec::new();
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
                            .map(|suffix| format!("system:serviceaccounts{suffix}")),
                    );
                    if self
                        .rbac
                        .is_some_and(|rbac| rbac.service_accounts == ServiceAccounts::Unread)
                    {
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
                    bindings
                        .iter()
                        .map(|&binding| Granted { origin: binding, permission: binding.into() }),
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
        let mut bound = self
            .rbac
            .into_iter()
            .flat_map(RbacIndex::bindings)
            .filter(|binding| binding.role == *role);
        match role {
            RoleRef::Role(_) => bound.find(|binding| binding.namespace.as_deref() == namespace),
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
