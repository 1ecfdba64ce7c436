//! Finds the RBAC bindings that apply to a grant.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::sync::{Arc, OnceLock};

use super::Grant;
use super::bindings::{Bindings, Bound, EVERYONE, SubjectBindings};
use super::node::NODES;
use super::permissions::Decision;
use super::session_names::SessionNames;
use super::template::{Template, fill_in};
use crate::model::{Binding, EntryType, Principal, Rbac, RbacSubject, ServiceAccounts};

type BySubject = BTreeMap<String, Listed>;

#[derive(Debug, Clone, Default)]
struct Listed {
    bindings: Vec<Arc<Binding>>,
    /// The same bindings, in the form that every caller with this exact name shares.
    shared: OnceLock<Arc<SubjectBindings>>,
}

/// A cluster's bindings, indexed by the users and groups that they name.
#[derive(Debug, Clone, Default)]
pub(crate) struct RbacIndex {
    users: BySubject,
    groups: BySubject,
    pub service_accounts: ServiceAccounts,
    pub(super) session_names: SessionNames,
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
    pub(crate) fn bound_to(&self, principal: &Principal, grant: &Grant) -> Bindings {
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

    pub(super) fn bound_to_group(&self, principal: &Principal, group: &str) -> Bindings {
        self.look_up(&self.groups, group, principal, RbacSubject::Group)
    }

    pub(crate) fn bound_to_username(&self, principal: &Principal, username: &str) -> Bindings {
        self.look_up(&self.users, username, principal, RbacSubject::User)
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
            let bindings = subjects.get(name).into_iter().flat_map(|listed| &listed.bindings);
            bindings.map(move |binding| (&**binding, &**name))
        })
    }

    /// Returns an index with only the bindings of `system:authenticated`.
    pub(crate) fn for_everyone(&self) -> Self {
        let groups =
            self.groups.get_key_value(EVERYONE).map(|(name, all)| (name.clone(), all.clone()));
        Self { groups: groups.into_iter().collect(), ..self.without_bindings() }
    }

    /// Returns an empty index that matches session names as this one does.
    pub(crate) fn without_bindings(&self) -> Self {
        Self { session_names: self.session_names.clone(), ..Self::default() }
    }

    pub(crate) fn add(&mut self, subject: &RbacSubject, binding: Arc<Binding>) {
        let (subjects, name) = match subject {
            RbacSubject::User(name) => (&mut self.users, name),
            RbacSubject::Group(name) => (&mut self.groups, name),
        };
        let listed = subjects.entry(name.clone()).or_default();
        listed.bindings.push(binding);
        listed.shared.take();
    }

    pub(super) fn usernames(&self) -> impl Iterator<Item = &str> {
        self.users.keys().map(String::as_str)
    }

    pub(super) fn group_names(&self) -> impl Iterator<Item = &str> {
        self.groups.keys().map(String::as_str)
    }

    /// Lists the namespaces whose service accounts are bound as one group.
    pub(super) fn namespaces_bound_as_groups(&self) -> impl Iterator<Item = &str> {
        self.group_names().filter_map(|group| group.strip_prefix("system:serviceaccounts:"))
    }

    pub(super) fn subjects(&self) -> impl Iterator<Item = RbacSubject> {
        let users = self.users.keys().cloned().map(RbacSubject::User);
        users.chain(self.groups.keys().cloned().map(RbacSubject::Group))
    }

    /// Lists every binding. A binding appears once for each of its subjects.
    pub(super) fn bindings(&self) -> impl Iterator<Item = &Arc<Binding>> {
        self.groups.values().chain(self.users.values()).flat_map(|listed| &listed.bindings)
    }

    /// Returns the bindings that name exactly this subject, if there are any.
    pub(super) fn bindings_of(&self, subject: &RbacSubject) -> Option<Arc<SubjectBindings>> {
        let listed = match subject {
            RbacSubject::User(name) => self.users.get(name),
            RbacSubject::Group(name) => self.groups.get(name),
        }?;
        let share = || Arc::new(listed.bound(subject, subject.name(), false).collect());
        Some(Arc::clone(listed.shared.get_or_init(share)))
    }

    fn look_up(
        &self,
        subjects: &BySubject,
        name: &str,
        principal: &Principal,
        subject: fn(String) -> RbacSubject,
    ) -> Bindings {
        let template = &Template::new(name, principal);
        let held_as = fill_in(name, principal);
        let mut found = Bindings::default();
        if template.is_fixed() {
            found.subjects.extend(self.bindings_of(&subject(held_as)));
            return found;
        }
        let prefix = template.prefix();
        let candidates = subjects.range::<str, _>((Included(prefix), Unbounded));
        let candidates = candidates.take_while(|(name, _)| name.starts_with(prefix));
        for (name, listed) in candidates.filter(|(name, _)| template.matches(name)) {
            let subject = subject(name.clone());
            let bound = listed.bound(&subject, &held_as, true);
            match self.session_names.can_be(principal, template, name) {
                Decision::Yes => found.subjects.push(Arc::new(bound.collect())),
                Decision::Unknown => found.doubtful.extend(bound),
                Decision::No => {}
            }
        }
        found
    }
}

impl Listed {
    fn bound(
        &self,
        subject: &RbacSubject,
        held_as: &str,
        by_session_name: bool,
    ) -> impl Iterator<Item = Bound> {
        let held_as = Arc::from(held_as);
        self.bindings.iter().map(move |binding| Bound {
            binding: Arc::clone(binding),
            subject: subject.clone(),
            held_as: Arc::clone(&held_as),
            by_session_name,
        })
    }
}

impl RbacSubject {
    pub(crate) fn name(&self) -> &str {
        let (Self::User(name) | Self::Group(name)) = self;
        name
    }
}
