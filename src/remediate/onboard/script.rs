//! Writes the grant as a bash script: the functions of `script.sh`, those of the chosen kind of
//! grant, and one call for each cluster.

use itertools::Itertools;
use serde_json::json;

use super::grant::{ClusterGrant, GROUP, Membership, Onboarding, RBAC, account_advice};
use super::request::GrantKind;
use crate::model::{AccessPolicy, Width};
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
    let admin_role = request.admin_role.as_deref().unwrap_or_default();
    let left_out = onboarding.left_out.len();
    let head = [
        format!("#!/usr/bin/env bash\n{preface}{}", comment(FLAGS)),
        shell::PRELUDE.to_owned(),
        format!("group={GROUP} admin_role='{admin_role}' left_out={left_out}\n"),
        include_str!("script.sh").to_owned(),
        functions,
    ];
    let calls = onboarding.grants.iter().map(|grant| call(grant, request.kind));
    head.into_iter().chain(calls).chain(["finish\n".to_owned()]).join("\n")
}

fn call(grant: &ClusterGrant, kind: GrantKind) -> String {
    let principal = &grant.principal;
    let by_rbac = if grant.uses_entries() { "by_access_entry" } else { "by_aws_auth_row" };
    let (function, action) = match (kind, &grant.membership) {
        (GrantKind::ViewPolicy, Membership::ExistingRow) => {
            ("by_existing_row", "nothing: its aws-auth row lets it in already")
        }
        (GrantKind::ViewPolicy, _) => {
            ("by_view_policy", "an access entry, with AmazonEKSViewPolicy on kube-system")
        }
        (GrantKind::Rbac, Membership::ExistingRow) => (by_rbac, "the RBAC objects; its row stays"),
        (GrantKind::Rbac, Membership::MappedAccount) => (by_rbac, "the RBAC objects only"),
        (GrantKind::Rbac, _) if grant.uses_entries() => {
            (by_rbac, "the RBAC objects, and an access entry in their group")
        }
        (GrantKind::Rbac, _) => (by_rbac, "the RBAC objects, and an aws-auth row in their group"),
    };
    let switch = grant.switches.then(|| "switch to API_AND_CONFIG_MAP (ONE-WAY)".to_owned());
    let notes = grant.notes.iter().map(|note| format!("NOTE {note}"));
    let steps = switch.into_iter().chain([format!("give {principal} {action}")]).chain(notes);
    let plan: String = steps.map(|step| Width::of_terminal(80).paragraph("  ", &step)).collect();
    let mut input = json!({
        "plan": format!("{}\n{plan}", grant.cluster),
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
        if !grant.has_no_binding_to_lose {
            input["ifAccountIsMapped"] = json!(account_advice(principal));
        }
    }
    format!("{}grant {} {function} {}\n", grant.heading(), grant.cluster, shell::json(&input))
}
