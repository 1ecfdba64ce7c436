//! What mutes and accepted gaps have in common: each has a reason and an owner, and may expire.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::model::MuteNote;

/// A mute or an accepted gap.
pub(super) trait Exception {
    /// The finding or gap that the exception may match.
    type Item<'a>: Copy;
    /// The config key that lists these exceptions.
    const KEY: &str;

    fn matches(&self, item: Self::Item<'_>) -> bool;
    fn matches_everything(&self) -> bool;
    fn note(&self) -> &MuteNote;
}

/// Returns the exception's last day, if that day is over.
fn expired_after(note: &MuteNote, now: Timestamp) -> Option<Date> {
    note.expires.filter(|last_day| *last_day < now.to_zoned(TimeZone::UTC).date())
}

/// Returns the note of the first exception that matches the item and has not expired.
pub(super) fn find<E: Exception>(all: &[E], item: E::Item<'_>, now: Timestamp) -> Option<MuteNote> {
    let matching = all.iter().filter(|exception| exception.matches(item));
    matching.map(E::note).find(|note| expired_after(note, now).is_none()).cloned()
}

pub(super) fn validate<E: Exception>(all: &[E]) -> Result<(), String> {
    for (number, exception) in (1..).zip(all) {
        if exception.matches_everything() {
            return Err(format!(
                "item {number} of {} would match everything; say what it is for",
                E::KEY
            ));
        }
    }
    Ok(())
}

/// Writes a sentence about each exception that has expired or matches none of the items.
pub(super) fn unused<E: Exception>(
    all: &[E],
    items: &[E::Item<'_>],
    now: Timestamp,
) -> Vec<String> {
    let describe = |(number, exception): (usize, &E)| {
        let note = exception.note();
        let problem = match expired_after(note, now) {
            Some(last_day) => format!("expired after {last_day}"),
            None if items.iter().any(|item| exception.matches(*item)) => return None,
            None => "matches nothing in this run".to_owned(),
        };
        Some(format!(
            "Item {number} of {} ({}; owner {}) {problem}.",
            E::KEY,
            note.reason,
            note.owner
        ))
    };
    (1..).zip(all).filter_map(describe).collect()
}
