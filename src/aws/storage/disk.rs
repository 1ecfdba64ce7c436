//! Reads and writes files on disk.
//!
//! A write fills a temporary file and then renames it, so a killed process leaves either the old
//! file or the new one.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::location::Location;
use super::object::{Expected, Object, Written, too_large};
use crate::model::{Cause, Unread};

/// The prefix of a temporary file that is written without a lock.
pub(super) const PREFIX: &str = ".eks-access-auditor.tmp";
/// The prefix of a temporary file that [`write_if`] writes while it holds the folder's lock.
const LOCKED_PREFIX: &str = ".tmp";
const RANDOM_CHARACTERS: usize = 6;

impl From<io::Error> for Unread {
    fn from(error: io::Error) -> Self {
        let (kind, fix) = match error.kind() {
            ErrorKind::PermissionDenied => (Cause::Denied, "Check its permissions."),
            ErrorKind::OutOfMemory => (Cause::Failed, "Allow the process more memory."),
            ErrorKind::StorageFull => (Cause::Failed, "Free some space."),
            _ => (Cause::Failed, "Check the path."),
        };
        Self::new(kind, error.to_string(), fix)
    }
}

/// Reads at most `limit` bytes, and fails if there are more. Reserves `expected` bytes first,
/// because a buffer that grows as it fills can take twice the memory that it needs.
pub(super) fn read_to_limit(
    stream: impl Read,
    expected: u64,
    limit: u64,
) -> Result<Vec<u8>, Unread> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(expected.try_into().unwrap_or_default()).map_err(io::Error::from)?;
    stream.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

pub(super) fn read(path: &Path, limit: u64) -> Result<Option<Object>, Unread> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let metadata = file.metadata()?;
    if metadata.len() > limit {
        return Err(too_large(limit));
    }
    let modified = metadata.modified().ok().and_then(|time| time.try_into().ok());
    Ok(Some(Object { bytes: read_to_limit(file, metadata.len(), limit)?, modified, etag: None }))
}

pub(super) fn list(folder: &Path) -> Result<Vec<Location>, Unread> {
    if !folder.try_exists()? {
        return Ok(Vec::new());
    }
    let walk = walkdir::WalkDir::new(folder).follow_links(true).min_depth(1).into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| !is_hidden(entry.file_name())) {
        let entry = entry.map_err(io::Error::from)?;
        if entry.file_type().is_file() {
            files.push(Location::Local(entry.into_path()));
        }
    }
    Ok(files)
}

/// Ignores errors, because editors and other tools leave broken links under hidden names.
pub(super) fn list_hidden(folder: &Path, is_skipped: fn(&str) -> bool) -> Vec<Location> {
    let walk = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| !entry.file_name().to_str().is_some_and(is_skipped));
    let hidden = entries.flatten().filter(|entry| {
        entry.file_type().is_file() && entry.path().iter().rev().take(entry.depth()).any(is_hidden)
    });
    hidden.map(|entry| Location::Local(entry.into_path())).collect()
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

pub(super) fn write_if(path: &Path, expected: &Expected, bytes: &[u8]) -> Result<Written, Unread> {
    // The system releases the lock if the process dies.
    let lock = File::create(folder_of(path)?.join(".lock"))?;
    lock.lock()?;
    let unchanged = match read(path, u64::MAX)? {
        Some(found) => expected.holds(&found.bytes),
        None => matches!(expected, Expected::Nothing),
    };
    if !unchanged {
        return Ok(Written::Conflict);
    }
    // Every writer in this folder holds the lock, so any temporary file with this prefix was left
    // by a run that was killed.
    remove_leftovers(folder_of(path)?, LOCKED_PREFIX, Duration::ZERO);
    replace(path, LOCKED_PREFIX, |out| out.write_all(bytes)).map(|()| Written::Done)
}

pub(super) fn delete(path: &Path) -> Result<(), Unread> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

/// Removes the temporary files that are at least `least_age` old. Errors are ignored, because a
/// leftover file does no harm and the next write tries again.
fn remove_leftovers(folder: &Path, prefix: &str, least_age: Duration) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(prefix));
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if random.is_some_and(|random| random.len() == RANDOM_CHARACTERS)
            && age().unwrap_or_default() >= least_age
        {
            _ = fs::remove_file(entry.path());
        }
    }
}

pub(super) fn write(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Unread> {
    replace(path, PREFIX, fill)
}

fn replace(
    path: &Path,
    prefix: &str,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Unread> {
    // A rename would replace a link, a pipe or a device such as /dev/stdout with a plain file.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Ok(buffered(File::create(path)?, fill)?);
    }
    let file = stage(folder_of(path)?, prefix, fill)?;
    file.as_file().sync_all()?;
    file.persist(path).map_err(|failed| failed.error)?;
    Ok(())
}

/// Fills a temporary file in `folder`. The file is deleted when it is dropped.
pub(super) fn stage(
    folder: &Path,
    prefix: &str,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<NamedTempFile, Unread> {
    remove_leftovers(folder, PREFIX, Duration::from_hours(1));
    // Create the file ourselves, so that its permissions follow the umask. `tempfile` would use
    // 0600.
    let file = tempfile::Builder::new()
        .prefix(prefix)
        .rand_bytes(RANDOM_CHARACTERS)
        .make_in(folder, |path| File::create_new(path))?;
    buffered(file.as_file(), fill)?;
    Ok(file)
}

fn buffered(
    file: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    fill(&mut out)?;
    out.flush()
}

fn folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map(|()| folder)
}
