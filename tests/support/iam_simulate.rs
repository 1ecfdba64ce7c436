//! Asks `iam-simulate`, an IAM evaluator that shares no code with ours. `.ci/install-tools`
//! installs it. Its licence is the AGPL, so it only ever runs as a separate program.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::builders::repo_path;

fn ask(questions: &[Value]) -> Vec<Value> {
    let tools = std::env::var_os("AUDITOR_TEST_TOOLS");
    let folder = tools.map_or_else(|| repo_path(".tools").into(), PathBuf::from).join("iam");
    assert!(folder.is_dir(), "iam-simulate is missing: run .ci/install-tools");
    let mut input = tempfile::tempfile().expect("a temporary file");
    input.write_all(json!(questions).to_string().as_bytes()).expect("room for the questions");
    input.rewind().expect("a file that can be read again");
    let mut node = Command::new("node");
    node.arg(repo_path("tests/support/iam-simulate.mjs")).arg(folder).stdin(input);
    let output = node.output().expect("node is on PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).expect("a list of answers")
}

/// Returns the real documents of these AWS managed policies.
pub(crate) fn aws_policies(names: &[&str]) -> Vec<Value> {
    ask(&names.iter().map(|name| json!(name)).collect::<Vec<_>>())
}

/// Returns every AWS managed policy that customers can attach, by name.
pub(crate) fn attachable_aws_policies() -> std::collections::BTreeMap<String, Value> {
    serde_json::from_value(ask(&[Value::Null]).remove(0)).expect("policies by name")
}

/// Returns whether each request is allowed. Fails the test if one is not valid, as when its action
/// does not take that kind of resource.
pub(crate) fn are_allowed(simulations: &[Value]) -> Vec<bool> {
    let answers = ask(simulations).into_iter().zip(simulations);
    let is_allowed = |(answer, question): (Value, &Value)| match answer.as_str() {
        Some("Allowed") => true,
        Some("ExplicitlyDenied" | "ImplicitlyDenied") => false,
        _ => panic!("iam-simulate answered {answer} to {question}"),
    };
    answers.map(is_allowed).collect()
}

/// Returns a simulation without a boundary, SCPs, a resource policy or context keys.
pub(crate) fn simulation(
    principal: &str,
    action: &str,
    (resource, account): (&str, &str),
    policies: &[Value],
) -> Value {
    json!({
        "request": {
            "principal": principal,
            "action": action,
            "resource": {"resource": resource, "accountId": account},
            "contextVariables": {},
        },
        "identityPolicies": named(policies),
        "serviceControlPolicies": [],
        "resourceControlPolicies": [],
    })
}

pub(crate) fn named(policies: &[Value]) -> Value {
    let all = policies.iter().zip(0..);
    all.map(|(policy, number)| json!({"name": format!("p{number}"), "policy": policy})).collect()
}
