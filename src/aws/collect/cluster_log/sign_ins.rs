//! Finds each caller's last sign-in in the authenticator log. The search goes forward from where
//! it stopped: once a day, or at every scan if there are emergency roles. It also goes backward
//! through the review period, over as many scans as that takes.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use aws_sdk_cloudwatchlogs::types::FilteredLogEvent;
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use super::{
    ACTION, ClusterLog, EARLIEST_START, Line, Order, Progress, WINDOW_PAGES, Window, explain,
    sessions,
};
use crate::access::Existence;
use crate::aws::call::{ActionError, CallError, Pager, RetryPolicy, required};
use crate::aws::collect::collector::Collector;
use crate::drift::changes::{after, before};
use crate::model::{
    CLOCK_SKEW, Cause, Cluster, ClusterArn, LastSignIn, Reading, SignInLog, UNSEARCHED_USERNAMES,
    Unread, is_in_future,
};
use crate::parse::log_event::{AuthenticatorLine, LATE_DELIVERY};
use crate::state::config::EmergencyRoles;

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// A searched span is checked at this interval for whether it has any lines at all. Nodes and EKS
/// itself sign in every few minutes, so a day without a line means that the log was off or has
/// expired.
const CHECK_EVERY: SignedDuration = SignedDuration::from_hours(7 * 24);
/// No cluster's search starts later than this long after the first cluster's.
const FLEET_BUDGET: Duration = Duration::from_mins(2);
/// Without `unused_after`, a first search covers this long, and a search catches up at most
/// [`LONGEST_PAUSE`].
const FIRST_SPAN: SignedDuration = SignedDuration::from_hours(1);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(30 * 24);
const CLUSTERS_AT_ONCE: usize = 128;

/// A caller's last sign-in on one page, or a line that could not be read.
#[derive(PartialEq)]
struct SignInLine {
    at: Timestamp,
    sign_in: Option<LastSignIn>,
}

impl Line for SignInLine {
    const STREAM_PREFIX: &str = sessions::STREAM_PREFIX;

    fn pattern() -> &'static str {
        static PATTERN: LazyLock<String> = LazyLock::new(|| {
            let others = UNSEARCHED_USERNAMES.map(|prefix| format!(r#" -"username=\"{prefix}""#));
            format!(r#""access granted"{}"#, others.concat())
        });
        &PATTERN
    }

    fn read(events: Vec<FilteredLogEvent>) -> Result<Vec<Self>, CallError> {
        let mut callers = BTreeMap::new();
        let mut unreadable = None;
        for event in events {
            let at = time_of(&event)?;
            match AuthenticatorLine::parse(required(event.message())?) {
                AuthenticatorLine::Granted { caller, username, groups } => {
                    LastSignIn::new(caller, at, &username, &groups).add_to(&mut callers);
                }
                AuthenticatorLine::Unreadable => unreadable = unreadable.max(Some(at)),
                AuthenticatorLine::Other => {}
            }
        }
        let read = callers.into_values().map(|last| Self { at: last.at, sign_in: Some(last) });
        Ok(read.chain(unreadable.map(|at| Self { at, sign_in: None })).collect())
    }

    fn at(&self) -> Timestamp {
        self.at
    }
}

fn time_of(event: &FilteredLogEvent) -> Result<Timestamp, CallError> {
    required(event.timestamp.and_then(|at| Timestamp::from_millisecond(at).ok()))
}

/// The search of one cluster's log: what is known so far, and the span that is wanted.
struct Task<'a> {
    cluster: &'a mut Cluster,
    log: SignInLog,
    /// The time at which the scan began to read the cluster. The mappings that it read cannot
    /// explain a later sign-in.
    end: Timestamp,
    /// The search goes back no further than this. The log group outlives a cluster, so older lines
    /// may belong to an earlier cluster with the same name.
    floor: Timestamp,
}

impl Task<'_> {
    /// Whether to search forward. A new log is due at once. `log.to` lags behind the scan that set
    /// it, so a daily scan finds the log due every day.
    fn is_due(&self) -> bool {
        self.log.from == self.log.to || self.end.duration_since(self.log.to) >= DAY
    }

    /// Returns how far back the search has to go.
    fn goal(&self) -> Timestamp {
        before(self.log.to, self.log.unused_after.unwrap_or(FIRST_SPAN)).max(self.floor)
    }

    fn is_finished(&self) -> bool {
        !self.is_due() && self.log.from <= self.goal()
    }

    /// Stores the result in the cluster. `error` is what stopped this scan's search.
    fn finish(self, error: Option<Unread>) {
        let SignInLog { from, to, unreadable_at, .. } = self.log;
        let unfinished = (!self.is_finished()).then(|| {
            let cause =
                format!("the authenticator log has been searched only from {from:.0} to {to:.0}");
            Unread::new(Cause::Stale, cause, "With `state`, the next scans go on from there.")
        });
        let unreadable = unreadable_at.filter(|at| *at > self.goal()).map(|at| {
            let cause = format!("the authenticator's line of {at:.0} is in an unknown format");
            Unread::new(
                Cause::Failed,
                cause,
                "Upgrade eks-access-auditor. If this is the latest release, report the line.",
            )
        });
        self.cluster.sign_ins = Some(match error.or(unfinished).or(unreadable) {
            None => Reading::Read { at: to, value: self.log },
            Some(unread) if from == to => Reading::Unread(unread),
            Some(unread) => Reading::Copy {
                at: to,
                value: Some(self.log),
                origin: "the searches so far".to_owned(),
                unread,
            },
        });
    }
}

impl Collector {
    /// Adds the sign-ins to each cluster. This runs after the scan, so that it delays nothing
    /// essential. `stored` holds what earlier scans found. A rescan uses only that, and searches no
    /// log.
    pub(crate) async fn read_sign_ins(
        &self,
        clusters: &mut [Cluster],
        mut stored: BTreeMap<ClusterArn, SignInLog>,
        emergency_roles: &EmergencyRoles,
        is_rescan: bool,
        deadline: Option<Instant>,
    ) {
        let unused_after = self.scope.unused_after;
        if unused_after.is_none() && emergency_roles.is_empty() {
            return;
        }
        let mut tasks = Vec::new();
        for cluster in clusters {
            let Reading::Read { at: end, value: details } = &cluster.details else { continue };
            if !details.authenticator_logging {
                cluster.sign_ins = Some(Reading::Absent { at: *end });
                continue;
            }
            let end = *end;
            let floor = details.created_at.unwrap_or_default().max(EARLIEST_START);
            let new = SignInLog::starting_at(before(end, LATE_DELIVERY), unused_after);
            // After a long pause, starting again leaves less to search than catching up does.
            let is_usable = |log: &SignInLog| {
                log.to >= before(new.to, unused_after.unwrap_or(LONGEST_PAUSE)).max(floor)
                    && !is_in_future(log.to, end)
            };
            let known = stored.remove(&cluster.arn).filter(is_usable);
            if known.is_some() || !is_rescan {
                tasks.push(Task {
                    cluster,
                    log: SignInLog { unused_after, ..known.unwrap_or(new) },
                    end,
                    floor,
                });
            }
        }
        tasks.sort_by_key(|task| {
            (!task.is_due(), std::cmp::Reverse(task.log.from.max(task.goal())), task.log.to)
        });
        let retry = self.sessions.retry_until(deadline);
        let budget = retry.at_most(FLEET_BUDGET);
        let search = async |mut task: Task<'_>| {
            let is_needless = task.is_finished() && emergency_roles.is_empty();
            let is_skipped = is_rescan || is_needless || budget.is_expired();
            let error = if is_skipped {
                None
            } else {
                Box::pin(self.search_sign_ins(&mut task, emergency_roles, retry)).await.err()
            };
            task.finish(error);
        };
        stream::iter(tasks).for_each_concurrent(CLUSTERS_AT_ONCE, search).await;
    }

    /// Extends the searched span forward and then backward. A span counts only after it has also
    /// been checked for days without lines.
    async fn search_sign_ins(
        &self,
        task: &mut Task<'_>,
        emergency_roles: &EmergencyRoles,
        retry: RetryPolicy,
    ) -> Result<(), Unread> {
        let arn = task.cluster.arn.clone();
        let session = self.sessions.enter(arn.account, retry).await?;
        // Each `ClusterLog` has its own time limit, so a slow search still leaves time for the
        // check.
        let source = ClusterLog::new(&session, &arn);
        let checker = || ClusterLog::new(&session, &arn);
        if task.is_due() || !emergency_roles.is_empty() {
            let earlier = task.log.clone();
            let start = task.log.to;
            let progress = source
                .search(
                    start.max(task.floor),
                    task.end,
                    Order::OldestFirst,
                    Window(task.log.window),
                )
                .await;
            let (reached, error) = record(progress, &mut task.log);
            let is_watched = |last: &&mut LastSignIn| {
                let used = earlier.last_use(&last.caller, &Existence::Unknown, &last.username);
                used.at() < Some(last.at)
                    && (emergency_roles.may_have(&last.caller) || earlier.is_unused(used))
            };
            for last in task.log.callers.values_mut().filter(is_watched) {
                // If this fails, the alert names the username instead.
                last.sessions = checker()
                    .sessions(&last.caller, before(start, CLOCK_SKEW))
                    .await
                    .unwrap_or_default();
            }
            let to = reached.min(before(task.end, LATE_DELIVERY));
            let resumed = checker().end_of_silence(start, to).await.map_err(explain)?;
            task.log.to = to.max(start);
            task.log.logged_since = resumed.unwrap_or(task.log.logged_since);
            error?;
        }
        let goal = task.goal();
        let end = task.log.from;
        if goal < end {
            let progress = source.search(goal, end, Order::Backward, Window(task.log.window)).await;
            let (reached, error) = record(progress, &mut task.log);
            if task.log.logged_since == end {
                let resumed = checker().end_of_silence(reached, end).await.map_err(explain)?;
                task.log.logged_since = resumed.unwrap_or(reached);
            }
            task.log.from = reached;
            error?;
        }
        task.log.expire();
        Ok(())
    }

    /// Checks for `doctor` that the authenticator log is on and can be searched.
    pub(in crate::aws::collect) async fn check_sign_ins(
        &self,
        cluster: &Cluster,
    ) -> Result<(), Unread> {
        if !cluster.details.value().is_some_and(|details| details.authenticator_logging) {
            let fix = "Add `authenticator` to the cluster's control-plane log types.";
            return Err(Unread::new(
                Cause::Skipped,
                "the authenticator log is off, so last use is unknown",
                fix,
            ));
        }
        let session =
            self.sessions.enter(cluster.arn.account, self.sessions.retry_until(None)).await?;
        let log = ClusterLog::new(&session, &cluster.arn);
        log.first_line(before(log.now, DAY)).await.map(drop).map_err(explain)
    }
}

/// Adds the lines that a search found to `log`. Returns how far the search got, and what stopped
/// it.
fn record(progress: Progress<SignInLine>, log: &mut SignInLog) -> (Timestamp, Result<(), Unread>) {
    for SignInLine { at, sign_in } in progress.lines {
        match sign_in {
            Some(sign_in) => sign_in.add_to(&mut log.callers),
            None => log.unreadable_at = log.unreadable_at.max(Some(at)),
        }
    }
    log.window = progress.window.0;
    (progress.reached, progress.error.map(explain).map_or(Ok(()), Err))
}

impl ClusterLog<'_> {
    /// Samples a span for silences of a day or more, and returns when the last one found ended.
    async fn end_of_silence(
        &self,
        mut from: Timestamp,
        to: Timestamp,
    ) -> Result<Option<Timestamp>, ActionError> {
        let mut ended = None;
        while from < to {
            let resumed = self.first_line(from).await?.unwrap_or(self.now);
            if resumed.duration_since(from) >= DAY {
                ended = Some(resumed);
            }
            from = after(resumed, CHECK_EVERY);
        }
        Ok(ended)
    }

    async fn first_line(&self, from: Timestamp) -> Result<Option<Timestamp>, ActionError> {
        let request = self.request(SignInLine::STREAM_PREFIX, from).start_from_head(true).limit(1);
        let mut pager = Pager::default();
        for _ in 0..WINDOW_PAGES {
            let send = || request.clone().set_next_token(pager.token()).send();
            let read = self.caller.call(ACTION, send, |page| {
                Ok((required(page.events)?.first().map(time_of).transpose()?, page.next_token))
            });
            let (first, next) = read.await?;
            if first.is_some()
                || !pager.advance(next).map_err(|error| ActionError { action: ACTION, error })?
            {
                return Ok(first);
            }
        }
        Err(ActionError { action: ACTION, error: CallError::TimedOut })
    }
}
