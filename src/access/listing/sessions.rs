//! Works out the access of each person in an Identity Center role, where a binding names a session.
//!
//! A role's row has the bindings of every session name. Identity Center names a session after its
//! person, so a binding for one session is only that person's.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::AccessRow;
use crate::access::graph::{Assumer, AssumerKind};
use crate::access::template::for_person;
use crate::access::{Effective, Entrant, Escalation, Grant, Routes};

impl AccessRow {
    /// Fills in [`Self::own_rows`] for the people among `behind`.
    pub(crate) fn set_own_rows(&mut self, behind: &[Arc<Assumer>], routes: Routes<'_>) {
        let row = &*self;
        let whole = row.effective.as_ref().filter(|whole| whole.bindings.depend_on_session());
        let Some((role, whole)) = row.identity.iam().zip(whole) else { return };
        let people =
            behind.iter().filter(|it| it.kind == AssumerKind::Person && row.is_of(it.role()));
        // Most people have no binding of their own, and share one answer.
        let mut escalations = BTreeMap::new();
        let own_row = |person: &Arc<Assumer>| {
            let fill = |name: &String| for_person(name, &person.name);
            let grant = Grant {
                username: fill(&whole.grant.username),
                groups: whole.grant.groups.iter().map(fill).collect(),
                ..whole.grant.clone()
            };
            let effective = Effective::new(role, whole.via, grant, routes.access.rbac.as_ref());
            let subjects: Vec<_> = effective.bindings.subjects.iter().map(Arc::as_ptr).collect();
            let entrant = Entrant { effective: Some(effective), ..(**row).clone() };
            let escalation = escalations.entry(subjects).or_insert_with(|| match row.escalation {
                Escalation::None => Escalation::None,
                _ => routes.to_admin_instead(&entrant),
            });
            (person.name.clone(), Arc::new(AccessRow::with(entrant, escalation.clone(), routes)))
        };
        self.own_rows = people.map(own_row).collect();
    }
}
