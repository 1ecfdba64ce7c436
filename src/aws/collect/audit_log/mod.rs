//! Searching a cluster's audit log for the writes to aws-auth.

mod copy;
mod window;

use std::time::Duration;

use aws_sdk_cloudwatchlogs::operation::filter_log_events::FilterLogEventsOutput;
use jiff::Timestamp;
use tokio::time::{Instant, timeout};

use self::window::Window;
use super::session::{Api, Session};
use crate::aws::call::{ActionError, CallError, Caller, Page, Pager, RejectionKind, required};
use crate::drift::changes::{Search, Span, after, before};
use crate::model::{CLOCK_SKEW, Cause, ClusterArn, Unread};
use crate::parse::log_event::{AwsAuthWrite, LATE_DELIVERY, Write, WriteResult};

const ACTION: &str = "logs:FilterLogEvents";
const WRITES_TO_AWS_AUTH: &str = concat!(
    r#"{ ($.objectRef.name = "aws-auth") && ($.objectRef.resource = "configmaps") && "#,
    r#"($.verb != "get") && ($.verb != "list") && ($.verb != "watch") }"#,
);
/// 2024-01-01. `FilterLogEvents` refuses to go newest first from an earlier start.
const EARLIEST_START: Timestamp = Timestamp::constant(1_704_067_200, 0);
/// For all that one scan asks of one log.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(30);
/// A time window that takes longer than these is searched in shorter windows.
const WINDOW_TIMEOUT: Duration = Duration::from_secs(12);
const WINDOW_PAGES: usize = 20;

pub(super) struct AuditLog<'a> {
    cluster: &'a ClusterArn,
    client: aws_sdk_cloudwatchlogs::Client,
    caller: Caller,
    /// Where every search ends.
    now: Timestamp,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    OldestFirst,
    /// Stops at the first write.
    NewestFirst,
}

/// How far a search of a span got.
struct Progress {
    /// Oldest first.
    writes: Vec<AwsAuthWrite>,
    /// All between this and the end at which it started has been searched.
    reached: Timestamp,
    is_finished: bool,
    window: Window,
    error: Option<ActionError>,
}

impl<'a> AuditLog<'a> {
    pub(super) fn new(session: &Session, cluster: &'a ClusterArn) -> Self {
        let client = aws_sdk_cloudwatchlogs::Client::new(&session.sdk_in(&cluster.region));
        let mut caller = session.rate_limited(Api::Logs, &cluster.region);
        caller.retry = caller.retry.at_most(SEARCH_TIMEOUT);
        Self { cluster, client, caller, now: Timestamp::now() }
    }

    /// The writes of a span, from its start and as far as time allows.
    pub(super) async fn replay(
        &self,
        Span { from, to, window }: Span,
    ) -> (Search, Option<ActionError>) {
        // The control plane's clock may be ahead of ours.
        let end = after(to, CLOCK_SKEW).min(self.now).max(to);
        let Progress { mut writes, reached, window, error, .. } =
            self.search(from, end, Order::OldestFirst, Window(window)).await;
        // A tool that applies the same data every minute leaves the version as it is.
        writes.dedup_by(|later, earlier| {
            later.result != WriteResult::NotLogged && later.result == earlier.result
        });
        let complete_to = reached.min(before(self.now, LATE_DELIVERY));
        let writes = writes.into_iter().map(Write::from).collect();
        (Search { from, to: reached, complete_to, writes, window: window.0 }, error)
    }

    /// The newest write from `start` on. It takes one query, unless the log is slow.
    pub(super) async fn newest(
        &self,
        start: Timestamp,
        window: Option<u32>,
    ) -> Result<Option<AwsAuthWrite>, ActionError> {
        match self.search(start, self.now, Order::NewestFirst, Window(window)).await {
            Progress { is_finished: true, mut writes, .. } => Ok(writes.pop()),
            Progress { error, .. } => {
                Err(error.unwrap_or(ActionError { action: ACTION, error: CallError::TimedOut }))
            }
        }
    }

    /// Pages do not say how far they got, so a log that is too slow for one query is searched in
    /// windows, whose length adapts to it.
    async fn search(
        &self,
        start: Timestamp,
        end: Timestamp,
        order: Order,
        window: Window,
    ) -> Progress {
        let (reached, goal) = if order == Order::OldestFirst { (start, end) } else { (end, start) };
        let mut progress = Progress {
            writes: Vec::new(),
            reached,
            is_finished: start >= end,
            window,
            error: None,
        };
        while !progress.is_finished && !self.caller.retry.is_expired() {
            let next = progress.window.step(progress.reached, goal);
            let (from, to) = (next.min(progress.reached), next.max(progress.reached));
            let (mut writes, began) = (Vec::new(), Instant::now());
            let pages =
                match timeout(WINDOW_TIMEOUT, self.pages(from, to, order, &mut writes)).await {
                    Ok(Err(error)) if error.error == CallError::OutOfTime => break,
                    Ok(Err(error)) if error.error != CallError::TimedOut => {
                        progress.error = Some(error);
                        break;
                    }
                    Ok(Ok(pages)) => pages,
                    Ok(Err(_)) | Err(_) => None,
                };
            writes.sort_by_key(|write| write.at);
            if let Some(pages) = pages {
                progress.is_finished =
                    next == goal || (order == Order::NewestFirst && !writes.is_empty());
                progress.reached = next;
                progress.writes.append(&mut writes);
                if next != goal && began.elapsed() * 3 < WINDOW_TIMEOUT && pages * 3 < WINDOW_PAGES
                {
                    progress.window.lengthen();
                }
            } else if !progress.window.shorten(to.duration_since(from)) {
                break;
            }
        }
        // Windows share the millisecond at which they meet.
        progress.writes.dedup();
        progress
    }

    /// Returns how many pages it took, or `None` if they were too many.
    async fn pages(
        &self,
        start: Timestamp,
        end: Timestamp,
        order: Order,
        writes: &mut Vec<AwsAuthWrite>,
    ) -> Result<Option<usize>, ActionError> {
        let request = self
            .client
            .filter_log_events()
            .log_group_name(format!("/aws/eks/{}/cluster", self.cluster.name))
            .log_stream_name_prefix("kube-apiserver-audit")
            .filter_pattern(WRITES_TO_AWS_AUTH)
            .start_time(start.max(EARLIEST_START).as_millisecond())
            // Left open at the present, since the control plane's clock may be ahead of ours.
            .set_end_time((end < self.now).then(|| end.as_millisecond()))
            .start_from_head(order == Order::OldestFirst);
        let mut pager = Pager::default();
        for count in 1..=WINDOW_PAGES {
            let send = || request.clone().set_next_token(pager.token()).send();
            let (page, next) = self.caller.call(ACTION, send, writes_in).await?;
            writes.extend(page);
            let has_more =
                pager.advance(next).map_err(|error| ActionError { action: ACTION, error })?;
            if !has_more || (order == Order::NewestFirst && !writes.is_empty()) {
                return Ok(Some(count));
            }
        }
        Ok(None)
    }
}

/// Why the log group cannot be searched as it is set up, if that is the cause.
pub(super) fn unsearchable(error: &ActionError) -> Option<Unread> {
    let answer = error.error.rejection()?;
    let message = answer.message.to_lowercase();
    if message.contains("log class") || message.contains("log group class") {
        let fix = "A group's class cannot be changed. Delete /aws/eks/CLUSTER/cluster and create \
                it in the Standard class, or give the auditor a network path to the cluster.";
        Some(Unread::new(
            Cause::Failed,
            format!("the log group's class is Infrequent Access, on which {ACTION} does not work"),
            fix,
        ))
    } else if message.contains("kms") || answer.kind() == RejectionKind::KmsKey {
        let fix = "Allow the member role kms:Decrypt on the log group's key, through CloudWatch \
                Logs, in both the key's policy and the role's.";
        Some(Unread::new(
            Cause::Denied,
            format!("the log group has a customer managed KMS key that {ACTION} could not use"),
            fix,
        ))
    } else {
        None
    }
}

pub(super) fn explain(error: ActionError) -> Unread {
    unsearchable(&error).unwrap_or_else(|| error.into())
}

fn writes_in(page: FilterLogEventsOutput) -> Result<Page<AwsAuthWrite>, CallError> {
    let lines = required(page.events)?.into_iter().filter_map(|event| event.message);
    Ok((lines.filter_map(|line| AwsAuthWrite::from_line(&line)).collect(), page.next_token))
}
