//! The checks of `doctor` that concern accounts and clusters.

use crate::support::{Api, Cluster, Fake, Fault, HUB, MEMBER, Mode, REGION, When, role};

#[test]
fn a_missing_optional_permission_is_a_warning_and_a_skipped_one_is_not_tried() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Dual).audited(&role("Admin"), "dana"));
    fake.cli("doctor").run().exits(0).never_mentions("fix:").prints("aws-auth (1)");

    for service in ["logs", "cloudtrail", "iam"] {
        fake.inject(When::service(service), Fault::Denied);
    }
    let warned = fake.cli("doctor").run().exits(0).prints("Allow logs:FilterLogEvents");
    warned.prints("Allow cloudtrail:LookupEvents").prints("Allow iam:ListRoles");
    fake.cli("doctor --skip audit-log,cloudtrail,iam").run().exits(0).never_mentions("fix:");
}

#[test]
fn a_missing_role_and_a_missing_grant_each_fail_once() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Dual).api(Api::Unauthorized));
    fake.add(Cluster::healthy_in(MEMBER, REGION, "member", Mode::Dual));
    fake.world().account(MEMBER).auditor_role = None;
    let doctor = fake.cli("doctor --org").run().exits(3).prints("places: SCPs (1), account (1)");
    assert_eq!(doctor.stdout.matches("fix:").count(), 2, "{doctor}");
    let doctor = doctor.prints("FAIL  account: sts:AssumeRole").prints(&format!("in {MEMBER}\n"));
    doctor.prints("FAIL  aws-auth: ").prints(&format!("in {HUB}/{REGION}/prod\n"));
}
