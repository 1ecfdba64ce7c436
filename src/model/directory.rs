//! The people who can use Identity Center's roles. The auditor keeps only each person's ID,
//! username and status.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{AccountId, Principal, PrincipalKey, Reading, is_default, word_enum};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Directory {
    pub instance: Instance,
    /// Who is assigned to each role. A reading is absent if the instance has no permission set with
    /// the name that the role's name contains.
    pub roles: BTreeMap<PrincipalKey, Reading<Assignment>>,
    /// Groups and users are keyed by ID. An assignment can outlive its group or user, so an
    /// assigned ID may be missing from these maps.
    pub groups: BTreeMap<String, Group>,
    pub users: BTreeMap<String, Person>,
    /// The `group:` items of policies whose groups were read too, although no role may be theirs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group_patterns: BTreeSet<String>,
    /// Who gained and lost each role since the previous reading of Identity Center.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes: BTreeMap<PrincipalKey, MembershipChange>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Instance {
    /// The account that administers the instance.
    pub account: AccountId,
    pub region: String,
    pub arn: String,
    pub identity_store: String,
}

/// The IDs of the users and groups that are assigned one permission set in one account.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub permission_set_arn: String,
    pub users: BTreeSet<String>,
    pub groups: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Group {
    pub name: String,
    pub members: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Person {
    /// The username with which the person signs in.
    pub name: String,
    /// This is `None` if Identity Center reports no status.
    pub status: Option<PersonStatus>,
}

word_enum! { "lowercase",
    pub(crate) enum PersonStatus {
        Enabled,
        Disabled,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct MembershipChange {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

/// One way in which a person has a role: by a direct assignment, or through one group.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Membership<'a> {
    pub user_id: &'a str,
    pub person: &'a Person,
    /// The group's ID and the group. This is `None` if the person is assigned directly.
    pub group: Option<(&'a str, &'a Group)>,
}

impl Person {
    pub(crate) fn is_enabled(&self) -> bool {
        self.status != Some(PersonStatus::Disabled)
    }
}

impl Directory {
    pub(crate) fn new(instance: Instance) -> Self {
        Self {
            instance,
            roles: BTreeMap::new(),
            groups: BTreeMap::new(),
            users: BTreeMap::new(),
            group_patterns: BTreeSet::new(),
            changes: BTreeMap::new(),
        }
    }

    pub(crate) fn assignment(&self, role: &Principal) -> Option<&Assignment> {
        self.roles.get(&role.key())?.value()
    }

    /// Whether the role's assignments were read, and no enabled person has it.
    pub(crate) fn is_unassigned(&self, role: &Principal) -> bool {
        self.assignment(role).is_some_and(|it| !self.members(it).any(|it| it.person.is_enabled()))
    }

    pub(crate) fn groups_of<'a>(
        &'a self,
        assignment: &'a Assignment,
    ) -> impl Iterator<Item = (&'a str, &'a Group)> {
        assignment.groups.iter().filter_map(|id| Some((id.as_str(), self.groups.get(id)?)))
    }

    pub(crate) fn members<'a>(
        &'a self,
        assignment: &'a Assignment,
    ) -> impl Iterator<Item = Membership<'a>> {
        let direct = assignment.users.iter().map(|id| (id, None));
        let by_group = (self.groups_of(assignment))
            .flat_map(|group| group.1.members.iter().map(move |id| (id, Some(group))));
        direct.chain(by_group).filter_map(|(user_id, group)| {
            Some(Membership { user_id, person: self.users.get(user_id)?, group })
        })
    }

    /// Fills in [`Self::changes`]. A role has no changes unless both readings have its assignments.
    pub(crate) fn compare_with(&mut self, earlier: &Self) {
        let names = |directory: &Self, role| {
            let members = directory.members(directory.roles.get(role)?.value()?);
            let enabled = members.filter(|member| member.person.is_enabled());
            Some(enabled.map(|member| member.person.name.clone()).collect::<BTreeSet<_>>())
        };
        let changes = self.roles.keys().filter_map(|role| {
            let before = names(earlier, role)?;
            let now = names(self, role)?;
            let added = now.difference(&before).cloned().collect();
            let removed = before.difference(&now).cloned().collect();
            (before != now).then(|| (role.clone(), MembershipChange { added, removed }))
        });
        self.changes = changes.collect();
    }
}
