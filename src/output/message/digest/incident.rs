//! Combines the alerts that one edit caused in one cluster into one message.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;

use super::alert_group::{AlertGroup, Ending, Transition};
use super::cause::SharedCause;
use super::linked::linked;
use crate::model::{Consequence, Finding, Fix, Incident, Severity, Status};
use crate::output::message::content::Part;
use crate::rules::{Family, LOCKED_OUT, NO_ADMIN, Rule, TRANSIENT};

/// These rules describe the edit itself. Other rules say whom the edit affected.
const RULES_ABOUT_THE_EDIT: [&str; 3] = ["aws-auth-deleted", "aws-auth-unparsable", "mode-changed"];
const MAX_EFFECTS: usize = 10;
const MAX_OTHERS: usize = 5;
const MAX_FIXES: usize = 2;
pub(super) const MAX_EVIDENCE: usize = 4;

/// What the alerts of one cluster must share to go in one message.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Incident(String),
    /// Findings that were closed the same way stay together, as after one `ack` of them all.
    Closed(Ending),
    /// The next three keys say whether the finding is resolved.
    Principal(String, bool),
    Cause(String, bool),
    Outage(bool),
}

fn keys(group: &AlertGroup<'_>) -> Vec<Key> {
    let mut keys = Vec::from_iter(group.incident().map(|it| Key::Incident(it.id.clone())));
    let Some(finding) = group.finding() else { return keys };
    let is_resolved = group.transition() == Transition::Resolved;
    if is_resolved && keys.is_empty() && (group.closure().is_some() || finding.is_about_a_change())
    {
        return vec![Key::Closed(group.ending())];
    }
    let is_outage = finding.consequence() == Consequence::Outage;
    // The end of a lock-out belongs with the grant that ended it.
    keys.extend(finding.common_name().map(|name| Key::Principal(name, is_resolved && !is_outage)));
    keys.push(Key::Cause(finding.cause_id(), is_resolved));
    // The deletion of the only admin role is what leaves no admin.
    let may_cause_outage =
        finding.rule == "principal-deleted" && finding.severity >= Severity::High;
    keys.extend((is_outage || may_cause_outage).then_some(Key::Outage(is_resolved)));
    keys
}

/// Merges the groups of each incident into one group, which the most urgent of them leads.
pub(super) fn combine(mut groups: Vec<AlertGroup<'_>>) -> Vec<AlertGroup<'_>> {
    groups.sort_by_cached_key(|it| {
        (it.transition() == Transition::Resolved, it.finding().is_none(), it.rank())
    });
    let incidents = linked(groups, |group| {
        keys(group).into_iter().map(|key| (group.subject.cluster(), key)).collect()
    });
    let lead = |mut all: Vec<_>| {
        let lead = all.remove(0);
        AlertGroup { related: all, ..lead }
    };
    incidents.into_iter().map(lead).collect()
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

/// Returns the body of a message about an incident with several findings or gaps.
pub(super) fn parts(cause: &SharedCause<'_>) -> Vec<Part> {
    let lead = &cause.worst;
    let incident = lead.main_incident();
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

    // The finding in the title comes first, and not under "Also found".
    let (about_edit, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|group| {
        std::ptr::eq(*group, lead)
            || group.finding().is_some_and(|finding| RULES_ABOUT_THE_EDIT.contains(&&*finding.rule))
    });

    let mut facts = Vec::from_iter(incident.map(what_happened));
    facts.extend(about_edit.into_iter().take(MAX_OTHERS).map(item));
    facts.push(format!("Cluster: {}", lead.location()));
    let verb = if lead.transition() == Transition::Resolved { "Fixed" } else { "Changed" };
    let author = incident
        .map_or_else(|| lead.changed_by().filter(|_| !open.is_empty()), |it| it.author.as_ref());
    facts.extend(match author {
        Some(author) => Some(format!("{verb} by: {author}")),
        None => incident.map(|_| format!("Seen: {:.0}. No log names the author so far.", lead.at)),
    });
    facts.extend(lead.members().filter_map(AlertGroup::worsening).take(MAX_FIXES));
    facts.extend(lead.timeline());
    let ending = ended.first().map(|group| group.ending().to_string()).unwrap_or_default();
    // Without a logged edit, only the evidence says what has changed.
    let first =
        open.iter().filter_map(|group| group.finding()).min_by_key(|it| !it.is_about_a_change());
    let evidence = first.filter(|_| incident.is_none()).map_or(&[][..], |it| &it.evidence);
    let evidence = evidence.iter().map(|item| format!("{}: {}", item.source, item.text));
    let mut parts = vec![
        Part::text(facts),
        Part::list("Who lost or gained what", effects.iter().map(|group| item(group)), MAX_EFFECTS),
        Part::list("Also found", others.iter().map(|group| item(group)), MAX_OTHERS),
        Part::list("Evidence", evidence, MAX_EVIDENCE),
        Part::list(&ending, ended.iter().map(|group| item(group)), MAX_EFFECTS),
    ];
    let rollback =
        incident.and_then(|incident| incident.rollback.as_ref()).filter(|_| !open.is_empty());
    parts.extend(
        rollback
            .map(|(_, fix)| Part::fix(&cause.heading("To roll back"), &fix.text, &fix.commands)),
    );
    // A rollback resolves every finding except transient access, but only an admin can run it. The
    // most urgent of the findings that no rollback resolves get their own fixes.
    let needs_own_fix =
        |finding: &&Finding| rollback.is_none() || [TRANSIENT, NO_ADMIN].contains(&&*finding.rule);
    let own_fix = |finding: &Finding| finding.split_fix().1;
    let mut known = BTreeSet::new();
    let fixes = open
        .iter()
        .filter_map(|group| group.finding())
        .filter(|finding| !is_repeat(finding))
        .filter(needs_own_fix);
    let fixes = fixes.sorted_by_key(|it| (!it.is_pressing(), !it.is_about_a_change()));
    let fixes: Vec<_> =
        fixes.filter(|finding| known.insert(own_fix(finding).to_string())).collect();
    let heading = |position: usize, finding: &Finding| match position {
        _ if finding.rule == NO_ADMIN => "To get an admin back in",
        0 => "Fix",
        _ => "Another fix",
    };
    parts.extend(fixes.iter().take(MAX_FIXES).enumerate().map(|(position, finding)| {
        let Fix { text, commands } = own_fix(finding);
        let part = Part::fix(&cause.heading(heading(position, finding)), &text, &commands);
        Part { is_partial: part.is_partial || fixes.len() > MAX_FIXES, ..part }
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
