//! The alerts that one edit caused in one cluster, as one message.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::alert_group::{AlertGroup, Transition};
use crate::model::{Finding, Incident, Severity, Status};
use crate::output::message::content::{Locations, Part};
use crate::rules::{Family, LOCKED_OUT, Rule, on_state};

const MAX_EFFECTS: usize = 10;
const MAX_OTHERS: usize = 5;
const MAX_FIXES: usize = 2;
/// As many as fit in a command.
const MAX_IDS: usize = 40;

/// Makes one group of each incident, led by its most urgent alert.
pub(super) fn combine(groups: Vec<AlertGroup<'_>>) -> Vec<AlertGroup<'_>> {
    let mut incidents = BTreeMap::<_, Vec<_>>::new();
    for group in groups {
        let is_accepted = group.change() == Transition::Resolved
            && group.finding().is_some_and(Finding::is_about_a_change);
        let id = match group.incident() {
            Some(incident) => incident.id.clone(),
            // As after one `ack` of them all.
            None if is_accepted => "ended".to_owned(),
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

/// What was changed, such as "aws-auth was edited: removed role/a".
pub(super) fn what(incident: &Incident) -> String {
    let Incident { title, details, .. } = incident;
    if details.is_empty() {
        format!("What happened: {title}.")
    } else {
        format!("What happened: {title}. The edit {}.", details.join("; "))
    }
}

/// The body of a message about several alerts.
pub(super) fn parts(lead: &AlertGroup<'_>, locations: &Locations) -> Vec<Part> {
    let incident = lead.incident();
    let mut facts = Vec::from_iter(incident.map(what));
    facts.push(format!("Cluster: {}", lead.location()));
    facts.extend(incident.map(|it| match &it.author {
        Some(author) => format!("Changed by: {author}"),
        None => format!("Changed by: not known yet; seen {:.0}", lead.at),
    }));
    facts.extend(lead.timeline());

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

    let mut parts = vec![
        Part::text(facts),
        Part::list("Who lost or gained what", effects.iter().map(|it| item(it)), MAX_EFFECTS),
        Part::list("Also found", others.iter().map(|it| item(it)), MAX_OTHERS),
        Part::list("No longer the case", ended.iter().map(|it| item(it)), MAX_EFFECTS),
    ];
    let rollback = incident.and_then(|it| it.rollback.as_ref()).filter(|_| !open.is_empty());
    parts.extend(rollback.map(|fix| Part::fix("To roll back", &fix.text, &fix.commands)));
    // A rollback ends them all. Without one, the most urgent have their own fixes.
    let needs_own_fix = |it: &&Finding| rollback.is_none() || it.rule == "transient-access";
    let mut known = BTreeSet::new();
    let fixes =
        open.iter().filter_map(|it| it.finding()).filter(|it| !is_repeat(it)).filter(needs_own_fix);
    let fixes: Vec<_> = fixes.filter(|it| known.insert(it.fix.to_string())).collect();
    parts.extend(fixes.iter().take(MAX_FIXES).map(|it| Part {
        is_partial: fixes.len() > MAX_FIXES,
        ..Part::fix(&format!("To fix {}", it.rule), &it.fix.text, &it.fix.commands)
    }));
    parts.extend(ack(lead, locations));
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

/// Accepts the open changes of this message, and no others.
pub(super) fn ack(lead: &AlertGroup<'_>, locations: &Locations) -> Option<Part> {
    let open =
        lead.members().filter(|it| !it.change().is_resolved()).filter_map(AlertGroup::finding);
    let ids: Vec<_> = open.filter(|it| it.is_about_a_change()).map(|it| it.id.as_str()).collect();
    let command = on_state("ack", Some(locations.state.as_deref()?), lead.subject.cluster()?);
    let heading = "If it was intended";
    Some(match ids.len() {
        0 => return None,
        1..=MAX_IDS => Part::fix(heading, "", &[format!("{command} {}", ids.join(" "))]),
        _ => Part {
            is_partial: true,
            ..Part::fix(
                heading,
                "This accepts every open change of the cluster:",
                &[format!("{command} --all")],
            )
        },
    })
}
