//! Tests the rule `mapping-never-matches`.

use super::*;

rule_tests!("mapping-never-matches", requires: [AwsAuth]);

fn example() -> Case {
    dual("prod").row(Row::admin(&role("build/Ci"))).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_row(&role("build/Ci")).row(Row::admin(&role("Ci")))
}

#[test]
fn an_arn_that_no_caller_has_never_matches() {
    let iam = |resource: &str| format!("arn:aws:iam::{HUB}:{resource}");
    let ci = role("Ci");
    let sso = "AWSReservedSSO_Admin_0123456789abcdef";
    let cases = [
        ("path", role("build/Ci"), "without its path", format!("to {ci},")),
        ("sso", role(&format!("{SSO_PATH}/{sso}")), "without its path", role(sso)),
        ("session", format!("arn:aws:sts::{HUB}:assumed-role/Ci/ana"), "STS session", ci.clone()),
        ("profile", iam("instance-profile/nodes"), "instance profile", "the role inside".into()),
        ("group", iam("group/devs"), "groups cannot be mapped", "or each user".into()),
        (
            "service",
            format!("arn:aws:eks:us-east-1:{HUB}:cluster/x"),
            "not the ARN",
            "IAM role".into(),
        ),
        ("wildcard", role("Ci-*"), "wildcards", "full name".into()),
        ("placeholder", "${ROLE_ARN}".into(), "placeholder", "ARN here".into()),
        ("colon", format!("arn:aws:iam:::{HUB}:role/Ci"), "malformed", ci.clone()),
        ("user-path", user("bot"), "keeps its path", user("ci/bot")),
    ];
    let cases = cases.map(|(name, arn, why, fix)| {
        let cluster = dual(name).row(Row::new(&arn, "someone", &["system:masters"]));
        cluster.has(RULE, "medium").about(&arn).says(why).fix(&fix).cites(&["aws-auth"])
    });
    let others = [
        dual("with-a-working-row")
            .row(Row::admin(&ci))
            .row(Row::admin(&role("build/Ci")))
            .has(RULE, "medium")
            .fix("has one that works")
            .without("mapping-duplicate"),
        dual("twice")
            .row(Row::admin(&user("bot")))
            .row(Row::new(&user("bot"), "bot", &[]))
            .has(RULE, "medium"),
        dual("any-case").row(Row::admin(&ci.to_uppercase())).stays_quiet(),
        dual("user-with-path").row(Row::new(&user("ci/bot"), "bot", &[])).stays_quiet(),
        Cluster::empty("only-admin", Mode::ConfigMap)
            .row(Row::admin(&role("build/Ci")))
            .has(RULE, "medium")
            .and("no-admin-left", "high"),
    ];
    let fleet = Fleet::new().create_principal(&user("ci/bot"), time("2025-01-01T00:00:00Z"));
    check_in(&fleet, cases.into_iter().chain(others));
}

#[test]
fn a_row_copied_from_another_partition_is_no_admin() {
    for region in OTHER_PARTITIONS {
        let cluster = Cluster::healthy_in(HUB, region, "copied", Mode::ApiAndConfigMap);
        let admin = cluster.id.role("Admin");
        let ops = cluster.id.role("Ops");
        let commercial = role("Ops");
        check([cluster
            .without_entry(&admin)
            .row(Row::admin(&commercial))
            .has(RULE, "medium")
            .about(&commercial)
            .says("another partition")
            .fix(&ops)
            .and("no-admin-left", "high")]);
    }
}

#[test]
fn a_node_row_with_a_path_is_fine_while_the_source_that_explains_it_is_unread() {
    let pathed = role("eks/Pathed");
    let both_rows = |name| config_map(name).row(Row::node(&role("Pathed"))).row(Row::node(&pathed));
    check([
        dual("entry")
            .node_group("extra", NodeGroup::linux(&pathed))
            .row(Row::node(&pathed))
            .entry(Entry::typed(&pathed, "EC2_LINUX"))
            .unread(Source::AccessEntries)
            .stays_quiet()
            .gap("access-entries"),
        both_rows("group")
            .node_group("extra", NodeGroup::linux(&pathed))
            .unread(Source::NodeGroups)
            .stays_quiet()
            .gap("node-groups"),
        both_rows("profile")
            .fargate_profile("more", &pathed)
            .unread(Source::FargateProfiles)
            .stays_quiet()
            .gap("fargate-profiles"),
    ]);
}
