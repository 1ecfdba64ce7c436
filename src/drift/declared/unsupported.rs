//! Recognises access that is declared in a form that the readers do not cover, such as a template
//! that a controller renders. Skipping it would make its grants look undeclared.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ClusterHint;
use super::error::FileError;
use crate::model::{Cause, Unread, is_label};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unsupported {
    format: String,
    /// A blank hint stands for any cluster.
    pub clusters: Vec<ClusterHint>,
}

const ROWS: &[&str] = &["mapRoles", "mapUsers", "mapAccounts"];

/// A format has a name, keywords that show the tool, and keywords that show access. A file is in
/// the first format for which it has a keyword from both lists.
type Format = (&'static str, &'static [&'static str], &'static [&'static str]);

const CONTROLLERS: [Format; 4] = [
    ("ACK", &["eks.services.k8s.aws/"], &["AccessEntry", "authenticationMode"]),
    (
        "Crossplane",
        &["eks.aws.upbound.io/", "eks.aws.m.upbound.io/", "eks.aws.crossplane.io/"],
        &["AccessEntry", "AccessPolicyAssociation", "authenticationMode"],
    ),
    ("Crossplane", &["kubernetes.crossplane.io/", "kubernetes.m.crossplane.io/"], ROWS),
    (
        "Cluster API",
        &["AWSManagedControlPlane"],
        &["iamAuthenticatorConfig", "accessEntries", "authenticationMode"],
    ),
];

const OTHER_TOOLS: [Format; 8] = [
    ("CDK", &["Custom::AWSCDK-EKS-"], &["aws-auth", "AWS::EKS::AccessEntry"]),
    (
        "CloudFormation",
        &["AWS::EKS::", "AWSQS::EKS::"],
        &["::AccessEntry", "AuthenticationMode", "KubernetesApiAccess"],
    ),
    (
        "a CloudFormation custom resource",
        &["Custom::", "AWS::CloudFormation::CustomResource", "AWSQS::Kubernetes::"],
        ROWS,
    ),
    ("Pulumi", &["aws:eks/access", "aws:eks:Access", "aws-native:eks:Access"], &["type"]),
    ("Pulumi", &["kubernetes:core/v1:ConfigMap"], ROWS),
    (
        "Pulumi",
        &["eks:index:Cluster", "eks:Cluster"],
        &["roleMappings", "userMappings", "accessEntries"],
    ),
    ("Flux", &[".toolkit.fluxcd.io/v"], ROWS),
    (
        "kustomize",
        &["kustomize.config.k8s.io/", "configMapGenerator", "patchesStrategicMerge"],
        ROWS,
    ),
];

/// The entries that Terraform or Pulumi can have another tool create.
const NESTED: [Format; 3] = [
    ("ACK", &["eks.services.k8s.aws/v1"], &["principalARN"]),
    (
        "Crossplane",
        &["eks.aws.upbound.io/v1", "eks.aws.m.upbound.io/v1"],
        &["AccessEntry", "AccessPolicyAssociation"],
    ),
    ("CloudFormation", &["AWS::EKS::AccessEntry"], &["ClusterName"]),
];

/// An object of one of these kinds declares access, whichever controller it is for.
pub(super) const KINDS: [&str; 2] = ["AccessEntry", "AccessPolicyAssociation"];

impl Unsupported {
    pub(super) fn new(format: &str, clusters: Vec<ClusterHint>) -> Self {
        let clusters = if clusters.is_empty() { vec![ClusterHint::default()] } else { clusters };
        Self { format: format.to_owned(), clusters }
    }

    /// Searches text that is not parsed, so the result applies to any cluster.
    pub(super) fn in_text(text: &str) -> Option<Self> {
        let objects: Vec<_> = without_definitions(text).collect();
        let format = format_of(&CONTROLLERS, &objects).or_else(|| format_of(&OTHER_TOOLS, &[text]));
        Some(Self::new(format?, Vec::new()))
    }

    /// Searches the text of a state or a plan for the entries of other tools.
    pub(super) fn nested_in(text: &str) -> Option<Self> {
        Some(Self::new(format_of(&NESTED, &[text])?, Vec::new()))
    }

    /// Searches a parsed value. The result applies to the clusters that the value names.
    pub(super) fn in_value(value: &Value) -> Option<Self> {
        let text = value.to_string();
        let kind = KINDS.iter().find(|kind| value["kind"] == **kind && text.contains("arn:"));
        let by_kind = || Some(format!("an {} of an unknown API group", kind?));
        let format = Self::in_text(&text).map(|found| found.format).or_else(by_kind)?;
        let mut clusters = Vec::new();
        find_clusters(value, &mut clusters);
        Self::join(vec![Self::new(&format, clusters)])
    }

    /// Combines the clusters of all, under the format of the first.
    pub(super) fn join(all: Vec<Self>) -> Option<Self> {
        let format = all.first()?.format.clone();
        let clusters: BTreeSet<_> = all.into_iter().flat_map(|access| access.clusters).collect();
        Some(Self::new(&format, clusters.into_iter().collect()))
    }

    pub(super) fn because(self, cause: &FileError) -> Self {
        Self { format: format!("{} ({cause})", self.format), ..self }
    }

    pub(crate) fn why(&self, file: &str) -> Unread {
        let cause =
            format!("{file} declares access with {}, in a form that is not read", self.format);
        let fix = "Give the rendered manifest, template, state or stack export; if this is an \
                   extract, make it again. Until then, no access in its cluster is reported as \
                   undeclared. If that is fine, accept this gap in the config, by its `input`.";
        Unread::new(Cause::Failed, cause, fix)
    }
}

fn format_of(formats: &[Format], texts: &[&str]) -> Option<&'static str> {
    let mentions =
        |words: &[&str]| words.iter().any(|word| texts.iter().any(|text| text.contains(word)));
    let found = formats.iter().find(|(_, tool, access)| mentions(tool) && mentions(access));
    found.map(|(name, ..)| *name)
}

/// Yields the YAML documents of a text, except those that hold only a `CustomResourceDefinition`.
/// A definition has all the keywords of its type, but declares no access.
pub(super) fn without_definitions(text: &str) -> impl Iterator<Item = &str> {
    let names_other_group = |after_key: &str| {
        let value = after_key.trim_start_matches(['"', '\'', '\\', ':', ' ']);
        let group = value.split_once('/').map(|(group, _)| group);
        group.is_some_and(|group| is_label(group, ".-") && !group.starts_with("apiextensions."))
    };
    text.split("\n---").filter(move |document| {
        !document.contains("openAPIV3Schema")
            || document.split("apiVersion").skip(1).any(names_other_group)
    })
}

fn find_clusters(value: &Value, found: &mut Vec<ClusterHint>) {
    for item in value.as_array().into_iter().flatten() {
        find_clusters(item, found);
    }
    for (key, value) in value.as_object().into_iter().flatten() {
        if key.to_ascii_lowercase().trim_start_matches("eks").starts_with("clustername") {
            // A reference or a placeholder may stand for any cluster.
            let name = value.as_str().filter(|name| is_label(name, "-_"));
            found.push(name.map(ClusterHint::named).unwrap_or_default());
        } else {
            find_clusters(value, found);
        }
    }
}
