//! Keeps a principal's accepted RBAC apart from its accepted mapping.
//!
//! A declaration, a trusted writer or AWS can explain a new row or entry. None of them explains a
//! binding that changed in the same time, so the new mapping is accepted under the earlier RBAC.

use std::collections::BTreeSet;

use super::bindings::Digest;
use super::{Changes, Observation, RecordedAccess, RouteToAdmin};
use crate::access::{Admin, Effective, RbacIndex};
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
        bindings.extend(joined.filter_map(|name| self.accepted_for_newcomer(name, today)).cloned());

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
    /// `name` is the key of today's. Those count as accepted, unless they are an open change for
    /// someone else, or have newly made the subject admin.
    fn accepted_for_newcomer<'a>(
        &'a self,
        name: &'a Digest,
        today: &RbacIndex,
    ) -> Option<&'a Digest> {
        let subject = self.bindings.subject(name)?;
        let only = BTreeSet::from([name.clone()]);
        let disputed = self.principals.values().find_map(|change| {
            change.now.as_ref()?.bindings.as_ref()?.get(name)?;
            let before = change.mapping.as_ref().or(change.before.as_ref())?.with_rbac()?;
            let held = self.bindings.held_by(&only, &before.principal, &before.grant, Some(today));
            before.bindings.as_ref().filter(|old| !held.is_empty() && !old.contains(name))
        });
        if let Some(old) = disputed {
            return old.iter().find(|old| self.bindings.subject(old) == Some(subject));
        }
        let is_new_admin = self.admin_subjects.as_ref().is_some_and(|all| !all.contains(subject))
            && self.bindings.bound(&only).iter().any(|bound| bound.is_admin());
        (!is_new_admin).then_some(name)
    }

    /// Updates the users and groups whose binding to admin is accepted. They are those of the first
    /// reading, and those that an accepted admin has.
    pub(super) fn observe_admin_subjects(&mut self, seen: Observation<'_>) {
        let Some(rbac) = seen.cluster.rbac.value() else { return };
        let bindings = rbac.bindings.iter().filter(|binding| binding.is_admin());
        let admins = self.accepted.values().filter(|access| access.is_admin());
        let of_admins = admins.flat_map(RecordedAccess::stored_bindings);
        let of_admins: BTreeSet<_> = of_admins.filter_map(|it| self.bindings.subject(it)).collect();
        let is_accepted = |subject: &&RbacSubject| {
            self.admin_subjects.as_ref().is_none_or(|known| known.contains(*subject))
                || of_admins.contains(subject)
        };
        let subjects = bindings.flat_map(|binding| &binding.subjects).filter(is_accepted);
        self.admin_subjects = Some(subjects.cloned().collect());
    }
}
