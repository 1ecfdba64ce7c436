//! Inputs and checks that the tests of several rules share.

use serde_json::Value;

use super::harness::Outcome;
use crate::model::{Mode, Severity};
use crate::testing::terraform::{Resource, state};
use crate::testing::{Cluster, Entry, Row, api, role, user};

pub(super) const BOTH_SIDES: &[&str] = &["aws-auth", "access-entries"];
pub(super) const KUBECTL: &str = "kubectl-client-side-apply";
pub(super) const NODE_NAME: &str = "system:node:{{EC2PrivateDNSName}}";
/// One Region from each of three partitions other than `aws`.
pub(super) const OTHER_PARTITIONS: [&str; 3] = ["cn-north-1", "us-gov-west-1", "eusc-de-east-1"];

/// Returns a dual-mode cluster with this key in aws-auth. Its entries keep it healthy, whatever the
/// key holds. `ROLE` and `USER` in the text are replaced with ARNs.
pub(super) fn with_key(name: &str, key: &str, text: &str) -> Cluster {
    let text = text.replace("ROLE", &role("Ops")).replace("USER", &user("sam"));
    api(name).mode(Mode::ApiAndConfigMap).aws_auth_key("eksctl", key, &text)
}

pub(super) fn node_row_with(arn: &str, group: &str) -> Row {
    Row::new(arn, NODE_NAME, &["system:bootstrappers", "system:nodes", group])
}

pub(super) fn viewer_row(username: &str) -> Row {
    Row::new(&role("Ops"), username, &["viewers"])
}

pub(super) fn viewer_entry(username: &str) -> Entry {
    Entry::standard(&role("Ops")).username(username).groups(&["viewers"])
}

/// Returns the rows of `config_map("prod")`.
pub(super) fn all_rows() -> [Row; 3] {
    [Row::admin(&role("Admin")), Row::node(&role("Nodes")), Row::fargate(&role("Fargate"))]
}

pub(super) fn rows_state() -> Value {
    state(&[Resource::map_roles(&all_rows())])
}

/// Declares the admin's entry and policy in `api("prod")`. EKS creates the other entries.
pub(super) fn admin_entry() -> Vec<Resource> {
    let admin = role("Admin");
    vec![Resource::entry("prod", &admin), Resource::policy("prod", &admin, "ClusterAdmin", &[])]
}

pub(super) fn scan(cluster: Cluster, declared: &[Value]) -> Outcome {
    cluster.case().declared(declared).run()
}

/// Lists the findings of the rules that read declared state, each as `RULE NAME SEVERITY`.
pub(super) fn found(outcome: &Outcome) -> Vec<String> {
    let rules =
        ["competing-owners", "declared-access-drift", "revert-pending", "undeclared-access"];
    let describe = |finding: &Value| {
        let text = |field: &str| finding[field].as_str().unwrap_or("-");
        let name = text("principal").rsplit('/').next().unwrap();
        format!("{} {name} {}", text("rule"), text("severity"))
    };
    let mut found: Vec<_> =
        rules.iter().flat_map(|rule| outcome.findings_of(rule)).map(describe).collect();
    found.sort();
    found
}

#[track_caller]
pub(super) fn assert_quiet(outcome: &Outcome) {
    assert!(found(outcome).is_empty(), "{outcome}");
}

/// Whether a finding is severe enough for exit code 1.
pub(super) fn has_high(outcome: &Outcome) -> bool {
    outcome.report.findings.iter().any(|finding| finding.severity >= Severity::High)
}
