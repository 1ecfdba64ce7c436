//! Stores the RBAC bindings of each recorded grant, so that an old grant is evaluated under the
//! RBAC of its time.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::access::{Bindings, Bound, Grant, RbacIndex};
use crate::model::{Binding, PolicyRule, Principal, RbacSubject, RoleRef, stable_id};

/// A hash of a value's content, which serves as the value's key.
pub(super) type Digest = String;

/// The stored bindings. Many principals share a group, and many bindings share a role, so each
/// subject and each list of rules is stored once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct BindingStore {
    subjects: BTreeMap<Digest, SubjectBindings>,
    rules: BTreeMap<Digest, Vec<PolicyRule>>,
    /// The subjects that this scan has already stored.
    #[serde(skip)]
    current: BTreeMap<RbacSubject, Digest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct SubjectBindings {
    subject: RbacSubject,
    roles: Vec<StoredRole>,
}

/// A binding's namespace, its role and the key of the role's rules.
type StoredRole = (Option<String>, RoleRef, Digest);

fn digest(value: &impl Serialize) -> Digest {
    stable_id(&[&serde_json::to_string(value).unwrap_or_default()])
}

impl BindingStore {
    pub(super) fn is_empty(&self) -> bool {
        self.subjects.is_empty()
    }

    /// Stores the bindings, and returns their keys. The bindings of `system:masters` are left out,
    /// because that group is admin without them.
    pub(super) fn insert(&mut self, bindings: &Bindings) -> BTreeSet<Digest> {
        let digests = bindings.subjects.iter().filter_map(|all| {
            let first = all.bound.first().filter(|bound| !bound.is_for_masters())?;
            Some(self.insert_subject(&first.subject, &all.bound))
        });
        digests.collect()
    }

    fn insert_subject(&mut self, subject: &RbacSubject, bindings: &[Bound]) -> Digest {
        if let Some(stored) = self.current.get(subject) {
            return stored.clone();
        }
        let stored = SubjectBindings {
            subject: subject.clone(),
            roles: bindings.iter().map(|bound| self.insert_role(bound)).collect(),
        };
        let name = digest(&stored);
        self.subjects.insert(name.clone(), stored);
        self.current.insert(subject.clone(), name.clone());
        name
    }

    fn insert_role(&mut self, Bound { binding, .. }: &Bound) -> StoredRole {
        (binding.namespace.clone(), binding.role.clone(), self.insert_rules(&binding.rules))
    }

    fn insert_rules(&mut self, rules: &[PolicyRule]) -> Digest {
        let known = self.rules.iter().find(|(_, known)| *known == rules);
        let name = known.map_or_else(|| digest(&rules), |(name, _)| name.clone());
        self.rules.entry(name.clone()).or_insert_with(|| rules.to_vec());
        name
    }

    /// Returns the keys of these bindings together with the `added` ones.
    pub(super) fn extended(
        &mut self,
        names: &BTreeSet<Digest>,
        added: &[&Bound],
    ) -> BTreeSet<Digest> {
        let mut names = names.clone();
        for added in added.chunk_by(|left, right| left.subject == right.subject) {
            let subject = &added[0].subject;
            let old = names.extract_if(.., |name| self.subject(name) == Some(subject)).last();
            let old = old.and_then(|name| self.subjects.get(&name));
            let mut roles = old.map(|stored| stored.roles.clone()).unwrap_or_default();
            roles.extend(added.iter().map(|bound| self.insert_role(bound)));
            let stored = SubjectBindings { subject: subject.clone(), roles };
            let name = digest(&stored);
            self.subjects.insert(name.clone(), stored);
            names.insert(name);
        }
        names
    }

    /// Lists the different sets of rules that these bindings give within single namespaces.
    pub(super) fn rules_in_namespaces(&self, names: &BTreeSet<Digest>) -> Vec<&[PolicyRule]> {
        let roles =
            names.iter().filter_map(|name| self.subjects.get(name)).flat_map(|it| &it.roles);
        let keys: BTreeSet<_> =
            roles.filter(|(namespace, ..)| namespace.is_some()).map(|(.., rules)| rules).collect();
        keys.into_iter().filter_map(|key| Some(self.rules.get(key)?.as_slice())).collect()
    }

    /// Builds an index of the stored bindings with these keys. For what every caller gets, the
    /// index uses `today`'s bindings in place of the stored ones.
    pub(super) fn index(&self, names: &BTreeSet<Digest>, today: Option<&RbacIndex>) -> RbacIndex {
        let mut index = today.map(RbacIndex::for_everyone).unwrap_or_default();
        for bound in self.bound(names).into_iter().filter(|bound| !bound.is_for_everyone()) {
            index.add(&bound.subject, bound.binding);
        }
        index
    }

    /// Builds an index of the stored bindings with these keys, and of no others.
    pub(super) fn exact_index(&self, names: &BTreeSet<Digest>, today: &RbacIndex) -> RbacIndex {
        let mut index = today.without_bindings();
        for bound in self.bound(names) {
            index.add(&bound.subject, bound.binding);
        }
        index
    }

    pub(super) fn subject(&self, name: &Digest) -> Option<&RbacSubject> {
        Some(&self.subjects.get(name)?.subject)
    }

    /// Returns those of the keys whose user or group the grant has.
    pub(super) fn held_by(
        &self,
        names: &BTreeSet<Digest>,
        principal: &Principal,
        grant: &Grant,
        today: Option<&RbacIndex>,
    ) -> BTreeSet<Digest> {
        let mut index = today.map(RbacIndex::without_bindings).unwrap_or_default();
        for stored in names.iter().filter_map(|name| self.subjects.get(name)) {
            // One binding is enough to find the subject.
            if let Some(role) = stored.roles.first() {
                index.add(&stored.subject, self.bound_as(&stored.subject, role).binding);
            }
        }
        let held = index.bound_to(principal, grant);
        let held: BTreeSet<_> = held.iter().map(|bound| &bound.subject).collect();
        let is_held = |name: &&Digest| self.subject(name).is_some_and(|it| held.contains(it));
        names.iter().filter(is_held).cloned().collect()
    }

    pub(super) fn bound(&self, names: &BTreeSet<Digest>) -> Vec<Bound> {
        self.added(&BTreeSet::new(), names)
    }

    /// Returns the bindings of `new` that `old` lacks, or has with other rules.
    pub(super) fn added(&self, old: &BTreeSet<Digest>, new: &BTreeSet<Digest>) -> Vec<Bound> {
        let roles = |name: &Digest| {
            let stored = self.subjects.get(name).into_iter();
            stored.flat_map(|stored| stored.roles.iter().map(|role| (&stored.subject, role)))
        };
        let known: HashSet<_> = old.difference(new).flat_map(roles).collect();
        let added = new.difference(old).flat_map(roles).filter(|role| !known.contains(role));
        added.map(|(subject, role)| self.bound_as(subject, role)).collect()
    }

    fn bound_as(&self, subject: &RbacSubject, (namespace, role, rules): &StoredRole) -> Bound {
        Bound {
            binding: Arc::new(Binding {
                name: String::new(),
                namespace: namespace.clone(),
                subjects: Vec::new(),
                role: role.clone(),
                rules: self.rules.get(rules).cloned().unwrap_or_default(),
            }),
            subject: subject.clone(),
            held_as: "".into(),
            by_session_name: false,
        }
    }

    /// Drops the bindings and rules that are no longer `used`. Call this at the end of each scan.
    pub(super) fn retain(&mut self, used: &BTreeSet<&Digest>) {
        self.current.clear();
        self.subjects.retain(|name, _| used.contains(name));
        let roles = self.subjects.values().flat_map(|stored| &stored.roles);
        let used: BTreeSet<_> = roles.map(|(.., rules)| rules).collect();
        self.rules.retain(|name, _| used.contains(name));
    }
}
