//! Finds the RBAC bindings that apply to a grant.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use super::node::NODES;
use super::permissions::{Decision, Permission, Request};
use super::template::{Template, fill_in};
use super::{Grant, MASTERS};
use crate::model::{Binding, EntryType, Principal, Rbac, RbacSubject, ServiceAccounts};

/// Kubernetes puts every authenticated caller in this group.
pub(super) const EVERYONE: &str = "system:authenticated";

type BySubject = BTreeMap<String, Vec<Arc<Binding>>>;

/// A cluster's bindings, indexed by the users and groups that they name.
#[derive(Debug, Clone, Default)]
pub(crate) struct RbacIndex {
    users: BySubject,
    groups: BySubject,
    pub service_accounts: ServiceAccounts,
}

/// A binding that applies to a principal.
#[derive(Debug, Clone)]
pub(crate) struct Bound {
    pub binding: Arc<Binding>,
    pub subject: RbacSubject,
    /// The grant's group or username that matches the subject. It may hold session variables.
    pub held_as: Arc<str>,
    /// Whether the binding applies only to a session with a particular name. Most callers can
    /// choose their session name.
    pub by_session_name: bool,
}

impl RbacIndex {
    pub(crate) fn new(rbac: &Rbac) -> Self {
        let mut index = Self { service_accounts: rbac.service_accounts, ..Self::default() };
        for binding in &rbac.bindings {
            for subject in &binding.subjects {
                index.add(subject, Arc::clone(binding));
            }
        }
        index
    }

    /// Returns the bindings of the grant's username and groups, and of the groups that the caller
    /// is put in automatically.
    pub(crate) fn bound_to(&self, principal: &Principal, grant: &Grant) -> Vec<Bound> {
        let is_node = grant.entry_type.as_ref().is_some_and(EntryType::is_node);
        let implied = [Some(EVERYONE), is_node.then_some(NODES)].into_iter().flatten();
        let implied = implied.filter(|group| !grant.groups.contains(*group));
        let groups = grant.groups.iter().map(String::as_str).chain(implied);
        let mut bound = self.bound_to_username(principal, &grant.username);
        for group in groups {
            bound.extend(self.bound_to_group(principal, group));
        }
        bound
    }

    pub(super) fn bound_to_group(&self, principal: &Principal, group: &str) -> Vec<Bound> {
        look_up(&self.groups, group, principal, RbacSubject::Group)
    }

    /// Returns the bindings whose subject is one of the grant's names with its `{{…}}` variables
    /// not filled in. No caller ever has such a name.
    pub(crate) fn bound_to_template<'a>(
        &'a self,
        grant: &'a Grant,
    ) -> impl Iterator<Item = (&'a Binding, &'a str)> {
        let groups = grant.groups.iter().map(|group| (&self.groups, group));
        let names =
            groups.chain([(&self.users, &grant.username)]).filter(|(_, name)| name.contains("{{"));
        names.flat_map(|(subjects, name)| {
            subjects.get(name).into_iter().flatten().map(move |binding| (&**binding, &**name))
        })
    }

    /// Returns an index with only the bindings of `system:authenticated`.
    pub(crate) fn for_everyone(&self) -> Self {
        let groups =
            self.groups.get_key_value(EVERYONE).map(|(name, all)| (name.clone(), all.clone()));
        Self { groups: groups.into_iter().collect(), ..Self::default() }
    }

    pub(crate) fn add(&mut self, subject: &RbacSubject, binding: Arc<Binding>) {
        let (subjects, name) = match subject {
            RbacSubject::User(name) => (&mut self.users, name),
            RbacSubject::Group(name) => (&mut self.groups, name),
        };
        subjects.entry(name.clone()).or_default().push(binding);
    }

    pub(crate) fn bound_to_username(&self, principal: &Principal, username: &str) -> Vec<Bound> {
        look_up(&self.users, username, principal, RbacSubject::User)
    }

    pub(super) fn usernames(&self) -> impl Iterator<Item = &str> {
        self.users.keys().map(String::as_str)
    }

    pub(super) fn group_names(&self) -> impl Iterator<Item = &str> {
        self.groups.keys().map(String::as_str)
    }

    pub(super) fn subjects(&self) -> impl Iterator<Item = RbacSubject> {
        let users = self.users.keys().cloned().map(RbacSubject::User);
        users.chain(self.groups.keys().cloned().map(RbacSubject::Group))
    }

    /// Lists every binding. A binding appears once for each of its subjects.
    pub(super) fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.groups.values().chain(self.users.values()).flatten().map(|binding| &**binding)
    }

    pub(super) fn bindings_of(
        &self,
        subject: &RbacSubject,
    ) -> impl Iterator<Item = &Binding> + use<'_> {
        let bindings = match subject {
            RbacSubject::User(name) => self.users.get(name),
            RbacSubject::Group(name) => self.groups.get(name),
        };
        bindings.into_iter().flatten().map(|binding| &**binding)
    }
}

fn look_up(
    subjects: &BySubject,
    name: &str,
    principal: &Principal,
    subject: fn(String) -> RbacSubject,
) -> Vec<Bound> {
    let template = &Template::new(name, principal);
    let held_as = Arc::from(fill_in(name, principal));
    let prefix = template.prefix();
    let end = if template.is_fixed() { Included(prefix) } else { Unbounded };
    let candidates = subjects.range::<str, _>((Included(prefix), end));
    let candidates = candidates.take_while(|(name, _)| name.starts_with(prefix));
    let named = candidates.filter(|(name, _)| template.matches(name));
    let bound = |name: &String, binding| Bound {
        binding: Arc::clone(binding),
        subject: subject(name.clone()),
        held_as: Arc::clone(&held_as),
        by_session_name: !template.is_fixed(),
    };
    named
        .flat_map(|(name, bindings)| bindings.iter().map(move |binding| bound(name, binding)))
        .collect()
}

impl Binding {
    /// Whether the binding allows every verb on every resource, in every namespace.
    pub(crate) fn is_admin(&self) -> bool {
        Permission::from(self).allows(Request::ANYTHING) == Decision::Yes
    }
}

impl Bound {
    pub(super) fn permission(&self) -> Permission<'_> {
        Permission::from(&*self.binding)
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.binding.is_admin()
    }

    pub(super) fn role_in_scope(&self) -> String {
        let scope = self.binding.namespace.as_deref().unwrap_or("the whole cluster");
        format!("{} in {scope}", self.binding.role)
    }

    /// Whether the subject is `system:authenticated`. Every caller has such a binding, so it says
    /// nothing about this principal.
    pub(crate) fn is_for_everyone(&self) -> bool {
        matches!(&self.subject, RbacSubject::Group(group) if group == EVERYONE)
    }

    /// Whether the subject is `system:masters`, whatever the session is named.
    pub(crate) fn is_for_masters(&self) -> bool {
        !self.by_session_name
            && matches!(&self.subject, RbacSubject::Group(group) if group == MASTERS)
    }

    /// Whether this is one of the default bindings that let every caller discover the API.
    pub(crate) fn is_default_discovery(&self) -> bool {
        let stock = ["system:basic-user", "system:discovery", "system:public-info-viewer"];
        self.is_for_everyone() && stock.contains(&&*self.binding.name) && !self.is_admin()
    }
}

impl std::fmt::Display for Bound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} gives {} the {}", self.binding, self.subject, self.binding.role)?;
        if self.binding.rules.is_empty() {
            f.write_str(", which is empty or does not exist")?;
        }
        if self.by_session_name {
            f.write_str(", for a session so named")?;
        }
        Ok(())
    }
}
