//! Finds the writes to cluster-wide roles and bindings in a cluster's audit log.

use aws_sdk_cloudwatchlogs::types::FilteredLogEvent;
use jiff::Timestamp;

use super::{ClusterLog, Line, Order, Progress, Window};
use crate::aws::call::CallError;
use crate::drift::changes::{RbacSearch, Span, before};
use crate::parse::log_event::{LATE_DELIVERY, RbacWrite};

impl Line for RbacWrite {
    const STREAM_PREFIX: &str = "kube-apiserver-audit";

    fn pattern() -> &'static str {
        concat!(
            r#"{ (($.objectRef.resource = "clusterrolebindings") || "#,
            r#"($.objectRef.resource = "clusterroles")) && "#,
            r#"(($.verb = "create") || ($.verb = "update") || ($.verb = "patch")) }"#,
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
    /// Returns the writes from the start of the span on. Returns `None` if the search did not
    /// finish, because a part of the writes could name the wrong author.
    pub(in crate::aws::collect) async fn rbac_writes(&self, span: Span) -> Option<RbacSearch> {
        let Progress { lines: writes, is_finished, .. } =
            self.search(span.from, self.now, Order::OldestFirst, Window(span.window)).await;
        is_finished.then(|| RbacSearch { complete_to: before(self.now, LATE_DELIVERY), writes })
    }
}
