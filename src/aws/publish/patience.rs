//! How long a destination may keep the run waiting.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::failure::{CHECK_NETWORK, Failure, Fault};
use crate::model::Cause;

/// The time that may pass without a delivery: short of the 20 s that the docs promise.
const ALLOWANCE: Duration = Duration::from_secs(18);
/// Leaves room for another try after a connection that hangs.
const CALL_TIMEOUT: Duration = Duration::from_secs(8);
/// What a delivery earns back, so that rare failures do not add up over thousands of alerts.
const REWARD: Duration = Duration::from_millis(250);
/// Tries of one message, or of one other call.
pub(super) const MOST_TRIES: u32 = 4;

pub(super) struct Patience {
    runs_out: Instant,
    deadline: Option<Instant>,
}

impl Patience {
    pub(super) fn until(deadline: Option<Instant>) -> Self {
        Self { runs_out: Instant::now() + ALLOWANCE, deadline }
    }

    fn end(&self) -> Instant {
        self.deadline.map_or(self.runs_out, |deadline| deadline.min(self.runs_out))
    }

    /// Time spent on a delivery is not held against the destination.
    pub(super) fn reward(&mut self, spent: Duration) {
        self.runs_out = (self.runs_out + spent + REWARD).min(Instant::now() + ALLOWANCE);
    }

    /// Makes the call, unless time is up or runs out first.
    pub(super) async fn limit<T>(
        &self,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let end = self.end().min(Instant::now() + CALL_TIMEOUT);
        if Instant::now() < end
            && let Ok(answer) = timeout_at(end, call).await
        {
            return answer;
        }
        Err(if self.deadline == Some(end) {
            let fix = "If it happens often, give the run more time";
            Failure::new(Fault::Lasting, Cause::OutOfTime, "the run reached its deadline", fix)
        } else {
            let cause = "the destination did not answer in time";
            Failure::new(Fault::Passing, Cause::Unreachable, cause, CHECK_NETWORK)
        })
    }

    /// Pauses after the latest of so many failures in a row. False if there is no time for that.
    pub(super) async fn pause(&self, fault: Fault, in_a_row: u32) -> bool {
        let backoff = Duration::from_millis(100 << in_a_row.min(3));
        let pause = match fault {
            Fault::Throttled(Some(asked)) => asked.max(backoff),
            _ => backoff,
        };
        let in_time = pause < self.end().saturating_duration_since(Instant::now());
        if in_time {
            sleep(pause).await;
        }
        in_time
    }

    /// For a call that delivers nothing itself.
    pub(super) async fn retry<T, F>(&self, call: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut tries = 0;
        loop {
            tries += 1;
            match self.limit(call()).await {
                Err(Failure { fault: fault @ (Fault::Passing | Fault::Throttled(_)), .. })
                    if tries < MOST_TRIES && self.pause(fault, tries).await => {}
                answer => return answer,
            }
        }
    }
}
