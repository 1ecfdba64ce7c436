//! Reading and writing whole files, on disk or in S3.

mod disk;
mod location;
mod s3;

use std::io::{self, Write};

use aws_config::SdkConfig;
use jiff::Timestamp;
pub(crate) use location::Location;
use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use crate::model::{Cause, Unread};

/// Loads the SDK's settings on first use, so that commands on local files never look for them.
#[derive(Default)]
pub(crate) struct Storage {
    sdk: OnceCell<SdkConfig>,
    s3: OnceCell<s3::Client>,
}

pub(crate) struct Object {
    pub bytes: Vec<u8>,
    pub modified: Option<Timestamp>,
    etag: Option<String>,
}

/// What a place must still hold for a write to go ahead.
pub(crate) enum Expected {
    Nothing,
    Bytes(Object),
}

impl Expected {
    pub(crate) fn holds(&self, bytes: &[u8]) -> bool {
        matches!(self, Self::Bytes(object) if object.bytes == bytes)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Written {
    Done,
    /// Another run wrote first. Nothing was changed.
    Conflict,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot {action} {place}: {}. {}", .problem.cause, .problem.fix)]
pub(crate) struct StorageError {
    action: &'static str,
    place: Location,
    problem: Unread,
}

impl StorageError {
    pub(crate) fn new(action: &'static str, place: &Location, problem: Unread) -> Self {
        Self { action, place: place.clone(), problem }
    }

    /// The place was read, and what it holds cannot be used.
    pub(crate) fn unusable(place: &Location, cause: &impl ToString, fix: &str) -> Self {
        Self::new("use", place, Unread::new(Cause::Failed, cause.to_string(), fix))
    }

    pub(crate) fn into_unread(self) -> Unread {
        let Self { action, place, problem } = self;
        Unread { cause: format!("cannot {action} {place}: {}", problem.cause), ..problem }
    }
}

fn too_large(limit: u64) -> Unread {
    let cause = format!("it is larger than the limit of {} MiB", limit >> 20);
    Unread::new(Cause::Failed, cause, "Check that it is the right file, or split it.")
}

/// Reads a stream such as standard input, refusing more than `limit` bytes.
pub(crate) fn read_stream(stream: impl io::Read, limit: u64) -> Result<Vec<u8>, Unread> {
    disk::read_to_limit(stream, 0, limit)
}

impl Storage {
    pub(crate) async fn sdk(&self) -> &SdkConfig {
        self.sdk.get_or_init(|| Box::pin(crate::aws::collect::sdk_config())).await
    }

    async fn s3(&self) -> &s3::Client {
        self.s3.get_or_init(|| async { s3::Client::new(self.sdk().await) }).await
    }

    /// `None` only if there is no such file; a refusal stays an error.
    pub(crate) async fn read(
        &self,
        place: &Location,
        limit: u64,
    ) -> Result<Option<Object>, StorageError> {
        match place {
            Location::Local(path) => block_in_place(|| disk::read(path, limit)),
            Location::S3 { bucket, key } => {
                Box::pin(self.s3().await.read(bucket, key, limit)).await
            }
        }
        .map_err(|problem| StorageError::new("read", place, problem))
    }

    pub(crate) async fn require(
        &self,
        place: &Location,
        limit: u64,
    ) -> Result<Object, StorageError> {
        self.read(place, limit).await?.ok_or_else(|| {
            let missing = Unread::new(Cause::Failed, "there is no such file", "Check the path.");
            StorageError::new("read", place, missing)
        })
    }

    /// The files in and below a folder or prefix, sorted. Empty if there is no such folder.
    pub(crate) async fn list(&self, place: &Location) -> Result<Vec<Location>, StorageError> {
        let mut files = match place {
            Location::Local(path) => block_in_place(|| disk::list(path)),
            Location::S3 { bucket, key } => Box::pin(self.s3().await.list(bucket, key)).await,
        }
        .map_err(|problem| StorageError::new("list", place, problem))?;
        files.sort();
        Ok(files)
    }

    /// The files under `place` that `wanted` picks by relative path, or else `place` itself.
    pub(crate) async fn expand(
        &self,
        place: &Location,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Location>, StorageError> {
        let is_folder = match place {
            Location::Local(path) if !path.is_dir() => return Ok(vec![place.clone()]),
            Location::Local(_) => true,
            Location::S3 { key, .. } => location::as_prefix(key) == *key,
        };
        let mut files = match self.list(place).await {
            // An object can be readable where its bucket is not listable.
            Err(_) if !is_folder => Vec::new(),
            listed => listed?,
        };
        if files.is_empty() && !is_folder {
            return Ok(vec![place.clone()]);
        }
        let root = place.to_string();
        files.retain(|file| {
            file.to_string()
                .strip_prefix(&root)
                .is_some_and(|rest| wanted(rest.trim_start_matches('/')))
        });
        Ok(files)
    }

    /// Writes all of `bytes` or nothing, and only if nobody has written since `expected` was read.
    pub(crate) async fn swap(
        &self,
        place: &Location,
        expected: &Expected,
        bytes: Vec<u8>,
    ) -> Result<Written, StorageError> {
        match place {
            Location::Local(path) => block_in_place(|| disk::swap(path, expected, &bytes)),
            Location::S3 { bucket, key } => {
                Box::pin(self.s3().await.swap(bucket, key, expected, bytes)).await
            }
        }
        .map_err(|problem| StorageError::new("write", place, problem))
    }

    /// Writes all that `fill` produces or nothing. It goes through a file, so size costs no memory.
    pub(crate) async fn write(
        &self,
        place: &Location,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), StorageError> {
        let written = async {
            match place {
                Location::Local(path) => block_in_place(|| disk::write(path, fill)),
                Location::S3 { bucket, key } => {
                    let file = block_in_place(|| disk::stage(&std::env::temp_dir(), fill))?;
                    Box::pin(self.s3().await.upload(bucket, key, file.path())).await
                }
            }
        };
        written.await.map_err(|problem| StorageError::new("write", place, problem))
    }
}
