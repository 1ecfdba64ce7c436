//! Tests the rule `dual-conflict`.

use super::*;

rule_tests!("dual-conflict", requires: [AwsAuth, AccessEntries]);

fn example() -> Case {
    both("prod", Row::admin(&role("Ops")), Entry::viewer(&role("Ops"))).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.entry(Entry::admin(&role("Ops")))
}

fn both(name: &str, row: Row, entry: Entry) -> Cluster {
    dual(name).row(row).entry(entry).rbac(bind("viewers", "view"))
}

#[test]
fn an_entry_that_differs_from_its_row_is_a_conflict() {
    let ops = role("Ops");
    let spelt = role("team/OPS");
    check(vec![
        both("narrows", Row::admin(&ops), Entry::viewer(&ops))
            .has(RULE, "high")
            .about(&ops)
            .confidence("high")
            .says("access entry of role/Ops wins")
            .says("narrows")
            .says("loses group system:masters")
            .fix("would make the row apply again (groups system:masters")
            .fix("associate-access-policy")
            .cites(BOTH_SIDES)
            .shows("system:masters")
            .shows("AmazonEKSViewPolicy"),
        both("cancels", Row::admin(&ops), Entry::standard(&ops))
            .has(RULE, "high")
            .says("narrows")
            .and("grants-nothing", "low"),
        both("widens", viewer_row("ops"), Entry::admin(&ops))
            .has(RULE, "high")
            .says("widens")
            .says("gains AmazonEKSClusterAdminPolicy"),
        both("groups-never-merge", viewer_row("ops"), viewer_entry("ops").groups(&["other"]))
            .has(RULE, "high")
            .says("loses group viewers; gains group other"),
        both(
            "one-namespace",
            Row::admin(&ops),
            Entry::standard(&ops).policy("AmazonEKSClusterAdminPolicy", &["dev"]),
        )
        .has(RULE, "high")
        .says("narrows"),
        both("case-and-path", Row::admin(&role("ops")), Entry::viewer(&spelt))
            .has(RULE, "high")
            .about(&spelt),
        both("bound-username", viewer_row("ops"), viewer_entry("other"))
            .rbac(cluster_role_binding("ops", "edit", Subject::User("ops")))
            .has(RULE, "high")
            .says("bound to the username"),
        both("username-with-rbac-unread", viewer_row("ops"), viewer_entry("other"))
            .unread(Source::Rbac)
            .has(RULE, "medium")
            .says("another username")
            .gap("rbac"),
        both("maybe-two-admins", viewer_row("ops"), Entry::admin(&ops))
            .unread(Source::Rbac)
            .has(RULE, "high")
            .confidence("medium")
            .gap("rbac"),
        both("other-account", Row::admin(&role_in(MEMBER, "Ops")), Entry::viewer(&ops))
            .stays_quiet()
            .without(RULE),
    ]);
}

#[test]
fn the_fix_names_the_policy_of_the_clusters_partition() {
    for region in OTHER_PARTITIONS {
        let cluster = Cluster::healthy_in(HUB, region, "shadowed", Mode::ApiAndConfigMap);
        let ops = cluster.id.role("Ops");
        let policy = format!("arn:{}:eks::aws:cluster-access-policy/", cluster.id.partition());
        check([cluster
            .row(Row::admin(&ops))
            .entry(Entry::viewer(&ops))
            .has(RULE, "high")
            .about(&ops)
            .fix(&policy)]);
    }
}
