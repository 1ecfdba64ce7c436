//! Reads aws-auth manifests, as files and inside the resources of other tools.

use std::collections::BTreeMap;

use serde_json::Value;

use super::error::FileError;
use super::fields::{field, is_placeholder};
use super::{Body, ClusterHint, Resource, Side, WriteScope, Writer};
use crate::access::Grant;
use crate::parse::aws_auth::manifest::{self, Manifest, ManifestError};
use crate::parse::aws_auth::{AwsAuth, DataKey, Problem, Row, render_rows};

/// A manifest has no address of its own, so it gets this one.
const ADDRESS: &str = "ConfigMap aws-auth";

pub(super) fn resources(text: &str) -> Result<Vec<Resource>, FileError> {
    let mut resources = Vec::new();
    for (index, manifest) in manifests(text)?.iter().enumerate() {
        let address = if index == 0 { ADDRESS.into() } else { format!("{ADDRESS} #{}", index + 1) };
        let text = |key: DataKey| Some((key, manifest.config_map.data.get(key.as_str())?.clone()));
        let data = DataKey::ALL.into_iter().filter_map(text).map(|(key, text)| (key, Some(text)));
        let resource = |body| Resource::kept(address.clone(), ClusterHint::default(), body);
        resources.extend(bodies(data, WriteScope::Object).into_iter().map(resource));
    }
    Ok(resources)
}

/// Returns every aws-auth in the text. A text with none is not an error.
pub(super) fn manifests(text: &str) -> Result<Vec<Manifest>, FileError> {
    match manifest::read(text) {
        Ok(manifests) => Ok(manifests),
        Err(ManifestError::NoAwsAuth | ManifestError::LookAlike(_)) => Ok(Vec::new()),
        Err(ManifestError::Syntax { error, .. }) => {
            Err(crate::parse::yaml::Error::from(error).into())
        }
        Err(other) => Err(FileError::NotYaml(other)),
    }
}

/// Keeps only the keys that the authenticator reads, because other keys may hold secrets.
pub(super) fn writer(manifest: &Manifest, scope: WriteScope) -> Writer {
    let text = |key: &DataKey| manifest.config_map.data.get_key_value(key.as_str());
    let data = DataKey::ALL.iter().filter_map(text);
    let data = data.map(|(key, text)| (key.clone(), Some(text.clone()))).collect();
    Writer { scope, data, forces: true, drifted: false }
}

/// Returns what a tool declares by writing this object. That is nothing, unless the object is
/// aws-auth.
pub(super) fn object(object: &Value, scope: WriteScope) -> Vec<Body> {
    let [name, namespace] = ["name", "namespace"].map(|key| field(field(object, "metadata"), key));
    let data = field(object, "data");
    let is_unknown = |value: &Value| value.as_str().is_some_and(is_placeholder);
    let has_rows = DataKey::ALL.iter().any(|key| data.get(key.as_str()).is_some());
    let is_aws_auth = object["kind"] == "ConfigMap"
        && (name == "aws-auth" || (is_unknown(name) && has_rows))
        && (namespace == "kube-system" || namespace.is_null() || is_unknown(namespace));
    if !is_aws_auth {
        return Vec::new();
    }
    let written = DataKey::ALL.into_iter().map(|key| (key, field(data, key.as_str())));
    let written = written.filter(|(_, value)| !value.is_null());
    let data = written.map(|(key, value)| (key, value.as_str().map(str::to_owned)));
    bodies(data, scope)
}

/// Returns the writer of `data`. If some rows of a key are unknown, a second writer holds the known
/// rows, so that those are still compared with the cluster. An unknown body follows for each other
/// row, if the groups of all are known.
pub(super) fn bodies(
    data: impl Iterator<Item = (DataKey, Option<String>)>,
    scope: WriteScope,
) -> Vec<Body> {
    let mut whole = BTreeMap::new();
    let mut known_rows = BTreeMap::new();
    let mut other_rows = Vec::new();
    for (key, mut text) in data {
        if let Some(partial) = text.take_if(|text| has_placeholder(key.as_str(), text))
            && let Ok(parsed) = AwsAuth::parse_key(key.as_str(), &partial)
        {
            let rows: Vec<_> = parsed.rows().filter(|row| is_literal(row)).cloned().collect();
            other_rows.extend(unknown_rows(key, &partial, &parsed));
            if !rows.is_empty() {
                known_rows.insert(key.to_string(), Some(render_rows(key, &rows)));
            }
        }
        whole.insert(key.to_string(), text);
    }
    let known_rows = (!known_rows.is_empty()).then_some((WriteScope::Rows, known_rows));
    let writer =
        |(scope, data)| Body::AwsAuth(Writer { scope, data, forces: true, drifted: false });
    [(scope, whole)].into_iter().chain(known_rows).map(writer).chain(other_rows).collect()
}

/// Returns a body for each row with a placeholder, whose grant has an empty username if that is
/// unknown. Returns nothing unless every placeholder is in a row's ARN or username, because any
/// other may stand for any rows.
fn unknown_rows(key: DataKey, text: &str, parsed: &AwsAuth) -> Vec<Body> {
    let count = |text: &str| text.matches("${").count();
    let in_names: usize = parsed.rows().map(|row| count(&row.arn) + count(&row.username)).sum();
    if in_names != count(text) || parsed.problems.iter().any(Problem::hides_rows) {
        return Vec::new();
    }
    let body = |row: &Row| {
        let mut grant = Grant::from(row);
        if count(&grant.username) > 0 {
            grant.username.clear();
        }
        let field = key.to_string();
        Body::Unknown { side: Side::AwsAuth, field, principal: None, grant: Some(grant) }
    };
    parsed.rows().filter(|row| !is_literal(row)).map(body).collect()
}

/// Whether any row of the key still holds a template's placeholder, and so is unknown.
fn has_placeholder(key: &str, text: &str) -> bool {
    AwsAuth::parse_key(key, text).is_ok_and(|parsed| {
        !parsed.rows().all(is_literal)
            || parsed.accounts.iter().any(|row| is_placeholder(&row.account))
            || (!parsed.problems.is_empty() && text.contains("${"))
    })
}

fn is_literal(row: &Row) -> bool {
    !is_placeholder(&row.arn)
        && !row.groups.iter().chain([&row.username]).any(|name| name.contains("${"))
}
