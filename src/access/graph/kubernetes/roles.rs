//! Finds the steps by which an identity gives itself a role, or adds rules to one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::permissions::{CHANGE, Holder, Object, SharedRules};
use super::places::{Step, Target};
use super::service_accounts::{applies_in, describe};
use super::stock;
use crate::access::RBAC;
use crate::access::RbacIndex;
use crate::model::{Binding, RoleRef};

/// A cluster's bindings by namespace. A snapshot has a role's rules only if the role is bound.
pub(super) struct BoundRoles<'a> {
    by_namespace: BTreeMap<Option<&'a str>, Vec<&'a Arc<Binding>>>,
    cluster_roles: BTreeMap<&'a RoleRef, &'a Arc<Binding>>,
}

impl<'a> BoundRoles<'a> {
    pub(super) fn new(rbac: Option<&'a RbacIndex>) -> Self {
        let mut roles = Self { by_namespace: BTreeMap::new(), cluster_roles: BTreeMap::new() };
        for binding in rbac.into_iter().flat_map(RbacIndex::bindings) {
            roles.by_namespace.entry(binding.namespace.as_deref()).or_default().push(binding);
            if matches!(&binding.role, RoleRef::ClusterRole(name) if name != "cluster-admin") {
                roles.cluster_roles.entry(&binding.role).or_insert(binding);
            }
        }
        roles
    }

    fn bindings_in(&self, scope: Option<&str>) -> impl Iterator<Item = &'a Arc<Binding>> + Clone {
        let all: &BTreeMap<Option<&str>, _> = &self.by_namespace;
        all.get(&scope).cloned().unwrap_or_default().into_iter()
    }

    /// Returns `None` if the role's rules were not read.
    pub(super) fn rules_of(&self, role: &RoleRef, scope: Option<&str>) -> Option<SharedRules> {
        let bound = match role {
            RoleRef::Role(_) => self.bindings_in(scope).find(|binding| binding.role == *role),
            RoleRef::ClusterRole(_) => self.cluster_roles.get(role).copied(),
        };
        match bound {
            Some(binding) => Some(Arc::<Binding>::clone(binding)),
            None => Some(Arc::new(stock::role(role)?)),
        }
    }

    /// Lists the steps in which the identity binds itself to a role that it does not have.
    pub(super) fn binding_steps(&self, holder: &Holder, scope: Option<&str>) -> Vec<Step> {
        let may_bind =
            |resource, object: Object<'_>| holder.may(&["bind"], RBAC, &[resource], object, scope);
        if ["clusterroles", "roles"].iter().all(|kind| may_bind(kind, Object::Some).is_none()) {
            return Vec::new();
        }
        let resource = if scope.is_some() { "rolebindings" } else { "clusterrolebindings" };
        let may_write = |verbs: &[&str], object: Object<'_>| {
            holder.may(verbs, RBAC, &[resource], object, scope)
        };
        let in_scope = self.bindings_in(scope);
        let step = |role: &RoleRef| {
            let allowed = match role {
                RoleRef::ClusterRole(name) => may_bind("clusterroles", Object::Named(name)),
                RoleRef::Role(name) => may_bind("roles", Object::Named(name)),
            }?;
            // An existing binding's role cannot be changed, but its subjects can.
            let write = may_write(&["create"], Object::Some).or_else(|| {
                let mut existing = in_scope.clone().filter(|binding| binding.role == *role);
                existing.find_map(|binding| may_write(CHANGE, Object::Named(&binding.name)))
            });
            let action = format!("bind itself to the {role} {}", describe(scope));
            Step::to(Target::Role(role.clone(), scope.map(Into::into)), &action, allowed.and(write))
        };
        // No other role adds anything to this one.
        if let Some(step) = step(&cluster_admin()) {
            return vec![step];
        }
        let named = holder.names(&["bind"], RBAC, "clusterroles", scope).into_iter();
        let named = named.map(|name| RoleRef::ClusterRole(name.to_owned()));
        let bound = in_scope.clone().map(|binding| binding.role.clone());
        let roles: BTreeSet<_> = named.chain(bound).collect();
        let mut steps: Vec<_> = roles.iter().filter_map(step).collect();
        // Roles and existing bindings belong to one namespace, so a pattern needs a look at each.
        if let Some(pattern) = scope.filter(|scope| scope.contains('*')) {
            let namespaces = self.by_namespace.keys().flatten();
            for name in
                namespaces.filter(|it| !it.contains('*') && applies_in(pattern, it).is_some())
            {
                steps.extend(self.binding_steps(holder, Some(name)));
            }
        }
        steps
    }
}

/// Lists the steps in which the identity adds rules to a role that it is already bound to.
pub(super) fn escalation_steps(holder: &Holder, scopes: &[Option<&str>]) -> Vec<Step> {
    let roles = ["clusterroles", "roles"];
    let may_escalate =
        |scope| holder.may(&["escalate"], RBAC, &roles, Object::Some, scope).is_some();
    if !scopes.iter().copied().any(may_escalate) {
        return Vec::new();
    }
    let own = holder.0.iter().flat_map(|part| &part.bindings);
    own.filter_map(|binding| escalation(holder, binding)).collect()
}

fn escalation(holder: &Holder, own: &Binding) -> Option<Step> {
    let scope = own.namespace.as_deref();
    let (resource, name, namespace) = match &own.role {
        RoleRef::ClusterRole(name) => ("clusterroles", name, None),
        RoleRef::Role(name) => ("roles", name, scope),
    };
    let may = |verbs, name| holder.may(verbs, RBAC, &[resource], Object::Named(name), namespace);
    let direct = may(&["escalate"], name).and_then(|escalate| escalate.and(may(CHANGE, name)));
    // These three roles aggregate the rules of any new ClusterRole that has the right label.
    let is_aggregated = namespace.is_none() && matches!(&**name, "view" | "edit" | "admin");
    let by_label = || may(&["escalate"], "")?.and(may(&["create"], "")).filter(|_| is_aggregated);
    let action = format!("add any rule to the {}, which it has {}", own.role, describe(scope));
    Step::to(everything(scope), &action, direct.or_else(by_label))
}

/// Returns the step in which the identity creates a role and binds itself to it. Without `bind`, it
/// can bind the role while that is empty, and add the rules afterwards.
pub(super) fn new_role_step(holder: &Holder, scope: Option<&str>) -> Option<Step> {
    let (roles, bindings) = if scope.is_some() {
        ("roles", "rolebindings")
    } else {
        ("clusterroles", "clusterrolebindings")
    };
    let may = |verbs, resource| holder.may(verbs, RBAC, &[resource], Object::Named(""), scope);
    let allowed = (may(&["escalate"], roles)?.and(may(&["create"], roles))?)
        .and(may(&["create"], bindings))?
        .and(may(&["bind", "update", "patch"], roles));
    let action = format!("give itself a new role that allows everything {}", describe(scope));
    Step::to(everything(scope), &action, allowed)
}

fn cluster_admin() -> RoleRef {
    RoleRef::ClusterRole("cluster-admin".to_owned())
}

fn everything(scope: Option<&str>) -> Target {
    Target::Role(cluster_admin(), scope.map(Into::into))
}
