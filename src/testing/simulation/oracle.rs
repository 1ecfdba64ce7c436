//! Works out who can do what in a [`World`], from the documented behaviour of EKS alone. This file
//! must not use the product's `access` module, which it is meant to check.

use std::collections::BTreeSet;

use super::world::{
    ModelEntry, ModelRow, NODE_GROUPS, NODE_NAME, RIGHTS, SERVICE_ACCOUNT, Who, World, arn, is_user,
};
use crate::model::Mode;
use crate::testing::MEMBER;

/// The things that a principal can do, such as `secrets in a`.
pub(super) type Abilities = BTreeSet<String>;

pub(super) const SIGN_IN: &str = "sign in";
pub(super) const JOIN: &str = "join as a node";
pub(super) const ADMIN: &str = "admin";
const NAMESPACES: [&str; 3] = ["a", "b", "any other"];

fn in_namespaces(verbs: &[&str], namespaces: &[&str]) -> Vec<String> {
    verbs
        .iter()
        .flat_map(|verb| namespaces.iter().map(move |name| format!("{verb} in {name}")))
        .collect()
}

fn everything() -> Abilities {
    let named = [SIGN_IN, ADMIN, "widgets", "gadgets", SERVICE_ACCOUNT].map(str::to_owned);
    let named = named.into_iter().chain(RIGHTS.map(str::to_owned));
    named.chain(in_namespaces(&["view", "secrets", "write"], &NAMESPACES)).collect()
}

impl World {
    pub(super) fn abilities(&self, who: Who) -> Abilities {
        let Some(created_at) = self.iam.get(who) else { return Abilities::new() };
        let AwsAuthView { row, is_account_mapped } = self.aws_auth_for(who);
        // An entry is bound to the principal that existed when it was made.
        let entry = self.entries.get(who).filter(|entry| entry.created_at >= *created_at);
        match (entry, row) {
            (Some(entry), _) => self.abilities_of_entry(who, entry),
            (None, Some(row)) => self.abilities_of_row(row),
            (None, None) if is_account_mapped && self.admin_subjects.contains(&arn(who)) => {
                everything()
            }
            (None, None) => Abilities::new(),
        }
    }

    /// Returns the username and groups of the mapping that applies.
    pub(super) fn subjects(&self, who: Who) -> BTreeSet<String> {
        match (self.entries.get(who), self.aws_auth_for(who).row) {
            (Some(entry), _) => entry.groups.iter().cloned().chain([arn(who)]).collect(),
            (None, Some(row)) => {
                row.groups.iter().map(|it| (*it).to_owned()).chain([row.username.clone()]).collect()
            }
            (None, None) => BTreeSet::from([arn(who)]),
        }
    }

    pub(super) fn is_admin(&self, who: Who) -> bool {
        self.abilities(who).contains(ADMIN)
    }

    fn aws_auth_for(&self, who: Who) -> AwsAuthView<'_> {
        let uses_aws_auth = self.mode != Mode::Api;
        let loads = uses_aws_auth && (self.aws_auth.typo.is_none() || is_user(who));
        AwsAuthView {
            row: self.aws_auth.rows.iter().rfind(|row| loads && row.who == who),
            is_account_mapped: uses_aws_auth
                && self.aws_auth.maps_member
                && arn(who).contains(MEMBER),
        }
    }

    fn abilities_of_names<'a>(
        &self,
        username: &'a str,
        groups: impl Iterator<Item = &'a str>,
    ) -> Abilities {
        let mut all = Abilities::from([SIGN_IN.to_owned()]);
        for name in groups.chain([username]) {
            let rights = self.rights.iter().filter(|(subject, _)| *subject == name);
            all.extend(rights.map(|(_, right)| (*right).to_owned()));
            match name {
                _ if name == "system:masters" || self.admin_subjects.contains(name) => {
                    all.extend(everything());
                }
                "widgets" | "gadgets" | SERVICE_ACCOUNT => _ = all.insert(name.to_owned()),
                _ => {}
            }
        }
        all
    }

    fn abilities_of_row(&self, row: &ModelRow) -> Abilities {
        let mut all = self.abilities_of_names(&row.username, row.groups.iter().copied());
        let joins =
            row.username == NODE_NAME && NODE_GROUPS.iter().all(|group| row.groups.contains(group));
        all.extend(joins.then(|| JOIN.to_owned()));
        all
    }

    fn abilities_of_entry(&self, who: Who, entry: &ModelEntry) -> Abilities {
        let username = if is_user(who) { arn(who) } else { String::new() };
        let mut all = self.abilities_of_names(&username, entry.groups.iter().map(String::as_str));
        all.extend((entry.kind == "EC2_LINUX").then(|| JOIN.to_owned()));
        for (policy, namespaces) in &entry.policies {
            let named: Vec<_> = namespaces.iter().map(String::as_str).collect();
            let namespaces = if named.is_empty() { &NAMESPACES[..] } else { &named };
            all.extend(match policy.as_str() {
                "AmazonEKSClusterAdminPolicy" if named.is_empty() => Vec::from_iter(everything()),
                "AmazonEKSClusterAdminPolicy" | "AmazonEKSAdminPolicy" => {
                    in_namespaces(&["view", "secrets", "write"], namespaces)
                }
                "AmazonEKSViewPolicy" => in_namespaces(&["view"], namespaces),
                "AmazonEKSSecretReaderPolicy" => in_namespaces(&["secrets"], namespaces),
                other => panic!("the oracle does not know {other}"),
            });
        }
        all
    }
}

/// What aws-auth says about one principal.
struct AwsAuthView<'a> {
    row: Option<&'a ModelRow>,
    is_account_mapped: bool,
}
