//! Readers of audit-log lines and CloudTrail events: who changed a cluster's access, and when.

mod audit;
mod cloudtrail;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub(crate) use audit::{AwsAuthWrite, WriteResult};
pub(crate) use cloudtrail::{access_calls, access_write, changed_cluster};

use crate::model::{Author, PrincipalKey};

/// A change that succeeded and was not a dry run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Write {
    pub target: Target,
    pub author: Author,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Target {
    AwsAuth {
        /// What it held after the write, if that was logged. Empty after a deletion.
        data: Option<BTreeMap<String, String>>,
    },
    Mode,
    Entry(PrincipalKey),
}

fn non_empty(value: &serde_json::Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
