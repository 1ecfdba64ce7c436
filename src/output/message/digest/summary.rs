//! Writes the summary: what is new since the last one, what was routine, and what is still open.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::overview;
use crate::drift::changes::QuietKind;
use crate::model::text_safety::{count, some_of};
use crate::model::{Finding, stable_id};
use crate::output::causes::{self, LEADING};
use crate::output::message::content::{Message, Part, Tone};
use crate::state::Summary;

/// The reader has seen the older causes before, so only a few are described again.
const OLDER_CAUSES: usize = 3;

pub(super) fn message(summary: &Summary) -> Message {
    let Summary { at, since, .. } = *summary;
    let (findings, gaps) = overview::split(summary.open.iter());
    let is_new = |finding: &&Finding| {
        let worse_at = finding.worsening.as_ref().map(|worsening| worsening.at);
        finding.is_active() && finding.first_seen.max(worse_at).is_some_and(|at| at > since)
    };
    let (new, older): (Vec<_>, Vec<_>) = findings.iter().copied().partition(is_new);
    let [new_causes, older_causes] = [&new, &older].map(|all| causes::rank(all.iter().copied()));
    let day = since.strftime("%F");

    let mut parts = vec![Part::titled(&format!("New or worse since {day}"), overview::tally(&new))];
    parts.extend(overview::describe_causes(&new_causes, LEADING));
    parts.extend(quiet_parts(summary));
    let known = older.iter().filter(|finding| finding.known.is_some()).count();
    let known = (known > 0).then(|| format!("Marked as known: {known}."));
    parts.push(Part::titled(
        "Open from before",
        [overview::tally(&older).into_iter().chain(known).join(" ")],
    ));
    let leading = older_causes.iter().take(OLDER_CAUSES);
    let leading =
        leading.map(|it| format!("- {} ({}), in {}", it.title(), it.lead.severity, it.places()));
    parts.push(Part { is_partial: true, ..Part::text(leading) });
    parts.push(Part::titled("Not read", overview::unread(&gaps)));
    parts.extend(overview::describe_gaps(&gaps));

    let (clusters, accounts) =
        (count(summary.clusters, "cluster"), count(summary.accounts, "account"));
    let mut lines = vec![format!("This summary covers {clusters} in {accounts}.")];
    let is_incomplete = summary.unread > 0;
    if is_incomplete && !gaps.iter().any(|gap| gap.is_worth_an_alert()) {
        let sources = count(summary.unread, "source");
        lines.push(format!("The scan could not read {sources}, so it may have missed findings."));
    }
    if summary.open.is_empty() {
        // This must not read as an all clear, because routes, mutes and `alert_on` filter the list.
        lines.push("No open finding or gap is routed to this destination.".to_owned());
    }
    parts.push(Part::text(lines));
    parts.retain(|part| !part.is_empty());

    let title = match (findings.len(), is_incomplete) {
        (0, true) => "Summary: what is open is unknown, because the scan was incomplete".to_owned(),
        (open, _) => format!(
            "Summary: {} new or worse since {day}, and {open} open in all{}",
            count(new.len(), "finding"),
            if is_incomplete { "; the scan was incomplete" } else { "" }
        ),
    };
    Message {
        id: stable_id(&["summary", &at.to_string()]),
        event_ids: Vec::new(),
        thread: stable_id(&["summary", &at.to_string()]),
        tone: if is_incomplete && new.is_empty() {
            Tone::Gap
        } else {
            overview::tone(&new_causes, &gaps)
        },
        title,
        parts,
        link: None,
        at,
    }
}

/// Describes the events that got no message of their own.
fn quiet_parts(summary: &Summary) -> [Part; 3] {
    let mut by_kind = BTreeMap::<_, BTreeSet<_>>::new();
    for (event, cluster) in &summary.quiet {
        // One person joins a group once, however many clusters map its role.
        let place = (event.kind != QuietKind::PersonGainedRoute).then_some(cluster);
        by_kind.entry(event.kind).or_default().insert((&event.name, place));
    }
    let names = |kind| {
        by_kind.get(&kind).into_iter().flatten().map(|(name, _)| (*name).clone()).collect_vec()
    };
    let people = names(QuietKind::PersonGainedRoute);
    let routine = [
        (QuietKind::NewNamespace, "New namespaces with the usual bindings"),
        (QuietKind::NodeRoleReplaced, "Node roles that a trusted writer replaced"),
        (QuietKind::TrustedChange, "Other changes by trusted writers"),
        (QuietKind::AwsGrant, "Roles that AWS mapped or unmapped"),
    ];
    let at_least = if summary.may_lack_events { "at least " } else { "" };
    let routine = routine.into_iter().filter_map(|(kind, label)| {
        Some(format!("- {label}: {at_least}{}", by_kind.get(&kind)?.len()))
    });
    [
        Part::list("Changes that have ended", names(QuietKind::UndoneChange).into_iter(), LEADING),
        Part::titled("People who got a role with a route to admin", [some_of(&people)]),
        Part::titled("Routine, and in each cluster's timeline", routine),
    ]
}
