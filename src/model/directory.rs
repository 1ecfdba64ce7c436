//! The people behind Identity Center's roles. Of each, only the ID, name and status are kept.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{AccountId, Principal, PrincipalKey, Reading, is_default, word_enum};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Directory {
    pub instance: Instance,
    /// Absent if the instance has no permission set of the role's name.
    pub roles: BTreeMap<PrincipalKey, Reading<Assignment>>,
    /// By ID. An assignment can outlive its group or user, which is then missing here.
    pub groups: BTreeMap<String, Group>,
    pub users: BTreeMap<String, Person>,
    /// Who got and lost each role since the reading before this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes: BTreeMap<PrincipalKey, MembershipChange>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Instance {
    /// The one that administers it.
    pub account: AccountId,
    pub region: String,
    pub arn: String,
    pub identity_store: String,
}

/// Who is assigned one permission set in one account.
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
    /// The name with which they sign in.
    pub name: String,
    /// `None` if Identity Center does not say.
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

/// One way in which a person has a role.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Membership<'a> {
    pub user_id: &'a str,
    pub person: &'a Person,
    /// With its ID. `None` for an assignment of their own.
    pub group: Option<(&'a str, &'a Group)>,
}

impl Person {
    pub(crate) fn is_enabled(&self) -> bool {
        self.status != Some(PersonStatus::Disabled)
    }
}

impl Directory {
    pub(crate) fn new(instance: Instance) -> Self {
        let (roles, groups, users, changes) = Default::default();
        Self { instance, roles, groups, users, changes }
    }

    pub(crate) fn assignment(&self, role: &Principal) -> Option<&Assignment> {
        self.roles.get(&role.key())?.value()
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
        let own = assignment.users.iter().map(|id| (id, None));
        let by_group = (self.groups_of(assignment))
            .flat_map(|group| group.1.members.iter().map(move |id| (id, Some(group))));
        own.chain(by_group).filter_map(|(user_id, group)| {
            Some(Membership { user_id, person: self.users.get(user_id)?, group })
        })
    }

    /// Fills in [`Self::changes`]. A role that is read for the first time is a baseline.
    pub(crate) fn compare_with(&mut self, earlier: &Self) {
        let names = |directory: &Self, role| {
            let members = directory.members(directory.roles.get(role)?.value()?);
            let enabled = members.filter(|it| it.person.is_enabled());
            Some(enabled.map(|it| it.person.name.clone()).collect::<BTreeSet<_>>())
        };
        let changes = self.roles.keys().filter_map(|role| {
            let (before, now) = (names(earlier, role)?, names(self, role)?);
            let [added, removed] = [(&now, &before), (&before, &now)]
                .map(|(more, less)| more.difference(less).cloned().collect());
            (before != now).then(|| (role.clone(), MembershipChange { added, removed }))
        });
        self.changes = changes.collect();
    }
}
