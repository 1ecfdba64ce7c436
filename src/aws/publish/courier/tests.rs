//! The courier's rules, against a carrier that follows a script.

use std::sync::Mutex;

use super::*;
use crate::model::Cause;

/// Answers each call from its number and its bodies, and records them.
struct Scripted<F> {
    answer: F,
    calls: Mutex<Vec<Vec<String>>>,
}

impl<F: Fn(usize, &[String]) -> Result<Receipts, Failure>> Carrier for Scripted<F> {
    type Body = String;
    const LIMITS: Limits =
        Limits { batch_entries: 3, batch_bytes: 20, calls_at_once: 2, interval: Duration::ZERO };

    fn bytes(body: &String) -> usize {
        body.len()
    }

    async fn send(&self, batch: &[&Parcel<String>]) -> Result<Receipts, Failure> {
        tokio::task::yield_now().await;
        let bodies: Vec<_> = batch.iter().map(|parcel| parcel.body.clone()).collect();
        let mut calls = self.calls.lock().unwrap();
        let answer = (self.answer)(calls.len(), &bodies);
        calls.push(bodies);
        answer
    }
}

struct Outcome {
    /// Each call's bodies, joined by spaces.
    calls: Vec<String>,
    delivered: String,
    fault: Option<Fault>,
}

/// A body's first letter is its sequence, and what comes before a `+` is its shorter form.
async fn send(
    bodies: &str,
    deadline: Option<Instant>,
    answer: impl Fn(usize, &[String]) -> Result<Receipts, Failure>,
) -> Outcome {
    let parcel = |body: &str| Parcel {
        event_ids: vec![body.to_owned()],
        sequence: body[..1].to_owned(),
        body: body.to_owned(),
        shorter: body.split_once('+').map(|(shorter, _)| shorter.to_owned()),
    };
    let (carrier, mut run) = (Scripted { answer, calls: Mutex::default() }, Run::until(deadline));
    let result = send_all(&carrier, bodies.split(' ').map(parcel).collect(), &mut run).await;
    Outcome {
        calls: carrier.calls.into_inner().unwrap().iter().map(|call| call.join(" ")).collect(),
        delivered: Vec::from_iter(run.delivered).join(" "),
        fault: result.err().map(|failure| failure.fault),
    }
}

fn fail_if(condition: bool, fault: Fault) -> Result<(), Failure> {
    if condition { Err(Failure::new(fault, Cause::Failed, "no", "Ask again")) } else { Ok(()) }
}

fn accept(bodies: &[String]) -> Receipts {
    vec![Ok(()); bodies.len()]
}

#[tokio::test]
async fn batches_keep_to_both_limits_and_hold_one_parcel_of_a_sequence() {
    let outcome = send("a b c d e-is-nineteen-bytes f1 f2", None, |_, b| Ok(accept(b))).await;
    assert_eq!(outcome.calls, ["a b c", "d e-is-nineteen-bytes", "f1", "f2"]);
    assert_eq!(outcome.fault, None);
}

#[tokio::test]
async fn a_failed_entry_is_sent_again_before_its_successor() {
    let outcome = send("a1 b a2", None, |call, bodies| {
        Ok(bodies.iter().map(|body| fail_if(call == 0 && body == "a1", Fault::Passing)).collect())
    })
    .await;
    assert_eq!(outcome.calls, ["a1 b", "a1", "a2"]);
    assert_eq!((&*outcome.delivered, outcome.fault), ("a1 a2 b", None));
}

#[tokio::test]
async fn a_parcel_that_fails_every_batch_it_is_in_holds_back_only_its_own_sequence() {
    for fault in [Fault::Content, Fault::Passing] {
        let outcome = send("a1 b c a2 d", None, |_, bodies| {
            fail_if(bodies.iter().any(|body| body == "a1"), fault).map(|()| accept(bodies))
        })
        .await;
        assert_eq!((&*outcome.delivered, outcome.fault), ("b c d", Some(fault)));
    }
}

#[tokio::test]
async fn a_refused_body_gives_way_to_its_shorter_form() {
    let outcome = send("a+evidence", None, |_, bodies| {
        Ok(bodies.iter().map(|body| fail_if(body.len() > 1, Fault::Content)).collect())
    })
    .await;
    assert_eq!(outcome.calls, ["a+evidence", "a"]);
    assert_eq!((&*outcome.delivered, outcome.fault), ("a+evidence", None));
}

#[tokio::test]
async fn a_lasting_failure_or_too_long_a_pause_ends_the_run_and_keeps_what_arrived() {
    for fault in [Fault::Lasting, Fault::Throttled(Some(Duration::MAX))] {
        let outcome =
            send("a b c d", None, |call, b| fail_if(call > 0, fault).map(|()| accept(b))).await;
        assert_eq!(outcome.calls, ["a b c", "d"]);
        assert_eq!((&*outcome.delivered, outcome.fault), ("a b c", Some(fault)));
    }
}

#[tokio::test]
async fn nothing_is_sent_after_the_deadline() {
    let outcome = send("a", Some(Instant::now()), |_, bodies| Ok(accept(bodies))).await;
    assert_eq!((outcome.calls.len(), outcome.fault), (0, Some(Fault::Lasting)));
}
