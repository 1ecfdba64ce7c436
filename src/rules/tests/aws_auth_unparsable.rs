//! Tests the rule `aws-auth-unparsable`.

use super::*;

rule_tests!("aws-auth-unparsable", requires: [AwsAuth]);

fn example() -> Case {
    with_key("prod", "mapUsers", "- userarn: USER\nusername: sam\n").case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.aws_auth_key("eksctl", "mapUsers", &Row::new(&user("sam"), "sam", &[]).yaml())
}

#[test]
fn a_key_that_loads_nothing_is_critical_and_the_cause_is_named() {
    let broken = [
        (
            "level",
            "mapUsers",
            "- userarn: USER\nusername: sam\n",
            "(line 2, column 1)",
            "Indent the field",
        ),
        ("tab", "mapRoles", "- rolearn: ROLE\n\tusername: ops\n", "tab", "Indent with spaces"),
        (
            "braces",
            "mapRoles",
            "- rolearn: ROLE\n  username: {{SessionName}}\n",
            "(line 2, column ",
            "Quote the value",
        ),
        ("stray-bar", "mapRoles", "|\n  - rolearn: ROLE\n", "stray `|`", "Remove that character"),
        ("no-dash", "mapRoles", "rolearn: ROLE\nusername: ops\n", "not a list", "Start every item"),
        ("no-arn", "mapRoles", "- role_arn: ROLE\n", "is dropped", "rolearn"),
        (
            "account-map",
            "mapAccounts",
            "- id: \"444455556666\"\n",
            "not an account ID",
            "quoted 12-digit",
        ),
    ];
    let broken = broken.map(|(name, key, text, cause, fix)| {
        let case = with_key(name, key, text).has(RULE, "critical");
        case.says(&format!("Nothing in {key} loads")).says(cause).fix(fix).cites(&["aws-auth"])
    });
    let empty =
        [("list", "[]\n"), ("null", "null\n"), ("comment", "# - rolearn: ROLE\n"), ("blank", "\n")];
    let empty = empty.map(|(name, text)| with_key(name, "mapRoles", text).stays_quiet());
    let outage = config_map("outage")
        .aws_auth_key("eksctl", "mapRoles", "- [")
        .has(RULE, "critical")
        .and("node-role-unmapped", "critical")
        .about(&role("Nodes"))
        .and("node-role-unmapped", "critical")
        .about(&role("Fargate"))
        .and("no-admin-left", "high");
    check(broken.into_iter().chain(empty).chain([outage]));
}
