//! Applies a plan's changes to cluster role bindings. Only their effect on who is admin is checked.

use std::sync::Arc;

use super::ClusterPlan;
use crate::access::everything;
use crate::drift::declared::{DependencyKind, PlannedBinding};
use crate::model::{Binding, Rbac, RoleRef};

impl<'a> ClusterPlan<'a> {
    /// Yields each changed binding whose role allows everything, with the binding's address.
    pub(crate) fn admin_bindings(&self) -> impl Iterator<Item = (&'a str, &'a PlannedBinding)> {
        let live = self.live.and_then(|live| live.rbac.value());
        self.own_dependencies().filter_map(move |dependency| {
            let DependencyKind::Binding(planned) = &dependency.kind else { return None };
            let role = RoleRef::ClusterRole(planned.role.clone());
            let mut known = live.iter().flat_map(|rbac| &rbac.bindings);
            let is_admin = planned.is_cluster_admin()
                || known.any(|binding| binding.role == role && binding.is_admin());
            is_admin.then_some((&*dependency.address, planned))
        })
    }

    pub(super) fn change_bindings(&self, rbac: &mut Rbac) {
        for (_, planned) in self.admin_bindings() {
            rbac.bindings
                .retain(|binding| binding.namespace.is_some() || binding.name != planned.name);
        }
        for (_, planned) in self.admin_bindings().filter(|(_, planned)| !planned.is_removed) {
            rbac.bindings.push(Arc::new(Binding {
                name: planned.name.clone(),
                namespace: None,
                subjects: planned.subjects.clone(),
                role: RoleRef::ClusterRole(planned.role.clone()),
                rules: everything().into(),
            }));
        }
    }
}
