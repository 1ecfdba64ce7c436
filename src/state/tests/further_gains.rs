//! Tests that each further gain of access is announced, however it comes about.

use super::*;
use crate::testing::rbac::{self, cluster_role_binding};
use crate::testing::{MEMBER, NodeGroup, api, bind, config_map, role_in};

#[test]
fn a_further_gain_of_the_same_severity_alerts_again() {
    let mut scans = Scans::baseline(&api("prod").entry(Entry::viewer(&role("Ops"))));
    scans.after(|cluster| cluster.without_entry(&role("Ops")));
    let wider = Entry::viewer(&role("Ops")).policy("AmazonEKSAdminPolicy", &["a"]);
    scans.after(|cluster| cluster.entry(wider));
    assert_eq!(scans.alerts(), ["new access-changed Ops", "worse access-changed Ops"]);
    let narrower = Entry::viewer(&role("Ops")).policy("AmazonEKSSecretReaderPolicy", &["a"]);
    scans.after(|cluster| cluster.entry(narrower));
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn a_second_deletion_of_aws_auth_alerts_again() {
    let mut scans = Scans::baseline(&config_map("prod"));
    scans.after(Cluster::without_aws_auth);
    scans.after(|cluster| cluster.row(Row::admin(&role("Admin"))));
    scans.alerts();
    scans.after(Cluster::without_aws_auth);
    assert!(scans.alerts().contains(&"worse aws-auth-deleted".to_owned()));
}

#[test]
fn a_role_that_takes_the_name_of_a_deleted_admin_becomes_admin() {
    let ops = role("Ops");
    let mut scans = Scans::baseline(&dual("prod").row(Row::admin(&ops)));
    scans.fleet = Fleet::new().delete_principal(&ops);
    assert_eq!(changes(&scans.scan()), NOTHING);
    scans.fleet = Fleet::new().create_principal(&ops, scans.now);
    assert_eq!(
        changes(&scans.scan().prints("IAM has a principal of that name again")),
        ["new high access-changed Ops"]
    );
}

#[test]
fn a_deleted_user_stays_deleted_while_its_iam_is_out_of_sight() {
    let pat = format!("arn:aws:iam::{MEMBER}:user/pat");
    let full = Fleet::new().account(MEMBER).delete_principal(&pat);
    let mut scans =
        Scans { fleet: full.clone(), ..Scans::new(&dual("prod").row(Row::admin(&pat))) };
    scans.scan();
    scans.alerts();
    for fleet in [Fleet::new(), full.clone(), full.clone().unread_in(MEMBER, Source::Iam), full] {
        scans.fleet = fleet;
        scans.scan();
        assert_eq!(scans.alerts(), NOTHING);
    }
}

#[test]
fn a_row_that_is_written_after_iam_was_last_read_is_a_change() {
    let pat = role_in(MEMBER, "Pat");
    let full = Fleet::new().account(MEMBER).delete_principal(&pat);
    let mut scans = Scans {
        fleet: full.clone(),
        ..Scans::new(&dual("prod").row(Row::new(&pat, "pat", &["viewers"])))
    };
    scans.scan();
    scans.fleet = full.unread_in(MEMBER, Source::Iam);
    let scan = scans.after(|cluster| cluster.without_row(&pat).row(Row::admin(&pat)));
    assert_eq!(changes(&scan), ["new high access-changed Pat"]);
}

#[test]
fn every_route_to_more_access_is_a_change() {
    let caller = role_in(MEMBER, "Caller");
    let account = "system:serviceaccount:kube-system:clusterrole-aggregation-controller";
    let before = dual("prod")
        .row(Row::new(&role("Ci"), "ci", &[]))
        .aws_auth_key("eksctl", "mapAccounts", &format!("['{MEMBER}']"))
        .entry(Entry::standard(&role("EksCluster")).policy("AmazonEKSComputePolicy", &[]))
        .auto_mode(&role("Auto"))
        .entry(Entry::typed(&role("Auto"), "EC2").policy("AmazonEKSAutoNodePolicy", &[]));
    let mut scans = Scans::baseline(&before);
    let scan = scans.after(|cluster| {
        let widened =
            |name| cluster.entries[&role(name)].clone().policy("AmazonEKSAdminPolicy", &["a"]);
        (cluster.clone().entry(widened("EksCluster")).entry(widened("Auto")))
            .without_row(&role("Ci"))
            .row(Row::new(&role("Ci"), account, &[]))
            .rbac(cluster_role_binding("caller", "cluster-admin", rbac::Subject::User(&caller)))
    });
    let expected =
        [("high", "Caller"), ("high", "Ci"), ("medium", "Auto"), ("medium", "EksCluster")];
    assert_eq!(
        changes(&scan),
        expected.map(|(severity, who)| format!("new {severity} access-changed {who}"))
    );
    scan.prints("service account kube-system:clusterrole-aggregation-controller");
}

#[test]
fn an_admin_may_move_between_a_binding_and_the_policy() {
    let by_binding = api("prod")
        .entry(Entry::standard(&role("Ops")).groups(&["ops"]))
        .rbac(bind("ops", "cluster-admin"));
    let mut scans = Scans::baseline(&by_binding);
    scans.after(|_| with_admin("Ops")(api("prod")));
    scans.after(|_| by_binding);
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn only_the_grant_that_onboard_prints_is_no_change_and_only_for_the_auditor() {
    let grant = |name| Entry::standard(&role(name)).groups(&["eks-access-auditor"]);
    for (entry, is_change) in [
        (grant("EksAccessAuditor"), false),
        (grant("EksAccessAuditor").policy("AmazonEKSViewPolicy", &[]), true),
        (grant("Eve"), true),
    ] {
        let mut scans = Scans::baseline(&api("prod"));
        assert_eq!(
            changes(&scans.after(|cluster| cluster.entry(entry))).len(),
            usize::from(is_change)
        );
    }
    let mut scans = Scans::baseline(&api("prod").rbac(bind("eks-access-auditor", "edit")));
    assert_eq!(changes(&scans.after(|cluster| cluster.entry(grant("EksAccessAuditor")))).len(), 1);
}

#[test]
fn a_change_that_only_a_scan_without_destinations_saw_is_sent_later() {
    let mut scans = Scans::baseline(&api("prod"));
    let nowhere = Routing::new(Vec::new(), RouteOptions::default(), Severity::Medium).unwrap();
    let scheduled = std::mem::replace(&mut scans.config.routing, nowhere);
    scans.after(with_admin("Eve"));
    scans.after(|cluster| cluster.without_entry(&role("Eve")));
    scans.config.routing = scheduled;
    scans.scan();
    assert_eq!(scans.alerts(), ["new access-changed Eve", "resolved access-changed Eve"]);
    scans.scan();
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn a_source_that_was_read_and_keeps_failing_alerts_once() {
    for source in [Source::Rbac, Source::NodeGroups, Source::FargateProfiles] {
        let mut scans = Scans::baseline(&dual("prod"));
        for expected in [None, Some(format!("new gap {source}")), None] {
            scans.scan_without(&[source]).exits(0);
            assert_eq!(scans.alerts(), Vec::from_iter(expected));
        }
        scans.scan();
        assert_eq!(scans.alerts(), [format!("resolved gap {source}")]);

        let mut never_read = Scans::baseline(&dual("prod").unread(source));
        never_read.scan();
        never_read.scan();
        assert_eq!(never_read.alerts(), NOTHING);
    }
}

#[test]
fn a_source_that_an_earlier_release_did_not_know_raises_no_alert() {
    let mut scans = Scans::baseline(&dual("prod").unread(Source::Rbac));
    scans.state.last_unread.clear();
    for _ in 0..3 {
        scans.scan();
        assert_eq!(scans.alerts(), NOTHING);
    }
}

#[test]
fn nodes_that_eks_does_not_manage_are_as_critical_as_those_it_does() {
    let own = role("SelfManaged");
    let shared = role("KarpenterNodeRole-prod");
    let before = config_map("prod").row(Row::node(&own)).row(Row::node(&shared));
    let mut scans = Scans::baseline(&before.node_group("seed", NodeGroup::linux(&shared)));
    let scan = scans.after(|mut cluster| {
        cluster.node_groups.remove("seed");
        cluster.without_row(&own).without_row(&shared)
    });
    let expected = ["KarpenterNodeRole-prod", "SelfManaged"];
    assert_eq!(changes(&scan), expected.map(|who| format!("new critical access-changed {who}")));
}

#[test]
fn only_what_a_new_rule_finds_after_an_upgrade_joins_the_first_scan_digest() {
    for earlier_version in 0..crate::rules::RULES_VERSION {
        let mut scans = Scans::baseline(&config_map("prod"));
        scans.state.rules_version = earlier_version;
        let anonymous = crate::testing::Subject::User("system:anonymous");
        let binding = crate::testing::rbac::cluster_role_binding("open", "view", anonymous);
        // No edit of a mapping explains the missing row, since the node group is new.
        let nodes = crate::testing::NodeGroup::linux(&role("eks/Nodes"));
        scans.after(|cluster| cluster.rbac(binding).node_group("more", nodes));
        let first = scans.pending.iter().map(|PendingAlert { alert, .. }| {
            let Subject::Finding(finding) = &alert.subject else { panic!("{alert:?}") };
            format!("{} {}", finding.rule, alert.first_scan)
        });
        assert_eq!(sorted(first), ["anonymous-access true", "node-role-path-missing false"]);
    }
}
