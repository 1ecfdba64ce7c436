//! Detects the type of a file, and passes it to the matching reader.

use super::error::{DeclaredError, FileError, MAX_BYTES};
use super::{Document, Origin, Parameters, Unsupported, manifests, pulumi, terraform};
use crate::model::{FormatError, from_versioned_json};
use crate::parse::text;

/// Lists the supported kinds of file, for use in messages.
pub(crate) const FORMS: &str = "a Terraform state or `terraform show -json` of a state or plan, a \
    CloudFormation or CDK template, a Pulumi stack export, an eksctl file, or a manifest of \
    aws-auth, ACK, Crossplane or Cluster API";

impl Document {
    /// A file of no known kind gives a document with no resources.
    pub(crate) fn parse(name: &str, bytes: &[u8]) -> Result<Self, DeclaredError> {
        Self::parse_with(name, bytes, None)
    }

    /// If there are `parameters`, the file must be a CloudFormation template.
    pub(crate) fn parse_with(
        name: &str,
        bytes: &[u8],
        parameters: Option<&Parameters>,
    ) -> Result<Self, DeclaredError> {
        match parse(name, bytes, parameters) {
            Ok(document) => Ok(Self { name: name.to_owned(), ..document }),
            Err(cause) => Err(DeclaredError { name: name.to_owned(), cause }),
        }
    }
}

fn parse(name: &str, bytes: &[u8], parameters: Option<&Parameters>) -> Result<Document, FileError> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(FileError::TooLarge);
    }
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(FileError::BinaryPlan);
    }
    let text = text::decode_without_nul(bytes)?;
    if parameters.is_some() {
        return manifests::read(&text, parameters);
    }
    let is_yaml = has_extension(name, &["yaml", "yml"]);
    let is_state = has_extension(name, &["tfstate"]);
    if text.trim().is_empty() {
        // Moving a state to a remote backend leaves an empty file behind.
        let empty = Document::new(Origin::Manifests, Vec::new());
        return if is_yaml || is_state { Ok(empty) } else { Err(FileError::Empty) };
    }
    let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let is_known_json = || mentions(&terraform::MARKERS) || mentions(&[pulumi::URN]);
    let with_nested = |document: Document| Document {
        unsupported: document.unsupported.or_else(|| Unsupported::nested_in(&text)),
        ..document
    };
    match serde_json::from_str::<terraform::File<'_>>(&text) {
        // serde would also fill the struct from a JSON list of the right length.
        Ok(_) if !text.trim_start().starts_with('{') => {}
        Ok(file) if file.is_extract() => return read_extract(&text),
        Ok(file) if file.is_terraform() => return file.read().map(with_nested),
        Err(_) if mentions(&["\"@module\":\"terraform.ui\"", "\"@module\":\"tofu.ui\""]) => {
            return Err(FileError::PlanLog);
        }
        Err(error) if is_state || (!is_yaml && (error.is_eof() || is_known_json())) => {
            return Err(error.into());
        }
        _ => {}
    }
    if mentions(&pulumi::MARKERS)
        && let Ok(file) = serde_json::from_str::<pulumi::File<'_>>(&text)
    {
        return file.read().map(with_nested);
    }
    manifests::read(&text, None)
}

fn read_extract(text: &str) -> Result<Document, FileError> {
    from_versioned_json(text.as_bytes()).map_err(|error| match error {
        FormatError::Newer(version) => FileError::NewerExtract(version),
        FormatError::Damaged(_) => FileError::Malformed("the output of `extract`"),
    })
}

pub(super) fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, found)| extensions.iter().any(|one| found.eq_ignore_ascii_case(one)))
}
