//! A bash script: the functions of `script.sh` and of one kind of grant, then each cluster.

use serde_json::json;

use super::grant::{ClusterGrant, GROUP, Membership, Onboarding, RBAC};
use super::request::GrantKind;
use crate::model::AccessPolicy;
use crate::parse::aws_auth::DataKey;
use crate::remediate::code::{comment, shell};

const USAGE: &str = "It shows its plan first, and asks if it runs in a terminal. It is safe to run \
    again, goes on past a cluster that fails, and never changes an aws-auth row.";
const FLAGS: &str = "
  --dry-run          Only show the plan.
  --yes              Do not ask. Without a terminal, assuming a role or switching a mode needs it.
  --admin-role NAME  Assume this role in each account. With none, only the clusters in the
                     account of the credentials get the grant.
";

pub(super) fn emit(onboarding: &Onboarding) -> String {
    let request = &onboarding.request;
    let (needs, functions) = match request.kind {
        GrantKind::Rbac => (
            "Run it as an admin of the clusters, with aws, jq, kubectl and a network path to each.",
            format!(
                "need kubectl\ncat >\"$work/rbac.yaml\" <<'YAML'\n{RBAC}YAML\n\n{}",
                include_str!("rbac.sh")
            ),
        ),
        GrantKind::ViewPolicy => (
            "Run it with aws and jq, and the right to manage access entries.",
            include_str!("view_policy.sh").to_owned(),
        ),
    };
    let preface = onboarding.preface(&format!("{needs} {USAGE}"));
    let (admin_role, left_out) = (request.admin_role.as_deref(), onboarding.left_out.len());
    let admin_role = admin_role.unwrap_or_default();
    let head = [
        format!("#!/usr/bin/env bash\n{preface}{}", comment(FLAGS)),
        shell::PRELUDE.to_owned(),
        format!("group={GROUP} admin_role='{admin_role}' left_out={left_out}\n"),
        include_str!("script.sh").to_owned(),
        functions,
    ];
    let calls = onboarding.grants.iter().map(|grant| call(grant, request.kind));
    head.into_iter().chain(calls).chain(["finish\n".to_owned()]).collect::<Vec<_>>().join("\n")
}

fn call(grant: &ClusterGrant, kind: GrantKind) -> String {
    let principal = &grant.principal;
    let (function, plan) = match (kind, &grant.membership) {
        (GrantKind::ViewPolicy, Membership::ExistingRow) => {
            ("by_existing_row", format!("nothing: {principal} reads aws-auth already"))
        }
        (GrantKind::ViewPolicy, _) => (
            "by_view_policy",
            format!("give {principal} an entry with {}", AccessPolicy::auditor_view()),
        ),
        (GrantKind::Rbac, Membership::ExistingRow) => {
            let function = if grant.uses_entries() { "by_access_entry" } else { "by_aws_auth_row" };
            (function, format!("apply the RBAC objects, and leave the row of {principal} as it is"))
        }
        (GrantKind::Rbac, _) if grant.uses_entries() => (
            "by_access_entry",
            format!("apply the RBAC objects, and give {principal} an entry in {GROUP}"),
        ),
        (GrantKind::Rbac, _) => (
            "by_aws_auth_row",
            format!("apply the RBAC objects, and add a row for {principal} to aws-auth"),
        ),
    };
    let switch = if grant.switches { "switch to API_AND_CONFIG_MAP (ONE-WAY), then " } else { "" };
    let mut input = json!({
        "cluster": grant.cluster,
        "plan": format!("{switch}{plan}"),
        "switch": grant.switches,
        "principalArn": principal,
    });
    if kind == GrantKind::ViewPolicy {
        input["policyArn"] = json!(AccessPolicy::auditor_view().arn(&grant.cluster.partition));
        input["mayCreateEntry"] = json!(grant.has_no_row_to_lose);
    } else {
        input["caller"] = json!(principal.as_caller());
        input["key"] = json!(DataKey::of(principal).as_str());
        input["row"] = json!(grant.row());
    }
    format!("{}grant {} {function} {}\n", grant.heading(), grant.cluster, shell::json(&input))
}
