//! `--snapshot`: a file, or the location of the stored reports.

use std::io::Write;

use crate::app::failure::Failure;
use crate::app::pipeline::{self, STORED_SNAPSHOT};
use crate::aws::storage::{Location, Storage};
use crate::model::Snapshot;
use crate::model::text_safety::printable;

pub(super) async fn read_snapshot(
    storage: &Storage,
    location: &Location,
) -> Result<Snapshot, Failure> {
    let file = latest(storage, location).await?;
    let snapshot = pipeline::read_snapshot(storage, &file).await.map_err(Failure::input)?;
    if file != *location {
        _ = writeln!(std::io::stderr(), "Using {}", printable(&file.to_string()));
    }
    Ok(snapshot)
}

async fn latest(storage: &Storage, location: &Location) -> Result<Location, Failure> {
    // Whoever names an object may have no right to list its bucket.
    if matches!(location, Location::S3 { key, .. } if key.to_lowercase().ends_with(".json")) {
        return Ok(location.clone());
    }
    let ending = format!("Z-{STORED_SNAPSHOT}");
    let files = storage.expand(location, |name| name.ends_with(&ending)).await;
    // The name begins with the time of the scan.
    let name = |file: &Location| file.to_string().rsplit(['/', '\\']).next().map(str::to_owned);
    files.map_err(Failure::input)?.into_iter().max_by_key(name).ok_or_else(|| {
        Failure::input(format!(
            "{location} holds no stored snapshot; give the `--reports` location of a scan, or a \
             file written by `scan --save-snapshot`"
        ))
    })
}
