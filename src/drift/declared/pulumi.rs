//! Reads `pulumi stack export`, and the checkpoint that a self-managed backend stores.

use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::FileError;
use super::fields::{field, literal};
use super::{Body, ClusterHint, Document, Origin, Resource, WriteScope, eks_api, kubernetes};

pub(super) const URN: &str = "\"urn:pulumi:";
/// A stack has one of these even when it is empty. The `deployment` field alone is not enough,
/// because other files have one too.
pub(super) const MARKERS: [&str; 3] = [URN, "\"magic\"", "\"inputs\""];

/// The key that marks a secret, an asset or a resource reference. `--show-secrets` keeps it.
const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
/// Pulumi writes this in place of a value that is not yet known.
const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

#[derive(Deserialize)]
pub(super) struct File<'a> {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    #[serde(borrow, alias = "checkpoint")]
    deployment: &'a RawValue,
}

#[derive(Deserialize)]
struct Deployment<'a> {
    /// A checkpoint nests the other fields in this one.
    #[serde(borrow)]
    latest: Option<Box<Deployment<'a>>>,
    manifest: Option<Manifest>,
    resources: Option<Vec<ResourceState<'a>>>,
    pending_operations: Option<Vec<Operation<'a>>>,
}

#[derive(Deserialize)]
struct Manifest {
    time: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Operation<'a> {
    #[serde(borrow)]
    resource: ResourceState<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct ResourceState<'a> {
    urn: String,
    #[serde(rename = "type")]
    kind: String,
    parent: String,
    /// The provider's URN, then its ID.
    provider: String,
    /// The resource was replaced, and is still to be deleted.
    delete: bool,
    /// The program only reads the resource.
    external: bool,
    /// The inputs are what the program asked for. A refresh changes the outputs.
    #[serde(borrow)]
    inputs: Option<&'a RawValue>,
    outputs: Option<&'a RawValue>,
}

impl File<'_> {
    pub(super) fn read(&self) -> Result<Document, FileError> {
        let mut stack: Deployment<'_> = serde_json::from_str(self.deployment.get())
            .map_err(|_| FileError::Malformed("the Pulumi deployment"))?;
        if let Some(latest) = stack.latest {
            stack = *latest;
        }
        let states = stack.resources.unwrap_or_default();
        let pending = stack.pending_operations.unwrap_or_default();
        let done = states.iter().map(|state| (state, false));
        let all = done.chain(pending.iter().map(|operation| (&operation.resource, true)));
        let mut resources = Vec::new();
        for (state, is_pending) in all.filter(|(state, _)| !state.delete && !state.external) {
            let name = state.urn.splitn(4, "::").last().unwrap_or_default();
            let address = format!("{} {name}", state.kind).trim_end().to_owned();
            let read = state.read(&states).map_err(|error| error.within(&address))?;
            let Some((cluster, mut bodies)) = read else { continue };
            if is_pending {
                bodies = Body::all_unknown(&bodies, "its last change");
            }
            resources.extend(bodies.into_iter().map(|body| Resource {
                module: state.parent.clone(),
                ..Resource::kept(address.clone(), cluster.clone(), body)
            }));
        }
        // A URN begins with the stack and the project.
        let lineage = states.first().filter(|state| !state.urn.is_empty());
        let lineage = lineage.map(|state| state.urn.split("::").take(2).join("::"));
        let serial =
            stack.manifest.and_then(|manifest| manifest.time?.as_millisecond().try_into().ok());
        Ok(Document::new(Origin::State { lineage, serial }, resources))
    }
}

impl ResourceState<'_> {
    fn is_cluster(&self) -> bool {
        matches!(&*self.kind, "aws:eks/cluster:Cluster" | "aws-native:eks:Cluster")
    }

    fn read(&self, stack: &[Self]) -> Result<Option<(ClusterHint, Vec<Body>)>, FileError> {
        let inputs = || without_secrets(self.inputs);
        let config_map = |scope| {
            // Most ConfigMaps are not aws-auth, and some are huge.
            let raw = self.inputs.map_or("", RawValue::get);
            if !raw.contains("aws-auth") && !raw.contains(SIGNATURE) {
                return Ok(None);
            }
            let bodies = kubernetes::object(&inputs()?, scope);
            Ok((!bodies.is_empty()).then(|| (self.provider_cluster(stack), bodies)))
        };
        let bodies = match &*self.kind {
            _ if self.is_cluster() => vec![eks_api::cluster(&inputs()?)],
            "aws:eks/accessEntry:AccessEntry" | "aws-native:eks:AccessEntry" => {
                eks_api::entry(&inputs()?)?
            }
            "aws:eks/accessPolicyAssociation:AccessPolicyAssociation" => {
                vec![eks_api::association(&inputs()?)?]
            }
            "kubernetes:core/v1:ConfigMap" => return config_map(WriteScope::Object),
            "kubernetes:core/v1:ConfigMapPatch" => return config_map(WriteScope::Keys),
            _ => return Ok(None),
        };
        Ok(Some((self.cluster()?, bodies)))
    }

    fn cluster(&self) -> Result<ClusterHint, FileError> {
        let sides = [without_secrets(self.outputs)?, without_secrets(self.inputs)?];
        let find = |name| sides.iter().find_map(|side| literal(field(side, name)));
        let name = find(if self.is_cluster() { "name" } else { "clusterName" });
        let arn = find("arn").or_else(|| find("accessEntryArn"));
        Ok(ClusterHint::new(name, find("region"), arn.as_deref()))
    }

    /// Finds the one cluster of the stack whose endpoint is in the kubeconfig of this resource's
    /// provider.
    fn provider_cluster(&self, stack: &[Self]) -> ClusterHint {
        let find = || {
            let (urn, _id) = self.provider.rsplit_once("::")?;
            let kubeconfig = stack.iter().find(|state| state.urn == urn)?.inputs?.get();
            let endpoint =
                |state: &Self| literal(&without_secrets(state.outputs).ok()?["endpoint"]);
            let mut clusters = (stack.iter().filter(|state| state.is_cluster()))
                .filter(|state| endpoint(state).is_some_and(|url| kubeconfig.contains(&url)));
            clusters.next().filter(|_| clusters.next().is_none())?.cluster().ok()
        };
        find().unwrap_or_default()
    }
}

/// Parses the value, and puts a placeholder in place of each secret, whether encrypted or not.
fn without_secrets(raw: Option<&RawValue>) -> Result<Value, FileError> {
    fn redact(value: &mut Value) {
        if value.get(SIGNATURE).is_some() || value == UNKNOWN {
            *value = "${secret}".into();
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(redact),
            Value::Object(fields) => fields.values_mut().for_each(redact),
            _ => {}
        }
    }
    let mut value = serde_json::from_str(raw.map_or("null", RawValue::get))
        .map_err(|_| FileError::Malformed("a Pulumi resource"))?;
    redact(&mut value);
    Ok(value)
}
