//! The times of the scans that found a cluster unchanged.
//!
//! Such a scan still moves the times in the cluster's state, which order overlapping scans and say
//! where to go on in the logs. They are kept for the whole fleet in one object, as a patch of each
//! stored state. A state with its patch applied is, byte for byte, what the scan would have written.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::{ClusterArn, Version};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FleetTimes {
    schema_version: Version<1>,
    clusters: BTreeMap<ClusterArn, TimePatch>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TimePatch {
    /// A digest of the stored state. The patch applies to no other.
    base: String,
    /// Each new time, with its positions among the pieces between the quotation marks of that state.
    times: Box<[(Timestamp, Box<[u32]>)]>,
}

/// What one run would do to a cluster's patch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PatchUpdate {
    pub cluster: ClusterArn,
    /// The [`TimePatch::id`] of the patch that the run started from.
    pub replaces: Option<String>,
    /// `None` if the run wrote the state itself.
    pub patch: Option<TimePatch>,
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

fn pieces(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    json.split(|byte| *byte == b'"')
}

/// Only a time that prints as it is written.
fn time(piece: &[u8]) -> Option<Timestamp> {
    let text = str::from_utf8(piece).ok()?;
    text.parse().ok().filter(|time: &Timestamp| time.to_string() == text)
}

impl TimePatch {
    /// `None` if the two differ in more than times.
    pub(crate) fn between(stored: &[u8], new: &[u8]) -> Option<Self> {
        let (mut before, mut times) = (pieces(stored), BTreeMap::<_, Vec<_>>::new());
        for (position, piece) in (0..).zip(pieces(new)) {
            let old = before.next()?;
            if old != piece {
                times.entry(time(old).and(time(piece))?).or_default().push(position);
            }
        }
        let times = times.into_iter().map(|(time, positions)| (time, positions.into())).collect();
        before.next().is_none().then(|| Self { base: digest(stored), times })
    }

    /// `None` if the state has been written since the patch was made.
    pub(crate) fn apply(&self, stored: &[u8]) -> Option<Vec<u8>> {
        if self.base != digest(stored) {
            return None;
        }
        let times = self.times.iter().flat_map(|(time, all)| all.iter().map(move |at| (*at, time)));
        let (mut patched, times) =
            (Vec::with_capacity(stored.len()), times.collect::<BTreeMap<_, _>>());
        for (position, piece) in (0..).zip(pieces(stored)) {
            match times.get(&position) {
                Some(new) if time(piece).is_some() => patched.extend(new.to_string().bytes()),
                _ => patched.extend(piece),
            }
            patched.push(b'"');
        }
        patched.pop();
        Some(patched)
    }

    pub(crate) fn id(&self) -> String {
        digest(&serde_json::to_vec(self).unwrap_or_default())
    }
}

impl FleetTimes {
    pub(crate) fn of(&self, cluster: &ClusterArn) -> Option<&TimePatch> {
        self.clusters.get(cluster)
    }

    /// False, and nothing changes, if another run has replaced the patch in the meantime.
    pub(crate) fn update(&mut self, update: &PatchUpdate) -> bool {
        let PatchUpdate { cluster, replaces, patch } = update;
        let found = self.of(cluster);
        if found == patch.as_ref() {
            return true;
        }
        if found.map(TimePatch::id) != *replaces {
            return false;
        }
        match patch {
            Some(patch) => self.clusters.insert(cluster.clone(), patch.clone()),
            None => self.clusters.remove(cluster),
        };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = r#"{"a":"2026-01-01T00:00:00Z","b":["x","2026-01-01T00:00:00Z"],"n":1}"#;

    fn patch_to(new: &str) -> Option<TimePatch> {
        TimePatch::between(STORED.as_bytes(), new.as_bytes())
    }

    fn later(day: u8) -> String {
        STORED.replacen("01T00:00:00Z", &format!("0{day}T00:00:00.25Z"), 1)
    }

    #[test]
    fn a_patch_gives_the_new_state_from_the_stored_one_and_from_no_other() {
        let patch = patch_to(&later(2)).unwrap();
        assert_eq!(patch.apply(STORED.as_bytes()), Some(later(2).into_bytes()));
        assert_eq!(patch.apply(later(3).as_bytes()), None);
    }

    #[test]
    fn nothing_but_a_time_can_be_patched() {
        for (old, new) in [
            (r#""x""#, r#""y""#),
            (r#""x""#, r#""2026-01-02T00:00:00Z""#),
            (r#""a":"2026-01-01T00:00:00Z""#, r#""a":null"#),
            ("00Z", "00+00:00"),
            (":1}", ":2}"),
            (":1}", r#":1,"m":1}"#),
            (r#","n":1}"#, ","),
        ] {
            assert_eq!(patch_to(&STORED.replace(old, new)), None, "{new}");
        }
        let times = [(Timestamp::UNIX_EPOCH, [1, 900].into())].into();
        let forged = TimePatch { times, ..patch_to(STORED).unwrap() };
        assert_eq!(forged.apply(STORED.as_bytes()), Some(STORED.into()));
    }

    #[test]
    fn of_two_runs_that_start_from_one_patch_the_second_is_refused() {
        let cluster: ClusterArn = "arn:aws:eks:us-east-1:111111111111:cluster/a".parse().unwrap();
        let update = |replaces: Option<TimePatch>, patch| PatchUpdate {
            cluster: cluster.clone(),
            replaces: replaces.as_ref().map(TimePatch::id),
            patch,
        };
        let [first, second] = [2, 3].map(|day| patch_to(&later(day)));
        let mut times = FleetTimes::default();
        assert!(times.update(&update(None, first.clone())));
        assert!(times.update(&update(None, first.clone())), "a retry is no conflict");
        assert!(!times.update(&update(None, second.clone())));
        assert!(!times.update(&update(second, None)));
        assert_eq!(times.of(&cluster), first.as_ref());
        assert!(times.update(&update(first, None)));
        assert_eq!(times, FleetTimes::default());
    }
}
