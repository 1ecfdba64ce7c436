//! Combines the alerts that one edit caused in one cluster into one message.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::alert_group::{AlertGroup, Ending, Transition};
use super::cause::SharedCause;
use crate::model::{Finding, Incident, Severity, Status};
use crate::output::message::content::{Locations, Part};
use crate::rules::command::{on_state, word};
use crate::rules::{Family, LOCKED_OUT, Rule, TRANSIENT};

/// These rules describe the edit itself. Other rules say whom the edit affected.
const RULES_ABOUT_THE_EDIT: [&str; 3] = ["aws-auth-deleted", "aws-auth-unparsable", "mode-changed"];
const MAX_EFFECTS: usize = 10;
const MAX_OTHERS: usize = 5;
const MAX_FIXES: usize = 2;
/// One command lists at most this many finding IDs.
const MAX_IDS: usize = 50;

/// What the alerts of one cluster must share to go in one message.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    /// The ID of an incident, or of a finding or gap that has no incident.
    Id(String),
    /// Findings that were closed the same way stay together, as after one `ack` of them all.
    Closed(Ending),
}

/// Merges the groups of each incident into one group, which the most urgent of them leads.
pub(super) fn combine(groups: Vec<AlertGroup<'_>>) -> Vec<AlertGroup<'_>> {
    let mut incidents = BTreeMap::<_, Vec<_>>::new();
    for group in groups {
        let is_closed = group.transition() == Transition::Resolved
            && (group.closure().is_some()
                || group.finding().is_some_and(Finding::is_about_a_change));
        let key = match group.incident() {
            Some(incident) => Key::Id(incident.id.clone()),
            None if is_closed && group.finding().is_some() => Key::Closed(group.ending()),
            None => Key::Id(group.subject.id()),
        };
        incidents.entry((group.subject.cluster(), key)).or_default().push(group);
    }
    let lead = |mut all: Vec<_>| {
        all.sort_by_key(|group: &AlertGroup<'_>| {
            (
                group.transition() == Transition::Resolved,
                group.finding().is_none(),
                Reverse(group.urgency()),
            )
        });
        let mut all = all.into_iter();
        let lead = all.next()?;
        Some(AlertGroup { related: all.collect(), ..lead })
    };
    incidents.into_values().filter_map(lead).collect()
}

/// Returns, for example, "What happened: aws-auth was edited. The edit removed role/a."
pub(super) fn what_happened(incident: &Incident) -> String {
    let Incident { title, details, .. } = incident;
    if details.is_empty() {
        format!("What happened: {title}.")
    } else {
        format!("What happened: {title}. The edit {}.", details.join("; "))
    }
}

/// Names the worst effect of an incident for the title, which is all that a phone shows.
pub(super) fn worst_effect<'a>(lead: &AlertGroup<'a>) -> &'a str {
    let is_cut_off = |group: &AlertGroup<'_>| {
        is_about_nodes(group)
            && group.urgency() == Severity::Critical
            && !group.transition().is_resolved()
    };
    match lead.finding() {
        _ if lead.members().any(is_cut_off) => "nodes are affected",
        finding => finding.map_or("", |finding| &finding.rule),
    }
}

/// Returns the body of a message about an incident with several findings or gaps.
pub(super) fn parts(cause: &SharedCause<'_>) -> Vec<Part> {
    let lead = &cause.worst;
    let incident = lead.incident();
    let (mut ended, mut open): (Vec<_>, Vec<_>) =
        lead.members().partition(|group| group.transition().is_resolved());
    open.sort_by_key(|group| {
        (
            !is_about_nodes(group),
            Reverse(group.urgency()),
            group.finding().map(|finding| &finding.principal),
        )
    });
    // A node or lock-out finding says more about a principal than `access-changed` does, so the
    // message leaves out the latter.
    let explained: BTreeSet<_> = (lead.members().filter_map(AlertGroup::finding))
        .filter(|finding| finding.rule == LOCKED_OUT || family(finding) == Some(Family::Nodes))
        .filter_map(|finding| Some((finding.principal_key()?, finding.status == Status::Resolved)))
        .collect();
    let is_repeat = |finding: &Finding| {
        let is_explained = |key| explained.contains(&(key, finding.status == Status::Resolved));
        finding.rule == "access-changed"
            && finding.severity == Severity::Medium
            && finding.principal_key().is_some_and(is_explained)
    };
    ended.retain(|group| !group.finding().is_some_and(is_repeat));
    let shown = open.iter().copied().filter(|group| !group.finding().is_some_and(is_repeat));
    let (effects, others): (Vec<_>, Vec<_>) = shown.partition(|group| {
        group.finding().is_some_and(|finding| {
            finding.principal.is_some() && (finding.is_about_a_change() || is_about_nodes(group))
        })
    });

    let (about_edit, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|group| {
        group.finding().is_some_and(|finding| RULES_ABOUT_THE_EDIT.contains(&&*finding.rule))
    });

    let mut facts = Vec::from_iter(incident.map(what_happened));
    facts.extend(about_edit.into_iter().take(MAX_OTHERS).map(item));
    facts.push(format!("Cluster: {}", lead.location()));
    let verb = if lead.transition() == Transition::Resolved { "Fixed" } else { "Changed" };
    facts.extend(incident.map(|incident| match &incident.author {
        Some(author) => format!("{verb} by: {author}"),
        None => format!("Seen: {:.0}. No log names the author so far.", lead.at),
    }));
    facts.extend(lead.timeline());
    let ending = ended.first().map(|group| group.ending().to_string()).unwrap_or_default();
    let mut parts = vec![
        Part::text(facts),
        Part::list("Who lost or gained what", effects.iter().map(|group| item(group)), MAX_EFFECTS),
        Part::list("Also found", others.iter().map(|group| item(group)), MAX_OTHERS),
        Part::list(&ending, ended.iter().map(|group| item(group)), MAX_EFFECTS),
    ];
    let rollback =
        incident.and_then(|incident| incident.rollback.as_ref()).filter(|_| !open.is_empty());
    parts.extend(
        rollback
            .map(|(_, fix)| Part::fix(&cause.heading("To roll back"), &fix.text, &fix.commands)),
    );
    // A rollback resolves every finding except transient access. The most urgent of the findings
    // that no rollback resolves get their own fixes.
    let needs_own_fix = |finding: &&Finding| rollback.is_none() || finding.rule == TRANSIENT;
    let mut known = BTreeSet::new();
    let fixes = open
        .iter()
        .filter_map(|group| group.finding())
        .filter(|finding| !is_repeat(finding))
        .filter(needs_own_fix);
    let fixes: Vec<_> = fixes.filter(|finding| known.insert(finding.fix.to_string())).collect();
    parts.extend(fixes.iter().take(MAX_FIXES).map(|finding| Part {
        is_partial: fixes.len() > MAX_FIXES,
        ..Part::fix(
            &cause.heading(&format!("To fix {}", finding.rule)),
            &finding.fix.text,
            &finding.fix.commands,
        )
    }));

    parts
}

fn family(finding: &Finding) -> Option<Family> {
    Rule::named(&finding.rule).ok().map(|rule| rule.family)
}

/// A critical `access-changed` counts too, because that rule is critical only for nodes that EKS
/// does not manage.
fn is_about_nodes(group: &AlertGroup<'_>) -> bool {
    group.finding().is_some_and(|finding| {
        family(finding) == Some(Family::Nodes)
            || (finding.rule == "access-changed" && finding.severity == Severity::Critical)
    })
}

fn item(group: &AlertGroup<'_>) -> String {
    match (group.finding(), group.transition().is_resolved()) {
        (Some(finding), _) => {
            format!(
                "{} ({}, {})",
                group.summary(finding).trim_end_matches('.'),
                finding.rule,
                group.urgency()
            )
        }
        (None, false) => "The auditor cannot read aws-auth itself, so there may be more".to_owned(),
        (None, true) => "The auditor could not read aws-auth".to_owned(),
    }
}

/// Returns the `ack` command that accepts the message's open changes. If there are too many, the
/// command accepts only those in the first cluster.
pub(super) fn ack(
    cause: &SharedCause<'_>,
    named: &[&AlertGroup<'_>],
    locations: &Locations,
) -> Option<Part> {
    let state = locations.state.as_deref()?;
    let cluster = cause.worst.subject.cluster()?;
    let open = cause
        .groups()
        .filter(|group| !group.transition().is_resolved())
        .filter_map(AlertGroup::finding);
    // The command must not accept the gain of a principal that the message had no room to name.
    let is_named = |finding: &&Finding| {
        let mut shown =
            named.iter().flat_map(|group| group.members()).filter_map(AlertGroup::finding);
        finding.cause.is_none() || shown.any(|it| it.principal == finding.principal)
    };
    let open = open.filter(is_named);
    let (mut changes, faults): (Vec<_>, Vec<_>) =
        open.partition(|finding| finding.is_about_a_change());
    let mut heading = "If it was intended".to_owned();
    let mut command = on_state("ack", Some(state), cluster);
    let is_partial = changes.len() > MAX_IDS;
    if is_partial {
        changes.retain(|finding| finding.cluster.as_ref() == Some(cluster));
        heading = cause.heading(&heading);
    } else if cause.is_shared() {
        command = format!("eks-access-auditor ack --state {}", word(state));
    }
    let ids: Vec<_> = changes.iter().map(|finding| finding.id.as_str()).collect();
    let (text, chosen) = match ids.len() {
        0 => return None,
        1..=MAX_IDS if faults.is_empty() => ("", ids.join(" ")),
        1..=MAX_IDS => (
            "This accepts the changes. The other findings stay open until they are fixed.",
            ids.join(" "),
        ),
        _ => ("This accepts every open change of the cluster.", "--all".to_owned()),
    };
    Some(Part { is_partial, ..Part::fix(&heading, text, &[format!("{command} {chosen}")]) })
}
