//! The commands that put an earlier revision of aws-auth back, and what else that changes.

use serde_json::{Map, Value, json};

use super::RuleContext;
use super::command::{on_state, word};
use crate::access::Via;
use crate::drift::changes::{Changes, Mapping, Revision, Rows, some_of};
use crate::model::text_safety::{clip, printable};
use crate::model::{ClusterArn, Fix, Reading, WriterKind};
use crate::parse::aws_auth::DataKey;

pub(crate) fn to(revision: &Revision, cx: &RuleContext<'_>) -> Fix {
    let Revision { number, seen_at, .. } = revision;
    let revisions = cx.changes.map_or(&[][..], |changes| &changes.timeline.revisions);
    // A copy that is no newer than the revision says nothing of the edit that is to be undone.
    let latest = revisions.last().filter(|latest| latest.number != *number);
    let mut sentences = vec![format!(
        "Put revision {number} of aws-auth back, first seen {seen_at:.0}. That undoes \
            every edit since."
    )];
    let partition = &cx.cluster.arn.partition;
    let (old, new) =
        (revision.rows(partition), latest.map(|it| it.rows(partition)).unwrap_or_default());

    let nodes = lacking_nodes(&old, &new, cx);
    if !nodes.is_empty() {
        sentences.push(format!(
            "Warning: it lacks the row that EKS has added for {}. Add that to the file \
            before you apply it, or those nodes cannot join.",
            some_of(&nodes)
        ));
    }
    let unaccepted =
        cx.changes.map(|changes| unaccepted(&old, &new, changes, cx)).unwrap_or_default();
    if !unaccepted.is_empty() {
        sentences.push(format!(
            "Warning: it gives {} access that is not accepted.",
            some_of(&unaccepted)
        ));
    }
    let writer = latest.and_then(|it| it.config_map.as_ref()?.last_writer(DataKey::Roles.as_str()));
    if let Some(tool) =
        writer.filter(|it| it.kind() == WriterKind::Declarative && !old.altered(&new).is_empty())
    {
        sentences.push(format!(
            "Also correct what {} applies, or its next run repeats the edit.",
            clip(&tool.name, 64)
        ));
    }
    if latest.is_none() {
        sentences.push(
            "What aws-auth holds now is unknown, so any row added since is lost too.".to_owned(),
        );
    }
    sentences.push("Run this as a cluster admin, in the cluster's account:".to_owned());
    // Names come from the cluster, and a line break in a fix would start a command.
    let one_line = |text: &String| printable(text).into_owned();
    let commands = commands(revision, latest, cx).iter().map(one_line).collect();
    Fix { text: one_line(&sentences.join(" ")), commands }
}

/// The roles of managed nodes that have a row now or need one, and have none in `old`.
fn lacking_nodes(old: &Rows, new: &Rows, cx: &RuleContext<'_>) -> Vec<String> {
    let lacking = cx.access.node_uses.iter().filter(|(key, _)| {
        let has_entry = cx.access.get(key).is_some_and(|who| who.entry.is_some());
        old.grant(key).is_none() && (new.grant(key).is_some() || !has_entry)
    });
    let first_uses = lacking.filter_map(|(_, uses)| uses.first());
    first_uses.map(|used| format!("{} ({used})", used.role.short())).collect()
}

/// The rows that `old` brings back, other than to the accepted access.
fn unaccepted(old: &Rows, new: &Rows, changes: &Changes, cx: &RuleContext<'_>) -> Vec<String> {
    let restored = old.grants.iter().filter(|(key, Mapping { grant, via, .. })| {
        *via == Via::AwsAuth
            && new.grant(key) != Some(grant)
            && !changes.is_accepted(key, grant)
            && cx.access.get(key).is_none_or(|who| who.entry.is_none())
    });
    restored.map(|(_, mapping)| mapping.name()).collect()
}

/// A kubeconfig of its own keeps the commands from the wrong cluster, and the user's from change.
/// A patch keeps the labels and annotations by which Helm and others own the ConfigMap.
fn commands(revision: &Revision, latest: Option<&Revision>, cx: &RuleContext<'_>) -> Vec<String> {
    let (arn @ ClusterArn { region, name, .. }, number) = (&cx.cluster.arn, revision.number);
    let (file, kubeconfig) =
        (format!("./{name}-aws-auth-{number}.yaml"), format!("./{name}.kubeconfig"));
    let kubectl = format!("kubectl --kubeconfig {kubeconfig} --context {arn}");
    let patch = format!(
        "{kubectl} -n kube-system patch configmap aws-auth --type merge --field-manager rollback"
    );
    let create = format!("{kubectl} create --field-manager rollback -f {file}");
    let restore = format!("{patch} --patch-file {file}");

    let mut steps = vec![
        format!("{} --revision {number} --output {file}", on_state("history", cx.state, arn)),
        format!(
            "aws eks update-kubeconfig --region {region} --name {name} --kubeconfig {kubeconfig}"
        ),
    ];
    let is_absent = matches!(cx.cluster.aws_auth, Reading::Absent { .. });
    match latest.map(Revision::data) {
        Some(None) if is_absent => steps.push(create),
        Some(Some(data)) => {
            steps.push(restore);
            let is_new = |key: &&String| revision.data().is_none_or(|old| !old.contains_key(*key));
            let added: Map<_, _> =
                data.keys().filter(is_new).map(|key| (key.clone(), Value::Null)).collect();
            if !added.is_empty() {
                steps
                    .push(format!("{patch} --patch {}", word(&json!({"data": added}).to_string())));
            }
        }
        _ => steps.push(format!("{{ {restore} || {create}; }}")),
    }
    let last = steps.len() - 1;
    steps.iter_mut().take(last).for_each(|step| *step += " &&");
    steps
}
