//! Tests which edits of a trust policy admit more callers.

use super::*;

const IP: &str = "aws:SourceIp";
const AGE: &str = "aws:MultiFactorAuthAge";
const MFA: &str = "aws:MultiFactorAuthPresent";
const TIME: &str = "aws:CurrentTime";
const TEAM: &str = "aws:PrincipalTag/team";

/// Adds a condition that is written as an operator and its values, with spaces between them.
fn with(statement: Value, key: &str, test: &str) -> Value {
    let (operator, values) = test.split_once(' ').unwrap();
    statement.when(operator, key, values.split(' ').collect::<Vec<_>>())
}

fn allow_if(key: &str, test: &str) -> Vec<Value> {
    vec![with(allow(HUB), key, test)]
}

fn deny_if(key: &str, test: &str) -> Vec<Value> {
    vec![allow(HUB), with(deny("*"), key, test)]
}

#[track_caller]
fn assert_narrows(wide: &[Value], narrow: &[Value]) {
    let edit = format!("from {} to {}", policy(wide), policy(narrow));
    assert!(!admits_more(wide, narrow), "a false change {edit}");
    assert!(admits_more(narrow, wide), "a missed change, in the reverse of the edit {edit}");
}

#[test]
fn a_stricter_condition_narrows_an_allow_and_widens_what_a_deny_leaves() {
    for (key, wide, narrow) in [
        (IP, "IpAddress 10.0.0.0/8", "IpAddress 10.1.0.0/16 10.2.3.4"),
        (IP, "IpAddress 2001:db8::/32", "IpAddress 2001:DB8:1::/48"),
        (IP, "IpAddress 10.0.0.0/25 10.0.0.128/25 ::/0", "IpAddress 10.0.0.0/24"),
        (IP, "NotIpAddress 10.1.0.0/16", "NotIpAddress 10.0.0.0/8"),
        (IP, "NotIpAddress 10.0.0.0/8", "IpAddress 192.0.2.0/24"),
        (AGE, "NumericLessThan 3600", "NumericLessThan 900"),
        (AGE, "NumericLessThanEquals 900", "NumericLessThan 900"),
        (AGE, "NumericGreaterThan 1.25", "NumericGreaterThanEquals 1.5"),
        (AGE, "NumericNotEquals 5", "NumericEquals 4"),
        (TIME, "DateLessThan 2027-06-01T00:00:00Z", "DateLessThan 2027-06-01T00:00:00+02:00"),
        (TIME, "DateGreaterThan 2027-01-01", "DateGreaterThan 1800000000"),
        (MFA, "BoolIfExists true", "Bool true"),
        (TEAM, "StringLike ops*", "StringEquals ops"),
        (TEAM, "StringLike ops*", "StringLike ops-?-*"),
        (TEAM, "StringEqualsIgnoreCase OPS", "StringEquals ops"),
        (TEAM, "StringEqualsIfExists ops", "StringLike ops"),
        (TEAM, "ForAllValues:StringEquals ops", "StringEquals ops"),
        (TEAM, "StringNotEquals dev", "StringNotLike dev*"),
        (TEAM, "StringNotEquals dev", "StringEquals ops"),
        (TEAM, "Null false", "StringEquals ops"),
        (TEAM, "StringEqualsIfExists ops", "Null true"),
        ("aws:TagKeys", "ForAllValues:StringLike a*", "ForAllValues:StringEquals a ab"),
        ("aws:SourceVpcArn", "ArnLike arn:aws:ec2:*:1:vpc/*", "ArnEquals arn:aws:ec2:x:1:vpc/a*"),
        ("sts:ExternalId", "StringEquals a b", "StringEquals a"),
        ("key", "BinaryEquals YQ== Yg==", "BinaryEquals YQ=="),
    ] {
        assert_narrows(&allow_if(key, wide), &allow_if(&key.to_uppercase(), narrow));
        assert_narrows(&deny_if(key, narrow), &deny_if(key, wide));
    }
}

#[test]
fn conditions_that_each_admit_someone_new_are_changes_both_ways() {
    for (key, one, other) in [
        (IP, "IpAddress 0.0.0.0/0", "IpAddress ::/0"),
        (IP, "IpAddress 10.0.0.0/8", "IpAddress 10.0.0.0/16 11.0.0.0/16"),
        (IP, "IpAddress 10.0.0.0/8", "IpAddressIfExists 10.0.0.0/16"),
        (AGE, "NumericLessThan 900", "NumericGreaterThan 60"),
        (AGE, "NumericLessThan 900", "NumericLessThan soon"),
        (TIME, "DateLessThan 2027-01-01", "DateLessThan 2026"),
        (MFA, "Bool true", "Bool false"),
        (TEAM, "StringLike ops*", "StringEqualsIgnoreCase ops"),
        (TEAM, "StringLike ops*", "StringLike *ops"),
        (TEAM, "StringLike $*", "StringEquals ${aws:username}"),
        (TEAM, "StringNotEquals dev", "StringEquals ${aws:username}"),
        ("aws:TagKeys", "ForAllValues:StringEquals a", "ForAnyValue:StringEquals a"),
        ("sts:ExternalId", "StringEquals a", "StringEquals b"),
    ] {
        let (one, other) = (allow_if(key, one), allow_if(key, other));
        assert!(admits_more(&one, &other) && admits_more(&other, &one), "{one:?} {other:?}");
    }
}

#[test]
fn a_limit_may_move_between_an_allow_and_a_deny() {
    assert_narrows(&deny_if(MFA, "Bool false"), &allow_if(MFA, "Bool true"));
    assert_narrows(&allow_if(MFA, "BoolIfExists true"), &deny_if(MFA, "BoolIfExists false"));
    assert_narrows(
        &allow_if(AGE, "NumericLessThan 3600"),
        &deny_if(AGE, "NumericGreaterThanIfExists 900"),
    );
    assert!(admits_more(
        &allow_if(AGE, "NumericLessThan 3600"),
        &deny_if(AGE, "NumericGreaterThan 900")
    ));
}

#[test]
fn a_deny_is_wider_with_more_principals_or_fewer_conditions() {
    let denying = |arns: &[String]| {
        let mut statement = deny("*");
        statement["Principal"]["AWS"] = arns.into();
        [allow(HUB), statement]
    };
    assert_narrows(&denying(&[role("a")]), &denying(&[role("a"), role("b")]));
    let session = |name| format!("arn:aws:sts::{HUB}:assumed-role/{name}");
    let sessions = |names: [&'static str; 2]| denying(&names.map(session));
    assert_narrows(&denying(&[session("a/x")]), &denying(&[role("a")]));
    assert!(admits_more(&sessions(["a/x", "b/y"]), &sessions(["a/y", "b/x"])));
    let both = with(with(deny("*"), TEAM, "StringEquals dev"), MFA, "Bool false");
    assert_narrows(&[allow(HUB), both], &deny_if(MFA, "Bool false"));
}

#[test]
fn a_member_or_a_unit_is_narrower_than_its_organization() {
    let unit =
        with(allow("*"), PATHS, &format!("ForAnyValue:StringLike {ORGANIZATION}/r-1/ou-1/*"));
    let by_id = allow("*").when("StringEquals", ORG, ORGANIZATION);
    assert_narrows(std::slice::from_ref(&by_id), std::slice::from_ref(&unit));
    assert!(admits_more(&[unit], &[allow(MEMBER)]));
    for whole in [
        [by_id],
        [allow("*").when("StringEquals", ORG, "${aws:ResourceOrgID}")],
        [allow("*").when("ForAnyValue:StringLike", PATHS, format!("{ORGANIZATION}/*"))],
    ] {
        assert_narrows(&whole, &[allow(MEMBER)]);
        assert_narrows(&whole, &[allow(&role_in(MEMBER, "ci"))]);
        assert_narrows(&whole, &[allow("*").when("StringEquals", ACCOUNT, MEMBER)]);
        assert!(admits_more(&whole, &[allow(OUTSIDER)]));
    }
}

#[test]
fn naming_a_role_of_the_own_account_or_dropping_the_organization_is_a_change() {
    assert!(admits_more(&[allow(HUB)], &[allow(&role("ci"))]));
    assert_narrows(&[allow(MEMBER)], &[allow(MEMBER).when("StringEquals", ORG, ORGANIZATION)]);
}

#[test]
fn a_changed_external_id_is_named_as_dropped_without_its_value() {
    let guarded = |id| policy(&[allow(HUB).when("StringEquals", "sts:ExternalId", id)]);
    let added = newly_admitted(&Admin::new().role, &guarded("one"), &guarded("two"), None).unwrap();
    assert_eq!(added[0].dropped, ["if sts:ExternalId StringEquals (withheld)"]);
}

#[test]
fn allowing_session_tags_admits_more_pods() {
    let pods = crate::testing::trust::pods();
    let mut untagged = pods.clone();
    untagged["Action"] = "sts:AssumeRole".into();
    assert_narrows(&[pods], &[untagged]);
}
