//! Searching a cluster's control-plane log group, whose streams hold the audit and authenticator logs.

mod aws_auth;
mod copy;
mod sign_ins;
mod window;

use std::time::Duration;

use aws_sdk_cloudwatchlogs::operation::filter_log_events::builders::FilterLogEventsFluentBuilder;
use aws_sdk_cloudwatchlogs::types::FilteredLogEvent;
use jiff::Timestamp;
use tokio::time::{Instant, timeout};

use self::window::Window;
use super::session::{Api, Session};
use crate::aws::call::{ActionError, CallError, Caller, Pager, RejectionKind, required};
use crate::model::{Cause, ClusterArn, Unread};

const ACTION: &str = "logs:FilterLogEvents";
/// 2024-01-01. `FilterLogEvents` refuses to go newest first from an earlier start.
const EARLIEST_START: Timestamp = Timestamp::constant(1_704_067_200, 0);
/// For all that one scan asks of one log.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(30);
/// A time window that takes longer than these is searched in shorter windows.
const WINDOW_TIMEOUT: Duration = Duration::from_secs(12);
const WINDOW_PAGES: usize = 20;

pub(super) struct ClusterLog<'a> {
    cluster: &'a ClusterArn,
    client: aws_sdk_cloudwatchlogs::Client,
    caller: Caller,
    /// Where every search ends.
    now: Timestamp,
}

/// What one kind of search looks for.
trait Line: Sized + PartialEq {
    const STREAM_PREFIX: &str;

    fn pattern() -> &'static str;

    /// What is kept of one page.
    fn read(events: Vec<FilteredLogEvent>) -> Result<Vec<Self>, CallError>;

    fn at(&self) -> Timestamp;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    OldestFirst,
    /// Stops at the first line.
    NewestFirst,
    /// The newest window first, and all of each.
    Backward,
}

/// How far a search of a span got.
struct Progress<T> {
    /// Oldest first within each window.
    lines: Vec<T>,
    /// All between this and the end at which it started has been searched.
    reached: Timestamp,
    is_finished: bool,
    window: Window,
    error: Option<ActionError>,
}

impl<'a> ClusterLog<'a> {
    pub(super) fn new(session: &Session, cluster: &'a ClusterArn) -> Self {
        let client = aws_sdk_cloudwatchlogs::Client::new(&session.sdk_in(&cluster.region));
        let mut caller = session.rate_limited(Api::Logs, &cluster.region);
        caller.retry = caller.retry.at_most(SEARCH_TIMEOUT);
        Self { cluster, client, caller, now: Timestamp::now() }
    }

    /// Pages do not say how far they got, so a log that is too slow for one query is searched in
    /// windows, whose length adapts to it.
    async fn search<T: Line>(
        &self,
        start: Timestamp,
        end: Timestamp,
        order: Order,
        window: Window,
    ) -> Progress<T> {
        let (reached, goal) = if order == Order::OldestFirst { (start, end) } else { (end, start) };
        let mut progress =
            Progress { lines: Vec::new(), reached, is_finished: start >= end, window, error: None };
        while !progress.is_finished && !self.caller.retry.is_expired() {
            let next = progress.window.step(progress.reached, goal);
            let (from, to) = (next.min(progress.reached), next.max(progress.reached));
            let (mut lines, began) = (Vec::new(), Instant::now());
            let pages = match timeout(WINDOW_TIMEOUT, self.pages(from, to, order, &mut lines)).await
            {
                Ok(Err(error)) if error.error == CallError::OutOfTime => break,
                Ok(Err(error)) if error.error != CallError::TimedOut => {
                    progress.error = Some(error);
                    break;
                }
                Ok(Ok(pages)) => pages,
                Ok(Err(_)) | Err(_) => None,
            };
            lines.sort_by_key(T::at);
            if let Some(pages) = pages {
                progress.is_finished =
                    next == goal || (order == Order::NewestFirst && !lines.is_empty());
                progress.reached = next;
                progress.lines.append(&mut lines);
                if next != goal && began.elapsed() * 3 < WINDOW_TIMEOUT && pages * 3 < WINDOW_PAGES
                {
                    progress.window.lengthen();
                }
            } else if !progress.window.shorten(to.duration_since(from)) {
                break;
            }
        }
        // Windows share the millisecond at which they meet.
        progress.lines.dedup();
        progress
    }

    fn request(&self, stream_prefix: &str, start: Timestamp) -> FilterLogEventsFluentBuilder {
        (self.client.filter_log_events())
            .log_group_name(format!("/aws/eks/{}/cluster", self.cluster.name))
            .log_stream_name_prefix(stream_prefix)
            .start_time(start.max(EARLIEST_START).as_millisecond())
    }

    /// Returns how many pages it took, or `None` if they were too many.
    async fn pages<T: Line>(
        &self,
        start: Timestamp,
        end: Timestamp,
        order: Order,
        lines: &mut Vec<T>,
    ) -> Result<Option<usize>, ActionError> {
        let request = (self.request(T::STREAM_PREFIX, start).filter_pattern(T::pattern()))
            // Left open at the present, since the control plane's clock may be ahead of ours.
            .set_end_time((end < self.now).then(|| end.as_millisecond()))
            .start_from_head(order != Order::NewestFirst);
        let mut pager = Pager::default();
        for count in 1..=WINDOW_PAGES {
            let send = || request.clone().set_next_token(pager.token()).send();
            let read = self
                .caller
                .call(ACTION, send, |page| Ok((T::read(required(page.events)?)?, page.next_token)));
            let (page, next) = read.await?;
            lines.extend(page);
            let has_more =
                pager.advance(next).map_err(|error| ActionError { action: ACTION, error })?;
            if !has_more || (order == Order::NewestFirst && !lines.is_empty()) {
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
