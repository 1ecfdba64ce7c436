//! Writes the full message about one cause, with its evidence and its fix.

use std::iter::once;

use super::alert_group::{AlertGroup, Transition};
use super::cause::{SharedCause, identify, latest};
use super::incident;
use crate::model::{Closure, Subject, stable_id};
use crate::output::message::content::{Locations, Message, Part};
use crate::output::message::text::{count, line};

const MAX_LOCATIONS: usize = 10;
const MAX_EVIDENCE: usize = 4;

pub(super) fn title(cause: &SharedCause) -> String {
    let transition = cause.worst.transition();
    let title = match cause.worst.subject {
        Subject::Finding(finding) => {
            let status = match transition {
                Transition::StillOpen => "Open",
                Transition::New => "New",
                Transition::Worse => "Worse",
                Transition::OpenedAndResolved => "New and resolved",
                Transition::Resolved => match cause.worst.closure() {
                    Some(Closure::Acknowledged) => "Acknowledged",
                    Some(Closure::OutOfScope) => "Out of scope",
                    Some(Closure::PolicyRemoved) => "Policy removed",
                    Some(Closure::ClusterDeleted) | None => "Resolved",
                },
            };
            let place = cause.extent();
            let findings = cause.worst.members().filter_map(AlertGroup::finding).count();
            let what = match cause.worst.incident().filter(|_| !transition.is_resolved()) {
                _ if findings == 1 => format!("{} in {place}", finding.rule),
                Some(incident) => format!(
                    "{} in {place}: {}",
                    incident.title,
                    incident::worst_effect(&cause.worst)
                ),
                None => format!("{} in {place}", count(findings, "finding")),
            };
            format!("{status} ({}): {what}", cause.worst.urgency())
        }
        Subject::Gap(gap) => {
            let status = match transition {
                Transition::StillOpen => "Still cannot read",
                Transition::New | Transition::Worse => "Cannot read",
                Transition::OpenedAndResolved => "Temporarily could not read",
                Transition::Resolved => "Can now read",
            };
            format!("{status} {}", gap.source.phrase(&cause.extent()))
        }
    };
    line(&title, 200)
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
    parts.extend(incident::ack(cause, &named, locations));
    parts.retain(|part| !part.is_empty());

    let causes = std::slice::from_ref(cause);
    let (id, event_ids) = identify(causes);
    Message {
        id,
        event_ids,
        thread: stable_id(&[&worst.cause_key()]),
        tone: cause.tone(),
        title: title(cause),
        parts,
        link: cause.link(),
        at: latest(causes).unwrap_or(worst.at),
    }
}

/// Says where `group` is, and how it differs from the worst group.
fn difference(cause: &SharedCause, group: &AlertGroup) -> String {
    let mut words = vec![group.location()];
    let author = |member: &AlertGroup| {
        let of_finding = || member.finding()?.changed_by.as_deref();
        member
            .incident()
            .and_then(|incident| incident.author.as_ref())
            .or_else(of_finding)
            .map(|author| author.who.clone())
    };
    let rollback = group.incident().and_then(|incident| incident.rollback.as_ref());
    words.extend(rollback.map(|(number, _)| format!("Roll back to revision {number}")));
    words.extend(
        author(group)
            .filter(|own| Some(own) != author(&cause.worst).as_ref())
            .map(|who| format!("Changed by: {who}")),
    );
    words.extend(Some(group.what_happened()).filter(|own| *own != cause.worst.what_happened()));
    words.join(". ")
}

/// Returns the body of a message about one finding or gap.
fn single_alert_parts(cause: &SharedCause) -> Vec<Part> {
    let worst = &cause.worst;
    let edit = worst.incident().filter(|incident| {
        !incident.details.is_empty() || worst.transition() == Transition::Resolved
    });
    let mut parts = vec![
        Part::text(once(worst.what_happened()).chain(edit.map(incident::what_happened))),
        Part::text(worst.facts().into_iter().chain(worst.timeline())),
    ];
    match worst.subject {
        _ if worst.transition() == Transition::Resolved => {}
        Subject::Finding(finding) => {
            let evidence =
                finding.evidence.iter().map(|item| format!("{}: {}", item.source, item.text));
            parts.push(Part::list("Evidence", evidence, MAX_EVIDENCE));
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
    let own = worst.fix().filter(|(_, commands)| !is_needless(commands));
    parts.extend(own.map(|(text, commands)| Part::fix(&cause.heading("Fix"), text, commands)));
    parts.extend(
        rollback
            .map(|(_, fix)| Part::fix(&cause.heading("To roll back"), &fix.text, &fix.commands)),
    );
    parts
}
