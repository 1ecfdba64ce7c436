//! Turns any number of announcements into a few notices for people.

mod alert_group;
mod cause;
mod overview;

use jiff::Timestamp;

use self::alert_group::AlertGroup;
use self::cause::SharedCause;
use super::Message;
use crate::model::{AlertEvent, Subject, stable_id};

/// Past this many in a run, causes share one closing notice.
const MOST_CAUSES: usize = 10;

/// Every announcement is in exactly one notice. The most urgent come first.
pub(crate) fn messages(pending: &[AlertEvent]) -> Vec<Message> {
    let (first_scan, later): (Vec<_>, Vec<_>) =
        AlertGroup::gather(pending).into_iter().partition(AlertGroup::is_from_first_scan);
    let mut causes = SharedCause::group(later);
    let overflow = causes.split_off(causes.len().min(MOST_CAUSES));

    let mut messages: Vec<_> = causes.iter().map(SharedCause::message).collect();
    messages.extend(condense("First scan", &SharedCause::group(first_scan)));
    messages.extend(condense("Also in this run", &overflow));
    messages
}

/// One notice for all of `causes`. A lone story needs no digest, and is told in full.
fn condense(kind: &str, causes: &[SharedCause]) -> Option<Message> {
    match causes {
        [only] if only.alert_groups().count() == 1 => Some(only.message()),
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

/// What a notice of this announcement alone would be called.
pub(super) fn title(alert: &AlertEvent) -> String {
    SharedCause::of(AlertGroup::begin(alert)).title()
}
