//! Applies a plan to the roles and bindings of a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::cluster_plan::ClusterPlan;
use super::unapplied::Unapplied;
use crate::access::{is_step, stock_role};
use crate::drift::declared::{Dependency, DependencyKind, Edit, PlannedRole};
use crate::model::{Binding, PolicyRule, Rbac, RoleRef};

/// The namespace of a role or binding, if it has one, and its name.
type Key = (Option<String>, String);

/// The built-in roles that an API extension is bound to. Neither is a step towards admin.
const FOR_EXTENSIONS: [&str; 2] =
    ["system:auth-delegator", "extension-apiserver-authentication-reader"];

/// Each of these built-in roles has the rules of those before it.
const AGGREGATED: [&str; 3] = ["view", "edit", "admin"];
const AGGREGATE_TO: &str = "rbac.authorization.k8s.io/aggregate-to-";

fn key_of(binding: &Binding) -> Key {
    (binding.namespace.clone(), binding.name.clone())
}

impl PlannedRole {
    fn key(&self) -> Key {
        (self.namespace.clone(), self.name.clone())
    }

    fn has_step(&self) -> bool {
        self.rules.as_ref().is_none_or(|rules| rules.iter().any(is_step))
    }

    /// Lists the built-in roles that gather this role's rules.
    fn gathered_by(&self) -> &'static [&'static str] {
        let has_label = |name| self.aggregation_labels.contains(&format!("{AGGREGATE_TO}{name}"));
        AGGREGATED.into_iter().position(has_label).map_or(&[], |first| &AGGREGATED[first..])
    }
}

/// A cluster's bindings, and the rules of each role that is known.
#[derive(Default)]
struct Objects {
    bindings: BTreeMap<Key, Binding>,
    rules: BTreeMap<Key, Vec<PolicyRule>>,
}

impl Objects {
    fn of(rbac: &Rbac) -> Self {
        let mut all = Self::default();
        // A scan keeps only some rules for a binding of service accounts, so the others go last.
        let mut bindings: Vec<_> = rbac.bindings.iter().collect();
        bindings.sort_by_key(|binding| !binding.is_only_for_service_accounts());
        for binding in bindings {
            all.rules.insert(binding.role_key(), binding.rules.clone());
            all.bindings.insert(key_of(binding), Binding::clone(binding));
        }
        all
    }

    fn rules_of(&self, binding: &Binding) -> Option<Vec<PolicyRule>> {
        let key = binding.role_key();
        let is_for_extension =
            FOR_EXTENSIONS.contains(&key.1.as_str()) && binding.is_only_for_service_accounts();
        let built_in = || stock_role(&binding.role).map(<[_]>::to_vec);
        self.rules.get(&key).cloned().or_else(built_in).or(is_for_extension.then(Vec::new))
    }

    /// Gives each binding the rules of its role, if that role is among the `changed` ones.
    fn store(self, rbac: &mut Rbac, changed: &BTreeSet<Key>) {
        let bindings = self.bindings.into_values().map(|mut binding| {
            let key = binding.role_key();
            if changed.contains(&key) {
                binding.rules = self.rules.get(&key).cloned().unwrap_or_default();
            }
            Arc::new(binding)
        });
        rbac.bindings = bindings.collect();
    }
}

impl<'a> ClusterPlan<'a> {
    fn roles(&self, edit: Edit) -> impl Iterator<Item = (&'a str, &'a PlannedRole)> {
        self.edits(edit).filter_map(|Dependency { address, kind, .. }| match kind {
            DependencyKind::Role(role) => Some((&**address, role)),
            _ => None,
        })
    }

    pub(crate) fn bindings(&self, edit: Edit) -> impl Iterator<Item = (&'a str, Binding)> {
        self.edits(edit).filter_map(|Dependency { address, kind, .. }| match kind {
            DependencyKind::Binding(planned) => Some((&**address, planned.binding())),
            _ => None,
        })
    }

    /// Lists the resources that write or remove a binding or its role.
    pub(crate) fn writers_of(&self, binding: &Binding) -> BTreeSet<&'a str> {
        let role = binding.role_key();
        let is_its_role = |it: &PlannedRole| {
            it.key() == role || (role.0.is_none() && it.gathered_by().contains(&role.1.as_str()))
        };
        let changes = self.dependencies.iter().filter(|it| it.edit() != Edit::Keep);
        let own = changes.filter(|dependency| match &dependency.kind {
            DependencyKind::Binding(it) => {
                (&it.namespace, &it.name) == (&binding.namespace, &binding.name)
            }
            DependencyKind::Role(it) => is_its_role(it),
            DependencyKind::Namespace { name } => binding.namespace.as_ref() == Some(name),
            _ => false,
        });
        own.map(|dependency| &*dependency.address).collect()
    }

    /// Returns the cluster's RBAC with the roles and bindings that only the plan knows to exist.
    fn known_objects(&self, rbac: &Rbac) -> Objects {
        let mut all = Objects::of(rbac);
        for (_, role) in self.roles(Edit::Keep).chain(self.roles(Edit::Remove)) {
            if let Some(rules) = role.rules.clone() {
                all.rules.entry(role.key()).or_insert(rules);
            }
        }
        for (_, binding) in self.bindings(Edit::Keep).chain(self.bindings(Edit::Remove)) {
            if let Some(rules) = all.rules_of(&binding) {
                all.bindings.entry(key_of(&binding)).or_insert(Binding { rules, ..binding });
            }
        }
        all
    }

    pub(super) fn add_known_rbac(&self, rbac: &mut Rbac) {
        self.known_objects(rbac).store(rbac, &BTreeSet::new());
    }

    /// Applies the plan's roles and bindings, and returns those whose effect is not known.
    pub(super) fn change_rbac(&self, rbac: &mut Rbac) -> Vec<Unapplied> {
        let mut all = self.known_objects(rbac);
        let mut changed = BTreeSet::new();
        let mut unapplied = Vec::new();
        for dependency in &self.dependencies {
            if let DependencyKind::Namespace { name } = &dependency.kind {
                all.bindings.retain(|(namespace, _), _| namespace.as_ref() != Some(name));
                rbac.other_namespaces.remove(name);
            }
        }
        for (_, binding) in self.bindings(Edit::Remove) {
            all.bindings.remove(&key_of(&binding));
        }
        for edit in [Edit::Remove, Edit::Write] {
            for (_, role) in self.roles(edit) {
                let rules = role.rules.clone().unwrap_or_default();
                for name in role.gathered_by() {
                    let key = (None, (*name).to_owned());
                    let built_in = stock_role(&RoleRef::ClusterRole(key.1.clone()));
                    let own = all.rules.entry(key.clone());
                    let own = own.or_insert_with(|| built_in.unwrap_or_default().to_vec());
                    own.retain(|rule| !rules.contains(rule));
                    own.extend(rules.iter().filter(|_| edit == Edit::Write).cloned());
                    changed.insert(key);
                }
                all.rules.insert(role.key(), if edit == Edit::Write { rules } else { Vec::new() });
                rbac.other_namespaces
                    .extend(role.namespace.clone().filter(|_| edit == Edit::Write));
                changed.insert(role.key());
            }
        }
        for (address, binding) in self.bindings(Edit::Write) {
            let Some(rules) = all.rules_of(&binding) else {
                let cause = format!(
                    "binds the {}, whose rules are in neither the plan nor the snapshot",
                    binding.role
                );
                unapplied.push(Unapplied::new(address, cause, Unapplied::REVIEW));
                continue;
            };
            all.bindings.insert(key_of(&binding), Binding { rules, ..binding });
        }
        let bound: BTreeSet<_> = all.bindings.values().map(Binding::role_key).collect();
        let old: BTreeMap<_, _> = self.roles(Edit::Remove).map(|(_, it)| (it.key(), it)).collect();
        for (address, role) in self.roles(Edit::Write).filter(|(_, role)| role.has_step()) {
            let is_bound = bound.contains(&role.key());
            let is_gathered = !role.gathered_by().is_empty();
            let cause = if role.rules.is_none() && (is_bound || is_gathered) {
                "gathers its rules from other ClusterRoles, which the plan does not show"
            } else if role.aggregation_labels.iter().any(|label| !label.starts_with(AGGREGATE_TO)) {
                "has a label by which another ClusterRole may gather its rules"
            } else if !is_bound
                && !is_gathered
                && old.get(&role.key()).is_some_and(|it| !it.has_step())
            {
                "widens a role whose bindings to service accounts a snapshot does not keep"
            } else {
                continue;
            };
            unapplied.push(Unapplied::new(address, cause, Unapplied::REVIEW));
        }
        all.store(rbac, &changed);
        unapplied
    }

    /// Lists the resources whose change of RBAC may bear on access, without knowing the cluster's
    /// RBAC. A service account whose role has no step towards admin does not.
    pub(crate) fn rbac_that_matters(&self) -> BTreeSet<&'a str> {
        let mut known = self.known_objects(&Rbac::default());
        let existing: BTreeSet<_> = self.roles(Edit::Remove).map(|(_, role)| role.key()).collect();
        let written = self.roles(Edit::Write);
        known.rules.extend(written.filter_map(|(_, role)| Some((role.key(), role.rules.clone()?))));
        let bindings = self.bindings(Edit::Remove).chain(self.bindings(Edit::Write));
        let bindings = bindings.filter(|(_, binding)| {
            !binding.is_only_for_service_accounts()
                || known.rules_of(binding).is_none_or(|rules| rules.iter().any(is_step))
        });
        let roles = self.roles(Edit::Remove).chain(self.roles(Edit::Write));
        let roles = roles.filter(|(_, role)| {
            existing.contains(&role.key()) || !role.aggregation_labels.is_empty() || role.has_step()
        });
        let namespaces = self
            .dependencies
            .iter()
            .filter(|it| matches!(it.kind, DependencyKind::Namespace { .. }));
        (bindings.map(|(address, _)| address))
            .chain(roles.map(|(address, _)| address))
            .chain(namespaces.map(|dependency| &*dependency.address))
            .collect()
    }
}
