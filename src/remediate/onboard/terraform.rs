//! A root module with a pair of providers for each cluster. It never writes aws-auth, because
//! Terraform can own `mapRoles` only as a whole.

use std::collections::BTreeSet;

use super::grant::{ClusterGrant, GROUP, Membership, Onboarding, RBAC};
use crate::model::{ClusterArn, Mode};
use crate::remediate::code::{comment, hcl};

const USAGE: &str = "Give each AWS provider credentials of its account, and the same to the `aws` \
    command of each Kubernetes provider. They must be an admin's. Where a module fits better, use \
    infra/terraform/cluster-grant.";

pub(super) fn emit(onboarding: &Onboarding) -> String {
    let source = |name: &str| {
        hcl::block(&format!("{name} ="), &[("source", format!("\"hashicorp/{name}\""))], &[])
    };
    let providers = hcl::block("required_providers", &[], &[source("aws"), source("kubernetes")]);
    let objects = "auditor_objects = { for text in split(\"\\n---\\n\", local.auditor_rbac) : \
        yamldecode(text).kind => yamldecode(text) }\n";
    let rbac = format!("auditor_rbac = <<-YAML\n{}YAML\n", textwrap::indent(RBAC, "  "));
    let shared = [
        onboarding.preface(USAGE),
        hcl::block("terraform", &[], &[providers]),
        hcl::block("locals", &[], &[rbac, objects.to_owned()]),
    ];
    shared
        .into_iter()
        .chain(onboarding.grants.iter().flat_map(cluster))
        .collect::<Vec<_>>()
        .join("\n")
}

fn cluster(grant: &ClusterGrant) -> Vec<String> {
    let name = hcl::identifier(&grant.cluster.name, &grant.cluster.to_string());
    let objects = [
        ("provider", format!("kubernetes.{name}")),
        ("for_each", "local.auditor_objects".to_owned()),
        ("manifest", "each.value".to_owned()),
    ];
    let mut blocks = vec![grant.heading()];
    blocks.extend(providers(&grant.cluster, &name));
    blocks.push(hcl::block(&format!("resource \"kubernetes_manifest\" \"{name}\""), &objects, &[]));
    blocks.extend(membership(grant, &name));
    blocks
}

fn providers(cluster: &ClusterArn, name: &str) -> [String; 3] {
    let (alias, data) = (hcl::string(name), format!("data.aws_eks_cluster.{name}"));
    let aws = [
        ("alias", alias.clone()),
        ("region", hcl::string(&cluster.region)),
        ("allowed_account_ids", hcl::list([cluster.account.to_string()])),
    ];
    let lookup = [("provider", format!("aws.{name}")), ("name", hcl::string(&cluster.name))];
    let kubernetes = [
        ("alias", alias),
        ("host", format!("{data}.endpoint")),
        ("cluster_ca_certificate", format!("base64decode({data}.certificate_authority[0].data)")),
    ];
    let token = ["eks", "get-token", "--region", &cluster.region, "--cluster-name", &cluster.name];
    let exec = [
        ("api_version", hcl::string("client.authentication.k8s.io/v1beta1")),
        ("command", hcl::string("aws")),
        ("args", hcl::list(token.into_iter().chain(["--output", "json"]))),
    ];
    [
        hcl::block("provider \"aws\"", &aws, &[]),
        hcl::block(&format!("data \"aws_eks_cluster\" \"{name}\""), &lookup, &[]),
        hcl::block("provider \"kubernetes\"", &kubernetes, &[hcl::block("exec", &exec, &[])]),
    ]
}

fn membership(grant: &ClusterGrant, name: &str) -> Vec<String> {
    let existing = match &grant.membership {
        Membership::NewRow => return vec![grant.row_advice()],
        Membership::ExistingRow => return Vec::new(),
        Membership::NewEntry => None,
        Membership::ExistingEntry(entry) => Some(entry),
    };
    let principal = existing.map_or(&grant.principal, |entry| &entry.principal).to_string();
    let groups = existing.into_iter().flat_map(|entry| &entry.groups).map(String::as_str);
    let attributes = [
        ("provider", format!("aws.{name}")),
        ("cluster_name", hcl::string(&grant.cluster.name)),
        ("principal_arn", hcl::string(&principal)),
        ("kubernetes_groups", hcl::list(groups.chain([GROUP]).collect::<BTreeSet<_>>())),
    ];
    let head = format!("resource \"aws_eks_access_entry\" \"{name}\"");
    if existing.is_some() {
        let id = format!("{}:{principal}", grant.cluster.name);
        let import = hcl::import(format!("aws_eks_access_entry.{name}"), &id);
        return vec![hcl::block(&head, &attributes, &[hcl::keep_tags()]), import];
    }
    let warning = "An entry overrides an aws-auth row: leave this out if the principal has one.";
    let warning = if grant.mode == Mode::Api { String::new() } else { comment(warning) };
    vec![warning + &hcl::block(&head, &attributes, &[])]
}
