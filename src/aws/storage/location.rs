//! A location names a local file or folder, or an S3 object or prefix.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::model::stored_as_text;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Location {
    Local(PathBuf),
    S3 { bucket: String, key: String },
}

impl Location {
    /// Returns the absolute path or the URL, for a message whose reader may be in another working
    /// directory.
    pub(crate) fn absolute(&self) -> String {
        match self {
            Self::Local(path) => {
                std::path::absolute(path).as_ref().unwrap_or(path).display().to_string()
            }
            Self::S3 { .. } => self.to_string(),
        }
    }

    /// Returns the file beside this one whose name has `suffix` in place of the extension.
    pub(crate) fn with_suffix(&self, suffix: &str) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.with_extension(suffix.trim_start_matches('.'))),
            Self::S3 { bucket, key } => {
                let stem = key.rsplit_once('.').filter(|(_, extension)| !extension.contains('/'));
                let stem = stem.map_or(key.as_str(), |(stem, _)| stem);
                Self::S3 { bucket: bucket.clone(), key: format!("{stem}{suffix}") }
            }
        }
    }

    pub(crate) fn join(&self, relative: &str) -> Self {
        match self {
            Self::Local(folder) => Self::Local(folder.join(relative)),
            Self::S3 { bucket, key } => {
                Self::S3 { bucket: bucket.clone(), key: format!("{}{relative}", as_prefix(key)) }
            }
        }
    }
}

pub(super) fn as_prefix(key: &str) -> String {
    if key.is_empty() || key.ends_with('/') { key.to_owned() } else { format!("{key}/") }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            None if text.is_empty() => Err("the path is empty".to_owned()),
            None => Ok(Self::Local(text.into())),
            Some(("s3", rest)) => match rest.split_once('/').unwrap_or((rest, "")) {
                ("", _) => Err(format!("{text} names no bucket; write s3://bucket/prefix")),
                (bucket, key) => Ok(Self::S3 { bucket: bucket.to_owned(), key: key.to_owned() }),
            },
            Some((scheme, _)) => {
                Err(format!("{scheme}:// is not supported; give a path or an s3:// URL"))
            }
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::S3 { bucket, key } => write!(f, "s3://{bucket}/{key}"),
        }
    }
}

stored_as_text!(Location);
