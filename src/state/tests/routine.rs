//! Tests that no change is reported for what AWS does by itself, or for an edit that alters
//! nobody's access.

use super::*;
use crate::testing::{NodeGroup, bind};

fn with_more_nodes(cluster: Cluster) -> Cluster {
    let nodes = role("Blue");
    let pods = role("BluePods");
    let mode = cluster.mode;
    let mut cluster =
        cluster.node_group("blue", NodeGroup::linux(&nodes)).fargate_profile("blue", &pods);
    if mode != Mode::Api {
        cluster = cluster.row(Row::node(&nodes)).row(Row::fargate(&pods));
    }
    if mode != Mode::ConfigMap {
        cluster = cluster.entry(Entry::typed(&nodes, "EC2_LINUX").created(NOW));
        cluster = cluster.entry(Entry::typed(&pods, "FARGATE_LINUX").created(NOW));
    }
    cluster
}

#[test]
fn node_groups_and_fargate_profiles_are_added_and_removed_without_an_alert() {
    for mode in [Mode::ConfigMap, Mode::ApiAndConfigMap, Mode::Api] {
        let healthy = Cluster::healthy("prod", mode);
        let mut scans = Scans::baseline(&healthy);
        for _ in 0..2 {
            assert_eq!(changes(&scans.after(with_more_nodes)), NOTHING, "{mode:?}");
            assert_eq!(changes(&scans.after(|_| healthy.clone())), NOTHING, "{mode:?}");
        }
        assert_eq!(scans.alerts(), NOTHING, "{mode:?}");
    }
}

#[test]
fn a_node_entry_may_outlive_its_node_group() {
    let mut scans = Scans::baseline(&with_more_nodes(Cluster::healthy("prod", Mode::Api)));
    scans.after(|mut cluster| {
        cluster.node_groups.remove("blue");
        cluster
    });
    scans.after(|cluster| cluster.without_entry(&role("Blue")));
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn an_unread_list_does_not_turn_what_aws_did_into_a_change() {
    let mut scans = Scans::baseline(&Cluster::healthy("prod", Mode::ApiAndConfigMap));
    let unread = [Source::NodeGroups, Source::FargateProfiles, Source::Capabilities];
    let argo = Entry::standard(&role("Argo")).policy("AmazonEKSArgoCDClusterPolicy", &[]);
    scans.edit(|cluster| cluster.capability(&role("Argo")).entry(argo));
    scans.edit(with_more_nodes);
    assert_eq!(changes(&scans.scan_without(&unread)), NOTHING);
    scans.edit(with_viewer("Eve"));
    assert_eq!(changes(&scans.scan_without(&unread)), ["new medium access-changed Eve"]);
    scans.scan();
    let alerts = scans.alerts();
    assert_eq!(
        alerts.iter().filter(|alert| !alert.contains(" gap ")).collect::<Vec<_>>(),
        ["new access-changed Eve"]
    );
    let history = scans.timeline();
    assert_eq!(history.matches("role/Blue: was no access").count(), 1, "{history}");
}

#[test]
fn what_only_looks_like_the_work_of_aws_is_a_change() {
    let mut scans = Scans::baseline(&Cluster::healthy("prod", Mode::ConfigMap));
    let scan = scans.after(|cluster| {
        let mut widened = Row::node(&role("Nodes"));
        widened.groups.push("deployers".to_owned());
        (cluster.without_row(&role("Nodes")).row(widened))
            .without_row(&role("Fargate"))
            .row(Row::node(&role("NoNodeGroup")))
    });
    let expected = ["Fargate", "NoNodeGroup", "Nodes"];
    assert_eq!(changes(&scan), expected.map(|who| format!("new medium access-changed {who}")));
}

#[test]
fn services_make_and_remove_their_own_entries_without_an_alert() {
    let healthy = Cluster::healthy("prod", Mode::Api);
    let mut scans = Scans::baseline(&healthy);
    let added = scans.after(|cluster| {
        let backup = role("aws-service-role/backup.amazonaws.com/AWSServiceRoleForBackup");
        let auto = Entry::typed(&role("Auto"), "EC2").policy("AmazonEKSAutoNodePolicy", &[]);
        (cluster.entry(Entry::standard(&backup).policy("AWSBackupFullAccessPolicyForBackup", &[])))
            .auto_mode(&role("Auto"))
            .entry(auto)
            .entry(Entry::typed(&role("HyperPod"), "HYPERPOD_LINUX"))
            .capability(&role("Kro"))
            .entry(Entry::standard(&role("Kro")).policy("AmazonEKSKROPolicy", &[]))
    });
    assert_eq!(changes(&added), NOTHING);
    assert_eq!(changes(&scans.after(|_| healthy)), NOTHING);
}

/// Turns access entries on. As EKS does, this adds an entry for the creator and those of EKS's own
/// roles.
fn switch_to_dual(cluster: Cluster) -> Cluster {
    let own = dual("prod").without_entry(&role("Admin")).entries.into_values();
    let cluster = with_admin("Creator")(cluster.mode(Mode::ApiAndConfigMap));
    own.fold(cluster, |cluster, entry| cluster.entry(entry.created(NOW)))
}

#[test]
fn a_whole_migration_alerts_only_on_the_mode() {
    let mut scans = Scans::baseline(&Cluster::healthy("prod", Mode::ConfigMap));
    let scan = scans.after(switch_to_dual);
    assert_eq!(changes(&scan), ["new low access-changed Creator", "new medium mode-changed"]);
    assert_eq!(scans.alerts(), ["new mode-changed", "resolved config-map-only"]);
    scans.after(with_admin("Admin"));
    scans.after(|cluster| cluster.without_row(&role("Admin")));
    scans.after(Cluster::without_aws_auth);
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn the_creator_is_recognised_late_but_never_among_several_new_admins() {
    let mut scans = Scans::baseline(&Cluster::healthy("prod", Mode::ConfigMap));
    scans.edit(switch_to_dual);
    assert_eq!(changes(&scans.scan_without(&[Source::AccessEntries])), ["new medium mode-changed"]);
    assert_eq!(changes(&scans.scan())[0], "new low access-changed Creator");

    let mut scans = Scans::baseline(&Cluster::healthy("prod", Mode::ConfigMap));
    let scan = scans.after(|cluster| with_admin("Eve")(switch_to_dual(cluster)));
    assert!(changes(&scan).contains(&"new high access-changed Eve".to_owned()), "{scan}");
}

#[test]
fn layout_is_no_change() {
    let mut scans = Scans::baseline(&Cluster::healthy("prod", Mode::ConfigMap));
    let scan =
        scans.after(|cluster| cluster.without_row(&role("Nodes")).row(Row::node(&role("NODES"))));
    assert_eq!(changes(&scan), NOTHING);
}

#[test]
fn aws_own_roles_are_exempt_only_with_their_usual_grant() {
    let linked = role("aws-service-role/backup.amazonaws.com/AWSServiceRoleForBackup");
    let usual = Entry::standard(&linked).groups(&["backup"]);
    let healthy = Cluster::healthy("prod", Mode::Api).entry(usual.clone());
    let with = |entry: Entry| healthy.clone().entry(entry);
    let node = |policy| Entry::typed(&role("Nodes"), "EC2_LINUX").policy(policy, &[]);
    for (cluster, expected) in [
        (with(usual.clone().policy("AWSBackupNewerPolicy", &[])), None),
        (
            with(usual.clone().policy("AmazonEKSAdminPolicy", &[])),
            Some("high access-changed AWSServiceRoleForBackup"),
        ),
        (
            healthy.clone().rbac(bind("backup", "cluster-admin")),
            Some("high access-changed AWSServiceRoleForBackup"),
        ),
        (
            with(Entry::standard(&role("AWSServiceRoleForMe")).groups(&["a"])),
            Some("medium access-changed AWSServiceRoleForMe"),
        ),
        (with(node("AmazonEKSNewerPolicy")), Some("medium access-changed Nodes")),
        (with(node("AmazonEKSComputePolicy")), Some("medium access-changed Nodes")),
    ] {
        let found = changes(&Scans::baseline(&healthy).after(|_| cluster));
        assert_eq!(found, Vec::from_iter(expected.map(|change| format!("new {change}"))));
    }
}

#[test]
fn the_fargate_profile_of_karpenters_controller_goes_without_an_alert() {
    let healthy = Cluster::healthy("prod", Mode::ConfigMap);
    let pods = role("karpenter-1");
    let mut scans = Scans::baseline(
        &healthy.clone().fargate_profile("karpenter", &pods).row(Row::fargate(&pods)),
    );
    assert_eq!(changes(&scans.after(|_| healthy)), NOTHING);
}
