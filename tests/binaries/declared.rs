//! `--declared` across scans. The rules that read it are tested in `src/rules/tests`.

mod binding;
mod files;

use serde_json::{Value, json};

use crate::support::terraform::{Resource, plan, state, unknown};
use crate::support::{Cluster, Entry, Fake, Mode, Output, Row, role};

const RULES: [&str; 4] =
    ["competing-owners", "declared-access-drift", "revert-pending", "undeclared-access"];

/// Each active finding of those rules, as `RULE NAME SEVERITY`.
fn found(output: &Output) -> Vec<String> {
    let describe = |finding: &Value| {
        let text = |field: &str| finding[field].as_str().unwrap_or("-");
        let name = text("principal").rsplit('/').next().unwrap_or_default();
        (text("status") != "resolved")
            .then(|| format!("{} {name} {}", text("rule"), text("severity")))
    };
    let mut found: Vec<_> =
        RULES.iter().flat_map(|rule| output.findings(rule)).filter_map(describe).collect();
    found.sort();
    found
}

fn rescan(fake: &Fake, declared: &[Value]) -> Output {
    let files = declared.iter().enumerate();
    files
        .fold(fake.cli("scan --state state"), |cli, (index, file)| {
            cli.arg("--declared").arg(fake.write(&format!("{index}.json"), file.to_string()))
        })
        .json()
}

fn prod(mode: Mode) -> Cluster {
    Cluster::healthy("prod", mode)
}

/// The rows of `prod(Mode::ConfigMap)`.
fn all_rows() -> [Row; 3] {
    [Row::admin(&role("Admin")), Row::node(&role("Nodes")), Row::fargate(&role("Fargate"))]
}

fn rows_state() -> Value {
    state(&[Resource::map_roles(&all_rows())])
}

/// The entries of `prod(Mode::Api)` that EKS does not make.
fn admin_entry() -> Vec<Resource> {
    let admin = role("Admin");
    vec![Resource::entry("prod", &admin), Resource::policy("prod", &admin, "ClusterAdmin", &[])]
}

#[track_caller]
fn assert_quiet(output: &Output) {
    assert!(found(output).is_empty(), "{output}");
}

#[test]
fn a_missing_or_unknown_source_resolves_nothing_and_raises_nothing() {
    let fake = Fake::start();
    let id = fake.add(prod(Mode::ConfigMap).row(Row::admin(&role("Eve"))));
    let expected = ["undeclared-access Eve high"];
    assert_eq!(found(&rescan(&fake, &[rows_state()]).exits(1)), expected);
    assert_eq!(found(&rescan(&fake, &[]).exits(1)), expected);
    let writer = Resource::map_roles(&all_rows());
    let output = rescan(&fake, &[plan(&[unknown(writer.updated_to(&writer), "data")])]).exits(1);
    assert_eq!(
        (found(&output), &output.gap()["source"]),
        (expected.map(String::from).into(), &json!("declared"))
    );
    fake.edit(&id, |cluster| cluster.without_row(&role("Eve")));
    assert_eq!(
        rescan(&fake, &[rows_state()]).exits(0).finding("undeclared-access")["status"],
        "resolved"
    );
}

#[test]
fn a_change_is_explained_only_by_a_source_that_manages_its_side() {
    let (ops, fake) = (role("Ops"), Fake::start());
    let id = fake.add(prod(Mode::Dual).row(Row::admin(&ops)));
    rescan(&fake, &[]).exits(0);
    fake.edit(&id, |cluster| cluster.without_row(&ops).entry(Entry::viewer(&role("Dev"))));
    let open = |declared: &[Value]| {
        let output = rescan(&fake, declared).exits(0);
        let open =
            output.findings("access-changed").into_iter().filter(|f| f["status"] != "resolved");
        open.map(|finding| finding["principal"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let entries = |policy| {
        let mut resources = admin_entry();
        resources.push(Resource::entry("prod", &role("Dev")));
        resources.push(Resource::policy("prod", &role("Dev"), policy, &[]));
        state(&resources)
    };
    assert_eq!(open(&[entries("Edit")]).len(), 2);
    assert_eq!(open(&[entries("View")]), std::slice::from_ref(&ops));
    assert!(open(&[entries("View"), state(&[Resource::map_roles(&all_rows()[1..])])]).is_empty());
}
