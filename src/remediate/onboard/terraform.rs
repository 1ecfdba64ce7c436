//! Writes the grant as a Terraform root module, with an AWS provider for each account and Region.
//! The module never writes aws-auth, because Terraform can own `mapRoles` only as a whole.

use std::collections::{BTreeMap, BTreeSet};

use super::grant::{ClusterGrant, GROUP, Membership, Onboarding, RBAC};
use super::request::{GrantKind, Request};
use crate::model::{AccessPolicy, ClusterArn, Mode, PolicyScope};
use crate::remediate::code::{comment, hcl};

const USAGE: &str = "Each provider needs an admin's credentials in its account, which `onboard \
    --admin-role` arranges. Where a module fits better, use infra/terraform/cluster-grant.";

pub(super) fn emit(onboarding: &Onboarding) -> String {
    let Onboarding { request, grants, .. } = onboarding;
    let source = |name: &str| {
        hcl::block(&format!("{name} ="), &[("source", format!("\"hashicorp/{name}\""))], &[])
    };
    let mut providers = vec![source("aws")];
    let mut locals = None;
    if request.kind == GrantKind::Rbac {
        providers.push(source("kubernetes"));
        let objects = "auditor_objects = { for text in split(\"\\n---\\n\", local.auditor_rbac) : \
            yamldecode(text).kind => yamldecode(text) }\n";
        let rbac = format!("auditor_rbac = <<-YAML\n{}YAML\n", textwrap::indent(RBAC, "  "));
        locals = Some(hcl::block("locals", &[], &[rbac, objects.to_owned()]));
    }
    let providers = hcl::block("required_providers", &[], &providers);
    let mut blocks = vec![onboarding.preface(USAGE), hcl::block("terraform", &[], &[providers])];
    blocks.extend(locals);
    blocks.extend(aws_providers("grant", grants.iter().map(|grant| &grant.cluster), request));
    for grant in grants {
        let name = hcl::identifier(&grant.cluster.name, &grant.cluster.to_string());
        blocks.push(grant.heading());
        match request.kind {
            GrantKind::Rbac => {
                blocks.extend(rbac(&grant.cluster, &name, request));
                blocks.extend(membership(grant, &name));
            }
            GrantKind::ViewPolicy if matches!(grant.membership, Membership::ExistingRow) => {}
            GrantKind::ViewPolicy => {
                blocks.extend(membership(grant, &name));
                blocks.extend(view_policy(grant, &name));
            }
        }
    }
    blocks.join("\n")
}

/// The alias starts with `purpose`, so that the files for grants and for relays can share a folder.
pub(super) fn aws_alias(purpose: &str, ClusterArn { account, region, .. }: &ClusterArn) -> String {
    format!("{purpose}_{account}_{}", region.replace('-', "_"))
}

pub(super) fn aws_providers<'a>(
    purpose: &str,
    clusters: impl Iterator<Item = &'a ClusterArn>,
    request: &Request,
) -> Vec<String> {
    let by_alias: BTreeMap<_, _> =
        clusters.map(|cluster| (aws_alias(purpose, cluster), cluster)).collect();
    let provider = |(alias, cluster): (String, &ClusterArn)| {
        let attributes = [
            ("alias", hcl::string(&alias)),
            ("region", hcl::string(&cluster.region)),
            ("allowed_account_ids", hcl::list([cluster.account.to_string()])),
        ];
        let role = request.admin_role_in(cluster).map(|role| {
            hcl::block("assume_role", &[("role_arn", hcl::string(&role.to_string()))], &[])
        });
        hcl::block("provider \"aws\"", &attributes, role.as_slice())
    };
    by_alias.into_iter().map(provider).collect()
}

fn provider(cluster: &ClusterArn) -> (&'static str, String) {
    ("provider", format!("aws.{}", aws_alias("grant", cluster)))
}

fn rbac(cluster: &ClusterArn, name: &str, request: &Request) -> [String; 3] {
    let data = format!("data.aws_eks_cluster.{name}");
    let lookup = [provider(cluster), ("name", hcl::string(&cluster.name))];
    let kubernetes = [
        ("alias", hcl::string(name)),
        ("host", format!("{data}.endpoint")),
        ("cluster_ca_certificate", format!("base64decode({data}.certificate_authority[0].data)")),
    ];
    let token = ["eks", "get-token", "--region", &cluster.region, "--cluster-name", &cluster.name];
    let role = request.admin_role_in(cluster).map(|role| role.to_string());
    let role = role.iter().flat_map(|role| ["--role-arn", role]);
    let exec = [
        ("api_version", hcl::string("client.authentication.k8s.io/v1beta1")),
        ("command", hcl::string("aws")),
        ("args", hcl::list(token.into_iter().chain(role).chain(["--output", "json"]))),
    ];
    let objects = [
        ("provider", format!("kubernetes.{name}")),
        ("for_each", "local.auditor_objects".to_owned()),
        ("manifest", "each.value".to_owned()),
    ];
    [
        hcl::block(&format!("data \"aws_eks_cluster\" \"{name}\""), &lookup, &[]),
        hcl::block("provider \"kubernetes\"", &kubernetes, &[hcl::block("exec", &exec, &[])]),
        hcl::block(&format!("resource \"kubernetes_manifest\" \"{name}\""), &objects, &[]),
    ]
}

/// An access entry has only one scope for each policy. So if the policy is already associated, the
/// module imports the association and keeps its scope.
fn view_policy(grant: &ClusterGrant, name: &str) -> Vec<String> {
    let wanted = AccessPolicy::auditor_view();
    let entry = format!("aws_eks_access_entry.{name}");
    let held = match &grant.membership {
        Membership::ExistingEntry(entry) => {
            let policy = entry.policies.iter().find(|policy| policy.name == wanted.name);
            policy.map(|policy| (entry, &policy.scope))
        }
        _ => None,
    };
    let scope = match (held, &wanted.scope) {
        (Some((_, PolicyScope::Namespaces(held))), PolicyScope::Namespaces(wanted)) => {
            PolicyScope::Namespaces(held | wanted)
        }
        (Some((_, scope)), _) | (None, scope) => scope.clone(),
    };
    let policy = wanted.arn(&grant.cluster.partition);
    let attributes = [
        provider(&grant.cluster),
        ("cluster_name", format!("{entry}.cluster_name")),
        ("principal_arn", format!("{entry}.principal_arn")),
        ("policy_arn", hcl::string(&policy)),
    ];
    let scope = hcl::block("access_scope", &hcl::scope_attributes(&scope), &[]);
    let head = format!("resource \"aws_eks_access_policy_association\" \"{name}\"");
    let import = held.map(|(entry, _)| {
        let id = format!("{}#{}#{policy}", grant.cluster.name, entry.principal);
        hcl::import(format!("aws_eks_access_policy_association.{name}"), &id)
    });
    [hcl::block(&head, &attributes, &[scope])].into_iter().chain(import).collect()
}

fn membership(grant: &ClusterGrant, name: &str) -> Vec<String> {
    let existing = match &grant.membership {
        Membership::NewRow => return vec![grant.row_advice()],
        Membership::NewEntryIfNoRow => return vec![grant.unread_row_advice()],
        Membership::ExistingRow | Membership::MappedAccount => return Vec::new(),
        Membership::NewEntry => None,
        Membership::ExistingEntry(entry) => Some(entry),
    };
    let principal = existing.map_or(&grant.principal, |entry| &entry.principal).to_string();
    let groups = existing.into_iter().flat_map(|entry| &entry.groups).map(String::as_str);
    let attributes = [
        provider(&grant.cluster),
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
    let warning = "An entry overrides aws-auth: leave this out if a row or mapAccounts admits it.";
    let warning = if grant.mode == Mode::Api { String::new() } else { comment(warning) };
    vec![warning + &hcl::block(&head, &attributes, &[])]
}
