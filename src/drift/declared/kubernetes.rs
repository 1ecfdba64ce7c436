//! Reads aws-auth manifests, as files and as the text inside a Terraform resource.

use super::error::FileError;
use super::{Body, ClusterHint, Resource, WriteScope, Writer};
use crate::parse::aws_auth::manifest::{self, Manifest, ManifestError};
use crate::parse::aws_auth::{AwsAuth, DataKey};

/// Used as the address of a manifest.
const ADDRESS: &str = "ConfigMap aws-auth";

pub(super) fn resources(text: &str) -> Result<Vec<Resource>, FileError> {
    let resource = |(index, manifest): (usize, Manifest)| {
        let address = if index == 0 { ADDRESS.into() } else { format!("{ADDRESS} #{}", index + 1) };
        let mut writer = writer(&manifest, WriteScope::Object);
        for (key, text) in &mut writer.data {
            text.take_if(|text| has_placeholder(key, text));
        }
        Resource::kept(address, ClusterHint::default(), Body::AwsAuth(writer))
    };
    Ok(manifests(text)?.into_iter().enumerate().map(resource).collect())
}

/// Every aws-auth in the text, if there is any.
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

/// Keeps the keys that the authenticator reads. Others may hold anything.
pub(super) fn writer(manifest: &Manifest, scope: WriteScope) -> Writer {
    let text = |key: &DataKey| manifest.config_map.data.get_key_value(key.as_str());
    let data = DataKey::ALL.iter().filter_map(text);
    let data = data.map(|(key, text)| (key.clone(), Some(text.clone()))).collect();
    Writer { scope, data, forces: true, drifted: false }
}

/// Whether the rows still hold a template placeholder, and so are not known.
fn has_placeholder(key: &str, text: &str) -> bool {
    AwsAuth::parse_key(key, text).is_ok_and(|parsed| {
        let mut names = parsed.rows().flat_map(|row| row.groups.iter().chain([&row.username]));
        names.any(|name| name.contains("${"))
            || parsed.rows().any(|row| is_placeholder(&row.arn))
            || parsed.accounts.iter().any(|row| is_placeholder(&row.account))
            || (!parsed.problems.is_empty() && text.contains("${"))
    })
}

pub(super) fn is_placeholder(value: &str) -> bool {
    value.contains(['$', '<', '{'])
}
