//! Reads the `AWSManagedControlPlane` of Cluster API's AWS provider.

use serde_json::Value;

use super::objects::{declaration, target};
use crate::drift::declared::error::FileError;
use crate::drift::declared::fields::{field, list, text};
use crate::drift::declared::template::Declaration;
use crate::drift::declared::{Body, Side, WriteScope, eks_api, kubernetes};
use crate::parse::aws_auth::DataKey;

pub(super) const GROUP: &str = "controlplane.cluster.x-k8s.io";

/// The provider replaces a default name of at least this length with a hash.
const HASHED_LENGTH: usize = 100;

pub(super) fn read(object: &Value) -> Result<Declaration, FileError> {
    let spec = &object["spec"];
    let mut bodies = vec![eks_api::cluster(spec)];
    if spec["accessEntries"].is_string() {
        bodies.push(Body::unknown(Side::Entries, "accessEntries", None));
    } else {
        for entry in list(spec, "accessEntries")? {
            bodies.extend(eks_api::entry(entry)?);
        }
    }
    // The provider adds these rows and the rows of its nodes, and never removes a row.
    if let Some(config) = spec.get("iamAuthenticatorConfig").filter(|config| !config.is_null()) {
        let keys = [DataKey::Roles, DataKey::Users].map(|key| (key, field(config, key.as_str())));
        let data = keys.into_iter().filter(|(_, rows)| !rows.is_null());
        let data = data.map(|(key, rows)| (key, rows.is_array().then(|| rows.to_string())));
        bodies.extend(kubernetes::bodies(data, WriteScope::Rows));
    }
    Ok(declaration(object, target(&name(object), &spec["region"], &Value::Null), bodies))
}

/// Returns the cluster's name. If the file does not decide the name, returns the object's metadata,
/// which serves as a reference.
fn name(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let default = || {
        let name = text(&metadata["name"])?.replace('.', "_");
        Some(format!("{}_{name}", text(&metadata["namespace"])?))
            .filter(|name| name.len() < HASHED_LENGTH)
    };
    let name = text(&object["spec"]["eksClusterName"]).or_else(default);
    name.map_or_else(|| metadata.clone(), Value::from)
}
