//! Writes a plan's notes, which are mostly about the rows and entries that it does not carry over.

use std::collections::BTreeSet;

use super::node::kind_of_row;
use super::plan::TEMPORARY_GROUP;
use crate::access::{Access, Existence, Grant, PrincipalAccess, Via, caller_of};
use crate::model::{Cluster, WriterKind};
use crate::parse::aws_auth::Row;

pub(super) fn about(cluster: &Cluster, now: &Access) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(aws_auth) = now.live_aws_auth() {
        notes.extend(aws_auth.rows().filter_map(|row| about_row(row, now)));
        notes.extend(
            aws_auth.problems.iter().filter(|problem| !problem.is_missing_username()).map(
                |problem| {
                    format!(
                        "In {}, only what loads is carried over. {}",
                        problem.data_key, problem.message
                    )
                },
            ),
        );
    }
    notes.extend(now.principals().filter_map(about_entry));
    let managers = cluster.aws_auth.value().into_iter().flat_map(|map| &map.managers);
    let owners = managers
        .filter(|manager| manager.kind() == WriterKind::Declarative && !manager.keys.is_empty());
    let owners: BTreeSet<_> = owners.map(|manager| &manager.name).collect();
    notes.extend(owners.into_iter().map(|owner| {
        format!(
            "{owner} writes aws-auth. Remove the rows from its source too, or they come back; do \
             not let it delete the ConfigMap before the mode is API."
        )
    }));
    notes
}

/// Explains why a row is not carried over, or warns that its entry will admit more callers.
fn about_row(row: &Row, now: &Access) -> Option<String> {
    let why = match caller_of(row).and_then(|caller| now.get(&caller.key())) {
        None if now.is_second_row_with_path(row) => return None,
        None => "no caller matches that ARN, so it never worked".to_owned(),
        Some(who) if who.row.as_ref() != Some(row) => "another row for it wins".to_owned(),
        Some(who) if Grant::from(row).excludes(&who.principal) => {
            "a user has no {{EC2PrivateDNSName}}, so it never worked".to_owned()
        }
        Some(who) if who.effective.is_some() => return about_instances(who),
        Some(who) => match who.true_user_arn() {
            Some(real) => format!("the user's ARN is {real}, so it never worked"),
            None => "the principal no longer exists".to_owned(),
        },
    };
    Some(format!("The row for {} is not carried over: {why}.", row.arn))
}

/// Warns if a row admits only EC2 instances, because its entry cannot have that restriction.
fn about_instances(who: &PrincipalAccess) -> Option<String> {
    let row = &who.effective.as_ref().filter(|now| now.via == Via::AwsAuth)?.grant;
    (row.needs_instance() && kind_of_row(row).is_none()).then(|| {
        format!(
            "The row for {} admits only the sessions of EC2 instances. Its entry admits whoever \
             can assume the role: check the role's trust policy.",
            who.principal
        )
    })
}

/// Returns a note if an entry is stale, or still has the temporary group of an earlier migration.
fn about_entry(who: &PrincipalAccess) -> Option<String> {
    let entry = who.entry.as_ref()?;
    let name = &who.principal;
    if who.entry_is_stale() && who.effective.is_some() {
        Some(format!(
            "The entry of {name} belongs to a deleted principal with the same name. Its \
             replacement follows the row, not the old entry. AWS does not say whether the row \
             works meanwhile; if it does not, this restores that access."
        ))
    } else if who.entry_is_stale() || who.existence == Existence::Deleted {
        Some(format!("The entry of {name} is stale, and its access is not restored."))
    } else {
        entry.groups.iter().find(|group| group.starts_with(TEMPORARY_GROUP)).map(|group| {
            format!(
                "{name} still has {group} from an earlier run. Run that script again to remove the \
                 group and its binding."
            )
        })
    }
}
