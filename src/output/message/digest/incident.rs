//! The alerts that one edit caused in one cluster, as one message.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::alert_group::{AlertGroup, Transition};
use super::cause::SharedCause;
use crate::model::{Finding, Incident, Severity, Status};
use crate::output::message::content::{Locations, Part};
use crate::rules::command::{on_state, word};
use crate::rules::{Family, LOCKED_OUT, Rule, TRANSIENT};

/// The rules that say what the edit was, and not whom it affected.
const CAUSES: [&str; 3] = ["aws-auth-deleted", "aws-auth-unparsable", "mode-changed"];
const MAX_EFFECTS: usize = 10;
const MAX_OTHERS: usize = 5;
const MAX_FIXES: usize = 2;
/// As many as fit in a command.
const MAX_IDS: usize = 50;

/// Makes one group of each incident, led by its most urgent alert.
pub(super) fn combine(groups: Vec<AlertGroup<'_>>) -> Vec<AlertGroup<'_>> {
    let mut incidents = BTreeMap::<_, Vec<_>>::new();
    for group in groups {
        let is_closed = group.change() == Transition::Resolved
            && (group.closure().is_some()
                || group.finding().is_some_and(Finding::is_about_a_change));
        let id = match group.incident() {
            Some(incident) => incident.id.clone(),
            // As after one `ack` of them all.
            None if is_closed && group.finding().is_some() => group.ending().to_owned(),
            None => group.subject.id(),
        };
        incidents.entry((group.subject.cluster(), id)).or_default().push(group);
    }
    let lead = |mut all: Vec<_>| {
        all.sort_by_key(|it: &AlertGroup<'_>| {
            (it.change() == Transition::Resolved, it.finding().is_none(), Reverse(it.weight()))
        });
        let mut all = all.into_iter();
        let lead = all.next()?;
        Some(AlertGroup { related: all.collect(), ..lead })
    };
    incidents.into_values().filter_map(lead).collect()
}

/// Such as "What happened: aws-auth was edited. The edit removed role/a."
pub(super) fn what(incident: &Incident) -> String {
    let Incident { title, details, .. } = incident;
    if details.is_empty() {
        format!("What happened: {title}.")
    } else {
        format!("What happened: {title}. The edit {}.", details.join("; "))
    }
}

/// For the title, which is all that a phone shows.
pub(super) fn worst_effect<'a>(lead: &AlertGroup<'a>) -> &'a str {
    let is_cut_off = |it: &AlertGroup<'_>| {
        is_about_nodes(it) && it.weight() == Severity::Critical && !it.change().is_resolved()
    };
    match lead.finding() {
        _ if lead.members().any(is_cut_off) => "nodes are affected",
        finding => finding.map_or("", |it| &it.rule),
    }
}

/// The body of a message about several alerts.
pub(super) fn parts(cause: &SharedCause<'_>) -> Vec<Part> {
    let (lead, incident) = (&cause.worst, cause.worst.incident());
    let (mut ended, mut open): (Vec<_>, Vec<_>) =
        lead.members().partition(|it| it.change().is_resolved());
    open.sort_by_key(|it| {
        (!is_about_nodes(it), Reverse(it.weight()), it.finding().map(|it| &it.principal))
    });
    // A node rule, or the lock-out, says more of its principal than `access-changed` does.
    let explained: BTreeSet<_> = (lead.members().filter_map(AlertGroup::finding))
        .filter(|it| it.rule == LOCKED_OUT || family(it) == Some(Family::Nodes))
        .filter_map(|it| Some((it.principal_key()?, it.status == Status::Resolved)))
        .collect();
    let is_repeat = |it: &Finding| {
        let is_explained = |key| explained.contains(&(key, it.status == Status::Resolved));
        it.rule == "access-changed"
            && it.severity == Severity::Medium
            && it.principal_key().is_some_and(is_explained)
    };
    ended.retain(|it| !it.finding().is_some_and(is_repeat));
    let shown = open.iter().copied().filter(|it| !it.finding().is_some_and(is_repeat));
    let (effects, others): (Vec<_>, Vec<_>) = shown.partition(|it| {
        it.finding().is_some_and(|finding| {
            finding.principal.is_some() && (finding.is_about_a_change() || is_about_nodes(it))
        })
    });

    let (causes, others): (Vec<_>, Vec<_>) = others
        .into_iter()
        .partition(|it| it.finding().is_some_and(|it| CAUSES.contains(&&*it.rule)));

    let mut facts = Vec::from_iter(incident.map(what));
    facts.extend(causes.into_iter().take(MAX_OTHERS).map(item));
    facts.push(format!("Cluster: {}", lead.location()));
    let verb = if lead.change() == Transition::Resolved { "Fixed" } else { "Changed" };
    facts.extend(incident.map(|it| match &it.author {
        Some(author) => format!("{verb} by: {author}"),
        None => format!("Seen: {:.0}. No log names the author so far.", lead.at),
    }));
    facts.extend(lead.timeline());
    let ending = ended.first().map_or("", |it| it.ending());
    let mut parts = vec![
        Part::text(facts),
        Part::list("Who lost or gained what", effects.iter().map(|it| item(it)), MAX_EFFECTS),
        Part::list("Also found", others.iter().map(|it| item(it)), MAX_OTHERS),
        Part::list(ending, ended.iter().map(|it| item(it)), MAX_EFFECTS),
    ];
    let rollback = incident.and_then(|it| it.rollback.as_ref()).filter(|_| !open.is_empty());
    parts.extend(
        rollback
            .map(|(_, fix)| Part::fix(&cause.heading("To roll back"), &fix.text, &fix.commands)),
    );
    // A rollback ends them all. Without one, the most urgent have their own fixes.
    let needs_own_fix = |it: &&Finding| rollback.is_none() || it.rule == TRANSIENT;
    let mut known = BTreeSet::new();
    let fixes =
        open.iter().filter_map(|it| it.finding()).filter(|it| !is_repeat(it)).filter(needs_own_fix);
    let fixes: Vec<_> = fixes.filter(|it| known.insert(it.fix.to_string())).collect();
    parts.extend(fixes.iter().take(MAX_FIXES).map(|it| Part {
        is_partial: fixes.len() > MAX_FIXES,
        ..Part::fix(&cause.heading(&format!("To fix {}", it.rule)), &it.fix.text, &it.fix.commands)
    }));

    parts
}

fn family(finding: &Finding) -> Option<Family> {
    Rule::named(&finding.rule).ok().map(|rule| rule.family)
}

/// `access-changed` is critical only for nodes that EKS does not manage.
fn is_about_nodes(group: &AlertGroup<'_>) -> bool {
    group.finding().is_some_and(|it| {
        family(it) == Some(Family::Nodes)
            || (it.rule == "access-changed" && it.severity == Severity::Critical)
    })
}

fn item(group: &AlertGroup<'_>) -> String {
    match (group.finding(), group.change().is_resolved()) {
        (Some(it), _) => {
            format!("{} ({}, {})", it.summary.trim_end_matches('.'), it.rule, it.severity)
        }
        (None, false) => "The auditor cannot read aws-auth itself, so there may be more".to_owned(),
        (None, true) => "The auditor could not read aws-auth".to_owned(),
    }
}

/// Accepts the open changes of this message or, if they are too many, of its first cluster.
pub(super) fn ack(cause: &SharedCause<'_>, locations: &Locations) -> Option<Part> {
    let (state, cluster) = (locations.state.as_deref()?, cause.worst.subject.cluster()?);
    let open =
        cause.groups().filter(|it| !it.change().is_resolved()).filter_map(AlertGroup::finding);
    let (mut changes, faults): (Vec<_>, Vec<_>) = open.partition(|it| it.is_about_a_change());
    let (mut heading, mut command) =
        ("If it was intended".to_owned(), on_state("ack", Some(state), cluster));
    let is_partial = changes.len() > MAX_IDS;
    if is_partial {
        changes.retain(|it| it.cluster.as_ref() == Some(cluster));
        heading = cause.heading(&heading);
    } else if cause.is_shared() {
        command = format!("eks-access-auditor ack --state {}", word(state));
    }
    let ids: Vec<_> = changes.iter().map(|it| it.id.as_str()).collect();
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
