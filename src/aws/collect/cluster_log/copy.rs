//! Rebuilds a copy of aws-auth from the last write in the audit log.

use jiff::Timestamp;

use super::{ClusterLog, EARLIEST_START, Order, Progress, Window, explain};
use crate::drift::changes::{after, before};
use crate::model::{ConfigMap, Probe, Reading, Unread};
use crate::parse::log_event::{AwsAuthWrite, LATE_DELIVERY, WriteResult};

impl ClusterLog<'_> {
    /// Returns the best substitute for an aws-auth that could not be read. That is the last write
    /// in the log or, if the log has no newer write, the reading that was `known` before.
    pub(in crate::aws::collect) async fn copy(
        &self,
        created_at: Option<Timestamp>,
        known: Option<Reading<ConfigMap>>,
        probe: &mut Probe,
        unread: Unread,
    ) -> Reading<ConfigMap> {
        let known_at = known.as_ref().and_then(Reading::at);
        let resume = probe.log_searched_to.max(known_at).map(|time| before(time, LATE_DELIVERY));
        // The log group outlives a cluster, so older lines may be those of an earlier cluster with
        // the same name.
        let floor = resume.max(created_at).unwrap_or_default().max(EARLIEST_START);
        let write = self.last_write(floor, probe).await;
        probe.log_last_write = probe.log_last_write.max(write.as_ref().map(|write| write.at));
        let is_finished = probe.log_searched_to == Some(self.now);
        let (at, value, origin) = match (write, known) {
            (Some(write), _) if Some(write.at) > known_at => {
                let value = match write.result {
                    WriteResult::Held(config_map) => Some(config_map),
                    WriteResult::Deleted => None,
                    WriteResult::NotLogged => {
                        // The log does not show what this write stored. Later scans must find the
                        // write again, or they would trust the older copy that it replaced.
                        let clear_to = probe.log_searched_to.replace(write.at);
                        probe.log_clear =
                            clear_to.map(|to| (after(write.at, LATE_DELIVERY).min(to), to));
                        return Reading::Unread(unread);
                    }
                };
                (write.at, value, "the audit log".to_owned())
            }
            (_, Some(Reading::Copy { at, value, origin, .. })) => (at, value, origin),
            (_, Some(Reading::Read { at, value })) if is_finished => {
                (at, Some(value), "an earlier scan".to_owned())
            }
            _ => return Reading::Unread(unread),
        };
        Reading::Copy { at, value, origin, unread }
    }

    /// Searches back to `floor` for the newest write, and skips the span in which earlier scans
    /// found none. The parts before and after that span are searched at the same time, so that a
    /// slow newer part does not hold up the older one.
    async fn last_write(&self, floor: Timestamp, probe: &mut Probe) -> Option<AwsAuthWrite> {
        let search =
            |start, end| self.search(start, end, Order::NewestFirst, Window(probe.log_window));
        let (from, to) = probe.log_clear.unwrap_or((floor, floor));
        let (mut newer, mut older) = tokio::join!(
            Box::pin(search(before(to, LATE_DELIVERY).max(floor), self.now)),
            Box::pin(search(floor, from))
        );
        probe.log_window = [&newer, &older]
            .into_iter()
            .filter_map(|progress| progress.window.0)
            .filter(|seconds| Some(*seconds) != probe.log_window)
            .min()
            .or(probe.log_window);
        if let Some(error) = newer.error.take().or(older.error.take()) {
            probe.log_unread = Some(explain(error));
        }

        let Progress { is_finished, reached, .. } = newer;
        let write = newer.lines.pop();
        let clear_to = if is_finished { self.now } else { to };
        if write.is_none() && !older.is_finished {
            probe.log_clear = Some((older.reached, clear_to));
            return None;
        }
        if is_finished || probe.log_clear.is_some() {
            probe.log_searched_to = Some(clear_to);
        }
        probe.log_clear = (!is_finished && reached < self.now).then_some((reached, self.now));
        write.or(older.lines.pop())
    }
}
