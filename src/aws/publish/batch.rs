//! Sends messages in batches. What fails stays pending, for the next run.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::error::SendError;
use crate::aws::call::{Caller, ErrorClass, RateLimit, RetryPolicy};
use crate::model::Cause;

/// The time that may pass without a delivery: short of the 20 s that the docs promise.
const MAX_WAIT: Duration = Duration::from_secs(18);

pub(super) struct Outgoing<B> {
    /// The alerts that this message delivers.
    pub event_ids: Vec<String>,
    /// Of the messages that share this, none is sent until the one before it has arrived.
    pub sequence: String,
    pub body: B,
    /// Sent instead of a body that is refused.
    pub shorter: Option<B>,
}

pub(super) struct Limits {
    pub batch_entries: usize,
    pub batch_bytes: usize,
    pub calls_per_second: Option<NonZeroU32>,
}

/// A sequence, and a body.
pub(super) type Entry<'a, B> = (&'a str, &'a B);

/// One for each entry of a batch, in its order.
pub(super) type EntryResults = Vec<Result<(), SendError>>;

pub(super) trait Transport {
    type Body;
    const LIMITS: Limits;

    /// What a body counts against [`Limits::batch_bytes`].
    fn bytes(_: &Self::Body) -> usize {
        0
    }

    /// One call, with no retry.
    async fn send(&self, batch: &[Entry<'_, Self::Body>]) -> Result<EntryResults, SendError>;

    async fn send_one(&self, entry: Entry<'_, Self::Body>) -> Result<(), SendError> {
        self.send(&[entry]).await?.into_iter().collect()
    }
}

/// One run's calls to one destination.
pub(super) struct Sender {
    /// Event IDs. They count even if a later call fails.
    pub delivered: BTreeSet<String>,
    deadline: Option<Instant>,
    /// Its deadline moves on with each delivery.
    caller: Caller,
}

impl Sender {
    pub(super) fn until(deadline: Option<Instant>) -> Self {
        let caller = Caller::new(retry_until(deadline), usize::MAX);
        Self { delivered: BTreeSet::new(), deadline, caller }
    }

    pub(super) async fn call<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, SendError>
    where
        F: Future<Output = Result<T, SendError>>,
    {
        self.caller.run(attempt).await.map_err(|error| {
            let is_max_wait = self.caller.retry.deadline != self.deadline;
            if error.why.kind == Cause::OutOfTime && is_max_wait {
                return SendError::no_answer("the destination did not answer in time");
            }
            error
        })
    }

    /// `Ok` only if every message arrived.
    pub(super) async fn send_all<T: Transport>(
        &mut self,
        transport: &T,
        messages: &[Outgoing<T::Body>],
    ) -> Result<(), SendError> {
        let rate_limit = |rate| Arc::new(RateLimit::new(rate, NonZeroU32::MIN));
        self.caller.rate_limit = T::LIMITS.calls_per_second.map(rate_limit);
        let (mut failed_sequences, mut first_error) = (BTreeSet::new(), None);
        let mut delivered_at_last_failure = None;
        for mut batch in chunk::<T>(messages) {
            batch.retain(|message| !failed_sequences.contains(&message.sequence));
            for message in self.send_together(transport, batch).await? {
                let Err(error) = self.send_alone(transport, message).await else { continue };
                let may_continue = match error.class {
                    ErrorClass::InvalidRequest => true,
                    // If two messages in a row keep failing, it is the destination that is down.
                    ErrorClass::Transient => {
                        let delivered = self.delivered.len();
                        delivered_at_last_failure.replace(delivered) != Some(delivered)
                    }
                    // If refusals used up the time, they are the cause.
                    _ if self.caller.retry.is_expired() => return Err(first_error.unwrap_or(error)),
                    _ => false,
                };
                if !may_continue {
                    return Err(error);
                }
                failed_sequences.insert(&message.sequence);
                first_error.get_or_insert(error);
            }
        }
        first_error.map_or(Ok(()), Err)
    }

    /// Returns the messages to send alone, since one entry can make a whole batch fail.
    async fn send_together<'m, T: Transport>(
        &mut self,
        transport: &T,
        mut batch: Vec<&'m Outgoing<T::Body>>,
    ) -> Result<Vec<&'m Outgoing<T::Body>>, SendError> {
        if batch.len() < 2 {
            return Ok(batch);
        }
        let entries: Vec<_> = batch.iter().map(|it| (&*it.sequence, &it.body)).collect();
        let mut results = match self.call(|| transport.send(&entries)).await {
            Ok(results) => results.into_iter(),
            Err(SendError {
                class: ErrorClass::InvalidRequest | ErrorClass::Transient, ..
            }) => {
                return Ok(batch);
            }
            Err(error) => return Err(error),
        };
        let arrived = batch.extract_if(.., |_| results.next().is_some_and(|it| it.is_ok()));
        arrived.for_each(|message| self.record(message));
        Ok(batch)
    }

    async fn send_alone<T: Transport>(
        &mut self,
        transport: &T,
        message: &Outgoing<T::Body>,
    ) -> Result<(), SendError> {
        let send = async |body| self.call(|| transport.send_one((&message.sequence, body))).await;
        match (send(&message.body).await, &message.shorter) {
            (Err(error), Some(shorter)) if error.class == ErrorClass::InvalidRequest => {
                send(shorter).await?;
            }
            (sent, _) => sent?,
        }
        self.record(message);
        Ok(())
    }

    fn record<B>(&mut self, message: &Outgoing<B>) {
        self.delivered.extend(message.event_ids.iter().cloned());
        self.caller.retry = retry_until(self.deadline);
    }
}

fn retry_until(deadline: Option<Instant>) -> RetryPolicy {
    // Few attempts, because a Slack message whose reply was lost is posted again.
    RetryPolicy { attempts: 4, first_delay: Duration::from_millis(200), deadline }.at_most(MAX_WAIT)
}

/// Batches in order and within the limits, each with at most one message of any sequence.
fn chunk<T: Transport>(messages: &[Outgoing<T::Body>]) -> Vec<Vec<&Outgoing<T::Body>>> {
    let (mut batches, mut bytes) = (Vec::<Vec<&Outgoing<_>>>::new(), 0);
    for message in messages {
        let size = T::bytes(&message.body);
        bytes += size;
        let open = batches.last_mut().filter(|batch| {
            batch.len() < T::LIMITS.batch_entries
                && bytes <= T::LIMITS.batch_bytes
                && batch.iter().all(|other| other.sequence != message.sequence)
        });
        if let Some(batch) = open {
            batch.push(message);
        } else {
            bytes = size;
            batches.push(vec![message]);
        }
    }
    batches
}

#[cfg(test)]
mod tests;
