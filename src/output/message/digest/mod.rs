//! Turns any number of announcements into a few notices for people.

mod cause;
mod overview;
mod story;

use jiff::Timestamp;

use self::cause::SharedCause;
use self::story::Story;
use super::Notice;
use crate::model::{Announcement, Subject, stable_id};

/// Past this many in a run, causes share one closing notice.
const MOST_CAUSES: usize = 10;

/// Every announcement is in exactly one notice. The most urgent come first.
pub(crate) fn notices(owed: &[Announcement]) -> Vec<Notice> {
    let (first_scan, later): (Vec<_>, Vec<_>) =
        Story::gather(owed).into_iter().partition(Story::is_from_first_scan);
    let mut causes = SharedCause::group(later);
    let overflow = causes.split_off(causes.len().min(MOST_CAUSES));

    let mut notices: Vec<_> = causes.iter().map(SharedCause::notice).collect();
    notices.extend(condense("First scan", &SharedCause::group(first_scan)));
    notices.extend(condense("Also in this run", &overflow));
    notices
}

/// One notice for all of `causes`. A lone story needs no digest, and is told in full.
fn condense(occasion: &str, causes: &[SharedCause]) -> Option<Notice> {
    match causes {
        [only] if only.stories().count() == 1 => Some(only.notice()),
        _ => Some(overview::notice(occasion, causes, cause::latest(causes)?)),
    }
}

/// What is still open.
pub(crate) fn summary(open: &[Subject], at: Timestamp) -> Notice {
    let causes = SharedCause::group(open.iter().map(|subject| Story::open(subject, at)).collect());
    let id = stable_id(&["summary", &at.to_string()]);
    Notice { id, ..overview::notice("Still open", &causes, at) }
}

/// What a notice of this announcement alone would be called.
pub(super) fn title(announcement: &Announcement) -> String {
    SharedCause::of(Story::begin(announcement)).title()
}
