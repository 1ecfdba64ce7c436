//! Tests batching against a transport that follows a script.

use std::sync::Mutex;

use super::*;

/// A transport that records every call. `answer` gets the call's number and its bodies.
struct Scripted<F> {
    answer: F,
    calls: Mutex<Vec<Vec<String>>>,
}

impl<F: Fn(usize, &[String]) -> Result<EntryResults, SendError>> Transport for Scripted<F> {
    type Body = String;
    const LIMITS: Limits =
        Limits { batch_entries: 3, batch_bytes: 20, calls_at_once: 2, calls_per_second: None };

    fn bytes(body: &String) -> usize {
        body.len()
    }

    async fn send(&self, batch: &[Entry<'_, String>]) -> Result<EntryResults, SendError> {
        tokio::task::yield_now().await;
        let bodies: Vec<_> = batch.iter().map(|entry| entry.body.clone()).collect();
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
    class: Option<ErrorClass>,
}

/// Sends `bodies`, which are separated by spaces. A body's first letter is its sequence, and the
/// text before a `+` is its shorter form. A `|` starts another part.
async fn send(
    bodies: &str,
    deadline: Option<Instant>,
    answer: impl Fn(usize, &[String]) -> Result<EntryResults, SendError>,
) -> Outcome {
    let message = |body: &str| Outgoing {
        event_ids: vec![body.to_owned()],
        sequence: body[..1].to_owned(),
        body: body.to_owned(),
        shorter: body.split_once('+').map(|(shorter, _)| shorter.to_owned()),
    };
    let transport = Scripted { answer, calls: Mutex::default() };
    let mut sender = Sender::until(deadline);
    let send = async {
        for part in bodies.split(" | ") {
            sender.send_part(&transport, &part.split(' ').map(message).collect::<Vec<_>>()).await?;
        }
        sender.finish()
    };
    let result = send.await;
    Outcome {
        calls: transport.calls.into_inner().unwrap().iter().map(|call| call.join(" ")).collect(),
        delivered: Vec::from_iter(sender.delivered).join(" "),
        class: result.err().map(|error| error.class),
    }
}

fn fail_if(condition: bool, class: ErrorClass) -> Result<(), SendError> {
    if condition { Err(SendError::new(class, Cause::Failed, "no", "Ask again")) } else { Ok(()) }
}

fn accept(bodies: &[String]) -> EntryResults {
    vec![Ok(()); bodies.len()]
}

#[tokio::test]
async fn batches_keep_to_both_limits_and_hold_one_message_of_a_sequence() {
    let outcome =
        send("a b c d e-is-nineteen-bytes f1 f2", None, |_, bodies| Ok(accept(bodies))).await;
    assert_eq!(outcome.calls, ["a b c", "d e-is-nineteen-bytes", "f1", "f2"]);
    assert_eq!(outcome.class, None);
}

#[tokio::test]
async fn a_failed_entry_is_sent_again_before_its_successor() {
    let outcome = send("a1 b a2", None, |call, bodies| {
        Ok(bodies
            .iter()
            .map(|body| fail_if(call == 0 && body == "a1", ErrorClass::Transient))
            .collect())
    })
    .await;
    assert_eq!(outcome.calls, ["a1 b", "a1", "a2"]);
    assert_eq!((&*outcome.delivered, outcome.class), ("a1 a2 b", None));
}

#[tokio::test]
async fn a_message_that_fails_every_batch_it_is_in_holds_back_only_its_own_sequence() {
    for class in [ErrorClass::InvalidRequest, ErrorClass::Transient] {
        let outcome = send("a1 b c a2 d", None, |_, bodies| {
            fail_if(bodies.iter().any(|body| body == "a1"), class).map(|()| accept(bodies))
        })
        .await;
        assert_eq!((&*outcome.delivered, outcome.class), ("b c d", Some(class)));
    }
}

#[tokio::test]
async fn a_refused_body_is_replaced_by_its_shorter_form() {
    let outcome = send("a+evidence", None, |_, bodies| {
        Ok(bodies.iter().map(|body| fail_if(body.len() > 1, ErrorClass::InvalidRequest)).collect())
    })
    .await;
    assert_eq!(outcome.calls, ["a+evidence", "a"]);
    assert_eq!((&*outcome.delivered, outcome.class), ("a+evidence", None));
}

#[tokio::test]
async fn a_permanent_error_or_too_long_a_retry_after_ends_the_run_and_keeps_what_arrived() {
    for class in [ErrorClass::Permanent, ErrorClass::Throttled { retry_after: Some(Duration::MAX) }]
    {
        let outcome =
            send("a b c d", None, |call, bodies| fail_if(call > 0, class).map(|()| accept(bodies)))
                .await;
        assert_eq!(outcome.calls, ["a b c", "d"]);
        assert_eq!((&*outcome.delivered, outcome.class), ("a b c", Some(class)));
    }
}

#[tokio::test]
async fn nothing_is_sent_after_the_deadline() {
    let outcome = send("a", Some(Instant::now()), |_, bodies| Ok(accept(bodies))).await;
    assert_eq!((outcome.calls.len(), outcome.class), (0, Some(ErrorClass::Permanent)));
}

#[tokio::test]
async fn a_destination_that_is_down_is_given_up_after_two_messages() {
    let down = |_, bodies: &[String]| fail_if(true, ErrorClass::Transient).map(|()| accept(bodies));
    let mut outcome = send("a b c d e f", None, down).await;
    outcome.calls.dedup();
    assert_eq!(outcome.calls, ["a b c", "a", "b"]);
    assert_eq!((&*outcome.delivered, outcome.class), ("", Some(ErrorClass::Transient)));
}

#[tokio::test]
async fn entries_that_keep_failing_are_sent_last_and_stop_no_others() {
    for (class, resent) in
        [(ErrorClass::InvalidRequest, &[][..]), (ErrorClass::Transient, &["x", "y"])]
    {
        let mut outcome = send("x y a b c", None, |_, bodies| {
            Ok(bodies.iter().map(|body| fail_if(body == "x" || body == "y", class)).collect())
        })
        .await;
        outcome.calls.dedup();
        assert_eq!(outcome.calls, [&["x y a", "b c"], resent].concat());
        assert_eq!((&*outcome.delivered, outcome.class), ("a b c", Some(class)));
    }
}

#[tokio::test]
async fn throttling_gets_more_attempts_than_an_error() {
    let throttled = ErrorClass::Throttled { retry_after: None };
    let outcome =
        send("a", None, |call, bodies| fail_if(call < 4, throttled).map(|()| accept(bodies))).await;
    assert_eq!((&*outcome.delivered, outcome.calls.len()), ("a", 5));
}

#[tokio::test]
async fn a_permanent_error_keeps_what_a_concurrent_batch_delivered() {
    let outcome = send("a b c d e f g h", None, |_, bodies| {
        fail_if(bodies[0] == "d", ErrorClass::Permanent).map(|()| accept(bodies))
    })
    .await;
    assert_eq!((&*outcome.delivered, outcome.class), ("a b c g h", Some(ErrorClass::Permanent)));
}

#[tokio::test]
async fn a_message_that_fails_holds_back_only_its_own_sequence_in_later_parts() {
    let outcome = send("a1 b | a2 c", None, |_, bodies| {
        Ok(bodies.iter().map(|body| fail_if(body == "a1", ErrorClass::InvalidRequest)).collect())
    })
    .await;
    assert_eq!((&*outcome.delivered, outcome.class), ("b c", Some(ErrorClass::InvalidRequest)));
}
