//! How a scan reads identity policies and SCPs, and what it keeps of them.

use std::time::Duration;

use serde_json::{Value, json};

use super::{scan, text};
use crate::support::policies::{POWER_USER_ACCESS, Policies, ROOT, Scp, forbid, permit};
use crate::support::{Cluster, Fake, Fault, HUB, MEMBER, Mode, REGION, When, role_in, user};

/// Each account has a cluster and a power user.
fn fleet() -> Fake {
    let fake = Fake::start();
    for (account, name) in [(HUB, "prod"), (MEMBER, "ci")] {
        fake.add(Cluster::healthy_in(account, REGION, name, Mode::Api));
        fake.world().permit(&role_in(account, "Dev"), Policies::power_user());
    }
    fake
}

/// Returns the account and the confidence of each finding of `can-grant-access`.
fn grantors(fake: &Fake, arguments: &str) -> Value {
    let report = scan(fake, arguments).exits(0).report;
    let found = report.findings("can-grant-access").into_iter();
    found
        .map(|finding| {
            json!([text(&finding["principal"]).split(':').nth(4), finding["confidence"]])
        })
        .collect()
}

#[test]
fn each_account_is_listed_in_one_call_and_each_policy_of_aws_is_fetched_once() {
    let fake = fleet();
    scan(&fake, "--org").exits(0).complete();
    assert_eq!(fake.count(When::operation("GetAccountAuthorizationDetails")), 2);
    assert_eq!(fake.count(When::operation("GetPolicyVersion").resource(POWER_USER_ACCESS)), 1);
    assert_eq!(fake.count(When::service("iam")), 4);
}

#[test]
fn a_snapshot_keeps_only_the_statements_that_bear_on_access() {
    let fake = fleet();
    let mixed = [permit("s3:GetObject eks:CreateAccessEntry", "*"), permit("sqs:*", "payroll")];
    let group = Policies::default().managed(&format!("arn:aws:iam::{HUB}:policy/mixed"), &mixed);
    let reader = Policies::of(&[permit("dynamodb:*", "*")]);
    fake.world().permit(&user("dana"), reader.in_group("ops", group));
    let kept = scan(&fake, "").exits(0).complete().snapshot["accounts"][HUB].to_string();
    assert!(kept.contains("eks:CreateAccessEntry") && kept.contains("group/ops"), "{kept}");
    for unrelated in ["s3:", "payroll", "dynamodb"] {
        assert!(!kept.contains(unrelated), "{unrelated} is in {kept}");
    }
}

#[test]
fn one_accounts_refusal_to_read_a_policy_of_aws_costs_no_other_account() {
    let fake = fleet();
    fake.inject(When::operation("GetPolicy").account(HUB), Fault::Denied);
    // The hub must be the first to ask.
    let slow = When::operation("GetAccountAuthorizationDetails").account(MEMBER);
    fake.inject(slow, Fault::Delay(Duration::from_millis(500)));
    scan(&fake, "--org").exits(0).has_gap("identity-policies", "denied", &["iam:GetPolicy"]);
    assert_eq!(grantors(&fake, "--org"), json!([[MEMBER, "high"]]));
}

#[test]
fn scps_give_the_same_answers_in_a_small_organization_and_a_large_one() {
    let fake = fleet();
    fake.world().account(MEMBER).units = vec!["ou-abcd-11111111"];
    let guardrail = |target| Scp::on(target, "guardrail", &[forbid("eks:*", "*")]);
    for listing in ["ListPoliciesForTarget", "ListTargetsForPolicy"] {
        // No SCP binds the management account.
        for target in [ROOT, "ou-abcd-11111111", MEMBER] {
            fake.world().scps = Some(vec![Scp::full_access(), guardrail(target)]);
            assert_eq!(grantors(&fake, "--org"), json!([[HUB, "high"]]), "{target}");
        }
        fake.world().scps = Some(vec![Scp::full_access(), guardrail("ou-abcd-22222222")]);
        assert_eq!(grantors(&fake, "--org"), json!([[HUB, "high"], [MEMBER, "high"]]));
        assert!(fake.take_calls().iter().any(|call| call.operation == listing), "{listing}");
        for number in 10..25 {
            fake.world().account(&format!("3333333333{number}"));
        }
    }
}

#[test]
fn without_the_scps_a_yes_has_medium_confidence() {
    let fake = fleet();
    assert_eq!(grantors(&fake, ""), json!([[HUB, "medium"]]));
    assert_eq!(fake.count(When::service("organizations")), 0);

    fake.world().scps = None;
    assert_eq!(grantors(&fake, "--org"), json!([[HUB, "high"], [MEMBER, "high"]]));

    fake.inject(When::operation("ListRoots"), Fault::Denied);
    scan(&fake, "--org").exits(0).has_gap("control-policies", "denied", &["ListRoots"]);
    assert_eq!(grantors(&fake, "--org"), json!([[HUB, "medium"], [MEMBER, "medium"]]));
}

#[test]
fn policies_are_described_no_faster_than_two_a_second() {
    let fake = fleet();
    let more = (0..4).map(|it| Scp::on(ROOT, &format!("guardrail-{it}"), &[forbid("s3:*", "*")]));
    fake.world().scps = Some(more.chain([Scp::full_access()]).collect());
    scan(&fake, "--org").exits(0).complete();
    let calls = fake.calls();
    let described: Vec<_> = calls.iter().filter(|it| it.operation == "DescribePolicy").collect();
    // Two go at once, and the other three take a second and a half.
    assert_eq!(described.len(), 5);
    assert!(described[4].at - calls[0].at >= Duration::from_millis(1_500));
}
