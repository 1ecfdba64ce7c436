//! Reads Terraform and OpenTofu files: raw state, and `show -json` of a state or a plan.

mod accounts;
mod address;
mod attributes;
mod candidates;
mod configuration;
mod dependencies;
mod plan;
mod planned_resource;
mod policy_document;
mod prediction;
mod raw;
mod references;
mod resource_change;
mod state;
mod wanted;

use serde::Deserialize;

use self::raw::{Raw, part, scalar};
use super::error::FileError;
use super::{Document, Origin, Unsupported};

/// These keywords identify a Terraform file, or an extract, even when it is not valid JSON.
pub(super) const MARKERS: [&str; 4] =
    ["\"terraform_version\"", "\"format_version\"", "\"resource_changes\"", "\"extracted_from\""];

/// The top-level fields that tell the kinds of file apart. All are optional, so any JSON object
/// fits.
#[derive(Deserialize)]
pub(super) struct File<'a> {
    #[serde(borrow)]
    extracted_from: Raw<'a>,
    terraform_version: Raw<'a>,
    format_version: Raw<'a>,
    encrypted_data: Raw<'a>,
    version: Raw<'a>,
    lineage: Raw<'a>,
    serial: Raw<'a>,
    resources: Raw<'a>,
    values: Raw<'a>,
    resource_changes: Raw<'a>,
    deferred_changes: Raw<'a>,
    planned_values: Raw<'a>,
    prior_state: Raw<'a>,
    configuration: Raw<'a>,
    timestamp: Raw<'a>,
    errored: Raw<'a>,
}

impl File<'_> {
    pub(super) fn is_extract(&self) -> bool {
        self.extracted_from.is_some()
    }

    pub(super) fn is_terraform(&self) -> bool {
        self.is_plan()
            || self.is_raw_state()
            || self.format_version.or(self.terraform_version).or(self.encrypted_data).is_some()
    }

    fn is_plan(&self) -> bool {
        self.resource_changes.or(self.planned_values).is_some()
    }

    fn is_raw_state(&self) -> bool {
        let version = scalar::<u64>(self.version);
        (self.lineage.is_some() && version.is_some())
            || (self.resources.is_some() && version == Some(4))
    }

    pub(super) fn read(&self) -> Result<Document, FileError> {
        let quoted = format!("\"{}\"", dependencies::UNSUPPORTED_TYPE);
        let mut parts = [self.resources, self.values, self.resource_changes].into_iter().flatten();
        let has_unsupported = parts.any(|raw| raw.get().contains(&quoted));
        let unsupported =
            has_unsupported.then(|| Unsupported::new("the awscc provider", Vec::new()));
        Ok(Document { unsupported, ..self.read_supported()? })
    }

    fn read_supported(&self) -> Result<Document, FileError> {
        if self.encrypted_data.is_some() {
            return Err(FileError::Encrypted);
        }
        let format = scalar::<String>(self.format_version);
        if format.is_some_and(|format| !matches!(format.split('.').next(), Some("0" | "1"))) {
            return Err(FileError::NewerTerraform);
        }
        if self.is_plan() {
            let errored = scalar(self.errored).unwrap_or_default();
            let origin = Origin::Plan { made_at: scalar(self.timestamp), errored };
            let Self { resource_changes, deferred_changes, configuration, prior_state, .. } = *self;
            let (found, dependencies) =
                plan::read(resource_changes, deferred_changes, configuration, prior_state)?;
            let document = Document::new(origin, found);
            return Ok(Document { dependencies, has_all_dependencies: true, ..document });
        }
        let resources = match scalar(self.version) {
            Some(4) => state::raw(part(self.resources, "resources")?)?,
            Some(other) => return Err(FileError::StateVersion(other)),
            None if self.resources.is_some() => return Err(FileError::Malformed("its version")),
            None => state::shown(&part(self.values, "values")?)?,
        };
        let origin = Origin::State { lineage: scalar(self.lineage), serial: scalar(self.serial) };
        Ok(Document::new(origin, resources))
    }
}
