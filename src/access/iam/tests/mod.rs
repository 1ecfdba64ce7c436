//! Tests the evaluator on single requests.

#[cfg(feature = "aws")]
mod oracle;

use serde_json::{Value, json};

use super::{Action, Given, PolicyIndex, Request, Tags, Verdict, statements_that_matter};
use crate::access::Decision::{self, No, Unknown, Yes};
use crate::testing::iam::{Policies, ROOT, Scp, document, forbid, permit};
use crate::testing::trust::{self, Statement};
use crate::testing::{Fleet, HUB, principal, role, user};

const CLUSTER: &str = "arn:aws:eks:eu-west-1:111111111111:cluster/prod";
const CREATE: &str = "eks:CreateAccessEntry";

/// Asks whether the principal can create any entry in a cluster that is tagged `env=prod`.
fn verdict(fleet: &Fleet, who: &str) -> Verdict {
    let snapshot = fleet.snapshot([]);
    let tags = [("env".to_owned(), "prod".to_owned())].into();
    let (account, region) = (HUB.parse().unwrap(), Given::text("eu-west-1"));
    let request =
        Request::new(Action::CreateAccessEntry, &CLUSTER, account, region, Tags::Known(&tags))
            .with("eks:kubernetesGroups", Given::ANY_LIST)
            .with("eks:username", Given::Choice);
    PolicyIndex::new(&snapshot).caller(&principal(who)).unwrap().allows(&request)
}

fn dev(policies: Policies) -> Fleet {
    Fleet::new().permitting(&role("Dev"), policies.tagged("env", "prod"))
}

fn create() -> Value {
    permit(CREATE, "*")
}

#[test]
fn statements_are_decided_as_iam_does() {
    let deny = || forbid("eks:*", "*");
    let cases: [(Decision, Vec<Value>); 21] = [
        (Yes, vec![permit("EKS:create*", "arn:aws:eks:*:*:cluster/pro?")]),
        // AWS does not document these clearly.
        (Unknown, vec![permit(CREATE, "arn:aws:eks:*:${aws:PrincipalAccount}:cluster/prod")]),
        (Unknown, vec![permit(CREATE, "arn:aws:eks:*:*:*/prod")]),
        (
            Unknown,
            vec![create().when("StringNotEquals", "aws:PrincipalTag/env", "${aws:username}")],
        ),
        (No, vec![permit(CREATE, "arn:aws:eks:*:*:cluster/Prod")]),
        (No, vec![permit(CREATE, "arn:aws:eks:*:*:cluster/${aws:username}*")]),
        (Yes, vec![permit(CREATE, "arn:aws:eks:*:*:cluster/${aws:username, 'prod'}")]),
        (
            Yes,
            vec![json!({"Effect": "Allow", "NotAction": "iam:*", "NotResource": "arn:aws:s3:::*"})],
        ),
        (No, vec![json!({"Effect": "Allow", "Action": "*", "NotResource": CLUSTER})]),
        (No, vec![create(), deny()]),
        (
            Yes,
            vec![create().when("StringEquals", "aws:ResourceTag/env", "${aws:PrincipalTag/env}")],
        ),
        (No, vec![create().when("StringEquals", "aws:ResourceTag/env", "dev")]),
        (No, vec![create(), deny().when("StringNotEquals", "aws:RequestedRegion", "us-east-1")]),
        (Unknown, vec![create().when("Bool", "aws:MultiFactorAuthPresent", "true")]),
        // Revoking old sessions does not stop a new one.
        (
            Yes,
            vec![
                create(),
                deny().when("DateLessThan", "aws:TokenIssueTime", "2025-06-01T00:00:00Z"),
            ],
        ),
        (No, vec![create().when("DateLessThan", "aws:CurrentTime", "2025-06-01T00:00:00Z")]),
        // The caller chooses these keys.
        (Yes, vec![create().when("StringLike", "aws:RequestTag/team", "a-*")]),
        (Yes, vec![create(), deny().when("StringNotEquals", "eks:USERNAME", "x")]),
        (
            No,
            vec![
                create().when("StringEquals", "eks:username", "x"),
                deny().when("StringLike", "eks:username", "x*"),
            ],
        ),
        // No value that was tried passes both patterns, but `az` would.
        (
            Unknown,
            vec![
                create().when("StringLike", "eks:username", "a*"),
                deny().when("StringNotLike", "eks:username", "*z"),
            ],
        ),
        // This action has no such key.
        (No, vec![create().when("StringEquals", "eks:policyArn", "x")]),
    ];
    for (expected, statements) in cases {
        let verdict = verdict(&dev(Policies::of(&statements)), &role("Dev"));
        assert_eq!(verdict.decision, expected, "{}: {verdict:?}", json!(statements));
        assert_eq!(verdict.reasons.is_empty(), expected == Yes, "{verdict:?}");
    }
}

#[test]
fn an_unknown_answer_names_its_condition_and_policy_but_no_external_id() {
    let deny = forbid("*", "*").when("BoolIfExists", "aws:MultiFactorAuthPresent", "false");
    let policies = Policies::of(&[create().when("StringEquals", "my:externalId", "s3cret")]);
    assert_eq!(
        verdict(&dev(policies.inline("mfa", &[deny])), &role("Dev")).reasons,
        [
            "if my:externalId StringEquals (withheld) (the inline policy own)",
            "unless aws:MultiFactorAuthPresent BoolIfExists false (the inline policy mfa)"
        ]
    );
}

#[test]
fn a_boundary_and_each_level_of_scps_must_allow() {
    let allowed = || Policies::of(&[create()]);
    let bounded =
        |statement| dev(allowed().bounded("arn:aws:iam::111111111111:policy/b", &[statement]));
    let under = |scps: &[Scp]| dev(allowed()).with_scps(scps);
    let all_on = |target| Scp::on(target, &format!("all-{target}"), &[permit("*", "*")]);
    let only_s3 = Scp::on(HUB, "s3", &[permit("s3:*", "*")]);
    for (fleet, expected, lacks_scps) in [
        (bounded(permit("eks:*", "*")), Yes, true),
        (bounded(permit("s3:*", "*")), No, false),
        (under(&[Scp::full_access(), only_s3.clone()]), Yes, false),
        (under(&[all_on(ROOT), only_s3]), No, false),
        (under(&[Scp::full_access(), Scp::on(ROOT, "no", &[forbid("eks:*", "*")])]), No, false),
        // AWS keeps a policy at every level, so this reading is incomplete.
        (under(&[all_on(ROOT)]), Yes, true),
    ] {
        let verdict = verdict(&fleet, &role("Dev"));
        assert_eq!((verdict.decision, verdict.lacks_scps), (expected, lacks_scps), "{verdict:?}");
    }
}

#[test]
fn scps_do_not_bind_a_service_linked_role() {
    let linked = role("aws-service-role/backup.amazonaws.com/AWSServiceRoleForBackup");
    let scps = [Scp::full_access(), Scp::on(ROOT, "no", &[forbid("*", "*")])];
    let fleet = Fleet::new().permitting(&linked, Policies::of(&[create()])).with_scps(&scps);
    assert_eq!(verdict(&fleet, &linked).decision, Yes);
}

#[test]
fn a_session_tag_may_supply_what_the_role_lacks() {
    let fleet = dev(Policies::of(&[create().when("StringEquals", "aws:PrincipalTag/team", "a")]));
    assert_eq!(verdict(&fleet, &role("Dev")).decision, No);
    assert_eq!(
        verdict(&fleet.trusting(&role("Dev"), &[trust::pods()]), &role("Dev")).decision,
        Unknown
    );
}

#[test]
fn a_policy_that_is_not_understood_may_allow_or_deny_anything() {
    let odd = json!({"Effect": "Allow", "Action": "eks:*", "Resource": "*", "Future": 1});
    for policies in [Policies::default(), Policies::of(&[create()])] {
        let fleet = dev(policies.inline("odd", std::slice::from_ref(&odd)));
        assert_eq!(verdict(&fleet, &role("Dev")).decision, Unknown);
    }
}

#[test]
fn an_administrator_is_whoever_can_edit_its_own_permissions() {
    let (dev, sam) = (role("Dev"), user("sam"));
    let editable = "arn:aws:iam::111111111111:policy/reports";
    let of = |actions, resource: &str| Policies::of(&[permit(actions, resource)]);
    let only_read =
        permit("iam:AttachRolePolicy", "*").when("ArnEquals", "iam:PolicyARN", editable);
    let app_roles = permit("iam:CreateRole iam:PutRolePolicy", &role("*-app"));
    let only_bounded = app_roles.clone().when("StringEquals", "iam:PermissionsBoundary", editable);
    let bounded = |actions| Policies::administrator().bounded(editable, &[permit(actions, "*")]);
    let denied = |actions| of(actions, "*").managed(editable, &[forbid("eks:*", "*")]);
    for (who, policies, expected) in [
        (&dev, Policies::administrator(), true),
        (&dev, Policies::administrator().inline("keep", &[forbid("iam:*", &dev)]), true),
        (&dev, Policies::power_user(), false),
        (&dev, of("iam:PutRolePolicy", &dev), true),
        (&dev, of("iam:PutRolePolicy", &role("Other")), false),
        (&dev, Policies::of(&[only_read]), false),
        (&dev, Policies::of(&[app_roles]), true),
        (&dev, Policies::of(&[only_bounded]), false),
        (&dev, of("iam:CreateUser iam:AttachUserPolicy iam:CreateAccessKey", "*"), true),
        (&dev, of("iam:CreateUser iam:AttachUserPolicy", "*"), false),
        (&dev, bounded("eks:*"), false),
        (&dev, bounded("iam:DeleteRolePermissionsBoundary"), true),
        (&dev, bounded("iam:PutRolePermissionsBoundary"), true),
        (&dev, bounded("iam:CreatePolicyVersion"), true),
        (&dev, denied("eks:* iam:DetachRolePolicy"), true),
        (&dev, denied("eks:* iam:DeleteRolePolicy"), false),
        (&dev, of("iam:CreatePolicyVersion", "*"), false),
        (&dev, of("iam:CreatePolicyVersion", "*").managed(editable, &[permit("s3:*", "*")]), true),
        (&sam, of("iam:AttachUserPolicy", &user("${aws:username}")), true),
        (&sam, of("iam:CreateAccessKey", &user("${aws:username}")), false),
        (&sam, Policies::default().in_group("devs", of("iam:PutGroupPolicy", "*")), true),
    ] {
        let snapshot = Fleet::new().permitting(who, policies.clone()).snapshot([]);
        let holder = PolicyIndex::new(&snapshot).holder(&principal(who)).unwrap();
        assert_eq!(holder.administrator.is_some(), expected, "{policies:?}");
    }
}

#[test]
fn a_snapshot_keeps_only_what_bears_on_access() {
    let mixed = document(&[permit("s3:* eks:Create* eks:List*", "*"), permit("ec2:*", "*")]);
    assert_eq!(*statements_that_matter(&mixed).unwrap(), document(&[permit("eks:Create*", "*")]));
    let others =
        json!({"Effect": "Deny", "NotAction": ["eks:*", "iam:*", "sts:*"], "Resource": "*"});
    assert_eq!(statements_that_matter(&document(&[permit("s3:*", "*"), others])), None);
    assert_eq!(statements_that_matter("{").as_deref(), Some("{"));

    let reads = Policies::of(&[permit("s3:*", "secret-bucket")]).tagged("owner", "private");
    let reads = reads.managed("arn:aws:iam::111111111111:policy/reads", &[permit("s3:*", "*")]);
    let snapshot =
        dev(reads).trusting(&role("Dev"), &[trust::service("ec2.amazonaws.com")]).snapshot([]);
    assert_eq!(json!(snapshot)["accounts"][HUB]["identity_policies"]["value"], json!({}));
}
