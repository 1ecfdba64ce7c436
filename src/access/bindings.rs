//! The RBAC bindings that apply to one caller.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use super::MASTERS;
use super::memo::Memo;
use super::permissions::{Decision, Permission, Permissions, Request, Rules};
use crate::model::{Binding, PolicyRule, RbacSubject};

/// Kubernetes puts every authenticated caller in this group.
pub(super) const EVERYONE: &str = "system:authenticated";

/// Text for people names at most this many of one user's or group's bindings.
pub(super) const MOST_LISTED: usize = 50;

/// A binding that applies to a caller.
#[derive(Debug, Clone)]
pub(crate) struct Bound {
    pub binding: Arc<Binding>,
    pub subject: RbacSubject,
    /// The grant's group or username that matches the subject. It may hold session variables.
    pub held_as: Arc<str>,
    /// Whether the binding applies only to a session with a particular name.
    pub by_session_name: bool,
}

/// All the bindings of one user or group. A group may be bound in a thousand namespaces, so its
/// members share one list.
#[derive(Debug)]
pub(crate) struct SubjectBindings {
    pub bound: Vec<Bound>,
    is_admin: bool,
    answers: Memo<String, Arc<[usize]>>,
}

/// The bindings of a caller's username and of each of its groups.
#[derive(Debug, Clone, Default)]
pub(crate) struct Bindings {
    pub subjects: Vec<Arc<SubjectBindings>>,
    /// The bindings that apply only if Identity Center has a person with the bound name. They are
    /// not among `subjects`.
    pub(super) doubtful: Vec<Bound>,
}

impl FromIterator<Bound> for SubjectBindings {
    fn from_iter<I: IntoIterator<Item = Bound>>(bound: I) -> Self {
        let bound = Vec::from_iter(bound);
        Self { is_admin: bound.iter().any(Bound::is_admin), bound, answers: Memo::default() }
    }
}

impl SubjectBindings {
    /// Returns the positions of the wanted bindings. A long list is searched once for all of the
    /// group's members, so `question` must identify `is_wanted`.
    pub(super) fn positions(
        &self,
        question: impl fmt::Debug,
        is_wanted: impl Fn(&Bound) -> bool,
    ) -> Arc<[usize]> {
        let search = || self.bound.iter().positions(is_wanted).collect();
        if self.bound.len() <= MOST_LISTED {
            return search();
        }
        self.answers.get(&format!("{question:?}"), search)
    }
}

impl Bindings {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Bound> {
        self.subjects.iter().flat_map(|subject| &subject.bound)
    }

    /// Lists the wanted bindings. `question` must identify `is_wanted`.
    pub(super) fn matching(
        &self,
        question: impl fmt::Debug,
        is_wanted: impl Fn(&Bound) -> bool,
    ) -> impl Iterator<Item = &Bound> {
        self.subjects.iter().flat_map(move |subject| {
            let positions = subject.positions(&question, &is_wanted);
            (0..positions.len()).map(move |index| &subject.bound[positions[index]])
        })
    }

    /// Lists the first bindings of each user and group.
    pub(super) fn listed(&self) -> impl Iterator<Item = &Bound> {
        self.subjects.iter().flat_map(|subject| subject.bound.iter().take(MOST_LISTED))
    }

    /// Counts the bindings that [`Self::listed`] leaves out.
    pub(super) fn unlisted(&self) -> usize {
        self.subjects.iter().map(|subject| subject.bound.len().saturating_sub(MOST_LISTED)).sum()
    }

    /// Whether some of them apply only to a session with a particular name.
    pub(super) fn depend_on_session(&self) -> bool {
        let mut firsts = self.subjects.iter().filter_map(|subject| subject.bound.first());
        firsts.any(|bound| bound.by_session_name)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.subjects.is_empty() && self.doubtful.is_empty()
    }

    pub(super) fn is_admin(&self) -> Decision {
        if self.subjects.iter().any(|subject| subject.is_admin) {
            Decision::Yes
        } else {
            Decision::from(self.doubtful.iter().any(Bound::is_admin)).min(Decision::Unknown)
        }
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.subjects.extend(other.subjects);
        self.doubtful.extend(other.doubtful);
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(&Bound) -> bool) {
        for subject in &mut self.subjects {
            *subject =
                Arc::new(subject.bound.iter().filter(|bound| is_kept(bound)).cloned().collect());
        }
    }
}

impl Binding {
    /// Whether the binding allows every verb on every resource, in every namespace.
    pub(crate) fn is_admin(&self) -> bool {
        Permission::from(self).allows(Request::ANYTHING) == Decision::Yes
    }

    /// Whether `rules` would allow all that the binding does, if they were bound in its place.
    pub(crate) fn is_covered_by(&self, rules: &[PolicyRule]) -> bool {
        let own = Permission::from(self);
        let other = Permissions::from(Permission { rules: Rules::Exactly(rules), ..own });
        self.rules == rules || other.covers(&own.into()) == Decision::Yes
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

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
