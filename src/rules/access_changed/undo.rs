//! Writes the fix that undoes a change of one principal's access.

use serde_json::json;

use crate::access::{Existence, Grant, PrincipalAccess, Purpose, Via};
use crate::drift::changes::{NewAdminBinding, PrincipalChange, RecordedAccess};
use crate::model::{AccessEntry, ClusterArn, EntryType, Fix, Principal};
use crate::rules::RuleContext;
use crate::rules::command::{self, word};

/// `binding` is the one that made the principal admin, if RBAC did that.
pub(super) fn fix(
    cx: &RuleContext<'_>,
    change: &PrincipalChange,
    binding: Option<&NewAdminBinding>,
) -> Fix {
    let commands = match (binding, change.log(cx.access.mode)) {
        (Some(binding), None) => return of_binding(&cx.cluster.arn, binding),
        (None, None) => {
            let text = "Undo the change to the role or binding that the evidence names.";
            let text = if RecordedAccess::in_effect(change.before.as_ref()).is_some() {
                text
            } else {
                "If the new role or user must not have this access, remove the mapping."
            };
            return Fix { text: text.to_owned(), commands: Vec::new() };
        }
        _ if change.was_forbidden
            && !change.now.as_ref().is_some_and(RecordedAccess::leads_to_admin) =>
        {
            return Fix { text: "Nothing needs to be undone.".to_owned(), commands: Vec::new() };
        }
        _ => of_mapping(cx, change),
    };
    let text = if commands.is_empty() {
        "Undo the edit, or declare the new access."
    } else {
        "If it was not intended, undo it:"
    };
    Fix { text: text.to_owned(), commands }
}

pub(super) fn of_binding(cluster: &ClusterArn, binding: &NewAdminBinding) -> Fix {
    let NewAdminBinding { name, subject, is_new, .. } = binding;
    let (text, verb) = if *is_new {
        (format!("If it was not intended, delete the new ClusterRoleBinding {name}:"), "delete")
    } else {
        (
            format!(
                "If it was not intended, take the {subject} out of the ClusterRoleBinding {name}:"
            ),
            "edit",
        )
    };
    Fix { text, commands: vec![command::on_binding(verb, cluster, None, name)] }
}

/// Returns no command for a row, which the alert's rollback restores, or where a command might cut
/// off nodes.
fn of_mapping(cx: &RuleContext<'_>, change: &PrincipalChange) -> Vec<String> {
    let arn = &cx.cluster.arn;
    let who = cx.access.get(&change.principal.key());
    let entry = who.and_then(|who| who.entry.as_ref());
    let is_for_people = who.is_some_and(|who| who.purpose == Purpose::People);
    let before = RecordedAccess::in_effect(change.before.as_ref());
    match (before, entry) {
        (Some(before), None) if before.via == Via::AccessEntry => {
            match Existence::of(&before.principal, None, cx.fleet) {
                Existence::Deleted => Vec::new(),
                _ => command::copy_entry(arn, &before.principal, &as_entry(before)),
            }
        }
        _ if !is_for_people => Vec::new(),
        (Some(before), Some(entry)) if before.via == Via::AccessEntry => {
            restore(arn, &entry.principal, &before.grant, &entry.into())
        }
        // Without the entry, the principal has what its row gives.
        (_, Some(entry))
            if who.and_then(PrincipalAccess::row_grant).as_ref() == before.map(|it| &it.grant) =>
        {
            vec![command::delete_entry(arn, &entry.principal)]
        }
        _ => Vec::new(),
    }
}

fn as_entry(RecordedAccess { principal, grant, .. }: &RecordedAccess) -> AccessEntry {
    AccessEntry {
        principal: principal.clone(),
        entry_type: grant.entry_type.clone().unwrap_or(EntryType::Standard),
        username: grant.username.clone(),
        groups: grant.groups.iter().cloned().collect(),
        policies: grant.policies.iter().cloned().collect(),
        created_at: None,
    }
}

fn restore(
    cluster: &ClusterArn,
    principal: &Principal,
    before: &Grant,
    now: &Grant,
) -> Vec<String> {
    if before.entry_type != now.entry_type {
        return Vec::new();
    }
    let names = (before.username != now.username || before.groups != now.groups).then(|| {
        format!(
            "{} --username={} --kubernetes-groups {}",
            command::eks("update-access-entry", cluster, principal),
            word(&before.username),
            word(&json!(before.groups).to_string())
        )
    });
    // Associating a policy again replaces its scope.
    let changed = before.policies.difference(&now.policies);
    let added =
        now.policies.iter().filter(|it| before.policies.iter().all(|old| old.name != it.name));
    (names.into_iter())
        .chain(changed.map(|policy| command::associate(cluster, principal, policy)))
        .chain(added.map(|policy| command::disassociate(cluster, principal, policy)))
        .collect()
}
