//! An unread source resolves nothing and invents nothing.

use super::*;
use crate::support::{Fault, MEMBER, NodeGroup, REGION, Subject, When, rbac, role_in};

/// Its findings rest, between them, on every source.
fn troubled() -> Cluster {
    let cluster = with_conflict(Cluster::healthy_in(MEMBER, REGION, "prod", Mode::Dual));
    let role = |name| role_in(MEMBER, name);
    let bound = rbac::cluster_role_binding("root", "cluster-admin", Subject::Group("root"));
    let argo = Entry::standard(&role("Argo")).policy("AmazonEKSArgoCDClusterPolicy", &[]);
    cluster
        .node_group("stray", NodeGroup::linux(&role("Stray")))
        .fargate_profile("stray", &role("StrayPods"))
        .capability(&role("Argo"))
        .entry(argo)
        .entry(Entry::viewer(&role("Gone")))
        .entry(Entry::viewer(&crate::support::role("Colleague")))
        .entry(Entry::viewer(&role_in("999999999999", "Vendor")))
        .row(Row::new(&format!("arn:aws:iam::{MEMBER}:user/ann"), "ann", &["root"]))
        .row(Row::new(&role("Dev"), "dev", &["devs"]))
        .rbac(bound)
}

/// Kubernetes' own denial would be a finding too: a lock-out.
fn failure(operation: &str) -> Fault {
    if operation == "get configmaps" { Fault::Error(400, "BadRequest") } else { Fault::Denied }
}

#[test]
fn each_source_in_turn() {
    let scans = Scans::on(Store::S3);
    let prod = scans.add(troubled());
    scans.world().delete_principal(&prod.role("Gone"));
    scans.baseline("--org").exits(1);
    scans.edit(&prod, |cluster| {
        let devs = rbac::cluster_role_binding("devs", "cluster-admin", Subject::Group("devs"));
        cluster
            .rbac(devs)
            .row(Row::admin(&prod.role("Eve")))
            .entry(Entry::viewer(&prod.role("Bob")))
    });
    let active = |scan: &Output| {
        let findings = scan.list("findings").iter();
        sorted(findings.map(|f| format!("{} {} {}", f["status"], f["severity"], name(f))))
    };
    scans.baseline("--org").exits(1);
    let whole = scans.scan("--org --alert-on info").exits(1);
    scans.alerts();
    for rule in ["node-role-unmapped", "principal-deleted", "external-principal", "iam-user-admin"]
    {
        assert!(whole.rules().contains(&rule), "{rule}\n{whole}");
    }
    assert_eq!(changes(&whole).len(), 3, "{whole}");

    let sources = [
        ("ListAccounts", "organization", true),
        ("AssumeRole", "account", true),
        ("ListRegions", "regions", true),
        ("ListClusters", "region", true),
        ("DescribeCluster", "cluster", true),
        ("ListAccessEntries", "access-entries", true),
        ("get configmaps", "aws-auth", true),
        ("ListNodegroups", "node-groups", false),
        ("ListFargateProfiles", "fargate-profiles", false),
        ("ListCapabilities", "capabilities", false),
        ("ListIdentityProviderConfigs", "oidc-providers", false),
        ("list clusterrolebindings", "rbac", false),
        ("iam", "iam", false),
        ("GetAccountAuthorizationDetails", "identity-policies", false),
        ("ListRoots", "control-policies", false),
    ];
    for (operation, source, is_alerted) in sources {
        scans.inject(When::named(operation), failure(operation));
        let partial = scans.scan("--org --alert-on info").exits(1);
        scans.heal();
        assert!(partial.gaps().iter().any(|gap| gap["source"] == source), "{partial}");
        assert_eq!(active(&partial), active(&whole), "{source}");
        assert_eq!(
            active(&scans.scan("--org --alert-on info").exits(1)),
            active(&whole),
            "{source}"
        );
        let mut alerts = scans.alerts();
        // Without the list of Regions, some that are not enabled are tried too.
        alerts.retain(|line| source != "regions" || !line.ends_with(" region"));
        alerts.dedup();
        let expected = ["new", "resolved"].map(|event| format!("{event} gap {source}"));
        assert_eq!(alerts, if is_alerted { &expected[..] } else { &[] }, "{source}");
    }
}

#[test]
fn a_change_made_during_a_gap_is_found_when_the_gap_closes() {
    let (scans, prod) =
        Scans::of(Cluster::healthy("prod", Mode::Dual).row(Row::admin(&role("Ops"))));
    scans.edit(&prod, Cluster::without_aws_auth);
    for operation in ["get configmaps", "ListAccessEntries"] {
        scans.inject(When::operation(operation), failure(operation));
        assert_eq!(changes(&scans.scan("").exits(3)), NOTHING, "{operation}");
        scans.heal();
    }
    let scan = scans.scan("").exits(1);
    assert_eq!(changes(&scan), ["new critical aws-auth-deleted"]);
    assert!(text(&scan.finding("aws-auth-deleted")["fix"]).contains("--revision 1"), "{scan}");
}

#[test]
fn a_source_read_for_the_first_time_is_a_baseline() {
    let cluster = Cluster::healthy("prod", Mode::Dual)
        .row(Row::admin(&role("Ops")))
        .entry(Entry::standard(&role("Dev")).groups(&["devs"]))
        .rbac(rbac::cluster_role_binding("devs", "cluster-admin", Subject::Group("devs")));
    for (operation, code) in [
        ("get configmaps", 3),
        ("ListAccessEntries", 3),
        ("list clusterroles", 0),
        ("DescribeCluster", 3),
    ] {
        let scans = Scans::on(Store::Folder);
        scans.add(cluster.clone());
        scans.inject(When::operation(operation), Fault::Denied);
        assert_eq!(scans.baseline("").exits(code).gaps().len(), 1);
        scans.heal();
        assert_eq!(changes(&scans.scan("").exits(0)), NOTHING, "{operation}");
    }
}

#[test]
fn an_entry_that_gains_admin_alerts_even_while_the_cluster_refuses_the_auditor() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Dual));
    scans.after(&prod, with_viewer("Eve")).exits(0);
    scans.alerts();
    scans
        .after(&prod, |cluster| with_admin("Eve")(cluster.api(crate::support::Api::Unauthorized)))
        .exits(1);
    assert_eq!(
        scans.alerts(),
        ["new auditor-locked-out AuditorHub", "new gap aws-auth", "worse access-changed Eve"]
    );
}

#[test]
fn a_copy_from_the_audit_log_does_not_end_a_change() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Dual));
    scans.after(&prod, |cluster| cluster.row(Row::admin(&role("Eve")))).exits(1);
    let undo = |cluster: Cluster| cluster.without_row(&role("Eve")).audited(&role("Admin"), "ann");
    scans.inject(When::operation("get configmaps"), Fault::Denied);
    assert_eq!(changes(&scans.after(&prod, undo).exits(1)), ["open high access-changed Eve"]);
    scans.heal();
    assert_eq!(changes(&scans.scan("").exits(0)), ["resolved high access-changed Eve"]);
}

#[test]
fn an_old_reading_of_rbac_from_another_network_does_not_undo_a_change() {
    let dev = Entry::standard(&role("Dev")).groups(&["devs"]);
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::Api).entry(dev));
    scans.scan("--save-snapshot old.json").exits(0);
    let binding = rbac::cluster_role_binding("devs", "cluster-admin", Subject::Group("devs"));
    scans.after(&prod, |cluster| cluster.rbac(binding)).exits(1);
    scans.edit(&prod, |cluster| cluster.forbid("clusterroles"));
    assert_eq!(changes(&scans.scan("--merge old.json").exits(1)), ["open high access-changed Dev"]);
}
