//! Keeps a principal's accepted RBAC apart from its accepted mapping.
//!
//! A declaration, a trusted writer or AWS can explain a new row or entry. None of them explains a
//! binding that changed in the same time, so the new mapping is accepted under the earlier RBAC.

use std::collections::BTreeSet;

use super::accepted::Unaccepted;
use super::bindings::Digest;
use super::{Changes, Observation, RecordedAccess, RouteToAdmin};
use crate::access::{Admin, Bound, Effective, RbacIndex};
use crate::model::{PrincipalKey, RbacSubject};

impl Changes {
    /// Returns the access that `mapping` would give if RBAC were still as it was for the `earlier`
    /// ones. For each user or group, the first of those that had it decides.
    pub(super) fn with_rbac_of(
        &mut self,
        earlier: &[Option<&RecordedAccess>],
        mapping: &RecordedAccess,
        seen: Observation<'_>,
    ) -> RecordedAccess {
        let earlier: Vec<_> = earlier.iter().flatten().filter_map(|it| it.with_rbac()).collect();
        let mapping = RecordedAccess { earlier: None, ..mapping.clone() };
        if let Some(same) = earlier.iter().find(|it| it.grant == mapping.grant) {
            let bindings = same.bindings.clone();
            return RecordedAccess { admin: same.admin, bindings, route: same.route, ..mapping };
        }
        match (earlier.last().copied(), &seen.access.rbac) {
            (_, Some(today)) => self.evaluate_under(&earlier, mapping, today, seen),
            (None, None) => mapping,
            // The scan that reads RBAC again finishes the work, in `catch_up_on_rbac`.
            (Some(before), None) => {
                let same_names = Some(before).filter(|it| it.has_names_of(&mapping.grant));
                let admin = match same_names.filter(|it| !it.grant.is_admin_outright()) {
                    _ if mapping.grant.is_admin_outright() => Admin::Yes,
                    Some(before) => before.admin,
                    None => Admin::Unknown,
                };
                RecordedAccess {
                    admin,
                    bindings: same_names.and_then(|before| before.bindings.clone()),
                    route: None,
                    earlier: Some(Box::new(before.clone())),
                    ..mapping
                }
            }
        }
    }

    /// Gives its RBAC to an access that was accepted while RBAC was unread.
    pub(super) fn catch_up_on_rbac(&mut self, key: &PrincipalKey, seen: Observation<'_>) {
        let lacks_rbac = |it: &&RecordedAccess| it.earlier.is_some() || it.bindings.is_none();
        let accepted = self.accepted.get(key).filter(|_| seen.access.rbac.is_some());
        let Some(accepted) = accepted.filter(lacks_rbac).cloned() else { return };
        let mut caught_up = self.with_rbac_of(&[Some(&accepted)], &accepted, seen);
        // Whoever accepted the access did not know that it was admin.
        if accepted.admin == Admin::No {
            caught_up.admin = Admin::No;
        }
        self.accepted.insert(key.clone(), caught_up);
    }

    fn evaluate_under(
        &mut self,
        earlier: &[&RecordedAccess],
        mapping: RecordedAccess,
        today: &RbacIndex,
        seen: Observation<'_>,
    ) -> RecordedAccess {
        let RecordedAccess { principal, grant, .. } = &mapping;
        let current = self.bindings.insert(&today.bound_to(principal, grant));
        let held_by = |names: &BTreeSet<Digest>, grant| {
            self.bindings.held_by(names, principal, grant, Some(today))
        };
        let mut bindings = BTreeSet::new();
        for before in earlier.iter().rev() {
            bindings = &bindings - &held_by(&bindings, &before.grant);
            bindings.extend(before.bindings.iter().flat_map(|old| held_by(old, grant)));
        }
        let had: BTreeSet<_> = earlier.iter().flat_map(|it| held_by(&current, &it.grant)).collect();
        let joined = current.difference(&had);
        bindings.extend(joined.filter_map(|name| self.accepted_for_newcomer(name)).cloned());

        let escalation_of = |access: &RecordedAccess, names: &BTreeSet<Digest>| {
            let stored = (*names != current).then(|| self.bindings.exact_index(names, today));
            let rbac = stored.as_ref().unwrap_or(today);
            let effective = Effective::new(principal, access.via, access.grant.clone(), Some(rbac));
            let route = RouteToAdmin::of(&seen.routes.in_kubernetes(&effective), Some(today), None);
            (Admin::from(effective.is_admin()), route)
        };
        let (admin, mut route) = escalation_of(&mapping, &bindings);
        // If the earlier grant has gained a route too, then a change to some service account's
        // bindings gave it, and the new mapping did not.
        if let Some(before) = earlier.first().filter(|it| it.route.is_some() && it.route < route)
            && let Some(old) = &before.bindings
            && admin != Admin::Yes
            && escalation_of(before, old).1 > before.route
        {
            route = before.route;
        }
        RecordedAccess { admin, bindings: Some(bindings), route, ..mapping }
    }

    /// Returns the accepted bindings of a user or group that a principal has just been given.
    /// `name` is the key of today's, which count as accepted unless they are [`Unaccepted`].
    fn accepted_for_newcomer<'a>(&'a self, name: &'a Digest) -> Option<&'a Digest> {
        let subject = self.bindings.subject(name)?;
        match self.unaccepted.changed.get(subject) {
            Some(accepted) => accepted.as_ref(),
            None => (!self.unaccepted.new_admins.contains(subject)).then_some(name),
        }
    }

    /// Returns an admin's access without the bindings that have newly made one of its accepted
    /// subjects admin, or `None` if it has none. Those give an admin nothing today, but would keep
    /// it admin after a demotion. A move to a new group of admins is no change.
    pub(super) fn without_new_admins(
        &self,
        now: &RecordedAccess,
        seen: Observation<'_>,
    ) -> Option<RecordedAccess> {
        let before = RecordedAccess::in_effect(self.accepted.get(&now.principal.key()));
        let before = before.filter(|before| before.is_admin())?;
        let is_new = |name: &&Digest| {
            self.bindings.subject(name).is_some_and(|it| self.unaccepted.new_admins.contains(it))
        };
        let all = now.bindings.as_ref()?;
        let new = all.iter().filter(is_new).cloned().collect();
        let today = seen.access.rbac.as_ref();
        let new = self.bindings.held_by(&new, &before.principal, &before.grant, today);
        let rest = (!new.is_empty()).then(|| all - &new)?;
        let is_admin =
            now.grant.is_admin_outright() || self.bindings.bound(&rest).iter().any(Bound::is_admin);
        Some(RecordedAccess { admin: is_admin.into(), bindings: Some(rest), ..now.clone() })
    }

    /// Works out what is [`Unaccepted`]. A binding to admin is accepted if it was in the first
    /// reading, or if an accepted admin has it.
    pub(super) fn find_unaccepted(&mut self, seen: Observation<'_>) {
        self.unaccepted = Unaccepted::default();
        let (Some(rbac), Some(today)) = (seen.cluster.rbac.value(), &seen.access.rbac) else {
            return;
        };
        let open = self.principals.values().filter_map(|change| change.mapping.as_ref());
        let members = open.chain(self.accepted.values()).filter(|member| !member.is_admin());
        for member in members.filter_map(|it| RecordedAccess::in_effect(Some(it))?.with_rbac()) {
            let Some(old) = &member.bindings else { continue };
            let current = self.bindings.insert(&today.bound_to(&member.principal, &member.grant));
            for subject in current.difference(old).filter_map(|it| self.bindings.subject(it)) {
                let accepted = old.iter().find(|it| self.bindings.subject(it) == Some(subject));
                self.unaccepted.changed.insert(subject.clone(), accepted.cloned());
            }
        }

        let admins = self.accepted.values().filter(|access| access.is_admin());
        let of_admins = admins.flat_map(RecordedAccess::stored_bindings);
        let of_admins: BTreeSet<_> = of_admins.collect();
        let is_accepted = |subject: &RbacSubject| {
            let own = of_admins.iter().filter(|name| self.bindings.subject(name) == Some(subject));
            self.admin_subjects.as_ref().is_none_or(|known| known.contains(subject))
                || self.bindings.bound(&own.copied().cloned().collect()).iter().any(Bound::is_admin)
        };
        let bindings = rbac.bindings.iter().filter(|binding| binding.is_admin());
        let subjects = bindings.flat_map(|binding| binding.subjects.iter().cloned());
        let (accepted, new) = subjects.partition(is_accepted);
        (self.admin_subjects, self.unaccepted.new_admins) = (Some(accepted), new);
    }
}
