//! What RBAC gave each recorded grant, so that an old grant is evaluated under the old RBAC.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::access::{Bound, RbacIndex};
use crate::model::{Binding, PolicyRule, RbacSubject, RoleRef, stable_id};

/// Names a value by its content.
pub(super) type Digest = String;

/// Many principals share a group, and many bindings a role, so each is stored once.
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
    /// The namespace, the role and its rules.
    roles: Vec<(Option<String>, RoleRef, Digest)>,
}

fn digest(value: &impl Serialize) -> Digest {
    stable_id(&[&serde_json::to_string(value).unwrap_or_default()])
}

impl BindingStore {
    pub(super) fn is_empty(&self) -> bool {
        self.subjects.is_empty()
    }

    /// Leaves out what `system:masters` does not need.
    pub(super) fn insert(&mut self, bindings: &[Bound]) -> BTreeSet<Digest> {
        let mut by_subject = BTreeMap::<_, Vec<_>>::new();
        for bound in bindings.iter().filter(|it| !it.is_for_masters()) {
            by_subject.entry(&bound.subject).or_default().push(&*bound.binding);
        }
        by_subject.into_iter().map(|(subject, all)| self.insert_subject(subject, &all)).collect()
    }

    fn insert_subject(&mut self, subject: &RbacSubject, bindings: &[&Binding]) -> Digest {
        if let Some(stored) = self.current.get(subject) {
            return stored.clone();
        }
        let role =
            |it: &&Binding| (it.namespace.clone(), it.role.clone(), self.insert_rules(&it.rules));
        let stored = SubjectBindings {
            subject: subject.clone(),
            roles: bindings.iter().map(role).collect(),
        };
        let name = digest(&stored);
        self.subjects.insert(name.clone(), stored);
        self.current.insert(subject.clone(), name.clone());
        name
    }

    fn insert_rules(&mut self, rules: &[PolicyRule]) -> Digest {
        let known = self.rules.iter().find(|(_, known)| *known == rules);
        let name = known.map_or_else(|| digest(&rules), |(name, _)| name.clone());
        self.rules.entry(name.clone()).or_insert_with(|| rules.to_vec());
        name
    }

    /// The stored bindings, with what `today` gives every caller.
    pub(super) fn index(&self, names: &BTreeSet<Digest>, today: Option<&RbacIndex>) -> RbacIndex {
        let mut index = today.map(RbacIndex::for_everyone).unwrap_or_default();
        for bound in self.bound(names).into_iter().filter(|it| !it.is_for_everyone()) {
            index.add(&bound.subject, bound.binding);
        }
        index
    }

    pub(super) fn bound(&self, names: &BTreeSet<Digest>) -> Vec<Bound> {
        let stored = names.iter().filter_map(|it| self.subjects.get(it));
        let all = stored.flat_map(|it| it.roles.iter().map(|role| (&it.subject, role)));
        let bound = all.map(|(subject, (namespace, role, rules))| Bound {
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
        });
        bound.collect()
    }

    /// Call it at the end of each scan.
    pub(super) fn retain(&mut self, used: &BTreeSet<&Digest>) {
        self.current.clear();
        self.subjects.retain(|name, _| used.contains(name));
        let roles = self.subjects.values().flat_map(|stored| &stored.roles);
        let used: BTreeSet<_> = roles.map(|(.., rules)| rules).collect();
        self.rules.retain(|name, _| used.contains(name));
    }
}
