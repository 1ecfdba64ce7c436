//! Gives a guardrail the stored timelines, and says which of them are missing.

use jiff::Timestamp;

use super::{Guardrail, Known};
use crate::drift::changes::Timeline;
use crate::model::Cluster;
use crate::model::text_safety::{count, some_of};

impl Guardrail {
    /// Returns the timelines of these clusters, and records what they leave unknown.
    pub(super) fn timelines<'a>(
        &mut self,
        clusters: &[&'a Cluster],
        known: Known<'a>,
    ) -> Vec<(&'a Cluster, &'a Timeline)> {
        if clusters.is_empty() {
            return Vec::new();
        }
        let Some(histories) = known.histories else {
            self.past.push("No history was read. Give --state to find out.".to_owned());
            return Vec::new();
        };
        let (mut read, mut missing, mut failures, mut cut) = (vec![], vec![], vec![], vec![]);
        for cluster in clusters {
            match histories.get(&cluster.arn) {
                None => missing.push(cluster.arn.short()),
                Some(Err(why)) => failures.push(why),
                Some(Ok(timeline)) => {
                    let lacks_revisions =
                        timeline.revisions.first().is_some_and(|oldest| oldest.number > 1);
                    if lacks_revisions || timeline.may_lack_events_after(Timestamp::MIN) {
                        cut.push(cluster.arn.short());
                    }
                    read.push((*cluster, timeline));
                }
            }
        }
        if !missing.is_empty() {
            self.unseen.push(format!(
                "The state has no history of {}. Check that --state is the one that scans use.",
                some_of(&missing)
            ));
        }
        if let Some(first) = failures.first() {
            let clusters = count(failures.len(), "cluster");
            self.unseen.push(format!("The history of {clusters} could not be read: {first}"));
        }
        if !cut.is_empty() {
            self.unseen.push(format!("Older history is no longer kept for {}.", some_of(&cut)));
        }
        self.is_incomplete |= read.len() < clusters.len();
        if read.is_empty() {
            self.past.push("No history could be read, so this is unknown.".to_owned());
        }
        read
    }
}
