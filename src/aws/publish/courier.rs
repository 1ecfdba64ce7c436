//! Gets messages to any destination: batches, retries, order, and going round a refused message.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, sleep_until};

use super::Run;
use super::failure::{Failure, Fault};
use super::patience::MOST_TRIES;

/// Enough to tell one message that keeps failing from a destination that is down.
const MOST_FAILURES_IN_A_ROW: u32 = 2 * MOST_TRIES;

pub(super) struct Parcel<B> {
    /// The announcements that are delivered once this is.
    pub event_ids: Vec<String>,
    /// Parcels that share this arrive in order: none is sent until the one before it has arrived.
    pub sequence: String,
    pub body: B,
    /// Sent in place of a body that is refused.
    pub shorter: Option<B>,
}

pub(super) struct Limits {
    pub batch_entries: usize,
    pub batch_bytes: usize,
    pub calls_at_once: usize,
    /// The least time from one round of calls to the next.
    pub interval: Duration,
}

/// What became of each entry of a batch, in its order.
pub(super) type Receipts = Vec<Result<(), Failure>>;

pub(super) trait Carrier {
    type Body;
    const LIMITS: Limits;

    /// What a body counts against [`Limits::batch_bytes`].
    fn bytes(_: &Self::Body) -> usize {
        0
    }

    /// One call, with no retry.
    async fn send(&self, batch: &[&Parcel<Self::Body>]) -> Result<Receipts, Failure>;
}

/// `Ok` only if every parcel arrived.
pub(super) async fn send_all<C: Carrier>(
    carrier: &C,
    parcels: Vec<Parcel<C::Body>>,
    run: &mut Run,
) -> Result<(), Failure> {
    let mut queue = Queue::new(parcels);
    let (mut failures_in_a_row, mut healthy) = (0, false);
    let mut next_round = Instant::now();
    loop {
        let batches = queue.next_round::<C>(if healthy { C::LIMITS.calls_at_once } else { 1 });
        if batches.is_empty() {
            return queue.given_up.map_or(Ok(()), Err);
        }
        let began = Instant::now();
        let answers = join_all(batches.iter().map(|batch| {
            run.patience.limit(async move {
                sleep_until(next_round).await;
                let parcels: Vec<_> = batch.iter().map(|entry| &entry.parcel).collect();
                Ok((carrier.send(&parcels).await?, began.elapsed()))
            })
        }))
        .await;
        next_round = next_round.max(began) + C::LIMITS.interval;

        let mut round = Round::default();
        // Backwards, so that what returns to the front of the queue keeps its order.
        for (batch, answer) in batches.into_iter().zip(answers).rev() {
            queue.settle(batch, answer, &mut round);
        }
        run.delivered.extend(round.delivered);
        if let Some(spent) = round.spent_delivering {
            run.patience.reward(spent);
            failures_in_a_row = 0;
        }
        healthy = round.setback.is_none();
        if let Some(failure) = round.setback {
            failures_in_a_row += 1;
            let go_on = failure.fault != Fault::Lasting
                && failures_in_a_row < MOST_FAILURES_IN_A_ROW
                && !queue.waiting.is_empty()
                && run.patience.pause(failure.fault, failures_in_a_row).await;
            if !go_on {
                // If refusals used up the time, they are the cause, not the timeout that followed.
                return Err(queue
                    .given_up
                    .filter(|_| failure.fault == Fault::Passing)
                    .unwrap_or(failure));
            }
        }
    }
}

struct Entry<B> {
    parcel: Parcel<B>,
    tries: u32,
    /// It was in a batch that failed as a whole, and may be the reason.
    suspect: bool,
}

#[derive(Default)]
struct Round {
    delivered: Vec<String>,
    /// Present if anything arrived.
    spent_delivering: Option<Duration>,
    /// A failure that says something of the destination, not just of one message.
    setback: Option<Failure>,
}

struct Queue<B> {
    waiting: VecDeque<Entry<B>>,
    /// Sequences with a parcel that was given up. The rest of each waits for the next run.
    broken: BTreeSet<String>,
    /// Why the first was given up.
    given_up: Option<Failure>,
}

impl<B> Queue<B> {
    fn new(parcels: Vec<Parcel<B>>) -> Self {
        let entry = |parcel| Entry { parcel, tries: 0, suspect: false };
        let waiting = parcels.into_iter().map(entry).collect();
        Self { waiting, broken: BTreeSet::new(), given_up: None }
    }

    /// Batches from the front of the queue, which hold at most one parcel of any sequence.
    fn next_round<C: Carrier<Body = B>>(&mut self, calls: usize) -> Vec<Vec<Entry<B>>> {
        let mut batches: Vec<Vec<Entry<B>>> = Vec::new();
        let (mut sequences, mut bytes) = (BTreeSet::new(), 0);
        while let Some(entry) = self.waiting.pop_front() {
            if self.broken.contains(&entry.parcel.sequence) {
                continue;
            }
            let size = C::bytes(&entry.parcel.body);
            let room_for_a_batch = batches.len() < calls;
            let open = batches.last_mut().filter(|batch| {
                batch.len() < C::LIMITS.batch_entries
                    && bytes + size <= C::LIMITS.batch_bytes
                    && !batch.iter().chain([&entry]).any(|entry| entry.suspect)
            });
            match (sequences.insert(entry.parcel.sequence.clone()), open) {
                (true, Some(batch)) => {
                    bytes += size;
                    batch.push(entry);
                }
                (true, None) if room_for_a_batch => {
                    bytes = size;
                    batches.push(vec![entry]);
                }
                _ => {
                    self.waiting.push_front(entry);
                    break;
                }
            }
        }
        batches
    }

    fn settle(
        &mut self,
        batch: Vec<Entry<B>>,
        answer: Result<(Receipts, Duration), Failure>,
        round: &mut Round,
    ) {
        match answer {
            Ok((receipts, spent)) => {
                debug_assert_eq!(receipts.len(), batch.len());
                for (entry, receipt) in batch.into_iter().zip(receipts).rev() {
                    match receipt {
                        Ok(()) => {
                            round.delivered.extend(entry.parcel.event_ids);
                            round.spent_delivering = round.spent_delivering.max(Some(spent));
                        }
                        Err(failure) => self.take_back(entry, failure, round),
                    }
                }
            }
            Err(failure) => {
                let shared = batch.len() > 1;
                for mut entry in batch.into_iter().rev() {
                    if shared && failure.fault == Fault::Content {
                        self.waiting.push_front(Entry { suspect: true, ..entry });
                    } else {
                        entry.suspect |= failure.fault == Fault::Passing && entry.tries > 0;
                        self.take_back(entry, failure.clone(), round);
                    }
                }
            }
        }
    }

    fn take_back(&mut self, mut entry: Entry<B>, failure: Failure, round: &mut Round) {
        let again = match failure.fault {
            Fault::Content => {
                entry.parcel.shorter.take().map(|shorter| entry.parcel.body = shorter).is_some()
            }
            Fault::Passing => {
                entry.tries += 1;
                entry.tries < MOST_TRIES
            }
            Fault::Throttled(_) | Fault::Lasting => true,
        };
        let stopping = round.setback.as_ref().is_some_and(|known| known.fault == Fault::Lasting);
        if failure.fault != Fault::Content && !stopping {
            round.setback = Some(failure.clone());
        }
        if again {
            self.waiting.push_front(entry);
        } else {
            self.broken.insert(entry.parcel.sequence);
            self.given_up.get_or_insert(failure);
        }
    }
}

#[cfg(test)]
mod tests;
