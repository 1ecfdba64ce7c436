//! Where AWS behaves otherwise than its API reference suggests.

use jiff::Timestamp;
use serde_json::json;

use super::{scan, text};
use crate::support::{
    Cluster, Entry, Fake, Fault, HUB, LogGroup, MEMBER, Mode, REGION, Row, When, role, role_in,
};

#[test]
fn a_region_without_fargate_has_no_profiles_and_a_real_denial_is_a_gap() {
    let fake = Fake::start();
    fake.add(Cluster::empty("prod", Mode::Dual).entry(Entry::admin(&role("Admin"))));
    fake.world().account(HUB).region(REGION).lacks_fargate = true;
    assert_eq!(scan(&fake, "").exits(0).complete().report.verdict("prod"), "ready");
    fake.inject(When::operation("ListFargateProfiles"), Fault::Denied);
    scan(&fake, "").exits(0).has_gap("fargate-profiles", "denied", &["eks:ListFargateProfiles"]);
}

#[test]
fn a_log_group_that_cannot_be_searched_is_a_gap_with_its_fix() {
    for (log_group, kind, words) in [
        (LogGroup::InfrequentAccess, "failed", ["Infrequent Access", "Standard class"]),
        (LogGroup::Encrypted, "denied", ["KMS key", "kms:Decrypt"]),
    ] {
        let fake = Fake::start();
        let cluster = Cluster::healthy("prod", Mode::ConfigMap).audited(&role("Admin"), "ann");
        fake.add(cluster.forbid("configmaps").log_group(log_group));
        scan(&fake, "").exits(3).has_gap("audit-log", kind, &words);
    }
}

#[test]
fn the_regions_that_control_tower_denies_are_one_gap() {
    let fake = Fake::start();
    for account in [HUB, MEMBER] {
        fake.add(Cluster::healthy_in(account, REGION, "prod", Mode::Api));
        for region in ["eu-west-1", "eu-west-2", "sa-east-1"] {
            fake.world().account(account).region(region);
        }
    }
    let is_denied =
        When::operation("ListClusters").and(|call| ![REGION, "eu-west-1"].contains(&&*call.region));
    fake.inject(is_denied, Fault::DeniedByScp);
    let denied = scan(&fake, "--org").exits(3);
    denied.has_gap(
        "region",
        "denied",
        &["2 accounts, in eu-west-2, sa-east-1", "to eu-west-1,us-east-1."],
    );
    scan(&fake, "--org --region eu-west-1,us-east-1").exits(0).complete();
}

#[test]
fn a_bucket_in_another_region_is_called_there() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Api));
    for bucket in ["state", "reports"] {
        fake.world().bucket(bucket).region = Some("eu-central-1");
    }
    scan(&fake, "--state s3://state/auditor --reports s3://reports/auditor").exits(0).complete();
    assert_eq!(fake.world().bucket("state").keys("auditor/").len(), 2);
    assert_eq!(fake.world().bucket("reports").keys("auditor/").len(), 3);
}

#[test]
fn a_profile_of_aws_login_is_named_as_the_cause() {
    let fake = Fake::start();
    fake.write(".aws/config", format!("[default]\nlogin_session = arn:aws:iam::{HUB}:user/ann\n"));
    let keys = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    let command = keys.into_iter().fold(fake.cli("scan"), crate::support::Cli::without_env);
    command.run().exits(2).complains("aws login").complains("export-credentials");
}

#[test]
fn auto_mode_without_node_pools_needs_an_entry_for_its_nodes() {
    let fake = Fake::start();
    let config = json!({"computeConfig": {"enabled": true, "nodePools": []}});
    fake.add(Cluster::healthy("prod", Mode::Api).described(&config));
    let report = scan(&fake, "").exits(1).complete().report;
    assert!(text(&report.finding("node-role-unmapped")["summary"]).contains("Auto Mode"));
}

#[test]
fn a_role_that_is_created_and_mapped_during_a_scan_is_not_deleted() {
    let fake = Fake::start();
    let (new, gone) = (role_in(MEMBER, "New"), role_in(MEMBER, "Gone"));
    let rows = Cluster::healthy("prod", Mode::Dual).row(Row::admin(&new)).row(Row::admin(&gone));
    fake.world().delete_principal(&new);
    fake.world().delete_principal(&gone);
    fake.add(rows);
    // The row is read after IAM was first listed.
    let create = Fault::after(move |fake, _| fake.world().create_principal(&new, Timestamp::now()));
    fake.inject(When::service("iam").account(MEMBER).times(1), create);
    fake.inject(
        When::operation("get configmaps"),
        Fault::Delay(std::time::Duration::from_millis(500)),
    );
    let report = scan(&fake, "--org").exits(1).complete().report;
    assert_eq!(report.finding("principal-deleted")["principal"], gone);
    assert_eq!(report.verdict("prod"), "blocked");
}

#[test]
fn an_earlier_snapshot_of_iam_says_nothing_of_a_later_row() {
    let fake = Fake::start();
    let prod = fake.add(Cluster::healthy("prod", Mode::Dual));
    fake.world().account(MEMBER);
    fake.cli(&format!("scan --account {MEMBER} --save-snapshot member.json")).run().exits(0);
    fake.edit(&prod, |cluster| cluster.row(Row::admin(&role_in(MEMBER, "New"))));
    fake.cli("scan --save-snapshot hub.json").run().exits(0);
    let both = fake.cli("audit member.json hub.json --save-snapshot both.json").json().exits(0);
    assert!(both.findings("principal-deleted").is_empty(), "{both}");
    assert_eq!((both.verdict("prod"), text(&both.gap()["source"])), ("blocked", "iam"));
    fake.cli("who --admin --snapshot both.json").run().exits(0).prints("role/New");
}
