//! Turns any number of alerts into a few messages for people.

mod alert_group;
mod cause;
mod full;
mod incident;
mod overview;

use std::collections::BTreeSet;

use jiff::Timestamp;

use self::alert_group::AlertGroup;
use self::cause::SharedCause;
use super::content::{Part, Tone};
use super::{Locations, Message, count};
use crate::model::{AlertEvent, Subject, stable_id};
use crate::rules::command::{on_state, word};

/// At most this many causes get a message each. The rest of a run share one overview.
const MAX_CAUSES: usize = 10;

/// Puts every alert in exactly one message, and returns the most urgent message first.
pub(crate) fn messages(pending: &[AlertEvent], locations: &Locations) -> Vec<Message> {
    let (first_scan, later): (Vec<_>, Vec<_>) =
        AlertGroup::gather(pending).into_iter().partition(AlertGroup::is_from_first_scan);
    let mut causes = SharedCause::group(incident::combine(later));
    let overflow = causes.split_off(causes.len().min(MAX_CAUSES));

    let whole = |cause| {
        with_report(full::message(cause, locations), std::slice::from_ref(cause), locations)
    };
    let mut messages: Vec<_> = causes.iter().map(whole).collect();
    messages.extend(condense("First scan", &SharedCause::group(first_scan), locations));
    messages.extend(condense("Also in this run", &overflow, locations));
    messages
}

/// Returns one overview of all `causes`, or the full message if there is only one alert or
/// incident.
fn condense(kind: &str, causes: &[SharedCause], locations: &Locations) -> Option<Message> {
    let message = match causes {
        [only] if !only.is_shared() => full::message(only, locations),
        _ => overview::message(kind, causes, cause::latest(causes)?),
    };
    Some(with_report(message, causes, locations))
}

/// Adds a last part that says where the full report is, if the message leaves anything out.
fn with_report(mut message: Message, causes: &[SharedCause], locations: &Locations) -> Message {
    if !message.is_cut() {
        return message;
    }
    let clusters: BTreeSet<_> =
        causes.iter().flat_map(SharedCause::groups).map(|group| group.subject.cluster()).collect();
    let heading = "The full report";
    message.parts.push(match (locations, &Vec::from_iter(clusters)[..]) {
        (Locations { report: Some(url), .. }, _) if url.starts_with("s3://") => {
            Part::fix(heading, "", &[format!("aws s3 cp {} .", word(url))])
        }
        (Locations { report: Some(path), .. }, _) => Part::titled(heading, [path.clone()]),
        (Locations { state: Some(state), .. }, [Some(cluster)]) => {
            Part::fix(heading, "", &[on_state("history", Some(state), cluster) + " --format json"])
        }
        _ => Part::titled(
            heading,
            ["The report is the output of this run. To store it, set `reports`.".to_owned()],
        ),
    });
    message
}

/// What the scan behind a summary covered, whatever the destination's routes are.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SummaryBasis {
    pub accounts: usize,
    pub clusters: usize,
    /// The number of gaps that may hide a finding, including the accepted ones.
    pub unread: usize,
}

/// Returns an overview of the findings and gaps that are still open.
pub(crate) fn summary(
    open: &[Subject],
    basis: SummaryBasis,
    at: Timestamp,
    locations: &Locations,
) -> Message {
    let causes =
        SharedCause::group(open.iter().map(|subject| AlertGroup::open(subject, at)).collect());
    let id = stable_id(&["summary", &at.to_string()]);
    let mut message = Message { id, ..overview::message("Still open", &causes, at) };
    let (clusters, accounts) = (count(basis.clusters, "cluster"), count(basis.accounts, "account"));
    let mut lines = vec![format!("This summary covers {clusters} in {accounts}.")];
    // If a gap is routed to this destination, the overview says that there may be more.
    if basis.unread > 0 && !open.iter().any(|subject| matches!(subject, Subject::Gap(_))) {
        let sources = count(basis.unread, "source");
        lines.push(format!("The scan could not read {sources}, so it may have missed findings."));
        if open.is_empty() {
            "Still open: unknown, because the scan was incomplete".clone_into(&mut message.title);
            message.tone = Tone::Gap;
        }
    }
    message.parts.push(Part::text(lines));
    with_report(message, &causes, locations)
}

/// Returns the title that a message of this alert alone would have.
pub(crate) fn title(alert: &AlertEvent) -> String {
    full::title(&SharedCause::of(AlertGroup::of_one(alert)))
}
