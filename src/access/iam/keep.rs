//! Chooses what a snapshot keeps of an account's policies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::action::{Action, is_named};
use crate::model::{Attached, Iam, IdentityPolicies, PrincipalKind, is_aws_policy};
use crate::parse::iam_policy::{one_or_many, trusted_services};

static ACTIONS: LazyLock<Vec<String>> =
    LazyLock::new(|| Action::iter().map(|action| action.to_string()).collect());

/// Returns the policy with only the statements, and the actions in them, that bear on access to a
/// cluster. Returns `None` if it has none. What is not understood is kept.
pub(crate) fn statements_that_matter(policy: &str) -> Option<Arc<str>> {
    let Ok(mut document) = serde_json::from_str::<Value>(policy) else {
        return Some(policy.into());
    };
    let Some(written) = document.get("Statement") else { return Some(policy.into()) };
    let kept: Vec<_> = one_or_many(written).iter().filter_map(shortened).collect();
    document["Statement"] = json!(Some(kept).filter(|kept| !kept.is_empty())?);
    Some(document.to_string().into())
}

fn shortened(statement: &Value) -> Option<Value> {
    let names =
        |listed: &Value, action: &str| listed.as_str().is_some_and(|it| is_named(it, action));
    let mut statement = statement.clone();
    if let Some(excepted) = statement.get("NotAction").map(one_or_many) {
        let is_excepted = |action: &String| excepted.iter().any(|listed| names(listed, action));
        return (!ACTIONS.iter().all(is_excepted)).then_some(statement);
    }
    if let Some(listed) = statement.get_mut("Action") {
        let matters =
            |listed: &&Value| !listed.is_string() || ACTIONS.iter().any(|it| names(listed, it));
        let kept: Vec<_> = one_or_many(listed).iter().filter(matters).collect();
        *listed = json!(Some(kept).filter(|kept| !kept.is_empty())?);
    }
    Some(statement)
}

/// All that IAM lists of an account's policies, with each document already shortened.
#[derive(Default)]
pub(crate) struct ListedPolicies {
    pub policies: IdentityPolicies,
    /// The ARN of every managed policy that was read, even if nothing of it is kept.
    pub read: BTreeSet<String>,
}

impl ListedPolicies {
    pub(crate) fn add_managed(&mut self, arn: String, shortened: Option<Arc<str>>) {
        self.policies.managed.extend(shortened.map(|document| (arn.clone(), document)));
        self.read.insert(arn);
    }

    /// Lists the managed policies that something is attached to, and that have not been read.
    pub(crate) fn unread(&self) -> BTreeSet<String> {
        let mut used = used(&self.policies);
        used.retain(|arn| !self.read.contains(arn));
        used
    }

    /// Leaves out whatever no question needs.
    pub(crate) fn kept(mut self, iam: &Iam) -> IdentityPolicies {
        // Such a policy was created or deleted during the reading. An empty text is not understood,
        // so it may allow or deny anything.
        let unread = self.unread().into_iter().map(|arn| (arn, "".into()));
        let mut all = std::mem::take(&mut self.policies);
        all.managed.extend(unread);
        let (roles, users) = (std::mem::take(&mut all.roles), std::mem::take(&mut all.users));
        let mut is_for_services = BTreeMap::new();
        let mut shorten = |kind, name: &str, mut own: Attached| {
            if all.documents(&own).next().is_some() {
                // A holder may be able to edit any policy of its account's that it has.
                own.managed.retain(|arn| all.managed.contains_key(arn) || !is_aws_policy(arn));
                return Some(own);
            }
            // Most of a fleet's roles are for services, and hardly any question is about their
            // tags.
            let trust = iam.named(kind, name).and_then(|role| iam.trust_policy(&role.arn));
            let needs_tags = trust.is_none_or(|policy| {
                !*is_for_services
                    .entry(policy)
                    .or_insert_with(|| trusted_services(policy).is_some())
            });
            let tags = own.tags.filter(|_| needs_tags);
            Some(Attached {
                boundary: own.boundary,
                groups: own.groups,
                tags,
                ..Attached::default()
            })
            .filter(|rest| *rest != Attached::default())
        };
        let mut shorten_all = |kind, by_name: BTreeMap<String, Attached>| {
            let kept = by_name.into_iter().map(|(name, own)| (shorten(kind, &name, own), name));
            kept.filter_map(|(own, name)| Some((name, own?))).collect()
        };
        let roles = shorten_all(PrincipalKind::Role, roles);
        (all.users, all.roles) = (shorten_all(PrincipalKind::User, users), roles);
        // A plan may attach any policy of the account, or add a user to any group.
        let used = used(&all);
        all.managed.retain(|arn, _| used.contains(arn) || !is_aws_policy(arn));
        all
    }
}

fn used(policies: &IdentityPolicies) -> BTreeSet<String> {
    let groups = policies.groups.values().map(|group| &group.policies);
    let all = policies.roles.values().chain(policies.users.values()).chain(groups);
    all.flat_map(|own| own.managed.iter().chain(&own.boundary)).cloned().collect()
}
