//! Writes the full message about one cause, with its evidence and its fix.

use std::iter::once;

use itertools::Itertools;

use super::alert_group::{AlertGroup, Transition};
use super::cause::{SharedCause, identify};
use super::{ack, incident};
use crate::model::{Closure, Consequence, Finding, Subject, stable_id};
use crate::output::causes;
use crate::output::message::content::{Locations, Message, Part};
use crate::output::message::text::line;
use crate::rules::NO_ADMIN;

const MAX_LOCATIONS: usize = 10;
/// Slack cuts a header at 150 characters, including its emoji.
const SHORT_TITLE_BYTES: usize = 125;

pub(super) fn title(cause: &SharedCause) -> String {
    let transition = cause.worst.transition();
    let title = match cause.worst.subject {
        Subject::Finding(finding) => {
            let (severity, place) = (cause.worst.urgency(), cause.extent());
            let mut headline =
                causes::headline(finding, cause.groups().filter_map(AlertGroup::finding));
            let mut related = cause.worst.related.iter().filter_map(AlertGroup::finding);
            if related.any(|it| it.rule == NO_ADMIN && it.is_open() == finding.is_open()) {
                headline += ", and no admin is left";
            }
            let closed = |status: &str| format!("{status} ({severity}) in {place}: \"{headline}\"");
            match (transition, cause.worst.closure()) {
                (Transition::New, _) => format!("New ({severity}) in {place}: {headline}"),
                (Transition::Worse, _) => format!("Worse ({severity}) in {place}: {headline}"),
                (Transition::OpenedAndResolved, _) => closed("New and resolved"),
                (_, Some(Closure::Acknowledged)) => closed("Acknowledged"),
                (_, Some(Closure::OutOfScope)) => closed("Out of scope"),
                (_, Some(Closure::PolicyRemoved)) => closed("Policy removed"),
                (_, Some(Closure::Overtaken)) => closed("Overtaken"),
                (_, None) if finding.consequence() == Consequence::Outage => closed("Outage over"),
                (_, Some(Closure::ClusterDeleted)) => closed("Cluster deleted"),
                (_, None) => closed("Resolved"),
            }
        }
        Subject::Gap(gap) => {
            let status = match transition {
                Transition::New | Transition::Worse => "Cannot read",
                Transition::OpenedAndResolved => "Temporarily could not read",
                Transition::Resolved if cause.worst.closure().is_some() => {
                    "No longer needs to read"
                }
                Transition::Resolved => "Can now read",
            };
            format!("{status} {}", gap.source.phrase(&cause.extent()))
        }
    };
    line(&title, 200)
}

/// Whether every destination shows this text as part of the title.
fn is_in_title(text: &str, cause: &SharedCause) -> bool {
    let title = title(cause);
    title.len() <= SHORT_TITLE_BYTES && title.contains(text.trim_end_matches('.'))
}

/// Shows the worst group in full, and the others in a line each.
pub(super) fn message(cause: &SharedCause, locations: &Locations) -> Message {
    let worst = &cause.worst;
    let mut parts =
        if worst.related.is_empty() { single_alert_parts(cause) } else { incident::parts(cause) };
    let listed = cause.worth_listing();
    let named: Vec<_> = once(worst).chain(listed.iter().copied().take(MAX_LOCATIONS)).collect();
    let others = listed.iter().map(|group| difference(cause, group));
    let heading = format!("{} more like it", others.len());
    // The other clusters need their own commands, which only the report has.
    let is_partial = cause.is_shared()
        && (others.len() > MAX_LOCATIONS || parts.iter().any(|part| part.command.is_some()));
    parts.push(Part { is_partial, ..Part::list(&heading, others, MAX_LOCATIONS) });
    parts.extend(ack::part(cause, &named, locations));
    parts.retain(|part| !part.is_empty());

    let (id, event_ids, at) = identify(cause.groups());
    Message {
        id,
        event_ids,
        thread: stable_id(&[&worst.cause_key()]),
        tone: cause.tone(),
        title: title(cause),
        parts,
        link: cause.link(),
        at,
    }
}

/// Says where `group` is, and how it differs from the worst group.
fn difference(cause: &SharedCause, group: &AlertGroup) -> String {
    let mut words = vec![group.location()];
    let rollback = group.main_incident().and_then(|incident| incident.rollback.as_ref());
    words.extend(rollback.map(|(number, _)| format!("Roll back to revision {number}")));
    let [author, first_author] = [group, &cause.worst].map(|it| it.changed_by().map(|it| &it.who));
    words.extend(author.filter(|_| author != first_author).map(|who| format!("Changed by: {who}")));
    // Of several findings about one principal, the most urgent stands for them all.
    let says = |member: &AlertGroup| {
        member.finding().map_or_else(|| member.what_happened(), Finding::headline)
    };
    let shown: Vec<_> = cause.worst.members().map(says).collect();
    let own = group.members().unique_by(|it| it.finding().and_then(Finding::common_name));
    words.extend(own.map(says).filter(|text| !shown.contains(text)));
    words.join(". ")
}

/// Returns the body of a message about one finding or gap.
fn single_alert_parts(cause: &SharedCause) -> Vec<Part> {
    let worst = &cause.worst;
    let edit = worst.incident().filter(|incident| {
        !incident.details.is_empty() || worst.transition() == Transition::Resolved
    });
    let mut parts = vec![
        Part::text(
            once(worst.what_happened())
                .filter(|text| !is_in_title(text, cause))
                .chain(worst.worsening())
                .chain(edit.map(incident::what_happened)),
        ),
        Part::text(worst.facts().into_iter().chain(worst.timeline())),
    ];
    match worst.subject {
        _ if worst.transition() == Transition::Resolved => {}
        Subject::Finding(finding) => {
            let evidence =
                finding.evidence.iter().map(|item| format!("{}: {}", item.source, item.text));
            parts.push(Part::list("Evidence", evidence, incident::MAX_EVIDENCE));
        }
        Subject::Gap(_) if worst.transition().is_resolved() => {}
        Subject::Gap(_) => parts.push(Part::text([
            "This is a gap, not a finding: what cannot be read is not audited.".to_owned(),
        ])),
    }
    let rollback = worst
        .incident()
        .and_then(|incident| incident.rollback.as_ref())
        .filter(|_| worst.fix().is_some());
    // A rollback replaces the fix of `access-changed`, which only says to undo or accept a change.
    let is_needless = |commands: &[String]| {
        rollback.is_some_and(|(_, fix)| {
            fix.commands == commands
                || worst.finding().is_some_and(|finding| finding.rule == "access-changed")
        })
    };
    let own = worst.fix().filter(|fix| !is_needless(&fix.commands));
    parts.extend(own.map(|fix| Part::fix(&cause.heading("Fix"), &fix.text, &fix.commands)));
    parts.extend(
        rollback
            .map(|(_, fix)| Part::fix(&cause.heading("To roll back"), &fix.text, &fix.commands)),
    );
    parts
}
