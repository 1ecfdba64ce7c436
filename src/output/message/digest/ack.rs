//! Writes the `ack` command that accepts the changes in a message.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::alert_group::AlertGroup;
use super::cause::SharedCause;
use crate::model::Finding;
use crate::output::message::content::{Locations, Part};
use crate::rules::command::{on_state, word};

/// One command lists at most this many IDs.
const MAX_IDS: usize = 50;

/// `named` are the incidents that the message has room to describe.
pub(super) fn part(
    cause: &SharedCause<'_>,
    named: &[&AlertGroup<'_>],
    locations: &Locations,
) -> Option<Part> {
    let state = locations.state.as_deref()?;
    let cluster = cause.worst.subject.cluster()?;
    let open = cause.groups().filter(|group| !group.transition().is_resolved());
    let (changes, faults): (Vec<_>, Vec<_>) =
        open.filter_map(AlertGroup::finding).partition(|finding| finding.is_about_a_change());
    // The command must not accept the gain of a principal that the message does not name.
    let shown = named.iter().flat_map(|group| group.members()).filter_map(AlertGroup::finding);
    let shown: BTreeSet<_> = shown.map(Finding::common_name).collect();
    let (mut changes, unnamed): (Vec<_>, Vec<_>) =
        changes.into_iter().partition(|finding| shown.contains(&finding.common_name()));

    let heading = "If it was intended";
    let in_fleet = format!("eks-access-auditor ack --state {}", word(state));
    let in_cluster = on_state("ack", Some(state), cluster);
    let ids = |changes: &[&Finding]| changes.iter().map(|finding| &finding.id).join(" ");
    let causes: Vec<_> = changes.iter().map(|finding| finding.cause_id()).unique().collect();
    let text = if faults.is_empty() {
        ""
    } else {
        "This accepts the changes. The other findings stay open until they are fixed."
    };
    let part = |heading: &str, text: &str, command: String| Part::fix(heading, text, &[command]);
    if changes.len() > MAX_IDS && cause.is_shared() && causes.len() <= MAX_IDS && unnamed.is_empty()
    {
        let text = "This accepts that change in every cluster.";
        return Some(part(heading, text, format!("{in_fleet} {}", causes.join(" "))));
    }
    if changes.len() <= MAX_IDS {
        let command = if cause.is_shared() { in_fleet } else { in_cluster };
        return (!changes.is_empty())
            .then(|| part(heading, text, format!("{command} {}", ids(&changes))));
    }
    changes.retain(|finding| finding.cluster.as_ref() == Some(cluster));
    let (text, chosen) = match changes.len() {
        0 => return None,
        1..=MAX_IDS => (text, ids(&changes)),
        _ => ("This accepts every open change of the cluster.", "--all".to_owned()),
    };
    Some(Part {
        is_partial: true,
        ..part(&cause.heading(heading), text, format!("{in_cluster} {chosen}"))
    })
}
