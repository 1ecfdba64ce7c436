//! Finds aws-auth in a file: a manifest, an export, a list, a patch or a fragment.

mod error;
mod read;
mod select;
mod source_map;
#[cfg(test)]
mod tests;

pub(crate) use error::ManifestError;
pub(crate) use read::{MAX_FILE_BYTES, Manifest, is_template, read};
