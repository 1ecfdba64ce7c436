//! Turns each aws-auth of a file into a ConfigMap, and keeps where its text lies in the file.

use std::collections::BTreeMap;

use super::error::{self, ManifestError};
use super::select::{self, Found};
use super::source_map::{self, SourceMap};
use crate::model::ConfigMap;
use crate::parse::aws_auth::data::{check_size, is_blank};
use crate::parse::aws_auth::problem::Mistake;
use crate::parse::aws_auth::spelling::quote;
use crate::parse::aws_auth::{DataKey, Loss, Problem, Span};
use crate::parse::text::refuse_nul;
use crate::parse::yaml::{self, Node};

/// The largest file that [`read`] accepts, once decoded.
pub(crate) const MAX_FILE_BYTES: usize = yaml::MAX_BYTES;

#[derive(Debug, Clone)]
pub(crate) struct Manifest {
    pub config_map: ConfigMap,
    /// The problems of the YAML around the data, such as a repeated key.
    pub problems: Vec<Problem>,
    /// Whether this is a patch or a fragment, which says nothing about the data keys that it leaves
    /// out.
    pub is_patch: bool,
    sources: BTreeMap<String, SourceMap>,
}

/// Returns every aws-auth in the file, in order. A file with none is an error.
pub(crate) fn read(text: &str) -> Result<Vec<Manifest>, ManifestError> {
    refuse_nul(text)?;
    let documents = yaml::documents(text).and_then(|documents| {
        documents.iter().try_for_each(yaml::check_convertible)?;
        Ok(documents)
    });
    let documents = documents.map_err(|error| match error {
        yaml::Error::OverLimit(limit) => limit.into(),
        yaml::Error::Syntax(error) => error::not_yaml(text, error),
    })?;
    let found =
        select::all(&documents).map_err(|error| error::kubectl_describe(text).unwrap_or(error));
    found?.into_iter().map(|found| Manifest::new(text, found)).collect()
}

/// Whether the file is surely a template, even if it is also valid YAML. This does not rely on
/// [`ManifestError::HelmTemplate`], because a mistyped `{{sessionName}}` causes that error too, and
/// such a file must not be skipped.
pub(crate) fn is_template(text: &str) -> bool {
    text.lines().any(error::uses_helm_objects)
        || matches!(read(text), Err(ManifestError::TerraformTemplate { .. }))
}

impl Manifest {
    /// Turns a position in the text of a data key into a position in the file.
    pub(crate) fn locate(&self, data_key: &str, span: Span) -> Span {
        self.sources.get(data_key).map_or(Span::START, |source| source.locate(span))
    }

    fn new(file: &str, found: Found) -> Result<Self, ManifestError> {
        let object = found.object.map(yaml::to_json).unwrap_or_default();
        let mut manifest = Self {
            config_map: ConfigMap { data: BTreeMap::new(), ..ConfigMap::from_object(&object) },
            problems: found.problems,
            is_patch: found.is_patch,
            sources: BTreeMap::new(),
        };
        if let Some(operation) = found.removal {
            let name = DataKey::Roles.to_string();
            manifest.sources.insert(name.clone(), SourceMap::of_whole(operation));
            manifest.config_map.data.insert(name, String::new());
        }
        for (name, node) in found.data {
            if found.must_be_text && !node.is_null() && node.as_str().is_none() {
                manifest.problems.push(not_text(&name, node));
            }
            let (text, source) = source_map::text_of(file, node);
            manifest.sources.insert(name.clone(), source);
            manifest.config_map.data.insert(name, text);
        }
        check_size(&manifest.config_map.data)?;
        // A template that reached a cluster unrendered is an outage, to be reported as one.
        let is_export =
            ["uid", "resourceVersion"].iter().any(|field| object["metadata"][field].is_string());
        let template = DataKey::ALL.into_iter().find_map(|key| manifest.template_in(key));
        template.filter(|_| !is_export).map_or(Ok(manifest), Err)
    }

    /// Looks for a template's directives inside the text of a data key, where they leave the file
    /// itself valid YAML.
    fn template_in(&self, key: DataKey) -> Option<ManifestError> {
        let text = self.config_map.data.get(key.as_str()).filter(|text| !is_blank(text))?;
        if !["{{", "${", "%{"].iter().any(|opening| text.contains(opening)) {
            return None;
        }
        let error = match yaml::first_document(text) {
            Ok(document) => yaml::check_convertible(&document.root?).err()?,
            Err(yaml::Error::Syntax(error)) => error,
            Err(yaml::Error::OverLimit(_)) => return None,
        };
        let in_file = |line| self.locate(key.as_str(), Span { line, ..Span::START }).line;
        error::template(text, error.span, in_file)
    }
}

fn not_text(name: &str, node: &Node) -> Problem {
    let message = format!(
        "{} is {}, but a ConfigMap holds only text, so Kubernetes refuses this file.",
        quote(name),
        node.kind()
    );
    let fix = "Write `|` after the key, and indent the value below it.";
    Mistake::new(node.span(), "data-not-text", message, fix).into_file_problem(Loss::Part, name)
}
