//! Explains why a file cannot be used. State files hold secrets, so no error quotes the file.

use crate::parse::aws_auth::manifest::ManifestError;
use crate::parse::{text, yaml};

pub(crate) const MAX_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot use {name}: {cause}")]
pub(crate) struct DeclaredError {
    pub name: String,
    /// The cause and the fix, without the file's name.
    pub cause: FileError,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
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
    Malformed(&'static str),
    #[error("the YAML is invalid at line {0}, column {1}; correct it, or render the template")]
    InvalidYaml(usize, usize),
    #[error("{0} is not {1}; correct it")]
    WrongType(String, &'static str),
    #[error("{0} has no {1}; add it")]
    Missing(&'static str, &'static str),
    #[error(
        "the key at line {0} repeats the one at line {1}, whose access would be lost; merge them, \
         or put `---` between the two objects"
    )]
    RepeatedKey(usize, usize),
    /// Holds the address of the resource that has the problem.
    #[error("in {0}, {1}")]
    InResource(String, Box<FileError>),
    #[error(transparent)]
    Parameters(#[from] ParameterError),
    #[error(transparent)]
    NotYaml(ManifestError),
    #[error(transparent)]
    NotText(#[from] text::NotText),
    #[error(transparent)]
    OverLimit(#[from] yaml::OverLimit),
}

impl FileError {
    pub(super) fn within(self, address: &str) -> Self {
        Self::InResource(address.to_owned(), self.into())
    }
}

const PARAMETER: &str = r#"{"ParameterKey": "KEY", "ParameterValue": "VALUE"}"#;

/// A problem with a CloudFormation stack's parameters. Where a variant holds two names, they are
/// those of the parameter file and of the parameter.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ParameterError {
    #[error("the JSON is invalid at line {0}, column {1}; write the parameters as [{PARAMETER}]")]
    NotJson(usize, usize),
    #[error("it holds no list of parameters; write them as [{PARAMETER}]")]
    UnknownLayout,
    #[error("it describes {0} stacks, not one; run `describe-stacks` with --stack-name")]
    NotOneStack(usize),
    #[error("parameter {0} lacks a key, or a value that is text; write it as {PARAMETER}")]
    BadItem(usize),
    #[error("it gives the parameter {0:?} two values; keep one")]
    Repeated(String),
    #[error(
        "{0} sets {1:?}, which is not a parameter of this template; correct or remove that key"
    )]
    NotInTemplate(String, String),
    #[error("{0} gives {1:?} a value that is not among its AllowedValues; choose one of those")]
    NotAllowed(String, String),
    #[error("it is not a CloudFormation template with EKS resources; leave out the parameters")]
    NoTemplate,
}

impl From<serde_json::Error> for FileError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() {
            Self::Truncated(error.line())
        } else {
            Self::InvalidJson(error.line(), error.column())
        }
    }
}

impl From<yaml::Error> for FileError {
    fn from(error: yaml::Error) -> Self {
        match error {
            yaml::Error::Syntax(error) => Self::InvalidYaml(error.span.line, error.span.column),
            yaml::Error::OverLimit(limit) => limit.into(),
        }
    }
}
