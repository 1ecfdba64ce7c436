//! Tracks the cluster-wide bindings that give admin, and finds the author of each new one.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::logs::{HORIZON, RbacSearch, Span, after, before};
use super::timeline::{Timeline, Topic};
use crate::access::Bound;
use crate::model::{
    Author, CLOCK_SKEW, Cluster, RbacSubject, RoleRef, SERVICE_ACCOUNT, Source, is_default,
};
use crate::parse::log_event::{RbacObject, RbacWrite};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AdminBindings {
    /// When RBAC was last read. The first reading is the baseline.
    read_at: Option<Timestamp>,
    /// The users and groups of each binding, by the binding's name.
    subjects: BTreeMap<String, BTreeSet<RbacSubject>>,
    /// The subjects that have been added since the baseline.
    #[serde(skip_serializing_if = "is_default")]
    added: Vec<NewAdminBinding>,
}

/// One user or group that a binding has made admin.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct NewAdminBinding {
    pub name: String,
    pub subject: RbacSubject,
    role: RoleRef,
    /// Whether the whole binding is new, so that deleting it takes away no earlier access.
    pub is_new: bool,
    pub author: Option<Author>,
    /// The two readings between which the write was made, while the log may still name its author.
    between: Option<(Timestamp, Timestamp)>,
}

impl AdminBindings {
    /// Returns the change that gave a principal one of these bindings.
    pub(crate) fn behind<'a>(
        &self,
        held: impl Iterator<Item = &'a Bound>,
    ) -> Option<&NewAdminBinding> {
        held.filter(|bound| bound.binding.namespace.is_none()).find_map(|bound| {
            self.added
                .iter()
                .find(|it| it.name == bound.binding.name && it.subject == bound.subject)
        })
    }

    pub(super) fn observe(&mut self, cluster: &Cluster) {
        let (Ok(Some(rbac)), Some(at)) = (cluster.rbac.live(), cluster.rbac.at()) else { return };
        let is_logged = cluster.details.value().is_some_and(|details| details.audit_logging);
        let mut subjects = BTreeMap::new();
        for binding in rbac.bindings.iter().filter(|binding| binding.is_admin()) {
            let own = binding.subjects.iter().filter(|it| !it.name().starts_with(SERVICE_ACCOUNT));
            let own: BTreeSet<_> = own.cloned().collect();
            let earlier = self.subjects.get(&binding.name);
            let added = own.iter().filter(|it| earlier.is_none_or(|known| !known.contains(it)));
            for (subject, since) in added.filter_map(|subject| Some((subject, self.read_at?))) {
                self.added.push(NewAdminBinding {
                    name: binding.name.clone(),
                    subject: subject.clone(),
                    role: binding.role.clone(),
                    // A binding's role cannot be changed, but any other role can be widened.
                    is_new: earlier.is_none()
                        && binding.role == RoleRef::ClusterRole("cluster-admin".to_owned()),
                    author: None,
                    between: is_logged
                        .then_some((since, cluster.read_by(Source::Rbac).unwrap_or(at))),
                });
            }
            subjects.insert(binding.name.clone(), own);
        }
        self.added.retain(|it| subjects.get(&it.name).is_some_and(|all| all.contains(&it.subject)));
        (self.subjects, self.read_at) = (subjects, Some(at));
    }

    /// Returns the part of the audit log that may name an author.
    pub(super) fn query(&self) -> Option<Span> {
        let spans = self.added.iter().filter_map(|added| added.between);
        let (from, to) = spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))?;
        Some(Span { from: before(from, CLOCK_SKEW), to, window: None })
    }

    pub(super) fn attribute(
        &mut self,
        search: Option<&RbacSearch>,
        at: Timestamp,
        timeline: &mut Timeline,
    ) {
        for added in &mut self.added {
            let Some((since, until)) = added.between else { continue };
            let period = before(since, CLOCK_SKEW)..=after(until, CLOCK_SKEW);
            let writes = search.into_iter().flat_map(|search| &search.writes);
            let writes: Vec<_> = writes.filter(|write| period.contains(&write.at)).collect();
            if let Some(write) = added.write_among(&writes) {
                let NewAdminBinding { name, subject, .. } = &added;
                let what =
                    format!("the ClusterRoleBinding {name} made the {subject} cluster admin");
                timeline.record_with(at, Topic::Note, &what, Some(write.author()));
                added.author = Some(write.author());
            }
            let is_searched = search.is_some_and(|search| search.complete_to >= until);
            if added.author.is_some() || is_searched || at.duration_since(until) > HORIZON {
                added.between = None;
            }
        }
    }
}

impl NewAdminBinding {
    /// Returns the write that made the subject admin. That is the first to put it in the binding,
    /// because a later one may only have applied the same binding again.
    fn write_among<'a>(&self, writes: &[&'a RbacWrite]) -> Option<&'a RbacWrite> {
        let adds_subject = |write: &&&RbacWrite| match &write.object {
            RbacObject::ClusterRoleBinding { subjects, .. } if write.name == self.name => {
                subjects.as_ref().is_none_or(|all| all.iter().any(|it| it == self.subject.name()))
            }
            _ => false,
        };
        let edits_role = |write: &&&RbacWrite| {
            write.object == RbacObject::ClusterRole
                && matches!(&self.role, RoleRef::ClusterRole(name) if *name == write.name)
        };
        let of_roles: Vec<_> = writes.iter().filter(edits_role).copied().collect();
        let Some(of_binding) = writes.iter().find(adds_subject).copied() else {
            let last = of_roles.last().copied()?;
            return of_roles.iter().all(|it| it.writer == last.writer).then_some(last);
        };
        // If someone else edited the role in the same time, either of them may have given admin.
        let is_created =
            matches!(of_binding.object, RbacObject::ClusterRoleBinding { is_created: true, .. });
        let is_unrelated = |role: &&RbacWrite| {
            role.writer == of_binding.writer || (is_created && role.at < of_binding.at)
        };
        of_roles.iter().all(is_unrelated).then_some(of_binding)
    }
}
