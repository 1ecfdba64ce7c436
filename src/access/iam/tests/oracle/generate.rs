//! Generates questions with policies in every layer.

use serde_json::{Value, json};

use super::question::{ADMIN_POLICY, CLUSTER, Call, Question, TARGET, no_edits};
use crate::testing::iam::permit;
use crate::testing::trust::{ORGANIZATION, Statement, allow, deny};
use crate::testing::{Dice, HUB, MEMBER, role, role_in, user};

const ACTIONS: [&str; 10] = [
    "*",
    "eks:*",
    "EKS:Create*",
    "eks:*AccessEntry",
    "eks:associate*",
    "iam:Update*",
    "iam:CreateAccess?ey",
    "sts:*",
    "sts:AssumeRole*",
    "s3:*",
];
const RESOURCES: [&str; 18] = [
    // In `NotResource`, iam-simulate takes this short pattern to match an ARN of any service.
    "arn:aws:eks:*",
    CLUSTER,
    TARGET,
    "arn:aws:eks:*:*:cluster/*",
    "arn:aws:eks:*:*:cluster/dev-*",
    "arn:aws:eks:us-east-1:*:*",
    "arn:aws:eks:*:${aws:PrincipalAccount}:*",
    "arn:aws:eks:eu-*:*:*/pro?",
    "arn:aws:eks:*:*:access-entry/prod/*",
    "arn:aws:eks:*:*:access-entry/*/user/*",
    "arn:aws:eks:*:*:cluster/${aws:PrincipalTag/team}",
    "arn:aws:eks:*:*:cluster/${aws:PrincipalTag/team, 'prod'}",
    "arn:*:iam::*:role/*",
    "arn:aws:iam::*:role/Target",
    "arn:aws:iam::*:role/*target",
    "arn:aws:iam::111111111111:role/${aws:PrincipalTag/team}/*",
    "arn:aws:iam::*:user/${aws:username}",
    "arn:aws:iam::*:*",
];
const STRING: &[&str] = &[
    "StringEquals",
    "StringNotEquals",
    "StringLike",
    "StringNotLike",
    "StringEqualsIgnoreCase",
    "StringNotEqualsIgnoreCase",
    "StringEqualsIfExists",
    "StringNotLikeIfExists",
];
const SETS: &[&str] = &[
    "ForAllValues:StringEquals",
    "ForAllValues:StringLike",
    "ForAllValues:StringNotLike",
    "ForAnyValue:StringEquals",
    "ForAnyValue:StringLike",
    "ForAnyValue:StringNotEquals",
];
const ARN: &[&str] = &["ArnLike", "ArnNotLike", "ArnEquals", "StringLike", "StringNotEquals"];
const NAMES: &[&str] = &["devs", "ops", "team-a", "team-*", "*"];
const BOOLEANS: &[&str] = &["true", "false"];
const ROLES: &[&str] = &[
    "arn:aws:iam::111111111111:role/Dev",
    "arn:aws:iam::*:role/D*",
    "arn:aws:iam::*:user/*",
    "arn:aws:iam::222222222222:role/*",
];

type Test = (&'static str, &'static [&'static str], &'static [&'static str]);

/// Each key, with its operators and its values. A trust policy uses only the first few.
const CONDITIONS: [Test; 27] = [
    ("aws:PrincipalArn", ARN, ROLES),
    ("aws:PrincipalAccount", STRING, &[HUB, MEMBER, "${aws:ResourceAccount}"]),
    ("aws:PrincipalOrgID", STRING, &[ORGANIZATION, "o-other12345"]),
    ("aws:PrincipalTag/team", STRING, NAMES),
    ("aws:PrincipalType", STRING, &["User", "AssumedRole"]),
    ("aws:username", STRING, &["sam", "s*", "kim"]),
    ("aws:MultiFactorAuthPresent", &["Bool", "BoolIfExists"], BOOLEANS),
    ("aws:PrincipalOrgPaths", SETS, &["o-fake123456/r-fake/*", "o-fake123456/r-fake/ou-a/*"]),
    ("aws:PrincipalTag/team", &["Null"], BOOLEANS),
    ("aws:ResourceTag/team", STRING, &["ops", "OPS", "devs", "${aws:PrincipalTag/team}"]),
    ("aws:ResourceAccount", STRING, &[HUB, "${aws:PrincipalAccount}"]),
    ("aws:RequestedRegion", STRING, &["eu-west-1", "us-east-1", "eu-*"]),
    ("aws:SourceIp", &["IpAddress", "NotIpAddress"], &["10.0.0.0/8"]),
    ("aws:SecureTransport", &["Bool", "BoolIfExists"], BOOLEANS),
    ("aws:PrincipalIsAWSService", &["Bool"], BOOLEANS),
    (
        "aws:CurrentTime",
        &["DateLessThan", "DateGreaterThan"],
        &["2025-01-01T00:00:00Z", "2030-01-01T00:00:00Z"],
    ),
    ("aws:RequestTag/team", STRING, NAMES),
    ("aws:RequestTag/team", &["Null"], BOOLEANS),
    ("eks:principalArn", ARN, ROLES),
    ("eks:policyarn", STRING, &[ADMIN_POLICY, "*/AmazonEKSViewPolicy", "*Admin*"]),
    ("eks:accessScope", STRING, &["cluster", "namespace"]),
    ("eks:namespaces", SETS, NAMES),
    ("eks:kubernetesGroups", SETS, NAMES),
    ("eks:kubernetesGroups", &["Null"], BOOLEANS),
    ("eks:username", STRING, NAMES),
    ("eks:authenticationMode", STRING, &["API", "API*"]),
    ("sts:RoleSessionName", STRING, NAMES),
];
const FOR_TRUST: usize = 9;

pub(super) fn question(dice: &mut Dice) -> Question {
    let call =
        dice.pick(&[&Call::ALL[..], &[Call::Assume, Call::Assume, Call::CreateEntry]].concat());
    let callers = [role("Dev"), user("sam"), role_in(MEMBER, "Dev")];
    let caller = callers[dice.below(if call == Call::Assume { 3 } else { 2 })].clone();
    let mut identity: Vec<_> = (0..=dice.below(2)).map(|_| policy(dice, call, 1)).collect();
    identity.push(no_edits());
    let boundary = (dice.below(4) == 0).then(|| policy(dice, call, 2));
    let scps = [(); 2].map(|()| {
        let mut level = Vec::from_iter((dice.below(5) == 0).then(|| policy(dice, call, 0)));
        if level.is_empty() || dice.below(3) > 0 {
            level.push(json!({"Version": "2012-10-17", "Statement": permit("*", "*")}));
        }
        level
    });
    let account = format!("arn:aws:iam::{}:root", caller.split(':').nth(4).unwrap());
    let trusted = [&*account, &account, &caller, &caller, "*", HUB, MEMBER];
    let mut trust = Vec::new();
    for number in 0..=dice.below(2) {
        let is_deny = number > 0 && dice.below(2) == 0;
        let statement = if is_deny { deny } else { allow }(dice.pick(&trusted));
        trust.push(with_conditions(dice, statement, &CONDITIONS[..FOR_TRUST]));
    }
    let team = dice.pick(&[None, Some("ops"), Some("team-a")]);
    Question { call, caller, team, identity, boundary, scps, trust }
}

/// The first `allows` statements are Allows.
fn policy(dice: &mut Dice, call: Call, allows: usize) -> Value {
    let count = 1 + dice.below(3);
    let statements: Vec<_> =
        (0..count).map(|number| statement(dice, call, number < allows)).collect();
    json!({"Version": "2012-10-17", "Statement": statements})
}

fn statement(dice: &mut Dice, call: Call, is_allow: bool) -> Value {
    let effect = if is_allow || dice.below(2) == 0 { "Allow" } else { "Deny" };
    let mut statement = json!({"Effect": effect});
    let own = call.action_and_resource().0.to_string();
    match dice.below(6) {
        0 => statement["NotAction"] = json!([dice.pick(&ACTIONS[1..])]),
        1 | 2 => statement["Action"] = json!([dice.pick(&ACTIONS), dice.pick(&ACTIONS)]),
        _ => statement["Action"] = json!(own),
    }
    match dice.below(6) {
        0 => statement["NotResource"] = json!(dice.pick(&RESOURCES[1..])),
        1 | 2 => statement["Resource"] = json!([dice.pick(&RESOURCES), dice.pick(&RESOURCES)]),
        _ => statement["Resource"] = json!("*"),
    }
    with_conditions(dice, statement, &CONDITIONS)
}

fn with_conditions(dice: &mut Dice, mut statement: Value, tests: &[Test]) -> Value {
    let least = usize::from(statement["Effect"] == "Deny");
    for _ in 0..least + dice.pick(&[0, 0, 0, 1, 1, 2]) {
        let (key, operators, values) = dice.pick(tests);
        let count = if values == BOOLEANS { 1 } else { 1 + dice.below(2) };
        let chosen: Vec<_> = (0..count).map(|_| dice.pick(values)).collect();
        statement = statement.when(dice.pick(operators), key, chosen);
    }
    statement
}
