//! Tests which problem each mistake in aws-auth causes.

use super::{cases, parse_case};
use crate::parse::aws_auth::{AwsAuth, Loss, Problem};

fn assert_problems(key: &str, loss: Loss, cases: &[(&str, &str, usize)]) {
    for &(text, tag, line) in cases {
        let problems = AwsAuth::parse_key(key, text).unwrap().problems;
        let found: Vec<_> = problems
            .iter()
            .filter(|problem| !problem.is_missing_username())
            .map(|problem| (problem.loss, &*problem.tag, problem.span.line))
            .collect();
        assert_eq!(found, [(loss, tag, line)], "{text}");
    }
}

#[test]
fn what_tools_write_has_no_problems() {
    let healthy = [
        "plain-block-baseline",
        "sorted-keys-groups-first",
        "terraform-yamlencode-quoted-keys",
        "json-string",
        "comments-and-blank-lines",
        "crlf-line-endings",
        "leading-document-marker",
        "quoted-session-name",
        "duplicate-arn",
        "role-arn-with-path",
    ];
    let cases = cases();
    for name in healthy {
        let case = cases.iter().find(|case| case["name"] == name).unwrap();
        assert_eq!(parse_case(case).problems, [], "{name}");
    }
    let quiet = [
        "",
        " \n",
        "\"\"",
        "``",
        "[]",
        "null",
        "# none",
        "---\n",
        "- rolearn: a\n---\n# none\n",
        "- {rolearn: a, username: '', groups: null}",
        "- {rolearn: a, username: 'system:node:{{EC2PrivateDNSName}}', groups: ['CN=a,DC=b']}",
        "- &a {rolearn: a, groups: [b]}\n- {<<: *a, rolearn: c}",
    ];
    for text in quiet {
        let problems = AwsAuth::parse_key("mapRoles", text).unwrap().problems;
        assert!(problems.iter().all(Problem::is_missing_username), "{text}");
    }
}

#[test]
fn a_lost_key_has_one_problem_that_names_the_cause() {
    let cases = [
        ("- rolearn: a\n\tusername: b", "tab", 2),
        ("- rolearn: a\n\u{a0}\u{a0}username: b", "odd-space", 2),
        ("- rolearn: a\n  username: {{SessionName}}", "unquoted-braces", 2),
        ("- rolearn: a\n  groups:\n  - {{AccountID}}:b", "unquoted-braces", 3),
        ("|\n  - rolearn: a", "stray-block-marker", 1),
        ("|\n- rolearn: a", "stray-block-marker", 1),
        ("rolearn: a", "missing-dash", 1),
        ("rolearn: a\n- rolearn: b", "missing-dash", 2),
        ("- rolearn: a\nusername: b", "field-level-with-dash", 2),
        ("- rolearn: a\\n  username: b", "escaped-line-breaks", 1),
        ("- rolearn: a username: b", "folded", 1),
        ("- rolearn: a\nmapUsers: |\n  - userarn: b", "nested-data-key", 2),
        ("mapRoles:\n- rolearn: a", "nested-data-key", 1),
        ("\"- rolearn: a\"", "quoted-list", 1),
        ("${roles}", "template", 1),
        ("- rolearn: *", "unquoted-symbol", 1),
        ("- rolearn: a\n   username: b", "syntax", 2),
        ("[]\n- rolearn: a", "text-after-list", 2),
        ("---\n---\n- rolearn: a", "second-document", 3),
        ("- role_arn: arn:a\n- role_arn: arn:b", "dropped-item:arn:a", 1),
    ];
    assert_problems("mapRoles", Loss::WholeKey, &cases);
    let cases = [("111122223333", "missing-dash", 1), ("- a: b", "dropped-item", 1)];
    assert_problems("mapAccounts", Loss::WholeKey, &cases);
}

#[test]
fn a_partial_loss_is_reported_as_partial() {
    let cases = [
        ("- rolearn: a\n  group: b", "unknown-field:group", 2),
        ("- rolearn: a\n  mapUsers: b", "unknown-field:mapUsers", 2),
        ("- roleARN: a", "field-case:roleARN", 1),
        ("- rolearn: a\n  username: 7", "wrong-type:username", 2),
        ("- rolearn: a\n  groups: b", "wrong-type:groups", 2),
        ("- rolearn: a\n  groups:\n  -\n  - ''", "empty-group", 3),
        ("- rolearn: a\n  groups:\n  - b,c", "joined-group:b,c", 3),
        ("- rolearn: a\n  groups:\n  - b\n    - c", "joined-group:b - c", 3),
        ("- rolearn: a\n  groups: ['b ']", "padded-group:b ", 2),
        ("- rolearn: arn:aws:iam::1:user/a", "misplaced", 1),
        ("-", "empty-item", 1),
        ("{}", "not-a-list", 1),
    ];
    assert_problems("mapRoles", Loss::Part, &cases);
    let cases = [
        ("- rolearn: a\n  rolearn: b", "repeated-field:rolearn", 2),
        ("- rolearn: a\n- username: b", "dropped-item:b", 2),
        ("- rolearn: a\n- {sso: {}, username: b}", "dropped-item:b", 2),
        ("- rolearn: a\n---\n- rolearn: b", "second-document", 3),
        ("  - rolearn: a\n- rolearn: b", "text-after-list", 2),
    ];
    assert_problems("mapRoles", Loss::Rows, &cases);
    for (key, loss) in [("maproles", Loss::WholeKey), ("oldRoles", Loss::Rows)] {
        assert_problems(key, loss, &[("- rolearn: arn:a", "unknown-data-key", 1)]);
    }
    assert_problems(
        "mapUsers",
        Loss::Part,
        &[("- userarn: arn:aws:iam::1:role/a", "misplaced", 1)],
    );
    assert_problems("maproles", Loss::Part, &[("[]", "unknown-data-key", 1)]);
    let cases = [
        ("- 012345678901", "unquoted-account:012345678901", 1),
        ("- '12345678901'", "not-an-account:12345678901", 1),
    ];
    assert_problems("mapAccounts", Loss::Part, &cases);
}

#[test]
fn a_problem_names_its_row_and_the_likely_word() {
    let problems = AwsAuth::parse_key("mapRoles", "- rolearn: a\n  usernmae: b").unwrap().problems;
    assert_eq!((problems[0].arn.as_deref(), &*problems[0].fix), (Some("a"), "Write `username`."));
}

#[test]
fn an_item_without_an_arn_gets_the_fix_for_the_likeliest_cause() {
    for (item, fix) in [
        ("{grops: [a], role_arn: 'arn:a'}", "Write `rolearn`."),
        ("{grops: [a], userarn: 'arn:a'}", "Move the item to `mapUsers`, or write `rolearn`."),
        ("{grops: [a], rolearn: 7}", "Put the value in quotes."),
        ("{rolearn: a, rolearn: 7}", "Keep one. If a new item starts here, put a dash before it."),
        ("{_rolearn: a}", "Write `rolearn`."),
        ("{grops: [a]}", "Add `rolearn`, or remove the dash if this continues another item."),
    ] {
        let problems = AwsAuth::parse_key("mapRoles", &format!("- {item}")).unwrap().problems;
        assert_eq!(problems[0].fix, fix, "{item}");
    }
}

#[test]
fn problems_stay_few_short_and_printable() {
    let field = |number| format!("  \"\\e{number}{}\": a\n", "b".repeat(500));
    let text = "- rolearn: a\n".to_owned() + &(0..50).map(field).collect::<String>();
    let problems = AwsAuth::parse_key("mapRoles", &text).unwrap().problems;
    assert_eq!(problems.len(), 8);
    assert!(
        problems
            .iter()
            .all(|problem| problem.message.len() < 300 && !problem.message.contains('\u{1b}'))
    );
}
