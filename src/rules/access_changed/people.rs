//! Reports a person whom Identity Center has made cluster admin.

use crate::drift::changes::NewAdmin;
use crate::model::{Consequence, Severity, Source};
use crate::rules::command::word;
use crate::rules::{FindingBuilder, RuleContext};

pub(super) fn tag(user_id: &str) -> String {
    format!("person {user_id}")
}

pub(super) fn finding(cx: &RuleContext<'_>, user_id: &str, admin: &NewAdmin) -> FindingBuilder {
    let NewAdmin { name, role, assumes, group, is_group_new, seen_at, sequence } = admin;
    let set = role.permission_set().unwrap_or(&role.name);
    let (how, undo) = match group {
        Some((_, group)) if *is_group_new => (
            format!("when the group {group} was given the permission set {set}"),
            format!("take the permission set away from the group {group}"),
        ),
        Some((_, group)) => {
            (format!("by joining the group {group}"), format!("remove {name} from that group"))
        }
        None => (format!("with the permission set {set}"), "remove that assignment".to_owned()),
    };
    let command = undoing(cx, user_id, admin);
    let fix = match command {
        Some(_) => format!(
            "If it was not intended, {undo}, in the account that administers Identity Center:"
        ),
        None => format!("In Identity Center, {undo}."),
    };
    let is = assumes
        .as_ref()
        .map_or("is".to_owned(), |it| format!("can assume {}, which is", it.short()));
    let finding = FindingBuilder::new(format!("{name} became cluster admin {how}"), fix)
        .commands(command)
        .or_accept()
        .about(name)
        .tag(tag(user_id))
        .severity(Severity::High)
        .consequence(Consequence::Admin)
        .sequence(*sequence)
        .note(Source::IdentityCenter, format!("since {seen_at:.0}, {name} can use {role}"))
        .note(Source::IdentityCenter, format!("that role {is} cluster admin"))
        .relying_only_on(&[]);
    match group {
        Some((_, group)) => finding.fixed_in(format!("group {group}")),
        None => finding,
    }
}

/// Builds the command that undoes the change, if this scan has the directory.
fn undoing(cx: &RuleContext<'_>, user_id: &str, admin: &NewAdmin) -> Option<String> {
    let directory = cx.fleet.people()?;
    let instance = &directory.instance;
    let region = word(&instance.region);
    let (kind, id) = match &admin.group {
        Some((id, _)) if admin.is_group_new => ("GROUP", id.as_str()),
        None => ("USER", user_id),
        Some((id, _)) => {
            let store =
                format!("--region {region} --identity-store-id {}", word(&instance.identity_store));
            return Some(format!(
                "aws identitystore delete-group-membership {store} --membership-id \"$(aws \
                 identitystore get-group-membership-id {store} --group-id {} --member-id {} \
                 --query MembershipId --output text)\"",
                word(id),
                word(&format!("UserId={user_id}"))
            ));
        }
    };
    Some(format!(
        "aws sso-admin delete-account-assignment --region {region} --instance-arn {} --target-type \
         AWS_ACCOUNT --target-id {} --permission-set-arn {} --principal-type {kind} --principal-id \
         {}",
        word(&instance.arn),
        admin.role.account,
        word(&directory.assignment(&admin.role)?.permission_set_arn),
        word(id)
    ))
}
