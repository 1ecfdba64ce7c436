//! The identity policies of a role or user, and statements for them and for SCPs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub(crate) const ROOT: &str = "r-fake";
pub(crate) const ADMINISTRATOR_ACCESS: &str = "arn:aws:iam::aws:policy/AdministratorAccess";
pub(crate) const POWER_USER_ACCESS: &str = "arn:aws:iam::aws:policy/PowerUserAccess";

/// Each document is JSON.
#[derive(Debug, Clone, Default)]
pub(crate) struct Policies {
    /// By name.
    pub inline: BTreeMap<String, String>,
    /// By ARN.
    pub managed: BTreeMap<String, String>,
    pub boundary: Option<(String, String)>,
    pub groups: BTreeMap<String, Policies>,
    pub tags: BTreeMap<String, String>,
}

pub(crate) fn document(statements: &[Value]) -> String {
    json!({"Version": "2012-10-17", "Statement": statements}).to_string()
}

/// `actions` are separated by spaces.
pub(crate) fn permit(actions: &str, resource: &str) -> Value {
    json!({"Effect": "Allow", "Action": actions.split(' ').collect::<Vec<_>>(), "Resource": resource})
}

pub(crate) fn forbid(actions: &str, resource: &str) -> Value {
    let mut statement = permit(actions, resource);
    statement["Effect"] = json!("Deny");
    statement
}

impl Policies {
    /// Has one inline policy, named `own`.
    pub(crate) fn of(statements: &[Value]) -> Self {
        Self::default().inline("own", statements)
    }

    pub(crate) fn administrator() -> Self {
        Self::default().managed(ADMINISTRATOR_ACCESS, &[permit("*", "*")])
    }

    pub(crate) fn power_user() -> Self {
        let excepted = ["iam:*", "organizations:*", "account:*"];
        let statements = [
            json!({"Effect": "Allow", "NotAction": excepted, "Resource": "*"}),
            permit("iam:CreateServiceLinkedRole iam:ListRoles", "*"),
        ];
        Self::default().managed(POWER_USER_ACCESS, &statements)
    }

    pub(crate) fn inline(mut self, name: &str, statements: &[Value]) -> Self {
        self.inline.insert(name.to_owned(), document(statements));
        self
    }

    pub(crate) fn managed(mut self, arn: &str, statements: &[Value]) -> Self {
        self.managed.insert(arn.to_owned(), document(statements));
        self
    }

    pub(crate) fn bounded(self, arn: &str, statements: &[Value]) -> Self {
        Self { boundary: Some((arn.to_owned(), document(statements))), ..self }
    }

    pub(crate) fn in_group(mut self, name: &str, policies: Self) -> Self {
        self.groups.insert(name.to_owned(), policies);
        self
    }

    pub(crate) fn tagged(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Lists each managed policy that is used, with its document.
    pub(crate) fn documents(&self) -> impl Iterator<Item = (&String, &String)> {
        let of_groups = self.groups.values().flat_map(|group| &group.managed);
        let boundary = self.boundary.iter().map(|(arn, document)| (arn, document));
        self.managed.iter().chain(of_groups).chain(boundary)
    }
}

/// A service control policy.
#[derive(Debug, Clone)]
pub(crate) struct Scp {
    pub name: String,
    pub document: String,
    /// The IDs of roots, units and accounts. If this is `None`, it is attached to every one.
    pub targets: Option<Vec<String>>,
}

impl Scp {
    pub(crate) fn full_access() -> Self {
        let document = document(&[permit("*", "*")]);
        Self { name: "FullAWSAccess".to_owned(), document, targets: None }
    }

    pub(crate) fn on(target: &str, name: &str, statements: &[Value]) -> Self {
        let targets = Some(vec![target.to_owned()]);
        Self { name: name.to_owned(), document: document(statements), targets }
    }

    pub(crate) fn id(&self) -> String {
        format!("p-{}", self.name)
    }

    pub(crate) fn is_attached_to(&self, target: &str) -> bool {
        self.targets.as_ref().is_none_or(|all| all.iter().any(|own| own == target))
    }
}
