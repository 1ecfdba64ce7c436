//! Reads the writes to aws-auth and to RBAC from the lines of the control plane's audit log.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::json::non_empty;
use super::{Target, Write, Writer};
use crate::model::{Author, AuthorSource, ConfigMap, Principal};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct AwsAuthWrite {
    pub at: Timestamp,
    pub writer: Writer,
    pub result: WriteResult,
}

/// The content of aws-auth after a write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum WriteResult {
    Held(ConfigMap),
    Deleted,
    /// EKS logs a `create` without its body, and drops the body of an oversized event.
    NotLogged,
}

impl AwsAuthWrite {
    /// Returns `None` unless the line records a write to aws-auth that took effect. Reads, other
    /// objects, refused requests, dry runs and malformed lines are all skipped.
    pub(crate) fn from_line(line: &str) -> Option<Self> {
        let event: Value = serde_json::from_str(line).ok()?;
        let object = &event["objectRef"];
        let verb = event["verb"].as_str()?;
        let is_write = object["resource"] == "configmaps"
            && object["namespace"] == "kube-system"
            && took_effect(&event);
        let result = match verb {
            _ if !is_write => return None,
            "deletecollection" => result_of_collection(&event)?,
            _ if object["name"] != "aws-auth" => return None,
            "delete" => result_of_deletion(&event["responseObject"]),
            "create" | "update" | "patch" => held(&event["responseObject"]),
            _ => return None,
        };
        Some(Self { at: time_of(&event)?, writer: writer(&event), result })
    }
}

/// A write that may have made someone admin.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RbacWrite {
    pub at: Timestamp,
    pub writer: Writer,
    pub name: String,
    pub object: RbacObject,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum RbacObject {
    ClusterRole,
    ClusterRoleBinding {
        is_created: bool,
        /// The names of the subjects after the write, or `None` if the line has no body.
        subjects: Option<Vec<String>>,
    },
}

impl RbacWrite {
    /// Returns `None` unless the line shows that a ClusterRole or a ClusterRoleBinding was created
    /// or edited.
    pub(crate) fn from_line(line: &str) -> Option<Self> {
        let event: Value = serde_json::from_str(line).ok()?;
        let verb =
            event["verb"].as_str().filter(|it| ["create", "update", "patch"].contains(it))?;
        let bodies = [&event["responseObject"], &event["requestObject"]];
        let object = match event["objectRef"]["resource"].as_str()? {
            _ if !took_effect(&event) => return None,
            "clusterroles" => RbacObject::ClusterRole,
            "clusterrolebindings" => RbacObject::ClusterRoleBinding {
                // A server-side apply is a patch, even when it creates the object.
                is_created: verb == "create" || event["responseStatus"]["code"] == 201,
                subjects: bodies.iter().find(|body| body["roleRef"].is_object()).map(|body| {
                    let subjects = body["subjects"].as_array().into_iter().flatten();
                    subjects.filter_map(|it| Some(it["name"].as_str()?.to_owned())).collect()
                }),
            },
            _ => return None,
        };
        let in_body = || bodies.iter().find_map(|body| non_empty(&body["metadata"]["name"]));
        let name = non_empty(&event["objectRef"]["name"]).or_else(in_body)?.to_owned();
        Some(Self { at: time_of(&event)?, writer: writer(&event), name, object })
    }

    pub(crate) fn author(&self) -> Author {
        Author::new(&self.writer.name, Some(self.at), AuthorSource::AuditLog)
    }
}

fn took_effect(event: &Value) -> bool {
    matches!(event["responseStatus"]["code"].as_u64(), Some(200..=299)) && !is_dry_run(event)
}

fn time_of(event: &Value) -> Option<Timestamp> {
    let time = |field: &str| event[field].as_str()?.parse().ok();
    time("stageTimestamp").or_else(|| time("requestReceivedTimestamp"))
}

impl From<AwsAuthWrite> for Write {
    fn from(AwsAuthWrite { at, writer, result }: AwsAuthWrite) -> Self {
        let (data, resource_version) = match result {
            WriteResult::Held(held) => (Some(held.data), held.resource_version),
            WriteResult::Deleted => (Some(BTreeMap::new()), None),
            WriteResult::NotLogged => (None, None),
        };
        Self { target: Target::AwsAuth { data, resource_version }, at, writer }
    }
}

fn held(config_map: &Value) -> WriteResult {
    ConfigMap::from_served_aws_auth(config_map).map_or(WriteResult::NotLogged, WriteResult::Held)
}

/// A finalizer keeps a deleted ConfigMap in effect, and the response is then the object.
fn result_of_deletion(response: &Value) -> WriteResult {
    match response["metadata"]["finalizers"].as_array() {
        Some(names) if !names.is_empty() => held(response),
        _ => WriteResult::Deleted,
    }
}

/// Returns `None` if the line shows that aws-auth was not among the deleted ConfigMaps.
fn result_of_collection(event: &Value) -> Option<WriteResult> {
    if let Some(items) = event["responseObject"]["items"].as_array() {
        return items
            .iter()
            .find(|it| it["metadata"]["name"] == "aws-auth")
            .map(result_of_deletion);
    }
    let selector = |name| parameters(event).find(|(key, _)| key == name).map(|(_, value)| value);
    let fields = selector("fieldSelector").unwrap_or_default().replace("==", "=");
    let mut terms = fields.split(',').map(str::trim);
    let is_left_out = terms.any(|term| {
        term == "metadata.name!=aws-auth"
            || term.strip_prefix("metadata.name=").is_some_and(|name| name != "aws-auth")
    });
    match selector("labelSelector") {
        _ if is_left_out => None,
        // The line does not show which labels aws-auth had.
        Some(labels) if !labels.is_empty() => Some(WriteResult::NotLogged),
        _ => Some(WriteResult::Deleted),
    }
}

fn parameters(event: &Value) -> form_urlencoded::Parse<'_> {
    let query = event["requestURI"].as_str().and_then(|uri| uri.split_once('?'));
    form_urlencoded::parse(query.map_or("", |(_, query)| query).as_bytes())
}

fn is_dry_run(event: &Value) -> bool {
    let in_query = parameters(event).any(|(key, value)| key == "dryRun" && value == "All");
    // A deletion carries its options in the request body. The body of any other request is the
    // object, in which the caller could write `dryRun` to hide a real write.
    let is_deletion = event["verb"] == "delete" || event["verb"] == "deletecollection";
    let in_options = is_deletion && event["requestObject"]["dryRun"][0] == "All";
    in_query || in_options
}

/// Names the writer by its IAM session if the log has one, because aws-auth can give anyone any
/// username.
fn writer(event: &Value) -> Writer {
    let user = &event["user"];
    let session = non_empty(&user["extra"]["arn"][0]);
    let username = non_empty(&user["username"]);
    let own = session.or(username).unwrap_or("an unnamed user");
    Writer {
        name: match non_empty(&event["impersonatedUser"]["username"]) {
            Some(other) => format!("{own}, impersonating {other}"),
            None => own.to_owned(),
        },
        principal: session.and_then(Principal::of_caller),
        is_eks: username.is_some_and(|name| name.starts_with("eks:")),
    }
}
