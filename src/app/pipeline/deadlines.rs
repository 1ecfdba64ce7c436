//! When each step must end, so that the later ones have time.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Deadlines {
    pub scan: Instant,
    pub(super) logs: Instant,
    pub(super) save: Instant,
    pub(super) publish: Instant,
    pub(super) end: Instant,
}

impl Deadlines {
    pub(crate) fn within(time_left: Duration) -> Self {
        let reserve = (time_left * 2 / 5).min(Duration::from_mins(4));
        let start = Instant::now();
        let end = start + time_left.saturating_sub(reserve / 20);
        let (scan, save) = (end - reserve * 19 / 20, end - reserve * 3 / 5);
        Self { scan, logs: scan + (save - scan) / 2, save, publish: end - reserve / 4, end }
    }
}

/// For loading state ahead of a step that must end by `end`, which a slow store must not use up.
pub(super) fn ahead_of(end: Instant) -> Instant {
    let now = Instant::now();
    now + end.saturating_duration_since(now) / 4
}
