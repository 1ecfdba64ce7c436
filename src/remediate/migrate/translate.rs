//! Translates what aws-auth grants into an access entry that grants the same.

use std::collections::{BTreeMap, BTreeSet};

use super::limit::{MIGRATED_PREFIX, chosen_groups};
use crate::access::{Effective, Grant, Limit, RbacIndex, everything, fill_in};
use crate::model::{
    AccessEntry, AccessPolicy, Binding, EntryType, Principal, RbacSubject, RoleRef, stable_id,
};

/// Translates rows into entries, and collects the RBAC bindings that any replacement names need.
pub(super) struct Translator<'a> {
    rbac: Option<&'a RbacIndex>,
    /// Each binding to copy and the subjects of its copy, keyed by the binding's namespace and
    /// name.
    copies: BTreeMap<(Option<String>, String), (Binding, BTreeSet<RbacSubject>)>,
    /// Whether a username or group had to change. Such a change is safe only if RBAC was read.
    pub relied_on_rbac: bool,
}

impl<'a> Translator<'a> {
    pub(super) fn new(rbac: Option<&'a RbacIndex>) -> Self {
        Self { rbac, copies: BTreeMap::new(), relied_on_rbac: false }
    }

    pub(super) fn standard_entry(&mut self, principal: &Principal, now: &Effective) -> AccessEntry {
        let is_admin = now.grant.is_admin_outright();
        let mut groups = BTreeSet::new();
        for group in chosen_groups(principal, &now.grant) {
            let limit = Limit::of_group(&group);
            self.relied_on_rbac |= limit.is_some() && !is_admin;
            match limit {
                None => _ = groups.insert(group),
                Some(Limit::ReservedGroup(_)) if !is_admin => {
                    groups.insert(format!("{MIGRATED_PREFIX}{group}"));
                }
                Some(_) => {}
            }
        }
        let username = self.username(principal, &now.grant);
        let is_renamed = username.strip_prefix(MIGRATED_PREFIX)
            == Some(fill_in(&now.grant.username, principal).as_str());
        for bound in now.bindings.iter() {
            let replacement = match &bound.subject {
                RbacSubject::User(name) if is_renamed => {
                    RbacSubject::User(format!("{MIGRATED_PREFIX}{name}"))
                }
                RbacSubject::Group(name)
                    if Limit::of_group(name).is_some()
                        && groups.contains(&format!("{MIGRATED_PREFIX}{name}")) =>
                {
                    RbacSubject::Group(format!("{MIGRATED_PREFIX}{name}"))
                }
                _ => continue,
            };
            self.copy(&bound.binding, replacement);
        }
        AccessEntry {
            principal: principal.clone(),
            entry_type: EntryType::Standard,
            username,
            groups: groups.into_iter().collect(),
            policies: Vec::from_iter(is_admin.then(AccessPolicy::cluster_admin)),
            created_at: None,
        }
    }

    /// Chooses the entry's username. It is the row's own if EKS accepts that. Otherwise it is a
    /// replacement name if RBAC binds the row's name, or else the default of EKS.
    fn username(&mut self, principal: &Principal, row: &Grant) -> String {
        let name = fill_in(&row.username, principal);
        let limit = Limit::of_username(&name);
        if limit.is_none() && !name.is_empty() {
            return name;
        }
        let default = principal.default_username();
        if row.is_admin_outright() {
            return default;
        }
        self.relied_on_rbac = true;
        let is_bound = |name: &str| {
            self.rbac.is_some_and(|rbac| !rbac.bound_to_username(principal, name).is_empty())
        };
        if is_bound(&name) && !matches!(limit, Some(Limit::Variable(_))) {
            format!("{MIGRATED_PREFIX}{name}")
        } else if is_bound(&default) {
            // RBAC binds the default username, which would give access that the row never gave.
            format!("{MIGRATED_PREFIX}{default}")
        } else {
            default
        }
    }

    fn copy(&mut self, original: &Binding, subject: RbacSubject) {
        let key = (original.namespace.clone(), original.name.clone());
        let (_, subjects) =
            self.copies.entry(key).or_insert_with(|| (original.clone(), BTreeSet::new()));
        subjects.insert(subject);
    }

    pub(super) fn into_bindings(self) -> Vec<Binding> {
        let finish = |(binding, subjects): (Binding, BTreeSet<RbacSubject>)| {
            let subjects: Vec<_> = subjects.into_iter().collect();
            // The name includes a hash of the subjects, so that a later plan for other subjects
            // does not overwrite this copy.
            let spelt: Vec<_> = subjects.iter().map(ToString::to_string).collect();
            let parts: Vec<_> =
                [&binding.name].into_iter().chain(&spelt).map(|part| &**part).collect();
            let name = format!("eks-access-auditor:migrated-{}", stable_id(&parts));
            Binding { name, subjects, ..binding }
        };
        self.copies.into_values().map(finish).collect()
    }
}

/// Returns the entry that grants what a row does, unless that would take new bindings.
pub(crate) fn entry_like(
    row: &Effective,
    principal: &Principal,
    rbac: Option<&RbacIndex>,
) -> Option<AccessEntry> {
    let mut translator = Translator::new(rbac);
    let entry = translator.standard_entry(principal, row);
    let is_sure = rbac.is_some() || !translator.relied_on_rbac;
    (is_sure && translator.copies.is_empty()).then_some(entry)
}

/// Binds a group to `cluster-admin`, which gives the same access as `system:masters` and the
/// cluster admin policy.
pub(crate) fn admin_binding(group: &str) -> Binding {
    Binding {
        name: group.to_owned(),
        namespace: None,
        subjects: vec![RbacSubject::Group(group.to_owned())],
        role: RoleRef::ClusterRole("cluster-admin".to_owned()),
        rules: everything().into(),
    }
}
