//! Turns the results of calls into the model's readings and times.

use aws_sdk_sts::primitives::DateTime;
use jiff::Timestamp;

use crate::model::{Cause, Reading, Unread};

/// `at` must be the time at which the read began, because the read may have missed a later change.
pub(super) fn reading<T>(at: Timestamp, outcome: Result<T, impl Into<Unread>>) -> Reading<T> {
    match outcome {
        Ok(value) => Reading::Read { at, value },
        Err(why) => Reading::Unread(why.into()),
    }
}

/// Returns the reading, and the time at which its calls ended. A result of `None` is absent.
pub(super) async fn timed<T>(
    read: impl Future<Output = Result<impl Into<Option<T>>, Unread>>,
) -> (Reading<T>, Timestamp) {
    let at = Timestamp::now();
    let reading = match read.await.map(Into::into) {
        Ok(None) => Reading::Absent { at },
        Ok(Some(value)) => Reading::Read { at, value },
        Err(why) => Reading::Unread(why),
    };
    (reading, Timestamp::now())
}

pub(super) fn skipped<T>(source: &str) -> Reading<T> {
    Reading::Unread(Unread::new(
        Cause::Skipped,
        format!("the settings skip {source}"),
        format!("Take {source} out of the `skip` setting to run the rules that need it."),
    ))
}

pub(super) fn timestamp(time: DateTime) -> Option<Timestamp> {
    Timestamp::from_millisecond(time.to_millis().ok()?).ok()
}
