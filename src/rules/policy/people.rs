//! Judges the people behind a role, for a policy that names people or Identity Center's groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::access::graph::{Assumer, AssumerKind};
use crate::access::trust::Callers;
use crate::access::{Decision, Graph, IdentityPattern};
use crate::model::text_safety::some_of;
use crate::model::{Directory, Principal, Reading};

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
    directory: Option<&'a Directory>,
    members: BTreeSet<&'a str>,
}

impl<'a> Named<'a> {
    /// Returns `None` if the list names no people.
    pub(super) fn new(patterns: &'a [IdentityPattern], graph: &Graph<'a>) -> Option<Self> {
        patterns.iter().find(|pattern| pattern.is_about_people())?;
        let directory = graph.fleet.directory.as_ref().and_then(Reading::value);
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
        Some(Self { patterns, directory, members })
    }

    fn has(&self, username: &str) -> bool {
        self.members.contains(username) || self.patterns.iter().any(|it| it.names_person(username))
    }

    /// Judges a role by `only`. Returns `None` unless everyone who is known to use it is a person,
    /// and then the role itself must be on the list.
    pub(super) fn as_only(&self, behind: &[Arc<Assumer>]) -> Option<Verdict> {
        use AssumerKind::{Group, Pattern, Person, Role, Unknown};
        let mut able = behind.iter().filter(|assumer| assumer.can_assume != Decision::No);
        let is_for_people = !behind.is_empty()
            && able
                .all(|assumer| matches!(assumer.kind, Person | Group | Role | Pattern | Unknown))
            && behind.iter().any(|assumer| matches!(assumer.kind, Person | Group | Unknown));
        is_for_people.then(|| verdict(behind, |name| !self.has(name)))
    }

    /// Judges a role by `never`.
    pub(super) fn as_never(&self, behind: &[Arc<Assumer>], graph: &Graph<'_>) -> Verdict {
        use AssumerKind::{Account, Anyone, Organization};
        let mut verdict = verdict(behind, |name| self.has(name));
        for set in behind.iter().filter(|it| matches!(it.kind, Account | Organization | Anyone)) {
            let Some(directory) = self.directory else {
                let why = "Identity Center was not read; scan with --identity-center";
                verdict.doubts.push(why.to_owned());
                break;
            };
            verdict.doubts.extend(self.through_account(set, directory, graph));
        }
        verdict
    }

    /// Describes how a named person may get a role that trusts a whole account.
    fn through_account(
        &self,
        set: &Assumer,
        directory: &Directory,
        graph: &Graph<'_>,
    ) -> Option<String> {
        let Callers::Iam { account, .. } = set.trustee()?.callers else { return None };
        let account = account.map(|id| format!("::{id}:"));
        directory.roles.iter().find_map(|(key, assignment)| {
            account.as_ref().is_none_or(|id| key.as_str().contains(id)).then_some(())?;
            let mut people = directory.members(assignment.value()?).map(|member| member.person);
            let person = people.find(|person| person.is_enabled() && self.has(&person.name))?;
            let role: Principal = graph.trust.true_arn(key.as_str().parse().ok()?);
            // A role that certainly gets in is among those behind, with its people.
            graph.narrowed(set, &role).filter(|one| one.can_assume == Decision::Unknown)?;
            Some(format!(
                "{} may be able to assume it, depending on IAM policies that are not read",
                person.name
            ))
        })
    }
}

/// Finds the people who offend. A group in which everyone offends is one offender.
fn verdict(behind: &[Arc<Assumer>], offends: impl Fn(&str) -> bool) -> Verdict {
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
        let offending: Vec<_> = people.iter().filter(|person| offends(&person.name)).collect();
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
