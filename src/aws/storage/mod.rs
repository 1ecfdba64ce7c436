//! Reads and writes whole files, on disk or in S3.

mod bucket;
mod disk;
mod location;
mod object;
mod s3;

use std::io::{self, Write};
use std::sync::OnceLock;

use hyper::body::Bytes;
pub(crate) use location::Location;
pub(crate) use object::{Expected, Object, Written};
use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use crate::aws::call::Sdk;
use crate::model::{Cause, Gap, Source, Unread};

/// Reads and writes local and S3 files. The AWS configuration is loaded on first use, so a command
/// that uses only local files never looks for it.
#[derive(Default)]
pub(crate) struct Storage {
    profile: OnceLock<String>,
    sdk: OnceCell<Sdk>,
    s3: OnceCell<s3::Client>,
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

    /// Describes a file that was read, but whose contents cannot be used.
    pub(crate) fn unusable(location: &Location, cause: &impl ToString, fix: &str) -> Self {
        Self::new("use", location, Unread::new(Cause::Failed, cause.to_string(), fix))
    }

    pub(crate) fn cause(&self) -> Cause {
        self.problem.kind
    }

    pub(crate) fn into_gap(self, source: Source) -> Gap {
        Gap::in_input(&self.location.clone(), source, &self.into_unread())
    }

    pub(crate) fn into_unread(self) -> Unread {
        let Self { action, location, problem } = self;
        Unread { cause: format!("cannot {action} {location}: {}", problem.cause), ..problem }
    }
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

    /// Uses this AWS profile, unless a profile was already chosen. Returns false if it is too late,
    /// because the SDK was already loaded without a profile.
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

    /// Returns `None` only if the file does not exist. A refused read is an error.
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

    /// Like [`Self::read`], but a missing file is an error.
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

    /// Lists the files in and below a folder or prefix, in sorted order. The list is empty if the
    /// folder does not exist.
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

    /// Lists the files that [`Self::list`] leaves out of a local folder because they or their
    /// folders are hidden, except under a name that `is_skipped`. S3 hides nothing.
    pub(crate) fn list_hidden(location: &Location, is_skipped: fn(&str) -> bool) -> Vec<Location> {
        match location {
            Location::Local(path) => block_in_place(|| disk::list_hidden(path, is_skipped)),
            Location::S3 { .. } => Vec::new(),
        }
    }

    /// If `location` is a folder or prefix, lists the files under it whose relative path passes
    /// `wanted`. Otherwise returns `location` itself.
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
            // The caller may be allowed to read an object but not to list its bucket.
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

    /// Writes all that `fill` produces, or nothing. The output goes through a temporary file, so it
    /// is never held in memory.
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
