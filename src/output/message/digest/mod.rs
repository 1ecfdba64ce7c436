//! Turns any number of alerts into a few messages for people.

mod alert_group;
mod cause;
mod overview;

use jiff::Timestamp;

use self::alert_group::AlertGroup;
use self::cause::SharedCause;
use super::Message;
use crate::model::{AlertEvent, Subject, stable_id};

/// Past this many in a run, causes share one closing message.
const MAX_CAUSES: usize = 10;

/// Every alert is in exactly one message. The most urgent come first.
pub(crate) fn messages(pending: &[AlertEvent]) -> Vec<Message> {
    let (first_scan, later): (Vec<_>, Vec<_>) =
        AlertGroup::gather(pending).into_iter().partition(AlertGroup::is_from_first_scan);
    let mut causes = SharedCause::group(later);
    let overflow = causes.split_off(causes.len().min(MAX_CAUSES));

    let mut messages: Vec<_> = causes.iter().map(SharedCause::message).collect();
    messages.extend(condense("First scan", &SharedCause::group(first_scan)));
    messages.extend(condense("Also in this run", &overflow));
    messages
}

/// One message for all of `causes`. A single group needs no digest, and is shown in full.
fn condense(kind: &str, causes: &[SharedCause]) -> Option<Message> {
    match causes {
        [only] if only.groups().count() == 1 => Some(only.message()),
        _ => Some(overview::message(kind, causes, cause::latest(causes)?)),
    }
}

/// What is still open.
pub(crate) fn summary(open: &[Subject], at: Timestamp) -> Message {
    let causes =
        SharedCause::group(open.iter().map(|subject| AlertGroup::open(subject, at)).collect());
    let id = stable_id(&["summary", &at.to_string()]);
    Message { id, ..overview::message("Still open", &causes, at) }
}

/// The title that a message of this alert alone would have.
pub(crate) fn title(alert: &AlertEvent) -> String {
    SharedCause::of(AlertGroup::begin(alert)).title()
}
