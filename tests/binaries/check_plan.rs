//! The `check-plan` command. What it finds is tested in `src/rules/offline/plan_check`.

use crate::support::terraform::{Resource, fixture, plan};
use crate::support::trust::{allow, pods};
use crate::support::{Cluster, Fake, Fault, HUB, Mode, Output, When, cli, role};

const RULE: &str = "plan-removes-access";

/// A fake whose folder holds `live.json`, a snapshot of these clusters.
fn scanned(clusters: impl IntoIterator<Item = Cluster>) -> Fake {
    let fake = Fake::start();
    for cluster in clusters {
        fake.add(cluster);
    }
    fake.cli("scan --save-snapshot live.json").run().exits(0);
    fake
}

fn alone(plan: &str) -> Output {
    cli("check-plan").arg(fixture(plan)).json()
}

fn against(plan: &str, cluster: Cluster) -> Output {
    scanned([cluster]).cli("check-plan --snapshot live.json").arg(fixture(plan)).json()
}

#[test]
fn a_snapshot_names_the_cluster_and_makes_the_loss_certain() {
    let cluster = Cluster::healthy("prod", Mode::ConfigMap);
    let arn = cluster.id.arn();
    let output = against("revert.plan.json", cluster).exits(1).never_mentions("assumed");
    let finding = output.finding(RULE);
    assert_eq!((&finding["cluster"], &finding["confidence"]), (&arn.into(), &"high".into()));
    output.prints("Fargate profile pods");
}

#[test]
fn an_old_member_role_changes_no_result() {
    for (mode, code) in [(Mode::ConfigMap, 1), (Mode::Api, 0)] {
        let fake = Fake::start();
        fake.add(Cluster::healthy("prod", mode));
        fake.world().trust(&role("Admin"), &[pods()]);
        let check = |gaps: usize| {
            let scan = fake.cli("scan --save-snapshot live.json").json().exits(0);
            assert_eq!(scan.gaps().len(), gaps, "{scan}");
            let check = fake.cli("check-plan --snapshot live.json");
            let check = check.arg(fixture("revert.plan.json")).json().exits(code);
            (check.list("findings").to_vec(), check.gaps().to_vec())
        };
        let expected = check(0);
        for operation in ["ListIdentityProviderConfigs", "ListPodIdentityAssociations"] {
            fake.inject(When::operation(operation), Fault::Denied);
        }
        assert_eq!(check(2), expected);
    }
}

#[test]
fn a_plan_that_names_no_cluster_needs_one_of_two_named() {
    let fake = scanned([Cluster::healthy("a", Mode::ConfigMap), Cluster::healthy("b", Mode::Api)]);
    let check = |options: &str| {
        fake.cli(&format!("check-plan --snapshot live.json {options}"))
            .arg(fixture("revert.plan.json"))
            .run()
    };
    check("").exits(2).complains("--cluster");
    check("--cluster a").exits(1);
    check("--cluster b").exits(0);
    check("--cluster c").exits(2).complains("no known cluster");
}

#[test]
fn a_snapshot_of_another_cluster_is_a_gap() {
    let output = against("shadow.plan.json", Cluster::healthy("other", Mode::Dual));
    output.exits(3).prints("the snapshot does not hold");
}

#[test]
fn markdown_makes_a_pull_request_comment_and_the_config_can_mute() {
    let fake = Fake::start();
    let check = |options: &str| {
        fake.cli(&format!("check-plan {options}")).arg(fixture("revert.plan.json")).run()
    };
    check("--format markdown --output comment.md").exits(1);
    let comment = fake.read("comment.md");
    assert!(comment.contains("Changes in access") && comment.contains("role/Fargate"), "{comment}");
    fake.write("config.yaml", format!("mutes: [{{rule: {RULE}, reason: retired, owner: ops}}]"));
    check("--config config.yaml").exits(0);
}

#[test]
fn the_config_in_the_docs_lets_the_repair_of_a_locked_out_cluster_through() {
    let fake = Fake::start();
    let prod = fake.add(Cluster::healthy("prod", Mode::ConfigMap));
    fake.inject(When::operation("get configmaps"), Fault::Denied);
    fake.write("repair.yaml", include_str!("../../docs/examples/repair.yaml"));
    let check = |trusted: &str, flags: &str| {
        let cluster = |mode: Mode| Resource::cluster(&prod.arn(), mode.name());
        let changes = [
            cluster(Mode::ConfigMap).updated_to(&cluster(Mode::Dual)),
            Resource::role(&role("Rescue"), &[allow(trusted)]).created(),
            Resource::entry("prod", &role("Rescue")).created(),
            Resource::policy("prod", &role("Rescue"), "ClusterAdmin", &[]).created(),
        ];
        fake.write("plan.json", plan(&changes).to_string());
        fake.cli(&format!("check-plan plan.json {flags}")).json()
    };
    check(HUB, "--region us-east-1").exits(3);
    check(HUB, "--region us-east-1 --cluster prod --config repair.yaml").exits(0);
    check(HUB, "").exits(0);
    // Neither way lets through a repair that opens the cluster to strangers.
    check("*", "--region us-east-1 --cluster prod --config repair.yaml").exits(1);
    check("*", "").exits(1);

    let admin = |trusted| Resource::role(&role("Admin"), &[trusted]);
    fake.write("plan.json", plan(&[admin(pods()).updated_to(&admin(allow(HUB)))]).to_string());
    fake.cli("check-plan plan.json").run().exits(3);
    fake.cli("check-plan plan.json --region us-east-1").run().exits(3);
    fake.cli("check-plan plan.json --region us-east-1 --cluster prod --config repair.yaml")
        .run()
        .exits(0);
}

#[test]
fn only_a_plan_is_accepted() {
    for state in ["auth.tfstate", "eks.show.json"] {
        cli("check-plan").arg(fixture(state)).run().exits(2).complains("is not a plan");
    }
    for (input, fix) in [
        ("", "empty"),
        ("PK\u{3}\u{4}", "binary plan"),
        ("Terraform will perform the following actions", "show -json"),
        ("{\"@module\":\"terraform.ui\"}\n{\"@module\":\"terraform.ui\"}\n", "plan -out"),
        ("[command]terraform show\n{\"format_version\":\"1.2\"}", "terraform_wrapper"),
        ("{\"format_version\":\"2.0\",\"resource_changes\":[]}", "upgrade"),
    ] {
        cli("check-plan -").stdin(input).run().exits(2).complains(fix);
    }
}

#[test]
fn an_extract_of_a_plan_gives_the_same_result_as_the_plan() {
    for (plan, code) in [
        ("revert", 1),
        ("move", 1),
        ("unknown", 3),
        ("adopt", 3),
        ("api-mode", 3),
        ("replace-entry", 1),
        ("new-cluster", 0),
    ] {
        let plan = format!("{plan}.plan.json");
        let extract = cli("extract").arg(fixture(&plan)).run().exits(0).never_mentions("canary");
        let direct = alone(&plan).exits(code);
        let reduced = cli("check-plan -").stdin(extract.stdout).json().exits(code);
        for part in ["findings", "gaps", "changes", "notes"] {
            assert_eq!(direct.list(part), reduced.list(part), "{plan}");
        }
    }
    let released = alone("extract-v1.json").exits(1);
    assert_eq!(released.finding(RULE)["principal"], role("Fargate"));
    assert_eq!(released.finding(RULE)["severity"], "critical");
}
