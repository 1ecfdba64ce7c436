//! Reads and writes snapshot files.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use crate::app::failure::Failure;
use crate::aws::storage::{Location, Storage, StorageError};
use crate::model::{Reading, Snapshot, from_versioned_json};
use crate::parse::text;
use crate::state::upgrade;

pub(crate) const MAX_BYTES: u64 = 1 << 30;
/// Among the stored reports, a snapshot's name is the time of its scan followed by this.
pub(crate) const STORED_NAME: &str = "snapshot.json";

/// Finds the latest snapshot of the whole fleet among the files of a `reports` location.
pub(crate) fn latest(files: &[Location]) -> Option<&Location> {
    let ending = format!("Z-{STORED_NAME}");
    // A stored file's name begins with the time of its scan, so the greatest name is the latest.
    files.iter().filter(|file| name(file).ends_with(&ending)).max_by_key(|file| name(file))
}

/// The last part of a file's path.
pub(crate) fn name(file: &Location) -> String {
    file.to_string().rsplit(['/', '\\']).next().unwrap_or_default().to_owned()
}

pub(crate) async fn read(storage: &Storage, location: &Location) -> Result<Snapshot, StorageError> {
    parse(location, &storage.require(location, MAX_BYTES).await?.bytes)
}

pub(crate) fn parse(location: &Location, bytes: &[u8]) -> Result<Snapshot, StorageError> {
    let fix = "Give a file written by `scan --save-snapshot`.";
    let text = text::decode_without_nul(bytes);
    let text = text.map_err(|error| StorageError::unusable(location, &error, fix))?;
    let mut snapshot: Snapshot = from_versioned_json(text.as_bytes())
        .map_err(|error| StorageError::unusable(location, &error, fix))?;
    upgrade::snapshot(&mut snapshot);
    snapshot.clusters.sort_by(|a, b| a.arn.cmp(&b.arn));
    share_bindings(&mut snapshot);
    Ok(snapshot)
}

/// Most clusters have the same RBAC bindings, and JSON repeats them. This keeps one copy of each.
fn share_bindings(snapshot: &mut Snapshot) {
    let mut shared = HashSet::new();
    for cluster in &mut snapshot.clusters {
        let Reading::Read { value: rbac, .. } = &mut cluster.rbac else { continue };
        for binding in &mut rbac.bindings {
            match shared.get(binding) {
                Some(known) => *binding = Arc::clone(known),
                None => _ = shared.insert(Arc::clone(binding)),
            }
        }
    }
}

/// Reads the snapshots in a file, folder or prefix. Stored reports beside them are skipped.
pub(crate) async fn read_all(
    storage: &Storage,
    location: &Location,
) -> Vec<Result<Snapshot, StorageError>> {
    let is_snapshot = |name: &str| {
        Path::new(name).extension().is_some_and(|ending| ending == "json")
            && !name.ends_with("report.json")
    };
    let files = match storage.expand(location, is_snapshot).await {
        Ok(files) => files,
        Err(error) => return vec![Err(error)],
    };
    let mut snapshots = Vec::new();
    for file in &files {
        snapshots.push(read(storage, file).await);
    }
    snapshots
}

pub(crate) async fn save(
    storage: &Storage,
    location: &Location,
    snapshot: &Snapshot,
) -> Result<(), Failure> {
    let written = storage.write(location, |out| Ok(serde_json::to_writer(out, snapshot)?)).await;
    written.map_err(Failure::storage)
}
