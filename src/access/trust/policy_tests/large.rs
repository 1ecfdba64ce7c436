//! Tests policies near the size limit, whose lists multiply.

use super::*;

fn list(count: usize, item: impl Fn(usize) -> String) -> Vec<String> {
    (0..count).map(item).collect()
}

fn account(index: usize) -> String {
    format!("5{index:011}")
}

fn any_account_roles(count: usize) -> Vec<String> {
    list(count, |index| format!("arn:aws:iam::*:role/a{index}"))
}

fn naming(mut statement: Value, principals: Vec<String>) -> Value {
    statement["Principal"]["AWS"] = principals.into();
    statement
}

fn accounts_and_roles(accounts: usize, roles: usize) -> Value {
    let by_account = allow("*").when("StringEquals", ACCOUNT, list(accounts, account));
    by_account.when("ArnLike", ARN, any_account_roles(roles))
}

#[test]
fn lists_that_multiply_keep_their_callers_and_their_limits() {
    let admin = Admin::new();
    let third = list(300, |index| format!("arn:aws:iam::*:role/*{index}"));
    for (statement, expected) in [
        (accounts_and_roles(20, 20), "external account"),
        (accounts_and_roles(400, 400), "external account"),
        (accounts_and_roles(300, 300).when("StringLike", ARN, third), "external account"),
        (accounts_and_roles(1_900, 20), "500000000000 and other accounts outside the organization"),
        (
            naming(allow("*"), list(1_000, account)).when("ArnLike", ARN, any_account_roles(550)),
            "external account",
        ),
    ] {
        let statements = [statement];
        let trustees = admin.trustees(&statements);
        assert!(trustees.len() < 4_000, "{}", trustees.len());
        let admitted = admin.admitting(&trustees, &role_in(&account(19), "a19")).unwrap();
        assert_eq!(admitted.conditions(), [""; 0]);
        assert_eq!(admin.admitting(&trustees, &role_in(&account(19), "b")), None);
        assert_eq!(admin.admitting(&trustees, &role_in(OUTSIDER, "a19")), None);
        assert_eq!(verdict(&statements), expected);
    }
}

#[test]
fn one_open_value_is_found_in_a_list_that_is_too_long_to_divide() {
    let with = |mut values: Vec<String>, last: &str| {
        values.push(last.to_owned());
        values
    };
    let roles = |last: &str| {
        let arns = with(list(780, |index| role(&format!("a{index}"))), last);
        verdict(&[allow("*").when("ArnLike", ARN, arns)])
    };
    assert_eq!(roles("arn:aws:iam::*:role/z"), "strangers");
    assert_eq!(roles(&role_in(OUTSIDER, "z")), "external account");
    assert_eq!(roles(&role("z")), "limited");
    let subjects = |last| {
        let subjects = with(list(900, |index| format!("repo:a/b:ref:refs/heads/{index}")), last);
        verdict(&[issuer(GITHUB).when("StringLike", &format!("{GITHUB}:sub"), subjects)])
    };
    assert_eq!(subjects("repo:*"), "strangers");
    assert_eq!(subjects("repo:a/z:*"), "any branch");
    assert_eq!(subjects("repo:a/z:environment:prod"), "limited");
}

#[test]
fn a_large_policy_is_compared_with_its_next_version() {
    let before = [accounts_and_roles(400, 400)];
    assert!(!admits_more(&before, &[accounts_and_roles(399, 400)]));
    assert!(!admits_more(&before, &[accounts_and_roles(400, 399)]));
    assert!(!admits_more(&[accounts_and_roles(1_000, 550)], &[accounts_and_roles(1_000, 549)]));
    assert!(admits_more(&before, &[accounts_and_roles(401, 400)]));
    assert!(admits_more(&before, &[accounts_and_roles(400, 401)]));
}

#[test]
fn many_denies_and_denied_principals_are_applied() {
    let admin = Admin::new();
    let denied = |index| role_in(&account(index), "x");
    let tagged = (0..400).fold(deny("*"), |deny, key| deny.when("Bool", &format!("k{key}"), true));
    let everyone = naming(allow("*"), list(600, account));
    let one_each = (0..200).map(|index| deny(&denied(index)));
    let statements: Vec<_> = one_each.chain([everyone.clone()]).collect();
    let trustees = admin.trustees(&statements);
    assert_eq!(admin.admitting(&trustees, &denied(199)), None);
    assert!(admin.admitting(&trustees, &denied(200)).is_some());
    assert!(admits_more(&statements, &statements[1..]));
    assert!(!admits_more(&statements[1..], &statements));

    let trustees = admin.trustees(&[everyone, naming(tagged, list(400, denied))]);
    assert_eq!(admin.admitting(&trustees, &denied(399)).unwrap().unless.len(), 1);
    assert!(admin.admitting(&trustees, &denied(400)).unwrap().unless.is_empty());
}

#[test]
fn many_principals_share_many_conditions() {
    let version = |count| {
        let accounts = naming(allow("*"), list(1_000, account));
        [(0..count).fold(accounts, |allow, key| allow.when("Bool", &format!("k{key}"), 1))]
    };
    assert_eq!(verdict(&version(1_500)), "external account");
    assert!(admits_more(&version(1_500), &version(1_499)));
    assert!(!admits_more(&version(1_499), &version(1_500)));
}

#[test]
fn patterns_that_are_too_costly_to_compare_stay_undecided() {
    let long = role(&"a".repeat(15_000));
    let pattern = role(&format!("*{}b*", "a?".repeat(4_000)));
    let statements = [allow("*").when("ArnLike", ARN, long).when("StringLike", ARN, pattern)];
    let trustees = Admin::new().trustees(&statements);
    assert_eq!(trustees.iter().map(|trustee| trustee.requires.len()).collect::<Vec<_>>(), [1]);
    assert_eq!(verdict(&statements), "member");
    assert!(!admits_more(&statements, &statements));
}
