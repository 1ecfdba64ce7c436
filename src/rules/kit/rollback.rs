//! Builds the fix that restores an earlier revision of aws-auth, with warnings about what else that
//! would change.

use super::command::on_state;
use super::{RuleContext, way_in};
use crate::access::{Admin, Existence};
use crate::drift::changes::{Changes, ROLLBACK_MANAGER, Revision, Rollback};
use crate::model::text_safety::{clip, printable, some_of};
use crate::model::{ClusterArn, Fix, Mode, Principal, WriterKind};
use crate::parse::aws_auth::DataKey;

/// Builds the fix that rolls aws-auth back to `revision`. `others` describes what other writers
/// have changed since that revision.
pub(crate) fn to(
    revision: &Revision,
    others: &[String],
    changes: &Changes,
    cx: &RuleContext<'_>,
) -> Fix {
    let Revision { number, seen_at, .. } = revision;
    // If no later revision is stored, nothing shows the edit that is to be undone.
    let latest = changes.timeline.revisions.last().filter(|latest| latest.number != *number);
    let mut sentences =
        vec![format!("Put revision {number} of aws-auth back, first seen {seen_at:.0}.")];
    sentences.extend(warnings(revision, changes, cx));
    if !others.is_empty() {
        sentences.push(format!(
            "Warning: the rollback also undoes another writer's edit, which {}.",
            others.join("; ")
        ));
    }
    if latest.is_none() {
        sentences
            .push("What aws-auth holds now is unknown, so any row added since is lost.".to_owned());
    }
    let writer =
        latest.and_then(|latest| latest.config_map.as_ref()?.last_writer(DataKey::Roles.as_str()));
    if let Some(tool) = writer.filter(|writer| writer.kind() == WriterKind::Declarative) {
        sentences.push(format!(
            "If {} made the edit, correct its source too, or its next run repeats it.",
            clip(&tool.name, 64)
        ));
    }
    sentences.push(who_can_run(cx));
    // The names come from the cluster, and a line break in one would look like the start of a
    // command.
    let one_line = |text: &String| printable(text).into_owned();
    let commands = commands(*number, latest, cx).iter().map(one_line).collect();
    Fix { text: one_line(&sentences.join(" ")), commands }
}

/// Says who can run the commands, and how to get in if nobody can.
fn who_can_run(cx: &RuleContext<'_>) -> String {
    let creator = way_in::creator(cx)
        .map_or("the principal that created the cluster".to_owned(), |who| {
            format!("{}, which created the cluster", who.short())
        });
    let through_eks = match cx.access.mode {
        Mode::ConfigMap => {
            "turn on access entries through the EKS API, and create one for an admin"
        }
        _ => "create an access entry for an admin through the EKS API",
    };
    let run = "Run this in the cluster's account";
    match (cx.access.has_admin(), cx.access.mode) {
        (Admin::Yes, _) => format!("{run}, as a cluster admin:"),
        (Admin::No, Mode::ConfigMap) => format!(
            "The only admin left is {creator}. If you cannot use it, first {through_eks}. {run}:"
        ),
        (Admin::No, _) => format!("No admin is left, so first {through_eks}. {run}:"),
        (Admin::Unknown, Mode::ConfigMap) => format!(
            "If no admin can sign in, use {creator}, or first {through_eks}. {run}, as a cluster \
             admin:"
        ),
        (Admin::Unknown, _) => {
            format!("If no admin can sign in, first {through_eks}. {run}, as a cluster admin:")
        }
    }
}

pub(super) fn is_deleted(principal: &Principal, cx: &RuleContext<'_>) -> bool {
    Existence::of(principal, None, cx.fleet) == Existence::Deleted
}

fn warnings(
    revision: &Revision,
    changes: &Changes,
    cx: &RuleContext<'_>,
) -> impl Iterator<Item = String> {
    let Rollback { kept, unaccepted, .. } = changes.rollback(revision);
    let (deleted, unaccepted): (Vec<_>, Vec<_>) =
        unaccepted.into_iter().partition(|who| is_deleted(who, cx));
    let rows = revision.rows(&cx.cluster.arn.partition);
    let names = |all: &[Principal]| all.iter().map(Principal::short).collect::<Vec<_>>();
    let unmapped = cx.access.node_uses.iter().filter(|(key, _)| {
        rows.grant(key).is_none()
            && !cx.access.has_entry(key)
            && !kept.iter().any(|role| role.key() == **key)
    });
    let unmapped = unmapped
        .filter_map(|(_, uses)| uses.first())
        .map(|used| format!("{} ({used})", used.role.short()));
    [
        ("These commands keep the row that EKS added later for", names(&kept), ""),
        (
            "Warning: this revision has no row for",
            unmapped.collect(),
            ", whose nodes cannot join until you add one",
        ),
        ("Warning: the rollback gives", names(&unaccepted), " access that is not accepted"),
        ("Afterwards, remove the row of", names(&deleted), ", which IAM no longer has"),
    ]
    .into_iter()
    .filter(|(_, names, _)| !names.is_empty())
    .map(|(start, names, end)| format!("{start} {}{end}.", some_of(&names)))
}

/// The commands use a kubeconfig of their own, so that they cannot reach the wrong cluster or
/// change the user's kubeconfig. They patch the ConfigMap, which keeps the labels and annotations
/// by which Helm and other tools own it.
fn commands(number: u32, latest: Option<&Revision>, cx: &RuleContext<'_>) -> [String; 3] {
    let arn @ ClusterArn { account, region, name, .. } = &cx.cluster.arn;
    let file = format!("aws-auth-{account}-{region}-{name}-{number}.yaml");
    let kubectl = format!("kubectl --kubeconfig rollback.kubeconfig --context {arn}");
    let patch = format!(
        "{kubectl} -n kube-system patch configmap aws-auth --type merge --field-manager \
         {ROLLBACK_MANAGER} --patch-file {file}"
    );
    [
        format!(
            "{} --revision {number} --patch --output {file}",
            on_state("history", cx.state, arn)
        ),
        format!(
            "aws eks update-kubeconfig --region {region} --name {name} --kubeconfig \
                rollback.kubeconfig"
        ),
        match latest.and_then(Revision::data) {
            Some(_) => patch,
            // aws-auth is deleted, or may be, so create it if the patch fails.
            None => {
                format!("{patch} || {kubectl} create --field-manager {ROLLBACK_MANAGER} -f {file}")
            }
        },
    ]
}
