//! Works out the cluster's name, account and tags before and after the apply, which a policy's
//! `where` is matched against.

use super::ClusterPlan;
use crate::drift::declared::Body;
use crate::model::{Labels, Snapshot, Tags};

impl ClusterPlan<'_> {
    pub(crate) fn labels(&self, fleet: Option<&Snapshot>) -> [Labels; 2] {
        let arn = self.live.map(|live| &live.arn).or(self.hint.arn.as_ref());
        let untagged = match arn.zip(fleet) {
            Some((arn, fleet)) => Labels::of_arn(arn, fleet),
            None => Labels { arn: arn.cloned(), name: self.hint.name.clone(), ..Labels::default() },
        };
        let changes = || self.resources.iter().map(|resource| &resource.change);
        let seen = changes().find_map(|change| change.before().and_then(Body::tags));
        let live = self
            .live
            .and_then(|live| live.details.value())
            .map(|details| Tags::from(details.tags.clone()));
        let before = match (live, seen) {
            // The provider may be set to ignore some tags.
            (Some(mut live), Some(seen)) if self.plan_is_newer => {
                live.known.extend(seen.known.clone());
                Some(live)
            }
            (live, seen) => live.or_else(|| seen.cloned()),
        };
        let after = match changes().find_map(|change| change.written().and_then(Body::tags)) {
            Some(written) => {
                let mut known = before.clone().unwrap_or_default().known;
                known.retain(|key, _| !seen.is_some_and(|seen| seen.known.contains_key(key)));
                known.extend(written.known.clone());
                Some(Tags { known, has_more: written.has_more })
            }
            None => before.clone(),
        };
        [before, after].map(|tags| Labels { tags, ..untagged.clone() })
    }
}
