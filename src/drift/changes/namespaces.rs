//! Accepts a new namespace whose bindings give each principal what it already has in another.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::bindings::BindingStore;
use super::{Changes, Observation, QuietKind, RecordedAccess, RouteToAdmin};
use crate::access::{Bound, Effective, RbacIndex};
use crate::model::text_safety::some_of;
use crate::model::{Binding, PrincipalKey};

/// Every cluster has these namespaces, even if no role or binding names them.
const BUILT_IN: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];
/// A namespace that RBAC no longer names is remembered this long, and up to this number.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(400 * 24);
const MAX_GONE: usize = 2_000;

impl Changes {
    /// Adds the routine bindings of each new namespace to the recorded access, so that they are no
    /// change. Call this before [`Self::observe`].
    ///
    /// `is_objectionable` says whether a binding makes a principal break a policy, or opens a route
    /// to admin that leads out of the cluster.
    pub(crate) fn observe_namespaces(
        &mut self,
        seen: Observation<'_>,
        is_objectionable: &dyn Fn(&PrincipalKey, &Binding) -> bool,
    ) {
        let (Some(rbac), Some(today)) = (seen.cluster.rbac.value(), &seen.access.rbac) else {
            return;
        };
        let new = self.record_namespaces(&rbac.namespaces(), seen.at);
        if new.is_empty() || seen.access.complete().is_err() {
            return;
        }
        let open = self.principals.values_mut();
        let open =
            open.flat_map(|it| it.before.iter_mut().chain(&mut it.now).chain(&mut it.mapping));
        let mut holders = BTreeMap::<_, BTreeSet<_>>::new();
        for recorded in self.accepted.values_mut().chain(open) {
            let key = recorded.principal.key();
            let is_routine = |binding: &Binding| {
                binding.namespace.as_ref().is_some_and(|name| new.contains(name))
                    && !is_objectionable(&key, binding)
            };
            for namespace in recorded.adopt(is_routine, &mut self.bindings, today, seen) {
                holders.entry(namespace).or_default().insert(recorded.principal.short());
            }
        }
        for (namespace, names) in holders {
            let what = format!(
                "the new namespace {namespace} gives {} the same access as other namespaces do",
                some_of(&Vec::from_iter(names))
            );
            self.timeline.record_quiet(seen.at, &what, QuietKind::NewNamespace, &namespace);
        }
    }

    /// Returns the namespaces that no earlier scan saw. The first reading has none.
    fn record_namespaces(&mut self, present: &BTreeSet<&str>, at: Timestamp) -> BTreeSet<String> {
        let is_baseline = self.namespaces.is_none();
        let known = self.namespaces.get_or_insert_default();
        let mut new = BTreeSet::new();
        for name in present.iter().filter(|name| !BUILT_IN.contains(name)) {
            if known.insert((*name).to_owned(), None).is_none() && !is_baseline {
                new.insert((*name).to_owned());
            }
        }
        for (_, gone_at) in known.iter_mut().filter(|(name, _)| !present.contains(name.as_str())) {
            gone_at.get_or_insert(at);
        }
        let cutoff = known.values().flatten().copied().sorted().nth_back(MAX_GONE);
        known.retain(|_, gone_at| {
            gone_at.is_none_or(|gone| Some(gone) > cutoff && at.duration_since(gone) < KEPT_FOR)
        });
        new
    }
}

impl RecordedAccess {
    /// Adds each routine binding whose rules the principal has in another namespace, unless it has
    /// gained a route to admin. Returns the namespaces of those bindings.
    fn adopt(
        &mut self,
        is_routine: impl Fn(&Binding) -> bool,
        store: &mut BindingStore,
        today: &RbacIndex,
        seen: Observation<'_>,
    ) -> Vec<String> {
        let Some(names) = self.bindings.as_ref().filter(|_| !self.is_admin()) else {
            return Vec::new();
        };
        let effective = Effective::new(&self.principal, self.via, self.grant.clone(), Some(today));
        let held = store.rules_in_namespaces(names);
        let is_like_others = |bound: &&Bound| {
            is_routine(&bound.binding)
                && held.iter().any(|rules| bound.binding.is_covered_by(rules))
        };
        let added: Vec<_> = effective.bindings.iter().filter(is_like_others).collect();
        let route = || RouteToAdmin::of(&seen.routes.in_kubernetes(&effective), Some(today), None);
        if added.is_empty() || route() > self.route.or(Some(RouteToAdmin::None)) {
            return Vec::new();
        }
        self.bindings = Some(store.extended(names, &added));
        added.iter().filter_map(|bound| bound.binding.namespace.clone()).collect()
    }
}
