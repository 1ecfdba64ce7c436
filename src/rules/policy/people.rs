//! Judges the people behind a role, for a policy that names people or Identity Center's groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::access::graph::{Assumer, AssumerKind, NO_DIRECTORY};
use crate::access::trust::Callers;
use crate::access::{Decision, Graph, IdentityPattern};
use crate::model::text_safety::some_of;
use crate::model::{Directory, Identity};

/// A person, or a whole group, that has access which the policy does not let them have.
pub(crate) struct Offender {
    pub assumer: Arc<Assumer>,
    /// The members of a group.
    pub members: Vec<String>,
}

/// What one list of a policy says about those who are behind one role.
#[derive(Default)]
pub(super) struct Verdict {
    pub offenders: Vec<Offender>,
    /// Why there may be more offenders.
    pub doubts: Vec<String>,
}

/// The people whom a list names, by their own names or as members of a group.
pub(super) struct Named<'a> {
    patterns: &'a [IdentityPattern],
    graph: &'a Graph<'a>,
    directory: Option<&'a Directory>,
    members: BTreeSet<&'a str>,
}

impl<'a> Named<'a> {
    /// Returns `None` if the list names no people.
    pub(super) fn new(patterns: &'a [IdentityPattern], graph: &'a Graph<'a>) -> Option<Self> {
        patterns.iter().find(|pattern| pattern.is_about_people())?;
        let directory = graph.fleet.people();
        let mut members = BTreeSet::new();
        if let Some(directory) = directory {
            let groups = directory.groups.values();
            for group in
                groups.filter(|it| patterns.iter().any(|named| named.names_group(&it.name)))
            {
                let people = group.members.iter().filter_map(|id| directory.users.get(id));
                members.extend(people.map(|person| person.name.as_str()));
            }
        }
        Some(Self { patterns, graph, directory, members })
    }

    fn has(&self, username: &str) -> bool {
        self.members.contains(username) || self.patterns.iter().any(|it| it.names_person(username))
    }

    /// Judges a role by `only`. Returns `None` unless everyone who is known to use it is a person,
    /// and then the role itself must be on the list.
    pub(super) fn as_only(
        &self,
        behind: &[Arc<Assumer>],
        has_level: &impl Fn(&Assumer) -> bool,
    ) -> Option<Verdict> {
        use AssumerKind::{AccountAdmins, Group, Pattern, Person, Role, Unknown};
        let is_for_people = |assumer: &Arc<Assumer>| match assumer.kind {
            _ if assumer.can_assume == Decision::No => true,
            Pattern => self.graph.has_listed(assumer),
            kind => matches!(kind, Person | Group | Role | AccountAdmins | Unknown),
        };
        let has_people = behind.iter().any(|it| matches!(it.kind, Person | Group | Unknown));
        (has_people && behind.iter().all(is_for_people))
            .then(|| verdict(behind, |person| !self.has(&person.name) && has_level(person)))
    }

    /// Judges a role by `never`.
    pub(super) fn as_never(
        &self,
        behind: &[Arc<Assumer>],
        has_level: &impl Fn(&Assumer) -> bool,
    ) -> Verdict {
        use AssumerKind::{Account, Anyone, Organization, Pattern, Person};
        let mut verdict = verdict(behind, |person| self.has(&person.name) && has_level(person));
        let mut sets = behind.iter().filter(|it| it.can_assume != Decision::No);
        if sets.clone().any(|it| it.kind == Person && has_level(it)) {
            verdict.doubts.extend(self.unread_groups());
        }
        verdict.doubts.extend(sets.find_map(|set| match set.kind {
            Pattern if !self.graph.has_listed(set) => {
                Some(format!("the roles that match {} were not all listed", set.name))
            }
            Account | Organization | Anyone => self.through_account(set),
            _ => None,
        }));
        verdict
    }

    fn unread_groups(&self) -> Option<String> {
        let directory = self.directory?;
        let mut groups = self.patterns.iter().filter(|pattern| pattern.is_about_groups());
        let unread = groups.find(|pattern| !pattern.has_groups_in(directory))?;
        Some(format!("the members of {unread} were not read; give this config to a full scan"))
    }

    /// Describes how a named person may get a role that trusts a whole account.
    fn through_account(&self, set: &Assumer) -> Option<String> {
        let Some(directory) = self.directory else {
            return Some(NO_DIRECTORY.to_owned());
        };
        let Callers::Iam { account, .. } = set.trustee()?.callers else { return None };
        let accounts = &self.graph.fleet.accounts;
        let trusted = account.map_or_else(|| accounts.range(..), |id| accounts.range(id..=id));
        let listings = trusted.filter_map(|(_, account)| account.iam.value());
        let mut roles = listings.flat_map(|iam| iam.roles_starting_with("AWSReservedSSO_"));
        roles.find_map(|Identity { arn: role, .. }| {
            let who = match directory.assignment(&role) {
                Some(assignment) => {
                    let mut people = directory.members(assignment).map(|member| member.person);
                    people.find(|it| it.is_enabled() && self.has(&it.name))?.name.clone()
                }
                None => format!("whoever is assigned {}", role.permission_set()?),
            };
            // A role that certainly gets in is among those behind, with its people.
            let one =
                self.graph.narrowed(set, &role).filter(|it| it.can_assume == Decision::Unknown)?;
            Some(format!("{who} may be able to assume it ({})", one.conditions().join("; ")))
        })
    }
}

/// Finds the people who offend. A group in which everyone offends is one offender.
fn verdict(behind: &[Arc<Assumer>], offends: impl Fn(&Assumer) -> bool) -> Verdict {
    let mut verdict = Verdict::default();
    let mut by_group = BTreeMap::<_, Vec<_>>::new();
    for assumer in behind.iter().filter(|assumer| assumer.can_assume != Decision::No) {
        match assumer.kind {
            AssumerKind::Unknown => verdict.doubts.extend(assumer.own_conditions.first().cloned()),
            AssumerKind::Person => {
                by_group.entry((assumer.role(), assumer.group())).or_default().push(assumer);
            }
            _ => {}
        }
    }
    for ((role, group), people) in by_group {
        let offending: Vec<_> = people.iter().filter(|person| offends(person)).collect();
        let Some(first) = offending.first() else { continue };
        let names: Vec<_> = offending.iter().map(|person| person.name.clone()).collect();
        let whole = behind.iter().find(|it| {
            it.kind == AssumerKind::Group && (it.role(), Some(&*it.name)) == (role, group)
        });
        match whole.filter(|_| people.len() > 1 && offending.len() == people.len()) {
            _ if first.can_assume == Decision::Unknown => verdict.doubts.push(format!(
                "{} may be able to assume it ({})",
                some_of(&names),
                first.conditions().join("; ")
            )),
            Some(group) => {
                verdict.offenders.push(Offender { assumer: Arc::clone(group), members: names });
            }
            None => verdict.offenders.extend(
                offending
                    .into_iter()
                    .map(|person| Offender { assumer: Arc::clone(person), members: Vec::new() }),
            ),
        }
    }
    verdict
}
