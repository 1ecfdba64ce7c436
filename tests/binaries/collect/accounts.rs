//! Credentials, the organization and Regions.

use serde_json::json;

use super::scan;
use crate::support::{Cluster, Fake, Fault, HUB, MEMBER, Mode, REGION, When};

const THIRD: &str = "333333333333";

fn organization() -> Fake {
    let fake = Fake::start();
    for (account, name) in [(HUB, "hub"), (MEMBER, "member"), (THIRD, "third")] {
        fake.add(Cluster::healthy_in(account, REGION, name, Mode::Dual));
    }
    fake
}

#[test]
fn each_active_member_is_entered_once_and_the_own_account_never() {
    let fake = organization();
    fake.add(Cluster::healthy_in(MEMBER, "eu-west-1", "far", Mode::Api));
    fake.world().account(THIRD).state = "SUSPENDED";
    fake.world().account(MEMBER).units = vec!["ou-abcd-11111111"];

    let scan = scan(&fake, "--org").exits(0).complete();
    assert_eq!(scan.names(), ["hub", "far", "member"]);
    assert_eq!(fake.count(When::operation("AssumeRole")), 1);
    assert_eq!(fake.count(When::service("iam").account(MEMBER)), 1);
    assert_eq!(scan.snapshot["organization"]["value"]["members"], json!([HUB, MEMBER, THIRD]));
    assert_eq!(scan.snapshot["accounts"][MEMBER]["units"][1], "ou-abcd-11111111");
}

#[test]
fn without_organizations_the_scan_goes_on_with_what_it_has() {
    let fake = organization();
    fake.inject(When::operation("ListAccounts"), Fault::Denied);
    let own = scan(&fake, "--org").exits(3);
    own.has_gap("organization", "denied", &["delegated administrator"]);
    assert_eq!(own.names(), ["hub"]);
    assert_eq!(scan(&fake, &format!("--org --account {MEMBER}")).exits(3).names(), ["member"]);

    fake.heal();
    fake.world().has_organization = false;
    scan(&fake, "--org").exits(3).has_gap("organization", "failed", &["not in an organization"]);
}

#[test]
fn a_refused_role_is_one_gap_that_names_the_role_and_the_external_id() {
    let fake = organization();
    fake.world().account(MEMBER).external_id = Some("open-sesame");
    let refused = scan(&fake, "--org").exits(3);
    let role = format!("{MEMBER}:role/EksAccessAuditor");
    refused.has_gap("account", "denied", &[&role, "trust policy", "--external-id"]);
    assert_eq!(refused.names(), ["hub", "third"]);

    scan(&fake, &format!("--account {MEMBER} --external-id open-sesame")).exits(0).complete();
}

#[test]
fn a_member_with_sts_off_in_our_region_is_entered_through_us_east_1() {
    let fake = Fake::start_in("eu-west-1");
    fake.add(Cluster::healthy_in(MEMBER, "eu-west-1", "member", Mode::Api));
    let at_home = When::operation("AssumeRole").region("eu-west-1");
    fake.inject(at_home, Fault::Error(403, "RegionDisabledException"));
    assert_eq!(scan(&fake, "--org").exits(0).complete().names(), ["member"]);
}

#[test]
fn a_service_control_policy_is_told_apart_from_a_missing_permission() {
    let fake = organization();
    fake.inject(When::operation("ListClusters").account(MEMBER), Fault::DeniedByScp);
    fake.inject(When::service("iam").account(THIRD), Fault::Denied);
    let scan = scan(&fake, "--org").exits(3);
    scan.has_gap("region", "denied", &["service control policy", "eks:ListClusters"]);
    scan.has_gap("iam", "denied", &["Allow iam:ListRoles"]);
    assert_eq!(scan.names(), ["hub", "third"]);
}

#[test]
fn without_the_list_of_regions_every_known_one_is_tried() {
    let fake = Fake::start();
    fake.add(Cluster::healthy_in(HUB, "af-south-1", "opted-in", Mode::Api));
    fake.inject(When::operation("ListRegions"), Fault::Denied);
    let scan = scan(&fake, "").exits(3);
    scan.has_gap("regions", "denied", &["account:ListRegions", "this release knows"]);
    assert_eq!(scan.names(), ["opted-in"]);
    // The fake refuses every Region that a test did not enable, which only an opt-in one may do.
    let regions = &scan.snapshot["accounts"][HUB]["regions"];
    assert_eq!(regions.get("ap-east-1"), None);
    assert_eq!(regions["eu-west-1"]["state"], "unread");
}

#[test]
fn a_named_region_that_is_off_is_quiet_but_a_misspelt_one_is_a_gap() {
    let fake = organization();
    fake.add(Cluster::healthy_in(MEMBER, "ap-east-1", "opted-in", Mode::Api));
    assert_eq!(scan(&fake, "--org --region ap-east-1").exits(0).complete().names(), ["opted-in"]);
    scan(&fake, "--region eu-west-9").exits(3).has_gap("region", "denied", &["Region"]);

    fake.inject(When::operation("ListRegions"), Fault::Denied);
    scan(&fake, &format!("--account {THIRD} --region ap-east-1")).exits(0).complete();
}

#[test]
fn a_cluster_arn_narrows_the_scan_to_its_account_and_region() {
    let fake = organization();
    let far = fake.add(Cluster::healthy_in(MEMBER, "eu-west-1", "far", Mode::Api));
    fake.add(Cluster::healthy_in(MEMBER, "eu-west-1", "near", Mode::Api));
    let scan = scan(&fake, &format!("--cluster {}", far.arn())).exits(0).complete();
    assert_eq!(scan.names(), ["far"]);
    assert_eq!(fake.count(When::operation("ListClusters")), 1);
    let listing = &scan.snapshot["accounts"][MEMBER]["regions"]["eu-west-1"];
    assert_eq!(listing["value"], json!(["far", "near"]));
}

#[test]
fn other_partitions_work_from_the_role_to_the_token() {
    for region in ["cn-north-1", "us-gov-west-1", "eusc-de-east-1"] {
        let fake = Fake::start_in(region);
        let id = fake.add(Cluster::healthy_in(MEMBER, region, "prod", Mode::Dual));
        assert_eq!(scan(&fake, "--org").exits(0).complete().cluster("prod")["arn"], id.arn());
    }
}

#[test]
fn missing_credentials_stop_the_scan_with_the_fix() {
    let fake = organization();
    let command = fake.cli("scan").without_env("AWS_ACCESS_KEY_ID");
    command.without_env("AWS_SECRET_ACCESS_KEY").run().exits(2).complains("AWS_PROFILE");
}

#[test]
fn a_session_that_has_run_out_is_renewed() {
    const SPENT: &str = "<AssumeRoleResponse><AssumeRoleResult><Credentials>\
        <AccessKeyId>ASIASPENT</AccessKeyId><SecretAccessKey>spent</SecretAccessKey>\
        <SessionToken>spent</SessionToken><Expiration>2020-01-01T00:00:00Z</Expiration>\
        </Credentials></AssumeRoleResult></AssumeRoleResponse>";
    let fake = organization();
    fake.inject(When::operation("AssumeRole").times(1), Fault::Reply(200, SPENT));
    scan(&fake, &format!("--account {MEMBER} --concurrency 1")).exits(0).complete();
    assert_eq!(fake.count(When::operation("AssumeRole")), 2);
}
