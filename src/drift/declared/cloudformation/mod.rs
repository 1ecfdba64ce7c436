//! Reads CloudFormation templates, including those that CDK synthesizes.

mod functions;
mod parameters;

use serde_json::{Value, json};

use self::functions::{Template, cluster_settings};
pub(crate) use self::parameters::Parameters;
use super::error::FileError;
use super::fields::{field, literal};
use super::template::{Declaration, Target};
use super::{Body, ClusterHint, Unsupported, WriteScope, Writer, eks_api, kubernetes};

/// A file with none of these is not worth parsing as a template.
pub(super) const MARKERS: [&str; 4] =
    ["AWS::EKS::", "AWSQS::", "Custom::", "AWS::CloudFormation::CustomResource"];

/// These transforms leave EKS resources as they are written.
const HARMLESS_TRANSFORMS: [&str; 3] =
    ["AWS::Serverless", "AWS::LanguageExtensions", "AWS::SecretsManager"];

pub(super) fn is_template(document: &Value) -> bool {
    document["Resources"].is_object()
}

/// Returns what the template declares, and any access that it declares in an unsupported form.
pub(super) fn read(
    root: &Value,
    parameters: Option<&Parameters>,
) -> Result<(Vec<Declaration>, Option<Unsupported>), FileError> {
    let values = parameters.map(|parameters| parameters.values(root)).transpose()?;
    let template = Template::new(root, values.unwrap_or_default());
    let mut declarations = Vec::new();
    let mut unsupported = Vec::new();
    for (id, resource) in root["Resources"].as_object().into_iter().flatten() {
        let is_created = template.creates(resource);
        if is_created == Some(false) {
            continue;
        }
        let (cluster, mut bodies) =
            bodies(&template, id, resource).map_err(|error| error.within(id))?;
        if bodies.is_empty() {
            unsupported.extend(Unsupported::in_value(resource));
            continue;
        }
        if is_created.is_none() && !matches!(bodies[..], [Body::Cluster { mode: None, .. }]) {
            bodies = Body::all_unknown(&bodies, "Condition");
        }
        let cluster = template.resolve(&cluster);
        let target = Target::new(ClusterHint::new(literal(&cluster), None, None), &cluster);
        let address = id.clone();
        declarations.push(Declaration { address, target, bodies, in_cluster_account: true });
    }
    if !declarations.is_empty() && has_macro(root) {
        unsupported.push(Unsupported::new("a CloudFormation macro", Vec::new()));
    }
    Ok((declarations, Unsupported::join(unsupported)))
}

/// Returns the expression that names the resource's cluster, and the access that the resource
/// declares.
fn bodies(
    template: &Template<'_>,
    id: &str,
    resource: &Value,
) -> Result<(Value, Vec<Body>), FileError> {
    if let Some(settings) = cluster_settings(resource) {
        return Ok((json!({"Ref": id}), vec![eks_api::cluster(&template.resolve(settings))]));
    }
    let properties = &resource["Properties"];
    let bodies = match resource["Type"].as_str() {
        Some("AWS::EKS::AccessEntry") => eks_api::entry(&template.resolve(properties))?,
        Some("Custom::AWSCDK-EKS-KubernetesResource") => {
            cdk_manifest(id, &template.resolve(&properties["Manifest"]))
        }
        _ => Vec::new(),
    };
    Ok((field(properties, "ClusterName").clone(), bodies))
}

/// CDK passes a list of objects, as JSON, to `kubectl apply`.
fn cdk_manifest(id: &str, manifest: &Value) -> Vec<Body> {
    let text = manifest.as_str().unwrap_or_default();
    match serde_json::from_str::<Vec<Value>>(text) {
        Ok(objects) => objects
            .iter()
            .flat_map(|object| kubernetes::object(object, WriteScope::Object))
            .collect(),
        Err(_) if id.contains("AwsAuth") || text.contains("aws-auth") => {
            vec![Body::AwsAuth(Writer::unknown(WriteScope::Object, true))]
        }
        Err(_) => Vec::new(),
    }
}

fn has_macro(root: &Value) -> bool {
    let is_macro = |transform: &Value| {
        let name = transform.as_str().unwrap_or_default();
        !HARMLESS_TRANSFORMS.iter().any(|harmless| name.starts_with(harmless))
    };
    root["Resources"].get("Fn::Transform").is_some()
        || match &root["Transform"] {
            Value::Null => false,
            Value::Array(transforms) => transforms.iter().any(is_macro),
            transform => is_macro(transform),
        }
}
