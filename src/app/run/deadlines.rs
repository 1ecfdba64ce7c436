//! When each step of a Lambda invocation must end, so that the later steps have time.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Deadlines {
    /// Reading AWS and Kubernetes ends here. What is unread by then becomes a gap.
    pub scan: Instant,
    /// Searching the logs for authors ends here.
    pub(super) logs: Instant,
    /// Each cluster's state must be saved by then.
    pub(super) save: Instant,
    /// Alerts that are unsent by then stay pending for the next run.
    pub(super) publish: Instant,
    /// Everything else ends here, shortly before Lambda stops the function.
    pub end: Instant,
}

impl Deadlines {
    /// Keeps two fifths of the time, and at most four minutes, for the steps after the scan.
    pub(crate) fn within(time_left: Duration) -> Self {
        let reserve = (time_left * 2 / 5).min(Duration::from_mins(4));
        let end = Instant::now() + time_left.saturating_sub(reserve / 20);
        let scan = end - reserve * 19 / 20;
        let save = end - reserve * 3 / 5;
        Self { scan, logs: scan + (save - scan) / 2, save, publish: end - reserve / 4, end }
    }
}

/// The deadline for loading the state that a step needs. The step itself must end by `end`, and a
/// slow store may use only a quarter of its time.
pub(super) fn quarter_of_time_to(end: Instant) -> Instant {
    let now = Instant::now();
    now + end.saturating_duration_since(now) / 4
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each deadline, in whole seconds from now.
    fn seconds(time_left: Duration) -> [u64; 5] {
        let start = Instant::now();
        let Deadlines { scan, logs, save, publish, end } = Deadlines::within(time_left);
        // Measuring back from `end` leaves out the time that the test itself takes.
        let last = (end - start).as_secs();
        [scan, logs, save, publish, end].map(|deadline| last - (end - deadline).as_secs())
    }

    #[test]
    fn a_long_invocation_keeps_four_minutes_for_the_steps_after_the_scan() {
        assert_eq!(seconds(Duration::from_mins(15)), [660, 702, 744, 828, 888]);
    }

    #[test]
    fn a_short_invocation_keeps_two_fifths_of_its_time() {
        assert_eq!(seconds(Duration::from_secs(100)), [60, 67, 74, 88, 98]);
    }

    #[test]
    fn an_invocation_with_no_time_left_has_every_deadline_at_once() {
        assert_eq!(seconds(Duration::ZERO), [0; 5]);
    }

    #[test]
    fn loading_state_takes_at_most_a_quarter_of_a_step() {
        let start = Instant::now();
        assert_eq!((quarter_of_time_to(start + Duration::from_secs(400)) - start).as_secs(), 100);
        assert!(quarter_of_time_to(start) <= Instant::now());
    }
}
