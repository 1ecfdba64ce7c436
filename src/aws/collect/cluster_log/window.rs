//! Adapts the span of time that one log query covers.

use jiff::{SignedDuration, Timestamp};

/// The length of a window in seconds. It is `None`, which means unlimited, until a query has been
/// too slow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Window(pub Option<u32>);

impl Window {
    const LONGEST_RETRY: u32 = 3_600;

    /// Returns the time that is one window from `from` toward `goal`. The goal may be the earlier
    /// of the two.
    pub(super) fn step(self, from: Timestamp, goal: Timestamp) -> Timestamp {
        let Some(length) = self.0.map(|seconds| SignedDuration::from_secs(seconds.max(1).into()))
        else {
            return goal;
        };
        from.saturating_add(goal.duration_since(from).clamp(-length, length)).unwrap_or(goal)
    }

    pub(super) fn lengthen(&mut self) {
        self.0 = self.0.map(|seconds| seconds.saturating_mul(2));
    }

    /// Shortens the window after a query of length `tried` was too slow. Returns whether a shorter
    /// query is possible.
    pub(super) fn shorten(&mut self, tried: SignedDuration) -> bool {
        let quarter = u32::try_from(tried.as_secs() / 4).unwrap_or(u32::MAX);
        self.0 = Some(quarter.clamp(1, Self::LONGEST_RETRY));
        tried.as_secs() > 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_shrinks_to_a_second_and_never_passes_its_goal() {
        let start = Timestamp::UNIX_EPOCH;
        let end = Timestamp::constant(1_000_000, 0);
        let mut window = Window(None);
        let mut lengths = Vec::new();
        assert_eq!(window.step(start, end), end);
        while window.shorten(window.step(start, end).duration_since(start)) {
            lengths.push(end.duration_since(window.step(end, start)).as_secs());
        }
        assert_eq!(lengths, [3600, 900, 225, 56, 14, 3, 1]);
        (0..40).for_each(|_| window.lengthen());
        assert_eq!((window.step(start, end), window.step(end, start)), (end, start));
    }
}
