//! Tests the rule `dual-redundant`.

use super::*;

rule_tests!("dual-redundant", requires: [AwsAuth, AccessEntries]);

fn example() -> Case {
    let ops = role("Ops");
    Cluster::empty("prod", Mode::ApiAndConfigMap)
        .row(Row::admin(&ops))
        .entry(Entry::admin(&ops))
        .case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.entry(Entry::viewer(&role("Ops")))
}

#[test]
fn an_entry_that_equals_its_row_is_redundant() {
    let ops = role("Ops");
    let sso = "AWSReservedSSO_Admin_0123456789abcdef";
    let bare = |name, row, entry| Cluster::empty(name, Mode::ApiAndConfigMap).row(row).entry(entry);
    let with_admin = |cluster: Cluster| cluster.entry(Entry::admin(&role("Admin")));
    check([
        bare("masters", Row::admin(&ops), Entry::admin(&ops))
            .has(RULE, "low")
            .about(&ops)
            .fix("Remove the row")
            .cites(BOTH_SIDES),
        bare("masters-unread-rbac", Row::admin(&ops), Entry::admin(&ops))
            .unread(Source::Rbac)
            .has(RULE, "low")
            .gap("rbac"),
        bare("admin-by-rbac", viewer_row("ops"), Entry::admin(&ops))
            .rbac(bind("viewers", "cluster-admin"))
            .has(RULE, "low"),
        with_admin(bare("username-adds-nothing", viewer_row("ops"), viewer_entry("other")))
            .rbac(bind("viewers", "view"))
            .rbac(cluster_role_binding("ops", "view", Subject::User("ops")))
            .has(RULE, "low"),
        with_admin(bare("unbound-username", viewer_row("ops"), viewer_entry("other")))
            .has(RULE, "low"),
        bare(
            "identity-center",
            Row::admin(&role(sso)),
            Entry::admin(&role(&format!("{SSO_PATH}/{sso}"))),
        )
        .has(RULE, "low"),
        dual("nodes")
            .has(RULE, "info")
            .about(&role("Nodes"))
            .and(RULE, "info")
            .about(&role("Fargate"))
            .fix("confirm the entry's type"),
        with_admin(Cluster::empty("apart", Mode::ApiAndConfigMap).row(Row::admin(&ops)))
            .stays_quiet()
            .without(RULE),
    ]);
}
