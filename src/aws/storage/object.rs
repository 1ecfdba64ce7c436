//! The types that reads and conditional writes use, both on disk and in S3.

use jiff::Timestamp;

use crate::model::{Cause, Unread};

/// A file or an S3 object that was read.
pub(crate) struct Object {
    pub bytes: Vec<u8>,
    pub modified: Option<Timestamp>,
    /// Only an S3 object has an `ETag`.
    pub(super) etag: Option<String>,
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

pub(super) fn too_large(limit: u64) -> Unread {
    let cause = format!("it is larger than the limit of {} MiB", limit >> 20);
    Unread::new(Cause::Failed, cause, "Check that it is the right file, or split it.")
}
