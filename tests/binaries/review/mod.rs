//! An access review, from a scan: what each person or pipeline can do, and whether they used it.

mod diff;
mod people;
mod sign_ins;

use serde_json::{Value, json};

use crate::support::rbac::cluster_role_binding;
use crate::support::terraform::{Resource, state};
use crate::support::trust::{GITHUB, Statement, allow, subject};
use crate::support::{
    Cluster, Entry, Fake, MEMBER, Mode, Output, REGION, Row, Subject, role, role_in,
};

fn scan(fake: &Fake, flags: &str) -> Output {
    fake.cli(&format!("scan --eks-rate 1000 --save-snapshot fleet.json {flags}")).json()
}

fn who(fake: &Fake, flags: &str) -> Output {
    fake.cli(&format!("who --snapshot fleet.json {flags}")).run()
}

/// Each row as `cluster principal`, with the ARNs cut short.
fn found(fake: &Fake, list: &str, flags: &str) -> Vec<String> {
    let short = |arn: &Value| {
        arn.as_str().and_then(|arn| arn.rsplit('/').next()).expect("an ARN").to_owned()
    };
    let answer = who(fake, &format!("{flags} --format json")).exits(0);
    answer
        .list(list)
        .iter()
        .map(|row| format!("{} {}", short(&row["cluster"]), short(&row["principal"])))
        .collect()
}

fn editor(name: &str, namespace: &str) -> Entry {
    Entry::standard(&role(name)).policy("AmazonEKSEditPolicy", &[namespace])
}

#[test]
fn can_is_answered_for_the_clusters_that_are_selected() {
    let fake = Fake::start();
    fake.world().account(MEMBER).units = vec!["ou-fake-prod0001"];
    let with_editors =
        |cluster: Cluster| cluster.entry(editor("Pay", "payments")).entry(editor("Shop", "shop"));
    fake.add(with_editors(Cluster::empty("dev-1", Mode::Api).tag("env", "dev")));
    fake.add(with_editors(
        Cluster::empty_in(MEMBER, REGION, "prod-1", Mode::Api).tag("env", "prod"),
    ));
    scan(&fake, "--org").exits(1);
    for flags in [
        "--tag env=prod",
        "--ou ou-fake-prod0001",
        "--cluster 'prod-*'",
        "--cluster prod-1,dev-1 --tag env=p*",
    ] {
        assert_eq!(
            found(&fake, "access", &format!("--can get secrets -n payments {flags}")),
            ["prod-1 Pay"]
        );
        let ranking = fake.cli(&format!("migrate --snapshot fleet.json {flags}")).json().exits(0);
        assert_eq!(ranking.list("clusters").len(), 1, "{flags}");
    }
    who(&fake, "--can get secrets -n payments --principal sho --cluster dev-1")
        .exits(0)
        .prints("names that contain it")
        .prints("nearest miss: it can in shop");
    for (flags, cause) in [
        ("--can get secret", "did you mean secrets"),
        ("-n payments", "--can"),
        ("--tag env", "env=prod"),
        ("--tag Env=prod", "case-sensitive"),
        ("--ou ou-typo", "no scanned account"),
        ("--principal ''", "give a name"),
        ("--sign-off --format json", "form of CSV"),
    ] {
        who(&fake, flags).exits(2).complains(cause);
    }
}

#[test]
fn a_scan_follows_a_service_account_into_iam_and_back() {
    let (fake, runner) = (Fake::start(), role_in(MEMBER, "ci/Runner"));
    let cluster = Cluster::healthy("prod", Mode::Api)
        .entry(editor("Ci", "ci"))
        .entry(editor("Jobs", "jobs"))
        .entry(editor("Shop", "shop"))
        .rbac(cluster_role_binding(
            "deployer",
            "cluster-admin",
            Subject::ServiceAccount("ci", "deployer"),
        ));
    let pod = subject(&cluster.id.issuer(), "system:serviceaccount:jobs:backup");
    fake.add(cluster);
    // `+` and `%` show whether the policy is decoded once, and as a path.
    fake.world().trust(
        &role("Admin"),
        &[pod, allow(&runner).when("StringEquals", "sts:SourceIdentity", "a+b%20c")],
    );
    fake.world().trust(&runner, &[subject(GITHUB, "repo:acme*")]);
    fake.world().let_assume(&runner);
    let report = scan(&fake, "--org").exits(1);
    assert_eq!(
        report.rules_above_low(),
        ["can-become-admin", "can-become-admin", "role-open-to-outsiders"]
    );
    assert_eq!(found(&fake, "indirect", "--admin"), ["prod Ci", "prod Jobs"]);
    let answer = who(&fake, "--principal Admin --format json").exits(0);
    let behind = &answer.list("access")[0]["assumable_by"];
    assert_eq!(
        [&behind[0]["kind"], &behind[2]["name"], &behind[2]["via"]],
        [&json!("irsa"), &json!("repo:acme*"), &json!([runner])]
    );
    assert_eq!(behind[1]["conditions"][0], "if sts:SourceIdentity StringEquals a+b%20c");
}

#[test]
fn a_row_with_the_username_of_a_service_account_has_all_its_bindings() {
    let fake = Fake::start();
    fake.add(
        Cluster::empty("prod", Mode::ConfigMap)
            .row(Row::new(&role("Ci"), "system:serviceaccount:ci:reader", &[]))
            .rbac(cluster_role_binding("reader", "view", Subject::ServiceAccount("ci", "reader"))),
    );
    scan(&fake, "").exits(1);
    assert_eq!(found(&fake, "access", "--can list pods"), ["prod Ci"]);
    assert_eq!(found(&fake, "access", "--can delete pods"), [""; 0]);
}

#[test]
fn revoke_names_the_code_and_what_was_not_read() {
    let (fake, eve) = (Fake::start(), role("Eve"));
    fake.add(Cluster::healthy("prod", Mode::Dual).row(Row::admin(&eve)).entry(Entry::viewer(&eve)));
    let hidden = fake.add(Cluster::healthy("hidden", Mode::Dual).forbid("configmaps"));
    fake.write("eks.tfstate", state(&[Resource::entry("prod", &eve)]).to_string());
    scan(&fake, "").exits(1);
    let revoke = |flags: &str| fake.cli(&format!("revoke --snapshot fleet.json {flags}")).run();
    revoke("--principal eve --declared eks.tfstate")
        .exits(3)
        .prints("1. Remove its row from mapRoles")
        .prints("2. Delete the access entry of role/Eve")
        .prints("in eks.tfstate")
        .prints(&format!("{}: aws-auth could not be read", hidden.arn()));
    let plan = revoke("--principal eve --cluster prod --format json").exits(0);
    assert_eq!(plan.list("parts")[0]["is_revoked"], "yes");
    revoke("--principal ev").exits(2).complains("whole name");
    let other = format!("--principal {} --cluster prod", role("Other"));
    revoke(&other).exits(2).complains("IAM has no");
    revoke(&other.replace("111111111111", "999999999999")).exits(0).prints("Nothing that was read");
}

#[test]
fn each_command_that_the_demo_suggests_has_an_answer() {
    let fake = Fake::start();
    let demo = fake.cli("demo").run().exits(0);
    let commands =
        demo.stderr.lines().filter_map(|line| line.strip_prefix("  eks-access-auditor "));
    // The demo has a cluster that cannot be read, so no answer about all clusters is complete.
    let codes = [0, 3, 3, 3];
    let printed: Vec<_> = (commands.enumerate())
        .map(|(index, command)| fake.cli(command).run().exits(codes[index]).stdout)
        .collect();
    assert_eq!(printed.len(), 4);
    for (text, words) in
        printed[1..].iter().zip(["group payments-developers", "role/on-call", "echo Done"])
    {
        assert!(text.contains(words), "{text}");
    }
}
