//! An Identity Center instance. A user's or group's ID is its name after `id-`.

use std::collections::{BTreeMap, BTreeSet};

use super::World;
use crate::support::builders::{account_of, owned, principal_name};

/// Each `USER` or `GROUP` with its name.
type Assignees = BTreeSet<(&'static str, String)>;

#[derive(Default)]
pub(crate) struct Directory {
    /// The account and Region in which it answers.
    pub home: Option<(String, String)>,
    /// By permission set and account.
    pub assignments: BTreeMap<String, BTreeMap<String, Assignees>>,
    pub groups: BTreeMap<String, Vec<String>>,
    /// Each with whether it is enabled.
    pub users: BTreeMap<String, bool>,
}

impl World {
    /// Creates the role of a permission set in an account, and returns its ARN.
    pub(crate) fn permission_set(&mut self, account: &str, name: &str) -> String {
        let (_, region) =
            self.directory.home.get_or_insert_with(|| (super::HUB.into(), "eu-west-1".into()));
        let role = format!(
            "arn:aws:iam::{account}:role/aws-reserved/sso.amazonaws.com/{region}/AWSReservedSSO_{name}_0123456789abcdef"
        );
        self.directory.assignments.entry(name.to_owned()).or_default();
        self.trust(&role, &[]);
        role
    }

    /// Assigns such a role to these people: as a group, or each by themselves.
    pub(crate) fn assign(&mut self, role: &str, group: Option<&str>, people: &[&str]) {
        let set = principal_name(role).split_once('_').and_then(|(_, rest)| rest.rsplit_once('_'));
        let sets =
            self.directory.assignments.entry(set.expect("a role of Identity Center").0.to_owned());
        let assigned = sets.or_default().entry(account_of(role).to_owned()).or_default();
        self.directory.users.extend(owned(people).into_iter().map(|name| (name, true)));
        if let Some(group) = group {
            self.directory.groups.insert(group.to_owned(), owned(people));
            assigned.insert(("GROUP", group.to_owned()));
        } else {
            assigned.extend(owned(people).into_iter().map(|name| ("USER", name)));
        }
    }
}
