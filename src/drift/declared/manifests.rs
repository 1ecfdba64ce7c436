//! Passes each document of a YAML or JSON file to the reader that knows it.

use serde_json::Value;

use super::controllers::{self, Objects};
use super::error::{FileError, ParameterError};
use super::unsupported::KINDS;
use super::{
    Document, Origin, Parameters, Unsupported, cloudformation, eksctl, kubernetes, template,
};
use crate::parse::aws_auth::DataKey;
use crate::parse::yaml::{self, Node};

/// A folder of manifests also holds templates and settings, which need not even be YAML. So a file
/// is parsed only if it has a keyword that shows that it may declare access.
pub(super) fn read(text: &str, parameters: Option<&Parameters>) -> Result<Document, FileError> {
    let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let is_eksctl = mentions(&["eksctl.io"]);
    let unsupported = Unsupported::in_text(text);
    let is_worth_parsing = is_eksctl
        || unsupported.is_some()
        || mentions(&KINDS)
        || mentions(&cloudformation::MARKERS)
        || mentions(&controllers::MARKERS);
    let mut found = Found::default();
    match is_worth_parsing.then(|| yaml::documents_as_json(text)) {
        Some(Ok(documents)) => {
            yaml::documents(text).iter().flatten().try_for_each(refuse_lost_entry)?;
            found.add(&documents, parameters)?;
        }
        Some(Err(error)) if is_eksctl => return Err(error.into()),
        Some(Err(error)) => {
            found.unsupported.extend(unsupported.map(|access| access.because(&error.into())));
        }
        None => {}
    }
    if parameters.is_some() && !found.has_template && found.unsupported.is_empty() {
        return Err(ParameterError::NoTemplate.into());
    }
    let has_rows = mentions(&DataKey::ALL.map(DataKey::as_str));
    if has_rows || mentions(&["aws-auth"]) {
        match kubernetes::resources(text) {
            Ok(resources) => found.in_cluster.extend(resources),
            Err(error) if has_rows && found.unsupported.is_empty() => return Err(error),
            Err(_) => {}
        }
    }
    let mut document = Document::new(Origin::Manifests, found.in_cluster);
    document.resources.extend(template::resources(found.declarations));
    Ok(Document { unsupported: Unsupported::join(found.unsupported), ..document })
}

#[derive(Default)]
struct Found {
    /// The aws-auth manifests and eksctl configs of the file. These are kept apart from
    /// `declarations` because aws-auth beside an eksctl config is for that config's cluster, while
    /// aws-auth beside a controller's objects is for the cluster that the controller runs in.
    in_cluster: Vec<super::Resource>,
    declarations: Vec<template::Declaration>,
    unsupported: Vec<Unsupported>,
    has_template: bool,
}

impl Found {
    fn add(
        &mut self,
        documents: &[Value],
        parameters: Option<&Parameters>,
    ) -> Result<(), FileError> {
        let all: Vec<_> = documents.iter().flat_map(items).collect();
        let objects = Objects::new(&all);
        for object in all {
            if cloudformation::is_template(object) {
                let (declarations, unsupported) = cloudformation::read(object, parameters)?;
                self.has_template = true;
                self.declarations.extend(declarations);
                self.unsupported.extend(unsupported);
            } else if let Some(resources) = eksctl::resources(object)? {
                self.in_cluster.extend(resources);
            } else if let Some(declaration) = controllers::read(&objects, object)? {
                self.declarations.push(declaration);
            } else {
                self.unsupported.extend(Unsupported::in_value(object));
            }
        }
        Ok(())
    }
}

/// Of two equal keys only the last is read. That is an error if the first holds an entry or a
/// policy, as when a `---` is missing.
fn refuse_lost_entry(node: &Node) -> Result<(), FileError> {
    for (later, earlier) in node.repeats() {
        let [kept, lost] = [later, earlier].map(|entry| yaml::to_json(&entry.value));
        let text = format!("{}{lost}", earlier.name()).to_ascii_lowercase();
        let words = ["principalarn", "policyarn", "accessentry"];
        if kept != lost && words.iter().any(|word| text.contains(word)) {
            return Err(FileError::RepeatedKey(later.key.start.line, earlier.key.start.line));
        }
    }
    let values = node.map().unwrap_or_default().iter().map(|entry| &entry.value);
    values.chain(node.list().unwrap_or_default()).try_for_each(refuse_lost_entry)
}

/// Returns the objects of a document. `kubectl get` wraps several objects in a `List`.
fn items(document: &Value) -> &[Value] {
    let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    let list = if is_list { &document["items"] } else { document };
    list.as_array().map_or(std::slice::from_ref(document), Vec::as_slice)
}
