//! The bulk of a fleet's report, kept in a temporary file until the report is written.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::model::report::{ClusterSummary, Details, WholeSummary};
use crate::model::{ClusterArn, Finding};
use crate::output::summary::ClusterReport;

#[derive(Debug)]
pub(super) struct Spill {
    file: Mutex<File>,
    /// The offset and length of each record, by the ARN of its cluster or the ID of its finding.
    records: HashMap<Key, (u64, usize)>,
}

/// A digest, which unlike the text needs no allocation.
type Key = [u8; 16];

fn key(text: &str) -> Key {
    let digest = Sha256::digest(text);
    std::array::from_fn(|index| digest[index])
}

impl Spill {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { file: Mutex::new(tempfile::tempfile()?), records: HashMap::new() })
    }

    /// Abridges each item once it is written, so that a full disk loses nothing.
    pub(super) fn take_from(&mut self, part: &mut ClusterReport) -> io::Result<()> {
        if let Some(summary) = &mut part.summary {
            self.put(key(&summary.0.arn.to_string()), summary)?;
            summary.0.abridge();
        }
        for finding in &mut part.findings {
            self.put(key(&finding.id), finding)?;
            finding.abridge();
        }
        Ok(())
    }

    fn put(&mut self, key: Key, record: &impl Serialize) -> io::Result<()> {
        self.records.remove(&key);
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        let (offset, bytes) = (file.seek(SeekFrom::End(0))?, serde_json::to_vec(record)?);
        file.write_all(&bytes)?;
        self.records.insert(key, (offset, bytes.len()));
        Ok(())
    }

    fn get<T: DeserializeOwned>(&self, key: Key) -> io::Result<Option<T>> {
        let Some(&(offset, length)) = self.records.get(&key) else { return Ok(None) };
        let (mut file, mut bytes) =
            (self.file.lock().unwrap_or_else(PoisonError::into_inner), vec![0; length]);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        Ok(Some(serde_json::from_slice(&bytes)?))
    }
}

impl Details for Spill {
    fn cluster(&self, arn: &ClusterArn) -> io::Result<Option<ClusterSummary>> {
        Ok(self.get(key(&arn.to_string()))?.map(|WholeSummary(summary)| summary))
    }

    fn finding(&self, id: &str) -> io::Result<Option<Finding>> {
        self.get(key(id))
    }
}
