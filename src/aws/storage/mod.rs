//! Reading and writing whole files, on disk or in S3.

mod bucket;
mod disk;
mod location;
mod s3;

use std::io::{self, Write};
use std::sync::OnceLock;

use hyper::body::Bytes;
use jiff::Timestamp;
pub(crate) use location::Location;
use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use crate::aws::call::Sdk;
use crate::model::{Cause, Gap, Source, Unread};

/// Loads the SDK's settings on first use, so that commands on local files never look for them.
#[derive(Default)]
pub(crate) struct Storage {
    profile: OnceLock<String>,
    sdk: OnceCell<Sdk>,
    s3: OnceCell<s3::Client>,
}

pub(crate) struct Object {
    pub bytes: Vec<u8>,
    pub modified: Option<Timestamp>,
    etag: Option<String>,
}

/// What a file must still hold for a write to go ahead.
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
#[error("cannot {action} {location}: {problem}")]
pub(crate) struct StorageError {
    action: &'static str,
    location: Location,
    problem: Unread,
}

impl StorageError {
    pub(crate) fn new(action: &'static str, location: &Location, problem: Unread) -> Self {
        Self { action, location: location.clone(), problem }
    }

    /// The file was read, and what it holds cannot be used.
    pub(crate) fn unusable(location: &Location, cause: &impl ToString, fix: &str) -> Self {
        Self::new("use", location, Unread::new(Cause::Failed, cause.to_string(), fix))
    }

    pub(crate) fn into_gap(self, source: Source) -> Gap {
        Gap::in_input(&self.location.clone(), source, &self.into_unread())
    }

    pub(crate) fn into_unread(self) -> Unread {
        let Self { action, location, problem } = self;
        Unread { cause: format!("cannot {action} {location}: {}", problem.cause), ..problem }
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
    pub(crate) fn with_profile(profile: Option<String>) -> Self {
        Self { profile: profile.map(OnceLock::from).unwrap_or_default(), ..Self::default() }
    }

    pub(crate) fn profile(&self) -> Option<&str> {
        self.profile.get().map(String::as_str)
    }

    /// Has no effect after another profile is chosen. False if other credentials are in use already.
    pub(crate) fn default_to_profile(&self, name: &str) -> bool {
        let is_in_time = self.profile().is_some() || !self.sdk.initialized();
        if is_in_time {
            self.profile.get_or_init(|| name.to_owned());
        }
        is_in_time
    }

    pub(crate) async fn sdk(&self) -> &Sdk {
        self.sdk.get_or_init(|| Box::pin(Sdk::load(self.profile()))).await
    }

    async fn s3(&self) -> &s3::Client {
        self.s3.get_or_init(|| async { s3::Client::new(self.sdk().await) }).await
    }

    /// `None` only if there is no such file; a refusal stays an error.
    pub(crate) async fn read(
        &self,
        location: &Location,
        limit: u64,
    ) -> Result<Option<Object>, StorageError> {
        match location {
            Location::Local(path) => block_in_place(|| disk::read(path, limit)),
            Location::S3 { bucket, key } => {
                Box::pin(self.s3().await.read(bucket, key, limit)).await
            }
        }
        .map_err(|problem| StorageError::new("read", location, problem))
    }

    pub(crate) async fn require(
        &self,
        location: &Location,
        limit: u64,
    ) -> Result<Object, StorageError> {
        self.read(location, limit).await?.ok_or_else(|| {
            let missing = Unread::new(Cause::Failed, "there is no such file", "Check the path.");
            StorageError::new("read", location, missing)
        })
    }

    /// The files in and below a folder or prefix, sorted. Empty if there is no such folder.
    pub(crate) async fn list(&self, location: &Location) -> Result<Vec<Location>, StorageError> {
        let mut files = match location {
            Location::Local(path) => block_in_place(|| disk::list(path)),
            Location::S3 { bucket, key } => {
                Box::pin(self.s3().await.list(bucket, &location::as_prefix(key))).await
            }
        }
        .map_err(|problem| StorageError::new("list", location, problem))?;
        files.sort();
        Ok(files)
    }

    /// The files under `location` that `wanted` picks by relative path, or else `location` itself.
    pub(crate) async fn expand(
        &self,
        location: &Location,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Location>, StorageError> {
        let is_folder = match location {
            Location::Local(path) if !path.is_dir() => return Ok(vec![location.clone()]),
            Location::Local(_) => true,
            Location::S3 { key, .. } => location::as_prefix(key) == *key,
        };
        let mut files = match self.list(location).await {
            // An object can be readable where its bucket is not listable.
            Err(_) if !is_folder => Vec::new(),
            listed => listed?,
        };
        if files.is_empty() && !is_folder {
            return Ok(vec![location.clone()]);
        }
        let root = location.to_string();
        files.retain(|file| {
            file.to_string()
                .strip_prefix(&root)
                .is_some_and(|rest| wanted(rest.trim_start_matches('/')))
        });
        Ok(files)
    }

    /// Writes all of `bytes` or nothing, and only if nobody has written since `expected` was read.
    pub(crate) async fn write_if(
        &self,
        location: &Location,
        expected: &Expected,
        bytes: Bytes,
    ) -> Result<Written, StorageError> {
        match location {
            Location::Local(path) => block_in_place(|| disk::write_if(path, expected, &bytes)),
            Location::S3 { bucket, key } => {
                Box::pin(self.s3().await.write_if(bucket, key, expected, bytes)).await
            }
        }
        .map_err(|problem| StorageError::new("write", location, problem))
    }

    pub(crate) async fn delete(&self, location: &Location) -> Result<(), StorageError> {
        match location {
            Location::Local(path) => block_in_place(|| disk::delete(path)),
            Location::S3 { bucket, key } => Box::pin(self.s3().await.delete(bucket, key)).await,
        }
        .map_err(|problem| StorageError::new("delete", location, problem))
    }

    /// Writes all that `fill` produces or nothing. It goes through a file, so size costs no memory.
    pub(crate) async fn write(
        &self,
        location: &Location,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), StorageError> {
        let written = async {
            match location {
                Location::Local(path) => block_in_place(|| disk::write(path, fill)),
                Location::S3 { bucket, key } => {
                    let file =
                        block_in_place(|| disk::stage(&std::env::temp_dir(), disk::PREFIX, fill))?;
                    Box::pin(self.s3().await.upload(bucket, key, file.path())).await
                }
            }
        };
        written.await.map_err(|problem| StorageError::new("write", location, problem))
    }
}
