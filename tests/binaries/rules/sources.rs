//! Each field that a rule reads arrives from the API that holds it.

use super::{api, config_map, dual, gaps, scan};
use crate::support::rbac::{self, role_binding, rule};
use crate::support::{
    Cluster, Entry, Fake, MEMBER, NodeGroup, Row, Subject, role, role_in, time, trust, user,
};

/// A cluster, the rule of its only finding above low, and text that the finding has.
type Case = (Cluster, Option<(&'static str, &'static str)>);

fn check(fake: &Fake, flags: &str, cases: &[Case]) {
    let scan = scan(fake, flags, cases.iter().map(|(cluster, _)| cluster.clone())).exits(1);
    for (cluster, expected) in cases {
        let name = &cluster.id.name;
        let findings = scan.list("findings").iter().filter(|finding| {
            finding["cluster"] == cluster.id.arn()
                && finding["rule"] != "config-map-only"
                && !["info", "low"].iter().any(|severity| finding["severity"] == *severity)
        });
        match (&findings.collect::<Vec<_>>()[..], expected) {
            ([], None) => {}
            ([only], Some((rule, text)))
                if only["rule"] == *rule && only.to_string().contains(text) => {}
            (found, _) => panic!("{name} should have {expected:?}, and has {found:#?}"),
        }
        assert!(gaps(&scan, name).is_empty(), "{scan}");
    }
}

#[test]
fn eks_gives_entries_node_groups_profiles_and_capabilities() {
    let [admin, nodes, fargate, other] = ["Admin", "Nodes", "Fargate", "Other"].map(role);
    let degraded = NodeGroup::linux(&other).degraded("AccessDenied", "No access.");
    let creating = NodeGroup::linux(&other).status("CREATING");
    let editor = |scope| Entry::standard(&other).policy("AmazonEKSEditPolicy", &[scope]);
    let named = Entry::standard(&other).username("other").groups(&["viewers"]);
    let cases = [
        (dual("scope").entry(editor("kube-*")), Some(("can-rewrite-aws-auth", "in kube-*"))),
        (dual("other-scope").entry(editor("dev")), None),
        (dual("same-grant").row(Row::new(&other, "other", &["viewers"])).entry(named), None),
        (
            api("health").node_group("extra", degraded),
            Some((
                "node-role-unmapped",
                "(DEGRADED) uses arn:aws:iam::111111111111:role/Other; health: AccessDenied: No access.",
            )),
        ),
        (api("status").node_group("extra", creating), None),
        (
            api("ami").node_group("workers", NodeGroup::windows(&nodes)),
            Some(("node-role-misconfigured", "--type EC2_WINDOWS")),
        ),
        (
            dual("profile").fargate_issue("AccessDenied").without_row(&fargate),
            Some(("node-role-unmapped", "Put the row back")),
        ),
        (
            api("auto-mode")
                .auto_mode(&other)
                .entry(Entry::typed(&other, "EC2").policy("AmazonEKSClusterAdminPolicy", &[])),
            Some(("node-role-elevated", "role/Other")),
        ),
        (api("capability").capability(&admin), Some(("no-admin-left", "is cluster admin"))),
    ];
    check(&Fake::start(), "", &cases);
}

#[test]
fn kubernetes_gives_aws_auth_its_writers_and_rbac() {
    let fargate = role("Fargate");
    let writer = |name, resource_name| {
        let mut rule = rule(&[""], &["configmaps"], &["patch"]);
        rule["resourceNames"] = [resource_name].as_slice().into();
        config_map(name)
            .row(Row::new(&role("Dev"), "dev", &[]))
            .rbac(rbac::role("kube-system", "writer", &[rule]))
            .rbac(role_binding("kube-system", "dev", "Role", "writer", Subject::User("dev")))
    };
    let mut labelled = config_map("label").without_row(&role("Nodes"));
    labelled.node_groups.clear();
    let cases = [
        (
            dual("text").aws_auth_key("eksctl", "mapUsers", "- userarn: a\nusername: b\n"),
            Some(("aws-auth-unparsable", "(line 2, column 1)")),
        ),
        (
            dual("manager").aws_auth_key("kubectl-edit", "mapUsers", "[]"),
            Some(("manual-edit", "and last wrote at")),
        ),
        (
            labelled.aws_auth_label("app.kubernetes.io/managed-by", "pulumi"),
            Some(("revert-pending", "pulumi")),
        ),
        (
            config_map("last-applied")
                .without_row(&fargate)
                .last_applied()
                .row(Row::fargate(&fargate)),
            Some(("revert-pending", "last-applied-configuration")),
        ),
        (writer("role", "aws-auth"), Some(("can-rewrite-aws-auth", "RoleBinding kube-system/dev"))),
        (writer("resource-name", "coredns"), None),
    ];
    check(&Fake::start(), "", &cases);
}

#[test]
fn iam_and_organizations_give_principals_and_members() {
    let (gone, recreated) = (role_in(MEMBER, "Gone"), role("Recreated"));
    let fake = Fake::start();
    fake.world().delete_principal(&gone);
    fake.world().create_principal(&recreated, time("2025-09-01T00:00:00Z"));
    fake.world().create_principal(&user("ci/bot"), time("2025-01-01T00:00:00Z"));
    let viewer = |name, arn: &str| api(name).entry(Entry::viewer(arn));
    let cases = [
        (viewer("deleted", &gone), Some(("principal-deleted", MEMBER))),
        (viewer("recreated", &recreated), Some(("principal-recreated", "2025-09-01"))),
        (
            dual("path").row(Row::new(&user("bot"), "bot", &[])),
            Some(("mapping-never-matches", "user/ci/bot")),
        ),
        (viewer("member", &role_in(MEMBER, "Ops")), None),
        (viewer("trusted", &role_in("888888888888", "Partner")), None),
        (
            viewer("external", &role_in("999999999999", "Vendor")),
            Some(("external-principal", "outside the organization")),
        ),
    ];
    check(&fake, "--org --trusted-account 888888888888", &cases);
}

#[test]
fn rbac_shows_that_karpenter_runs_although_its_binding_is_not_kept() {
    let fake = Fake::start();
    for name in ["KarpenterNodeRole-running", "KarpenterNodeRole-removed"] {
        fake.world().trust(&role(name), &[trust::service("ec2.amazonaws.com")]);
    }
    let controller = Subject::ServiceAccount("kube-system", "karpenter");
    let binding = rbac::cluster_role_binding("karpenter", "system:discovery", controller);
    let cases = [
        (api("running").rbac(binding), Some(("node-role-unmapped", "KarpenterNodeRole-running"))),
        (api("removed"), None),
    ];
    check(&fake, "", &cases);
}
