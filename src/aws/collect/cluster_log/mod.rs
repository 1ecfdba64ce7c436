//! Searches a cluster's control plane log group, which holds the audit and authenticator logs.

mod aws_auth;
mod copy;
mod rbac;
mod sessions;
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
/// This is 2024-01-01. `FilterLogEvents` refuses to search newest first from an earlier start.
const EARLIEST_START: Timestamp = Timestamp::constant(1_704_067_200, 0);
/// All the queries of one [`ClusterLog`] must finish within this time.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(30);
/// A window that takes more time or more pages than this is searched again in shorter windows.
const WINDOW_TIMEOUT: Duration = Duration::from_secs(12);
const WINDOW_PAGES: usize = 20;

pub(super) struct ClusterLog<'a> {
    cluster: &'a ClusterArn,
    client: aws_sdk_cloudwatchlogs::Client,
    caller: Caller,
    /// No search goes past this time, unless the control plane's clock is ahead.
    now: Timestamp,
}

/// A kind of log line that a search looks for.
trait Line: Sized + PartialEq {
    const STREAM_PREFIX: &str;

    fn pattern() -> &'static str;

    /// Parses one page of events into the lines that are worth keeping.
    fn read(events: Vec<FilteredLogEvent>) -> Result<Vec<Self>, CallError>;

    fn at(&self) -> Timestamp;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    /// Searches the whole span from its start.
    OldestFirst,
    /// Searches from the end of the span, and stops at the first line that it finds.
    NewestFirst,
    /// Searches the newest window first, and reads every line of each window.
    Backward,
}

/// How far a search of a span got.
struct Progress<T> {
    /// The lines found. Those of one window are ordered oldest first.
    lines: Vec<T>,
    /// Everything between the search's starting point and this time has been searched.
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

    /// Searches a span of the log. A page does not say how far in time the query got, so a log that
    /// is too slow for one query is searched in windows. Their length adapts to the log's speed.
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
            let from = next.min(progress.reached);
            let to = next.max(progress.reached);
            let mut lines = Vec::new();
            let began = Instant::now();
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
        // Neighbouring windows share the millisecond at which they meet, so a line can appear
        // twice.
        progress.lines.dedup();
        progress
    }

    fn request(&self, stream_prefix: &str, start: Timestamp) -> FilterLogEventsFluentBuilder {
        (self.client.filter_log_events())
            .log_group_name(format!("/aws/eks/{}/cluster", self.cluster.name))
            .log_stream_name_prefix(stream_prefix)
            .start_time(start.max(EARLIEST_START).as_millisecond())
    }

    /// Reads one window into `lines`. Returns the number of pages, or `None` if there were too
    /// many.
    async fn pages<T: Line>(
        &self,
        start: Timestamp,
        end: Timestamp,
        order: Order,
        lines: &mut Vec<T>,
    ) -> Result<Option<usize>, ActionError> {
        let request = (self.request(T::STREAM_PREFIX, start).filter_pattern(T::pattern()))
            // A window that ends now gets no end time, because the control plane's clock may be
            // ahead of the auditor's.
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

/// Explains the error if the log group's own settings prevent every search.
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
