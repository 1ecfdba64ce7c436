//! Finds aws-auth among the objects of a file, and names objects that only resemble it.

use std::collections::BTreeMap;

use super::ManifestError;
use crate::parse::aws_auth::problem::Mistake;
use crate::parse::aws_auth::spelling::quote;
use crate::parse::aws_auth::{DataKey, Loss, Problem};
use crate::parse::yaml::{self, Node};

/// One aws-auth that a file holds, before its data is turned into text.
#[derive(Default)]
pub(super) struct Found<'a> {
    /// The Kubernetes object, unless this is a fragment.
    pub object: Option<&'a Node>,
    pub data: BTreeMap<String, &'a Node>,
    /// The operation with which a JSON patch removes `mapRoles`.
    pub removal: Option<&'a Node>,
    pub is_patch: bool,
    /// Whether each value must be a string. The values of a fragment need not be, because a tool
    /// may still turn them into text.
    pub must_be_text: bool,
    pub problems: Vec<Problem>,
}

pub(super) fn all(documents: &[Node]) -> Result<Vec<Found<'_>>, ManifestError> {
    let mut search = Search::default();
    for document in documents {
        search.visit(document);
    }
    if search.found.is_empty() {
        return Err(search.look_alike.map_or(ManifestError::NoAwsAuth, ManifestError::LookAlike));
    }
    Ok(search.found)
}

#[derive(Default)]
struct Search<'a> {
    found: Vec<Found<'a>>,
    look_alike: Option<String>,
}

impl<'a> Search<'a> {
    fn visit(&mut self, node: &'a Node) {
        let items =
            node.get("items").filter(|_| text(node, "kind").unwrap_or("List").ends_with("List"));
        if let Some(found) = object(node).or_else(|| fragment(node)) {
            self.found.push(found);
        } else if let Some(items) = items.unwrap_or(node).list() {
            for item in items {
                self.visit(item);
            }
        } else if self.look_alike.is_none() {
            self.look_alike = look_alike(node);
        }
    }
}

fn text<'a>(node: &'a Node, field: &str) -> Option<&'a str> {
    node.get(field)?.as_str().filter(|text| !text.is_empty())
}

fn metadata<'a>(node: &'a Node, field: &str) -> Option<&'a str> {
    text(node.get("metadata")?, field)
}

/// A misspelt data key counts, so that it gets reported. An unrelated key such as `maxUsers` does
/// not.
fn is_data_key(name: &str) -> bool {
    name.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("map"))
        && DataKey::resembling(name).is_some()
}

fn has_data_key(node: &Node) -> bool {
    node.fields().keys().any(|name| is_data_key(name))
}

fn data_of(map: &Node) -> BTreeMap<String, &Node> {
    map.fields().into_iter().map(|(name, entry)| (name, &entry.value)).collect()
}

/// Returns the object's namespace if that is surely not `kube-system`. A missing namespace is left
/// to `kubectl -n`, and a placeholder to whoever fills it in.
fn foreign_namespace(node: &Node) -> Option<&str> {
    metadata(node, "namespace")
        .filter(|name| *name != "kube-system" && !name.contains(['$', '{', '<']))
}

/// Reads the node as the aws-auth ConfigMap, or as a merge patch for it.
fn object(node: &Node) -> Option<Found<'_>> {
    let kind = text(node, "kind");
    let name = metadata(node, "name");
    let data = node.get("data");
    let is_aws_auth = match name {
        Some(name) => name == "aws-auth" && (kind.is_some() || !has_data_key(node)),
        None => data.is_some_and(has_data_key),
    };
    if !is_aws_auth
        || kind.is_some_and(|kind| kind != "ConfigMap")
        || foreign_namespace(node).is_some()
    {
        return None;
    }
    let mut problems = repeated_keys(node);
    problems.retain(|problem| problem.data_key == "data");
    problems.extend(data.map(repeated_keys).unwrap_or_default());
    problems.extend(stray_keys(node));
    if kind.is_some() && name.is_none() {
        let message = "The ConfigMap has no `metadata.name`, so Kubernetes refuses this file.";
        let fix = "Put `name: aws-auth` and `namespace: kube-system` under `metadata:`.";
        let mistake = Mistake::new(node.span(), "missing-name", message, fix);
        problems.push(mistake.into_file_problem(Loss::Part, "metadata"));
    }
    if let Some(data) = data.filter(|data| data.map().is_none() && !data.is_null()) {
        let message = format!("`data` is {}, not a map, so nothing in it loads.", data.kind());
        let fix = "Put `mapRoles` and `mapUsers` directly under `data:`.";
        let mistake = Mistake::new(data.span(), "data-not-a-map", message, fix);
        problems.push(mistake.into_file_problem(Loss::WholeKey, "data"));
    }
    let data = data.map(data_of).unwrap_or_default();
    let is_patch = kind.is_none() && name.is_none();
    Some(Found { object: Some(node), data, removal: None, is_patch, must_be_text: true, problems })
}

/// Reads the node as bare data keys, as a JSON patch, or as the bare rows of one key.
fn fragment(node: &Node) -> Option<Found<'_>> {
    let mut found = Found { is_patch: true, ..Found::default() };
    if node.get("kind").is_none() && has_data_key(node) {
        found.data = data_of(node);
        found.data.retain(|name, _| is_data_key(name));
        found.problems = repeated_keys(node);
        found.problems.retain(|problem| found.data.contains_key(&problem.data_key));
    }
    for item in node.list().unwrap_or_default() {
        if removes_roles(item) {
            found.data.remove(DataKey::Roles.as_str());
            found.removal = Some(item);
        }
        let path =
            text(item, "path").filter(|_| matches!(text(item, "op"), Some("add" | "replace")));
        if let (Some(path), Some(value)) = (path, item.get("value")) {
            found.must_be_text = true;
            match path.strip_prefix("/data/") {
                Some(name) if is_data_key(name) => {
                    found.data.insert(name.to_owned(), value);
                }
                None if path == "/data" && has_data_key(value) => found.data = data_of(value),
                _ => {}
            }
        } else if found.data.is_empty() {
            let keys = [DataKey::Roles, DataKey::Users];
            let key = keys.into_iter().find(|key| item.get(key.arn_field()).is_some());
            found.data.extend(key.map(|key| (key.to_string(), node)));
        }
    }
    (!found.data.is_empty() || found.removal.is_some()).then_some(found)
}

/// Whether an operation of a JSON patch removes `mapRoles`, or replaces the data with other keys of
/// aws-auth.
fn removes_roles(operation: &Node) -> bool {
    let lacks_roles =
        |data: &Node| has_data_key(data) && data.get(DataKey::Roles.as_str()).is_none();
    match (text(operation, "op"), text(operation, "path")) {
        (Some("remove"), Some(path)) => path == "/data/mapRoles",
        (Some("add" | "replace"), Some("/data")) => operation.get("value").is_some_and(lacks_roles),
        _ => false,
    }
}

fn repeated_keys(map: &Node) -> Vec<Problem> {
    let by_name: BTreeMap<_, _> =
        map.repeats().into_iter().map(|pair| (pair.0.name(), pair)).collect();
    let problems = by_name.into_iter().map(|(name, (later, earlier))| {
        let message = format!(
            "{} is written more than once. Only the last counts, so the one at line {} is lost.",
            quote(&name),
            earlier.key.start.line
        );
        let mistake =
            Mistake::new(later.key.span(), "repeated-data-key", message, "Merge them into one.");
        mistake.into_file_problem(Loss::Part, &name)
    });
    problems.collect()
}

/// Reports the data keys that a mistake in indentation or spelling left outside `data`.
fn stray_keys(object: &Node) -> Vec<Problem> {
    let mut parents = vec![object];
    parents.extend(
        data_of(object).into_iter().filter(|(name, _)| name != "data").map(|(_, node)| node),
    );
    parents.extend(object.get("metadata").and_then(|metadata| metadata.get("data")));
    let stray = |key: DataKey| {
        let entry = parents.iter().find_map(|parent| parent.fields().remove(key.as_str()))?;
        let message = format!("{key} is outside `data`, so nothing in it loads.");
        let fix = "Indent it directly under a top-level `data:`.";
        let mistake = Mistake::new(entry.key.span(), "outside-data", message, fix);
        let has_proper_key = object.get("data").and_then(|data| data.get(key.as_str())).is_some();
        Some(mistake.into_file_problem(
            if has_proper_key { Loss::Part } else { Loss::WholeKey },
            key.as_str(),
        ))
    };
    DataKey::ALL.into_iter().filter_map(stray).collect()
}

/// Whether the node is a kustomization (kustomize's or Flux's) or a `HelmRelease`, and has an
/// inline patch that mentions aws-auth.
fn patches_aws_auth(node: &Node) -> bool {
    let spec = node.get("spec").unwrap_or(node);
    let lists = ["patches", "patchesStrategicMerge", "patchesJson6902", "postRenderers"];
    let mut patches = lists.iter().filter_map(|list| spec.get(list));
    patches.any(|patches| yaml::to_json(patches).to_string().contains("aws-auth"))
}

/// Explains why the node is not aws-auth, if a user might think that it is.
fn look_alike(node: &Node) -> Option<String> {
    let kind = text(node, "kind").unwrap_or("ConfigMap");
    let name = metadata(node, "name");
    let data = node.get("data");
    let has_rows = data.is_some_and(has_data_key);
    let server_config = data.and_then(|data| text(data, "config.yaml"));
    let generators = node.get("configMapGenerator").and_then(Node::list).unwrap_or_default();
    Some(if generators.iter().any(|generator| text(generator, "name") == Some("aws-auth")) {
        "this kustomization only generates one; pass the output of `kustomize build`".into()
    } else if patches_aws_auth(node) {
        "this kustomization only patches one; pass the output of `kustomize build`, or of \
         `flux build kustomization`"
            .into()
    } else if server_config
        .is_some_and(|config| config.contains("mapRoles") || config.contains("mapUsers"))
        || node.get("server").is_some_and(has_data_key)
    {
        "this configures a self-hosted aws-iam-authenticator, which EKS does not read".into()
    } else if kind != "ConfigMap" && has_rows && name == Some("aws-auth") {
        format!("the kind is {}, and must be exactly `ConfigMap`", quote(kind))
    } else if kind != "ConfigMap" && (has_rows || node.get("spec").is_some_and(has_data_key)) {
        format!("the kind is {}; pass the ConfigMap that results from it", quote(kind))
    } else if kind != "ConfigMap" {
        return None;
    } else if let Some(name) = name.filter(|name| has_rows && *name != "aws-auth") {
        format!("EKS reads only the name `aws-auth`, and this one is named {}", quote(name))
    } else {
        let namespace = foreign_namespace(node).filter(|_| has_rows || name == Some("aws-auth"))?;
        format!("EKS reads only the one in `kube-system`, and this one is in {}", quote(namespace))
    })
}
