//! Sends messages in batches. What fails stays pending, for the next run.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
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
    pub calls_at_once: usize,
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
    /// The rest of each stays pending.
    failed_sequences: BTreeSet<String>,
    first_error: Option<SendError>,
    failures_in_a_row: u32,
}

impl Sender {
    pub(super) fn until(deadline: Option<Instant>) -> Self {
        let caller = Caller::new(retry_until(deadline), usize::MAX);
        let (delivered, failed_sequences) = Default::default();
        Self {
            delivered,
            deadline,
            caller,
            failed_sequences,
            first_error: None,
            failures_in_a_row: 0,
        }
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
        self.send_part(transport, messages).await?;
        self.finish()
    }

    /// `Ok` only if every message of every part arrived.
    pub(super) fn finish(&mut self) -> Result<(), SendError> {
        self.first_error.take().map_or(Ok(()), Err)
    }

    /// An error means that no further part should be tried.
    pub(super) async fn send_part<T: Transport>(
        &mut self,
        transport: &T,
        messages: &[Outgoing<T::Body>],
    ) -> Result<(), SendError> {
        let rate_limit = |rate| Arc::new(RateLimit::new(rate, NonZeroU32::MIN));
        self.caller.rate_limit = T::LIMITS.calls_per_second.map(rate_limit);
        let (mut later, mut waiting) = (Vec::new(), BTreeSet::new());
        for mut round in rounds::<T>(messages) {
            for batch in &mut round {
                batch.retain(|message| !self.failed_sequences.contains(&message.sequence));
                let successors = batch.extract_if(.., |it| waiting.contains(&it.sequence));
                later.extend(successors.map(|message| (message, None)));
            }
            let answers = join_all(round.iter().map(|it| self.send_together(transport, it))).await;
            // First, so that an error in one batch loses no delivery of another.
            for (batch, answer) in round.iter().zip(&answers) {
                let results = batch.iter().zip(answer.iter().flatten().flatten());
                results.filter(|(_, result)| result.is_ok()).for_each(|(it, _)| self.record(it));
            }
            for (batch, answer) in round.into_iter().zip(answers) {
                let Some(results) = answer? else {
                    for message in batch {
                        self.send_alone(transport, message, None).await?;
                    }
                    continue;
                };
                // Entries that failed are sent last, so that no number of them delays the others.
                for (message, result) in batch.into_iter().zip(results) {
                    let Err(error) = result else { continue };
                    if error.class == ErrorClass::Permanent {
                        return Err(error);
                    }
                    waiting.insert(&message.sequence);
                    later.push((message, Some(error)));
                }
            }
        }
        for (message, error) in later {
            self.send_alone(transport, message, error).await?;
        }
        Ok(())
    }

    /// `None` if each message must be sent alone, since one entry can make a whole batch fail.
    async fn send_together<T: Transport>(
        &self,
        transport: &T,
        batch: &[&Outgoing<T::Body>],
    ) -> Result<Option<EntryResults>, SendError> {
        if batch.len() < 2 {
            return Ok(None);
        }
        let entries: Vec<_> = batch.iter().map(|it| (&*it.sequence, &it.body)).collect();
        match self.call(|| transport.send(&entries)).await {
            Err(SendError {
                class: ErrorClass::InvalidRequest | ErrorClass::Transient, ..
            }) => Ok(None),
            results => results.map(Some),
        }
    }

    /// `in_batch` is its error as an entry of a batch. Fails only if sending must stop.
    async fn send_alone<T: Transport>(
        &mut self,
        transport: &T,
        message: &Outgoing<T::Body>,
        in_batch: Option<SendError>,
    ) -> Result<(), SendError> {
        if self.failed_sequences.contains(&message.sequence) {
            return Ok(());
        }
        let is_refusal = |error: &SendError| error.class == ErrorClass::InvalidRequest;
        let send = async |body| self.call(|| transport.send_one((&message.sequence, body))).await;
        let has_answered = in_batch.is_some();
        let mut result = match in_batch.filter(is_refusal) {
            Some(refusal) => Err(refusal),
            None => send(&message.body).await,
        };
        if let Some(shorter) = &message.shorter
            && result.as_ref().is_err_and(is_refusal)
        {
            result = send(shorter).await;
        }
        let Err(error) = result else {
            self.record(message);
            return Ok(());
        };
        self.failures_in_a_row += u32::from(!has_answered && !is_refusal(&error));
        match error.class {
            // If two messages in a row keep failing, it is the destination that is down.
            ErrorClass::InvalidRequest | ErrorClass::Transient if self.failures_in_a_row < 2 => {
                self.failed_sequences.insert(message.sequence.clone());
                self.first_error.get_or_insert(error);
                Ok(())
            }
            // If refusals used up the time, they are the cause.
            _ if self.caller.retry.is_expired() => Err(self.first_error.take().unwrap_or(error)),
            _ => Err(error),
        }
    }

    fn record<B>(&mut self, message: &Outgoing<B>) {
        self.delivered.extend(message.event_ids.iter().cloned());
        (self.caller.retry, self.failures_in_a_row) = (retry_until(self.deadline), 0);
    }
}

fn retry_until(deadline: Option<Instant>) -> RetryPolicy {
    // Few errors are retried, because a Slack message whose reply was lost is posted again.
    let first_delay = Duration::from_millis(200);
    RetryPolicy { attempts: 8, max_errors: 4, first_delay, deadline }.at_most(MAX_WAIT)
}

/// The batches that may be sent at once. They hold at most one message of any sequence.
type Round<'a, B> = Vec<Vec<&'a Outgoing<B>>>;

/// In order and within the limits. The first is one batch, in case the destination is down.
fn rounds<T: Transport>(messages: &[Outgoing<T::Body>]) -> Vec<Round<'_, T::Body>> {
    let (mut rounds, mut bytes) = (Vec::<Round<'_, _>>::new(), 0);
    for message in messages {
        let size = T::bytes(&message.body);
        let calls = if rounds.len() > 1 { T::LIMITS.calls_at_once } else { 1 };
        let is_other = |it: &&Outgoing<_>| it.sequence != message.sequence;
        let mut round = rounds.last_mut().filter(|round| round.iter().flatten().all(is_other));
        let batch = round.as_mut().and_then(|round| round.last_mut()).filter(|batch| {
            batch.len() < T::LIMITS.batch_entries && bytes + size <= T::LIMITS.batch_bytes
        });
        if let Some(batch) = batch {
            bytes += size;
            batch.push(message);
            continue;
        }
        bytes = size;
        match round.filter(|round| round.len() < calls) {
            Some(round) => round.push(vec![message]),
            None => rounds.push(vec![vec![message]]),
        }
    }
    rounds
}

#[cfg(test)]
mod tests;
