//! A bash script: the functions of `script.sh`, then one call for each cluster.

use serde_json::json;

use super::grant::{ClusterGrant, GROUP, Onboarding, RBAC};
use crate::parse::aws_auth::DataKey;
use crate::remediate::code::shell;

const USAGE: &str = "Run it as an admin of the clusters. It needs aws, kubectl and jq. It grants in \
    the clusters of the account that the credentials belong to, so run it once for each account. \
    It is safe to run again, and never changes or overrides an aws-auth row.";

pub(super) fn emit(onboarding: &Onboarding) -> String {
    let head = [
        format!("#!/usr/bin/env bash\n{}", onboarding.preface(USAGE)),
        shell::PRELUDE.to_owned(),
        format!("group={GROUP}\ncat >\"$work/rbac.yaml\" <<'YAML'\n{RBAC}YAML\n"),
        include_str!("script.sh").to_owned(),
    ];
    let calls = onboarding.grants.iter().map(call).chain(["finish\n".to_owned()]);
    head.into_iter().chain(calls).collect::<Vec<_>>().join("\n")
}

fn call(grant: &ClusterGrant) -> String {
    let input = json!({
        "principalArn": grant.principal,
        "caller": grant.principal.as_caller(),
        "key": DataKey::of(&grant.principal).as_str(),
        "row": grant.row(),
    });
    let function = if grant.mode.uses_entries() { "by_access_entry" } else { "by_aws_auth_row" };
    format!("{}grant {} {function} {}\n", grant.heading(), grant.cluster, shell::json(&input))
}
