use super::scene::judge;
use super::{SSO_PATH, bind, dual};
use crate::support::rbac::cluster_role_binding;
use crate::support::{Cluster, Entry, MEMBER, Mode, Row, Subject, role, role_in};

const BOTH_SIDES: &[&str] = &["aws-auth", "access-entries"];

fn both(name: &str, row: Row, entry: Entry) -> Cluster {
    dual(name).row(row).entry(entry).rbac(bind("viewers", "view"))
}

fn viewer_row(username: &str) -> Row {
    Row::new(&role("Ops"), username, &["viewers"])
}

fn viewer_entry(username: &str) -> Entry {
    Entry::standard(&role("Ops")).username(username).groups(&["viewers"])
}

#[test]
fn an_entry_that_differs_from_its_row_is_a_conflict() {
    let ops = role("Ops");
    let spelt = role("team/OPS");
    judge([
        both("narrows", Row::admin(&ops), Entry::viewer(&ops))
            .has("dual-conflict", "high")
            .about(&ops)
            .confidence("high")
            .says("access entry of role/Ops wins")
            .says("narrows")
            .says("loses group system:masters")
            .fix("would revive the row (groups system:masters")
            .fix("associate-access-policy")
            .cites(BOTH_SIDES)
            .shows("system:masters")
            .shows("AmazonEKSViewPolicy"),
        both("cancels", Row::admin(&ops), Entry::standard(&ops))
            .has("dual-conflict", "high")
            .says("narrows")
            .and("grants-nothing", "low"),
        both("widens", viewer_row("ops"), Entry::admin(&ops))
            .has("dual-conflict", "high")
            .says("widens")
            .says("gains AmazonEKSClusterAdminPolicy"),
        both("groups-never-merge", viewer_row("ops"), viewer_entry("ops").groups(&["other"]))
            .has("dual-conflict", "high")
            .says("loses group viewers; gains group other"),
        both(
            "one-namespace",
            Row::admin(&ops),
            Entry::standard(&ops).policy("AmazonEKSClusterAdminPolicy", &["dev"]),
        )
        .has("dual-conflict", "high")
        .says("narrows"),
        both("case-and-path", Row::admin(&role("ops")), Entry::viewer(&spelt))
            .has("dual-conflict", "high")
            .about(&spelt),
        both("bound-username", viewer_row("ops"), viewer_entry("other"))
            .rbac(cluster_role_binding("ops", "edit", Subject::User("ops")))
            .has("dual-conflict", "high")
            .says("bound to the username"),
        both("username-in-doubt", viewer_row("ops"), viewer_entry("other"))
            .forbid("clusterroles")
            .has("dual-conflict", "medium")
            .says("another username")
            .gap("rbac"),
        both("maybe-two-admins", viewer_row("ops"), Entry::admin(&ops))
            .forbid("clusterroles")
            .has("dual-conflict", "high")
            .confidence("medium")
            .gap("rbac"),
        both("namesake", Row::admin(&role_in(MEMBER, "Ops")), Entry::viewer(&ops))
            .stays_quiet()
            .without("dual-conflict"),
    ]);
}

#[test]
fn an_entry_that_equals_its_row_is_redundant() {
    let ops = role("Ops");
    let sso = "AWSReservedSSO_Admin_0123456789abcdef";
    let bare = |name, row, entry| Cluster::empty(name, Mode::Dual).row(row).entry(entry);
    let with_admin = |cluster: Cluster| cluster.entry(Entry::admin(&role("Admin")));
    judge([
        bare("masters", Row::admin(&ops), Entry::admin(&ops))
            .has("dual-redundant", "low")
            .about(&ops)
            .fix("Remove the row")
            .cites(BOTH_SIDES),
        bare("masters-unread-rbac", Row::admin(&ops), Entry::admin(&ops))
            .forbid("roles")
            .has("dual-redundant", "low")
            .gap("rbac"),
        bare("admin-by-rbac", viewer_row("ops"), Entry::admin(&ops))
            .rbac(bind("viewers", "cluster-admin"))
            .has("dual-redundant", "low"),
        with_admin(bare("username-adds-nothing", viewer_row("ops"), viewer_entry("other")))
            .rbac(bind("viewers", "view"))
            .rbac(cluster_role_binding("ops", "view", Subject::User("ops")))
            .has("dual-redundant", "low"),
        with_admin(bare("unbound-username", viewer_row("ops"), viewer_entry("other")))
            .has("dual-redundant", "low"),
        bare(
            "identity-center",
            Row::admin(&role(sso)),
            Entry::admin(&role(&format!("{SSO_PATH}/{sso}"))),
        )
        .has("dual-redundant", "low"),
        dual("nodes")
            .has("dual-redundant", "info")
            .about(&role("Nodes"))
            .and("dual-redundant", "info")
            .about(&role("Fargate"))
            .fix("confirm the entry's type"),
        with_admin(Cluster::empty("apart", Mode::Dual).row(Row::admin(&ops)))
            .stays_quiet()
            .without("dual-redundant"),
    ]);
}
