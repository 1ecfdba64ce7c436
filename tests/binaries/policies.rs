//! Policies, from the config file to each command. `src/rules/policy` tests what they mean.

use serde_json::json;

use crate::support::terraform::{Resource, manifest, plan, rows};
use crate::support::{Api, Cluster, Entry, Fake, Mode, Row, role, user};

const CONFIG: &str = "\
policies:
  - id: admins
    where: { tags: { env: prod } }
    access: admin
    only: ['arn:aws:iam::*:role/Admin']
  - { id: no-users, access: any, never: ['arn:aws:iam::*:user/*'], severity: critical }
";

fn with_config() -> Fake {
    let fake = Fake::start();
    fake.write("auditor.yaml", CONFIG);
    fake
}

fn prod(name: &str, mode: Mode) -> Cluster {
    Cluster::healthy(name, mode).tag("env", "prod")
}

#[test]
fn a_scan_counts_each_result_and_alerts_on_a_violation_and_its_end() {
    let fake = with_config();
    fake.add(prod("good", Mode::Api));
    fake.add(prod("hidden", Mode::Dual).api(Api::Unauthorized));
    let bad = fake.add(prod("bad", Mode::Api).entry(Entry::admin(&role("Ops"))));
    let topic = fake.topic("findings");
    let command = format!("scan --config auditor.yaml --state state --topic-arn {topic}");
    let scan = fake.cli(&command).json().exits(1);
    let counts = ["pass", "fail", "unknown"].map(|outcome| &scan.list("policies")[0][outcome]);
    assert_eq!(counts, [1, 1, 1]);
    assert_eq!(scan.cluster("bad")["tags"], json!({"env": "prod"}));
    let violation = scan.finding("policy-violation");
    assert_eq!([&violation["policy"], &violation["principal"]], ["admins", &role("Ops")]);
    fake.take_published(&topic);

    fake.edit(&bad, |cluster| cluster.tag("env", "dev"));
    let scan = fake.cli(&command).json().exits(3).prints("left the policy's scope");
    assert_eq!(scan.finding("policy-violation")["id"], violation["id"]);
    assert_eq!(fake.take_published(&topic).len(), 1);
}

#[test]
fn a_mistake_is_an_error_with_its_line() {
    let fake = Fake::start();
    for (from, to, line, problem) in [
        ("access: admin", "access: admn", 4, "admin"),
        ("access: admin", "access: { can: get secrts }", 4, "secrts"),
        ("only:", "onyl:", 5, "onyl"),
        ("tags:", "tag:", 3, "tag"),
        ("tags: { env: prod }", "organizational_units: [Production]", 3, "like ou-"),
        ("tags: { env: prod }", "clusters: ['*/prod']", 3, "arn:*:eks:*:*:cluster/prod"),
        ("role/Admin", "roles/Admin", 5, "role/NAME"),
        ("id: no-users", "id: admins", 6, "another policy has this ID"),
        ("severity: critical", "by: soon", 6, "soon"),
    ] {
        fake.write("auditor.yaml", CONFIG.replace(from, to));
        let output = fake.cli("scan --config auditor.yaml").run().exits(2);
        output.complains(&format!("line {line}")).complains(problem);
    }
    assert!(fake.calls().is_empty());
}

#[test]
fn the_gate_stops_a_new_admin_and_not_one_that_was_there() {
    let fake = with_config();
    fake.add(prod("prod", Mode::Api).entry(Entry::admin(&role("Ops"))));
    fake.world().create_principal(&role("Dev"), jiff::Timestamp::UNIX_EPOCH);
    fake.cli("scan --reports reports").run().exits(0);
    let check = |arn: &str, policy| {
        let changes = [Resource::entry("prod", arn), Resource::policy("prod", arn, policy, &[])];
        fake.write("plan.json", plan(&changes.map(|change| change.created())).to_string());
        fake.cli("check-plan plan.json --snapshot reports --config auditor.yaml").json()
    };
    let outsider = check("arn:aws:iam::999999999999:user/mallory", "ClusterAdmin").exits(1);
    assert_eq!(outsider.findings("policy-violation").len(), 2);
    outsider.never_mentions("role/Ops").finding("iam-user-admin");
    assert!(check(&role("Dev"), "View").exits(0).findings("policy-violation").is_empty());
}

#[test]
fn lint_applies_the_policies_that_need_no_cluster() {
    let fake = with_config();
    let mut manifest = manifest(&rows(&[Row::admin(&role("Ops"))]));
    manifest["data"]["mapUsers"] =
        json!([{"userarn": user("ann"), "username": "ann"}]).to_string().into();
    fake.write("aws-auth.json", manifest.to_string());
    let lint = fake.cli("lint aws-auth.json --config auditor.yaml").json().exits(1);
    assert_eq!(lint.finding("policy-violation")["policy"], "no-users");
    assert!(json!(lint.list("notes")).to_string().contains("admins"), "{lint}");
}
