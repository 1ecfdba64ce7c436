//! Turns any number of alerts into a few messages for people.

mod ack;
mod alert_group;
mod cause;
mod full;
mod incident;
mod linked;
mod overview;
mod summary;

use std::collections::BTreeSet;

use itertools::Itertools;

use self::alert_group::AlertGroup;
use self::cause::SharedCause;
use super::content::Part;
use super::{Locations, Message, RouteLink};
use crate::model::{AlertEvent, Subject};
use crate::rules::command::{on_state, word};
use crate::state::Summary;

/// At most this many causes get a message each. The rest of a run share one overview.
const MAX_CAUSES: usize = 10;
/// A message names at most this many reports.
const MAX_REPORTS: usize = 10;

/// Puts every alert in exactly one message, and returns the most urgent message first.
pub(crate) fn messages(pending: &[AlertEvent], locations: &Locations) -> Vec<Message> {
    let (standing, later): (Vec<_>, Vec<_>) =
        AlertGroup::gather(pending).into_iter().partition(AlertGroup::is_for_digest);
    let mut causes = SharedCause::group(incident::combine(later));
    let overflow = causes.split_off(causes.len().min(MAX_CAUSES));
    let is_first_scan =
        standing.iter().flat_map(|group| &group.events).any(|event| event.first_scan);
    let kind = if is_first_scan { "First scan" } else { "Already open" };
    let standing: Vec<_> = standing.into_iter().map(SharedCause::of).collect();

    let mut messages: Vec<_> = causes.iter().map(|cause| whole(cause, locations)).collect();
    messages.extend(condense(kind, &standing, locations));
    messages.extend(condense("Also in this run", &overflow, locations));
    messages
}

fn whole(cause: &SharedCause, locations: &Locations) -> Message {
    with_report(full::message(cause, locations), cause.groups().map(|it| it.subject), locations)
}

/// Returns one overview of all `causes`, or the full message if there is only one.
fn condense(kind: &str, causes: &[SharedCause], locations: &Locations) -> Option<Message> {
    let groups: Vec<_> = causes.iter().flat_map(SharedCause::groups).collect();
    match causes {
        [] => None,
        [only] => Some(whole(only, locations)),
        _ => Some(with_report(
            overview::message(kind, &groups),
            groups.iter().map(|it| it.subject),
            locations,
        )),
    }
}

/// Adds a last part that says where the report is. A route's own report is always named, and the
/// fleet's only if the message leaves anything out.
fn with_report<'a>(
    mut message: Message,
    subjects: impl Iterator<Item = &'a Subject>,
    locations: &Locations,
) -> Message {
    let subjects: Vec<_> = subjects.collect();
    let mut reports = route_reports(&subjects, locations);
    if reports.is_empty() && !message.is_cut() {
        return message;
    }
    reports.extend(locations.report.as_deref().filter(|_| reports.is_empty()));
    let clusters: BTreeSet<_> = subjects.iter().map(|subject| subject.cluster()).collect();
    let heading = "The full report";
    message.parts.push(match (&reports[..], &locations.state, &Vec::from_iter(clusters)[..]) {
        ([first, ..], ..) if first.starts_with("s3://") => {
            let copies = reports.iter().map(|url| format!("aws s3 cp {} .", word(url)));
            Part::fix(heading, "", &copies.collect::<Vec<_>>())
        }
        ([_, ..], ..) => Part::titled(heading, reports.iter().map(ToString::to_string)),
        (_, Some(state), [Some(cluster)]) => {
            Part::fix(heading, "", &[on_state("history", Some(state), cluster) + " --format json"])
        }
        _ => Part::titled(
            heading,
            ["The report is the output of this run. To store it, set `reports`.".to_owned()],
        ),
    });
    message
}

/// Chooses the route reports that hold the subjects. Returns none if they do not hold them all and
/// the destination gets the fleet's report.
fn route_reports<'a>(subjects: &[&Subject], locations: &'a Locations) -> Vec<&'a str> {
    let Locations { routes, report, .. } = locations;
    let has_all = |route: &&RouteLink| subjects.iter().all(|subject| route.covers(subject));
    let chosen = match (routes.iter().find(has_all), report) {
        (Some(_), Some(_)) if subjects.is_empty() => Vec::new(),
        (Some(route), _) => vec![route],
        (None, Some(_)) => Vec::new(),
        (None, None) => {
            let own = subjects.iter().filter_map(|it| routes.iter().find(|route| route.covers(it)));
            own.unique_by(|route| &route.report).take(MAX_REPORTS).collect()
        }
    };
    chosen.into_iter().map(|route| route.report.as_str()).collect()
}

pub(crate) fn summary(summary: &Summary, locations: &Locations) -> Message {
    with_report(summary::message(summary), summary.open.iter(), locations)
}

/// Returns the title that a message of this alert alone would have.
pub(crate) fn title(alert: &AlertEvent) -> String {
    full::title(&SharedCause::of(AlertGroup::of_one(alert)))
}
