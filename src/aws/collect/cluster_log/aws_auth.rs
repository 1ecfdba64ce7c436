//! Finds the writes to aws-auth in a cluster's audit log.

use aws_sdk_cloudwatchlogs::types::FilteredLogEvent;
use jiff::Timestamp;

use super::{ACTION, ClusterLog, Line, Order, Progress, Window};
use crate::aws::call::{ActionError, CallError};
use crate::drift::changes::{Search, Span, after, before};
use crate::model::CLOCK_SKEW;
use crate::parse::log_event::{AwsAuthWrite, LATE_DELIVERY, Write, WriteResult};

impl Line for AwsAuthWrite {
    const STREAM_PREFIX: &str = "kube-apiserver-audit";

    fn pattern() -> &'static str {
        concat!(
            r#"{ (($.objectRef.name = "aws-auth") || (($.verb = "deletecollection") && "#,
            r#"($.objectRef.namespace = "kube-system"))) && "#,
            r#"($.objectRef.resource = "configmaps") && "#,
            r#"($.verb != "get") && ($.verb != "list") && ($.verb != "watch") }"#,
        )
    }

    fn read(events: Vec<FilteredLogEvent>) -> Result<Vec<Self>, CallError> {
        Ok(events.iter().filter_map(|event| Self::from_line(event.message()?)).collect())
    }

    fn at(&self) -> Timestamp {
        self.at
    }
}

impl ClusterLog<'_> {
    /// Returns the writes in a span. The search begins at the start of the span, and goes as far as
    /// time allows.
    pub(in crate::aws::collect) async fn replay(
        &self,
        Span { from, to, window }: Span,
    ) -> (Search, Option<ActionError>) {
        // The control plane's clock may be ahead of the auditor's.
        let end = after(to, CLOCK_SKEW).min(self.now).max(to);
        let Progress::<AwsAuthWrite> { lines: mut writes, reached, window, error, .. } =
            self.search(from, end, Order::OldestFirst, Window(window)).await;
        // A tool may apply the same data every minute. Such writes leave the resource version
        // unchanged, so only the first is kept.
        writes.dedup_by(|later, earlier| {
            later.result != WriteResult::NotLogged && later.result == earlier.result
        });
        let complete_to = reached.min(before(self.now, LATE_DELIVERY));
        let writes = writes.into_iter().map(Write::from).collect();
        (Search { from, to: reached, complete_to, writes, window: window.0 }, error)
    }

    /// Returns the newest write from `start` on. That takes one query, unless the log is slow.
    pub(in crate::aws::collect) async fn newest(
        &self,
        start: Timestamp,
        window: Option<u32>,
    ) -> Result<Option<AwsAuthWrite>, ActionError> {
        match self.search(start, self.now, Order::NewestFirst, Window(window)).await {
            Progress { is_finished: true, mut lines, .. } => Ok(lines.pop()),
            Progress { error, .. } => {
                Err(error.unwrap_or(ActionError { action: ACTION, error: CallError::TimedOut }))
            }
        }
    }
}
