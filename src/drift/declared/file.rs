//! Tells what kind of file this is, and hands it to its reader.
//!
//! State files hold secrets, so no error here carries text from the file.

use super::{Document, Origin, eksctl, kubernetes, terraform};
use crate::model::{FormatError, from_versioned_json};
use crate::parse::aws_auth::DataKey;
use crate::parse::aws_auth::manifest::ManifestError;
use crate::parse::{text, yaml};

pub(crate) const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot use {name}: {fault}")]
pub(crate) struct DeclaredError {
    name: String,
    fault: Fault,
}

impl DeclaredError {
    /// The cause and the cure, for a caller that names the file itself.
    pub(crate) fn fault(&self) -> String {
        self.fault.to_string()
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(
        "it is larger than the limit of {} MiB; split the state, or plan with -target",
        MAX_BYTES >> 20
    )]
    TooLarge,
    #[error("it is empty; check the command that wrote it")]
    Empty,
    #[error("it is a binary plan; convert it with `terraform show -json PLAN > plan.json`")]
    BinaryPlan,
    #[error(
        "it is the log that `plan -json` prints; run `terraform plan -out PLAN`, then \
         `terraform show -json PLAN > plan.json`"
    )]
    PlanLog,
    #[error("it is encrypted; decrypt it with `tofu show -json > state.json`")]
    Encrypted,
    #[error("it is a state of version {0}, not 4; convert it with `terraform show -json`")]
    StateVersion(u64),
    #[error("its format_version is newer than 1; upgrade eks-access-auditor")]
    NewerTerraform,
    #[error("its format is version {0}, from a later release; upgrade eks-access-auditor")]
    NewerExtract(u32),
    #[error("the JSON ends early, at line {0}; write or fetch the file again")]
    Truncated(usize),
    #[error(
        "the JSON is invalid at line {0}, column {1}; write it again with nothing else in the \
         file (in GitHub Actions, set `terraform_wrapper: false`)"
    )]
    InvalidJson(usize, usize),
    #[error("{0} is not laid out as expected; write the file again, and do not edit it")]
    Misshapen(&'static str),
    #[error("the YAML is invalid at line {0}, column {1}; correct it, or render the template")]
    InvalidYaml(usize, usize),
    #[error("{0} is not {1}; correct it")]
    WrongType(String, &'static str),
    #[error(transparent)]
    NotYaml(ManifestError),
    #[error(transparent)]
    NotText(#[from] text::NotText),
    #[error(transparent)]
    OverLimit(#[from] yaml::OverLimit),
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() {
            Self::Truncated(error.line())
        } else {
            Self::InvalidJson(error.line(), error.column())
        }
    }
}

impl From<yaml::Error> for Fault {
    fn from(error: yaml::Error) -> Self {
        match error {
            yaml::Error::Syntax(error) => Self::InvalidYaml(error.span.line, error.span.column),
            yaml::Error::OverLimit(limit) => limit.into(),
        }
    }
}

/// `Ok(None)` is a file that declares nothing about access.
pub(crate) fn read(name: &str, bytes: &[u8]) -> Result<Option<Document>, DeclaredError> {
    Ok(Some(Document::parse(name, bytes)?).filter(|document| !document.is_empty()))
}

impl Document {
    /// A file of no known kind counts as manifests, none of which concerns access.
    pub(crate) fn parse(name: &str, bytes: &[u8]) -> Result<Self, DeclaredError> {
        match parse(name, bytes) {
            Ok(document) => Ok(Self { name: name.to_owned(), ..document }),
            Err(fault) => Err(DeclaredError { name: name.to_owned(), fault }),
        }
    }
}

fn parse(name: &str, bytes: &[u8]) -> Result<Document, Fault> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Fault::TooLarge);
    }
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(Fault::BinaryPlan);
    }
    let text = text::decode(bytes)?;
    let is_yaml = has_extension(name, &["yaml", "yml"]);
    let is_state = has_extension(name, &["tfstate"]);
    if text.trim().is_empty() {
        // Moving a state to a remote backend leaves an empty file behind.
        let nothing = Document::new(Origin::Manifests, Vec::new());
        return if is_yaml || is_state { Ok(nothing) } else { Err(Fault::Empty) };
    }
    let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
    match serde_json::from_str::<terraform::File<'_>>(&text) {
        // serde would take a list of the right length for the struct.
        Ok(_) if !text.trim_start().starts_with('{') => {}
        Ok(file) if file.is_extract() => return read_extract(&text),
        Ok(file) if file.is_terraform() => return file.read(),
        Err(_) if mentions(&["\"@module\":\"terraform.ui\"", "\"@module\":\"tofu.ui\""]) => {
            return Err(Fault::PlanLog);
        }
        Err(error) if is_state || (!is_yaml && (error.is_eof() || mentions(&terraform::MARKS))) => {
            return Err(error.into());
        }
        _ => {}
    }
    // A folder of manifests also holds templates and settings, which need not even be YAML.
    let mut resources = Vec::new();
    if mentions(&["eksctl.io"]) {
        resources.extend(eksctl::resources(&yaml::documents_as_json(&text)?)?);
    }
    let has_rows = mentions(&DataKey::ALL.map(DataKey::as_str));
    if has_rows || mentions(&["aws-auth"]) {
        match kubernetes::resources(&text) {
            Ok(found) => resources.extend(found),
            Err(fault) if has_rows => return Err(fault),
            Err(_) => {}
        }
    }
    Ok(Document::new(Origin::Manifests, resources))
}

fn read_extract(text: &str) -> Result<Document, Fault> {
    from_versioned_json(text.as_bytes()).map_err(|error| match error {
        FormatError::Newer(version) => Fault::NewerExtract(version),
        FormatError::Damaged(_) => Fault::Misshapen("the output of `extract`"),
    })
}

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, found)| extensions.iter().any(|one| found.eq_ignore_ascii_case(one)))
}

/// Whether a file found in a folder or under a prefix is worth reading.
pub(crate) fn is_candidate(path: &str) -> bool {
    const TOOL_FOLDERS: [&str; 5] =
        [".terraform", ".terragrunt-cache", ".git", "node_modules", "cdk.out"];
    let path = path.to_ascii_lowercase();
    let mut parts = path.rsplit(['/', '\\']);
    let file = parts.next().unwrap_or_default();
    // S3 backends often use a key with no extension, such as `prod/eks/tfstate`.
    (has_extension(file, &["tfstate", "json", "yaml", "yml"])
        || (file.ends_with("state") && !file.contains('.')))
        && !file.starts_with('.')
        && ![".tf.json", ".tfvars.json", "-lock.json"].iter().any(|end| file.ends_with(end))
        && !parts.any(|folder| TOOL_FOLDERS.contains(&folder))
}
