//! The commands that put an earlier revision of aws-auth back, and what else that changes.

use super::RuleContext;
use super::command::on_state;
use crate::access::Admin;
use crate::drift::changes::{Changes, Revision, Rollback};
use crate::model::text_safety::{clip, printable, some_of};
use crate::model::{ClusterArn, Fix, Mode, Principal, WriterKind};
use crate::parse::aws_auth::DataKey;

/// `others` is what other writers did since that revision.
pub(crate) fn to(
    revision: &Revision,
    others: &[String],
    changes: &Changes,
    cx: &RuleContext<'_>,
) -> Fix {
    let Revision { number, seen_at, .. } = revision;
    // A copy that is no newer than the revision says nothing of the edit that is to be undone.
    let latest = changes.timeline.revisions.last().filter(|latest| latest.number != *number);
    let mut sentences =
        vec![format!("Put revision {number} of aws-auth back, first seen {seen_at:.0}.")];
    sentences.extend(warnings(revision, changes, cx));
    if !others.is_empty() {
        sentences.push(format!(
            "Warning: it also undoes another writer's edit, which {}.",
            others.join("; ")
        ));
    }
    if latest.is_none() {
        sentences
            .push("What aws-auth holds now is unknown, so any row added since is lost.".to_owned());
    }
    let writer = latest.and_then(|it| it.config_map.as_ref()?.last_writer(DataKey::Roles.as_str()));
    if let Some(tool) = writer.filter(|it| it.kind() == WriterKind::Declarative) {
        sentences.push(format!(
            "If {} made the edit, correct its source too, or its next run repeats it.",
            clip(&tool.name, 64)
        ));
    }
    let who = match (cx.access.has_admin(), cx.access.mode) {
        (Admin::No, Mode::ConfigMap) => "the cluster's creator, the only admin left",
        _ => "a cluster admin",
    };
    sentences.push(format!("Run this in the cluster's account, as {who}:"));
    // Names come from the cluster, and a line break in a fix would start a command.
    let one_line = |text: &String| printable(text).into_owned();
    let commands = commands(*number, latest, cx).iter().map(one_line).collect();
    Fix { text: one_line(&sentences.join(" ")), commands }
}

fn warnings(
    revision: &Revision,
    changes: &Changes,
    cx: &RuleContext<'_>,
) -> impl Iterator<Item = String> {
    let Rollback { kept, unaccepted, .. } = changes.rollback(revision);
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
        (
            "it lacks the row that EKS has added since for",
            names(&kept),
            ", which the commands keep",
        ),
        ("it lacks a row for", unmapped.collect(), ", whose nodes cannot join until you add one"),
        ("it gives", names(&unaccepted), " access that is not accepted"),
    ]
    .into_iter()
    .filter(|(_, names, _)| !names.is_empty())
    .map(|(start, names, end)| format!("Warning: {start} {}{end}.", some_of(&names)))
}

/// A kubeconfig of its own keeps the commands from the wrong cluster, and the user's from change.
/// A patch keeps the labels and annotations by which Helm and others own the ConfigMap.
fn commands(number: u32, latest: Option<&Revision>, cx: &RuleContext<'_>) -> [String; 3] {
    let arn @ ClusterArn { account, region, name, .. } = &cx.cluster.arn;
    let file = format!("aws-auth-{account}-{region}-{name}-{number}.yaml");
    let kubectl = format!("kubectl --kubeconfig rollback.kubeconfig --context {arn}");
    let patch = format!(
        "{kubectl} -n kube-system patch configmap aws-auth --type merge --field-manager \
                rollback --patch-file {file}"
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
            // It is deleted, or may be.
            None => format!("{patch} || {kubectl} create --field-manager rollback -f {file}"),
        },
    ]
}
