//! Sends messages in batches. A message that fails stays pending for the next run.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::Instant;

use super::error::SendError;
use crate::aws::call::{Caller, ErrorClass, RateLimit, RetryPolicy};
use crate::model::Cause;

/// Sending stops after this long without a delivery. The docs promise at most 20 seconds.
const MAX_WAIT: Duration = Duration::from_secs(18);

pub(super) struct Outgoing<B> {
    /// The alerts that this message delivers.
    pub event_ids: Vec<String>,
    /// Messages with the same sequence are sent in order, each after the previous one has arrived.
    pub sequence: String,
    pub body: B,
    /// A shorter body, which is sent if the destination refuses `body`.
    pub shorter: Option<B>,
}

pub(super) struct Limits {
    pub batch_entries: usize,
    pub batch_bytes: usize,
    pub calls_at_once: usize,
    pub calls_per_second: Option<NonZeroU32>,
}

/// One entry of a batch.
pub(super) struct Entry<'a, B> {
    pub sequence: &'a str,
    pub body: &'a B,
}

/// One result for each entry of a batch, in the batch's order.
pub(super) type EntryResults = Vec<Result<(), SendError>>;

/// The API of one kind of destination.
pub(super) trait Transport {
    type Body;
    const LIMITS: Limits;

    /// Returns how many bytes of [`Limits::batch_bytes`] a body takes.
    fn bytes(_: &Self::Body) -> usize {
        0
    }

    /// Sends the batch once, without retrying.
    async fn send(&self, batch: &[Entry<'_, Self::Body>]) -> Result<EntryResults, SendError>;

    async fn send_one(&self, entry: Entry<'_, Self::Body>) -> Result<(), SendError> {
        self.send(&[entry]).await?.into_iter().collect()
    }
}

/// Makes one run's calls to one destination.
pub(super) struct Sender {
    /// The IDs of the events that have arrived. They stay delivered even if a later call fails.
    pub delivered: BTreeSet<String>,
    deadline: Option<Instant>,
    /// Each delivery extends this caller's deadline, up to `deadline`.
    caller: Caller,
    /// The sequences in which a message has failed. Their later messages stay pending.
    failed_sequences: BTreeSet<String>,
    first_error: Option<SendError>,
    failures_in_a_row: u32,
}

impl Sender {
    pub(super) fn until(deadline: Option<Instant>) -> Self {
        Self {
            delivered: BTreeSet::new(),
            deadline,
            caller: Caller::new(retry_until(deadline), usize::MAX),
            failed_sequences: BTreeSet::new(),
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

    /// Sends the messages, and returns `Ok` only if all of them arrived.
    pub(super) async fn send_all<T: Transport>(
        &mut self,
        transport: &T,
        messages: &[Outgoing<T::Body>],
    ) -> Result<(), SendError> {
        self.send_part(transport, messages).await?;
        self.finish()
    }

    /// Returns `Ok` only if every message of every part arrived.
    pub(super) fn finish(&mut self) -> Result<(), SendError> {
        self.first_error.take().map_or(Ok(()), Err)
    }

    /// Sends one part of a run's messages. After an error, no further part should be sent.
    pub(super) async fn send_part<T: Transport>(
        &mut self,
        transport: &T,
        messages: &[Outgoing<T::Body>],
    ) -> Result<(), SendError> {
        let rate_limit = |rate| Arc::new(RateLimit::new(rate, NonZeroU32::MIN));
        self.caller.rate_limit = T::LIMITS.calls_per_second.map(rate_limit);
        let mut later = Vec::new();
        let mut waiting = BTreeSet::new();
        for mut round in rounds::<T>(messages) {
            for batch in &mut round {
                batch.retain(|message| !self.failed_sequences.contains(&message.sequence));
                let successors =
                    batch.extract_if(.., |message| waiting.contains(&message.sequence));
                later.extend(successors.map(|message| (message, None)));
            }
            let answers =
                join_all(round.iter().map(|batch| self.send_together(transport, batch))).await;
            // Record the deliveries first, so that an error in one batch does not lose those of
            // another.
            for (batch, answer) in round.iter().zip(&answers) {
                let results = batch.iter().zip(answer.iter().flatten().flatten());
                for (message, _) in results.filter(|(_, result)| result.is_ok()) {
                    self.record(message);
                }
            }
            for (batch, answer) in round.into_iter().zip(answers) {
                let Some(results) = answer? else {
                    for message in batch {
                        self.send_alone(transport, message, None).await?;
                    }
                    continue;
                };
                // Failed entries are retried last, so that they never delay the other messages.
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

    /// Sends a batch in one call. Returns `None` if each message must be sent alone instead: the
    /// batch has only one, or it failed in a way that a single entry can cause.
    async fn send_together<T: Transport>(
        &self,
        transport: &T,
        batch: &[&Outgoing<T::Body>],
    ) -> Result<Option<EntryResults>, SendError> {
        if batch.len() < 2 {
            return Ok(None);
        }
        let entries: Vec<_> = batch
            .iter()
            .map(|message| Entry { sequence: &message.sequence, body: &message.body })
            .collect();
        match self.call(|| transport.send(&entries)).await {
            Err(SendError {
                class: ErrorClass::InvalidRequest | ErrorClass::Transient, ..
            }) => Ok(None),
            results => results.map(Some),
        }
    }

    /// Sends one message by itself. `batch_error` is the error that the message already got as an
    /// entry of a batch. Fails only if all sending must stop.
    async fn send_alone<T: Transport>(
        &mut self,
        transport: &T,
        message: &Outgoing<T::Body>,
        batch_error: Option<SendError>,
    ) -> Result<(), SendError> {
        if self.failed_sequences.contains(&message.sequence) {
            return Ok(());
        }
        let is_refusal = |error: &SendError| error.class == ErrorClass::InvalidRequest;
        let sequence = &message.sequence;
        let send = async |body| self.call(|| transport.send_one(Entry { sequence, body })).await;
        let has_answered = batch_error.is_some();
        let mut result = match batch_error.filter(is_refusal) {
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
            // One failing message is skipped. Two in a row mean that the destination is down.
            ErrorClass::InvalidRequest | ErrorClass::Transient if self.failures_in_a_row < 2 => {
                self.failed_sequences.insert(message.sequence.clone());
                self.first_error.get_or_insert(error);
                Ok(())
            }
            // If earlier failures used up the time, report the first of them as the cause.
            _ if self.caller.retry.is_expired() => Err(self.first_error.take().unwrap_or(error)),
            _ => Err(error),
        }
    }

    fn record<B>(&mut self, message: &Outgoing<B>) {
        self.delivered.extend(message.event_ids.iter().cloned());
        self.caller.retry = retry_until(self.deadline);
        self.failures_in_a_row = 0;
    }
}

fn retry_until(deadline: Option<Instant>) -> RetryPolicy {
    // Errors get few retries, because retrying after a lost reply posts a Slack message twice.
    let first_delay = Duration::from_millis(200);
    RetryPolicy { attempts: 8, max_errors: 4, first_delay, deadline }.at_most(MAX_WAIT)
}

/// The batches that may be sent at once. Together they hold at most one message of each sequence.
type Round<'a, B> = Vec<Vec<&'a Outgoing<B>>>;

/// Groups the messages into rounds, in order and within the transport's limits. The first round has
/// only one batch, in case the destination is down.
fn rounds<T: Transport>(messages: &[Outgoing<T::Body>]) -> Vec<Round<'_, T::Body>> {
    let mut rounds = Vec::<Round<'_, _>>::new();
    let mut bytes = 0;
    for message in messages {
        let size = T::bytes(&message.body);
        let calls = if rounds.len() > 1 { T::LIMITS.calls_at_once } else { 1 };
        let is_other = |other: &&Outgoing<_>| other.sequence != message.sequence;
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
