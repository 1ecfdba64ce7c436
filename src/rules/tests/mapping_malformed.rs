//! Tests the rule `mapping-malformed`.

use super::*;

rule_tests!("mapping-malformed", requires: [AwsAuth]);

fn example() -> Case {
    with_key("prod", "mapRoles", "- rolearn: ROLE\n  group: [viewers]\n").case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    let text = format!("- rolearn: {}\n  username: ops\n  groups: [viewers]\n", role("Ops"));
    cluster.aws_auth_key("eksctl", "mapRoles", &text)
}

#[test]
fn text_that_is_silently_lost_is_malformed() {
    let cases = [
        (
            "unknown",
            "mapRoles",
            "- rolearn: ROLE\n  note: hi\n",
            "`note` is not a field",
            "Remove it",
        ),
        ("misspelt", "mapRoles", "- rolearn: ROLE\n  group: [a]\n", "`group`", "Write `groups`"),
        (
            "repeated",
            "mapRoles",
            "- rolearn: ROLE\n  username: a\n  username: b\n",
            "repeated",
            "Keep one",
        ),
        ("odd-case", "mapUsers", "- userARN: USER\n", "EKS is reported", "Write `userarn`"),
        ("data-key", "extraRoles", "- rolearn: ROLE\n", "never read", "`mapRoles`"),
        (
            "wrong-type",
            "mapRoles",
            "- rolearn: ROLE\n  groups: system:masters\n",
            "not a list",
            "a line of its own",
        ),
        ("boolean", "mapRoles", "- rolearn: ROLE\n  username: off\n", "`off`", "quotes"),
        (
            "documents",
            "mapRoles",
            "- {rolearn: ROLE, username: a}\n---\n- rolearn: ROLE2\n",
            "first YAML document",
            "`---`",
        ),
        (
            "misplaced",
            "mapUsers",
            "- userarn: ROLE\n",
            "listed under mapUsers",
            "Move the item to `mapRoles`",
        ),
        (
            "one-dropped",
            "mapRoles",
            "- {rolearn: ROLE, username: a}\n- username: lost\n",
            "is dropped",
            "Add `rolearn`",
        ),
    ];
    let cases = cases.map(|(name, key, text, what, fix)| {
        with_key(name, key, text).has(RULE, "medium").says(what).fix(fix).cites(&["aws-auth"])
    });
    let others = [
        with_key("quoted-keys", "mapRoles", "- \"groups\":\n  - \"a\"\n  \"rolearn\": \"ROLE\"\n")
            .stays_quiet(),
        with_key("never-matches-as-well", "mapRoles", "- rolearn: ROLE/x\n  note: hi\n")
            .has("mapping-never-matches", "medium"),
        // A role under mapUsers still matches, so the cluster has an admin.
        Cluster::empty("misplaced-admin", Mode::ConfigMap)
            .aws_auth_key(
                "eksctl",
                "mapUsers",
                &Row::admin(&role("Ops")).yaml().replace("rolearn", "userarn"),
            )
            .has(RULE, "medium")
            .about(&role("Ops")),
    ];
    check(cases.into_iter().chain(others));
}
