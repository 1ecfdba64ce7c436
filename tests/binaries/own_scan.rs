//! The commands that scan by themselves when they are given a scope.

use serde_json::json;

use crate::support::docs::repo_file;
use crate::support::{Api, Cluster, Fake, Fault, HUB, MEMBER, Mode, REGION, Row, When, role};

fn fleet() -> Fake {
    let fake = Fake::start();
    fake.add(
        Cluster::healthy("prod", Mode::ConfigMap).row(Row::admin(&role("Ops"))).tag("env", "prod"),
    );
    fake.add(Cluster::healthy_in(MEMBER, REGION, "dev", Mode::Dual));
    fake.cli("scan --org --save-snapshot s.json").run().exits(0);
    fake.take_calls();
    fake
}

#[test]
fn a_scope_gives_the_answer_that_its_snapshot_gives() {
    let fake = fleet();
    for question in [
        "who --admin",
        "who --cluster 'pr*'",
        "who --tag env=prod",
        "migrate",
        "migrate --cluster prod",
        "revoke --principal Ops",
    ] {
        let answer = |source: &str| {
            let output = fake.cli(&format!("{question} {source}")).json().exits(0);
            let mut answer = output.json().clone();
            answer["as_of"].take();
            answer
        };
        assert_eq!(answer("--org"), answer("--snapshot s.json"), "{question}");
    }
}

#[test]
fn a_question_needs_exactly_one_source_and_writes_nothing() {
    let fake = fleet();
    fake.cli("who").run().exits(2).complains("give --snapshot, or a scope");
    fake.cli("who --snapshot s.json --org").run().exits(2).complains("drop them or --snapshot");
    let shared = fake.cli("who --snapshot s.json").env("AUDITOR_ORG", "true");
    shared.env("AUDITOR_CLUSTERS", "dev").run().exits(0).prints("cluster/prod");
    assert_eq!(fake.calls().len(), 0);

    fake.inject(When::operation("AssumeRole"), Fault::Denied);
    fake.cli("migrate --org --cluster dev").run().exits(2).complains("sts:AssumeRole was denied");
    fake.heal();

    let (state, topic) = (fake.bucket("hub"), fake.topic("findings"));
    fake.write("auditor.yaml", format!("org: true\nstate: {state}/state\ntopic_arn: {topic}\n"));
    fake.cli("who --config auditor.yaml").run().exits(0).prints("cluster/dev");
    assert_eq!(fake.count(When::service("s3")) + fake.count(When::service("sns")), 0);
}

#[test]
fn check_plan_stays_offline_unless_its_command_line_has_a_scope() {
    let fake = fleet();
    fake.write("plan.json", repo_file("tests/fixtures/terraform/revert.plan.json"));
    fake.write("auditor.yaml", "org: true\n");
    let check = |flags: &str| fake.cli(&format!("check-plan plan.json --cluster prod {flags}"));
    check("--config auditor.yaml").env("AUDITOR_REGIONS", REGION).json().exits(1);
    assert_eq!(fake.calls().len(), 0);

    let (live, stored) =
        (check("--org").json().exits(1), check("--snapshot s.json").json().exits(1));
    assert_eq!(live.rules(), stored.rules());
    assert_eq!(fake.count(When::operation("DescribeCluster")), 2, "other clusters may map a role");
}

#[test]
fn the_plan_that_repairs_a_broken_cluster_passes() {
    let rows =
        [Row::node(&role("Nodes")), Row::fargate(&role("Fargate")), Row::admin(&role("Admin"))];
    let good: String = rows.iter().map(Row::yaml).collect();
    let broken = good.replacen("  username", " username", 1);
    let object = |roles: &str| json!({"metadata": [{"name": "aws-auth", "namespace": "kube-system"}], "data": {"mapRoles": roles}, "force": true});
    let change = json!({
        "address": "kubernetes_config_map_v1_data.auth", "mode": "managed", "name": "auth",
        "type": "kubernetes_config_map_v1_data",
        "change": {"actions": ["update"], "before": object(&broken), "after": object(&good), "after_unknown": {}},
    });
    // The typo may have locked the auditor out too.
    for (api, exit) in [(Api::Healthy, 0), (Api::Unauthorized, 3)] {
        let fake = Fake::start();
        fake.add(
            Cluster::healthy("prod", Mode::ConfigMap)
                .aws_auth_key("Terraform", "mapRoles", &broken)
                .api(api.clone()),
        );
        fake.write(
            "plan.json",
            json!({"format_version": "1.2", "resource_changes": [change]}).to_string(),
        );
        fake.cli("scan").run().exits(if api == Api::Healthy { 1 } else { 3 });
        fake.cli("scan --fail-on never").run().exits(exit);
        fake.cli(&format!("check-plan plan.json --account {HUB} --cluster prod")).run().exits(exit);
        fake.cli("check-plan plan.json").run().exits(0);
    }
}
