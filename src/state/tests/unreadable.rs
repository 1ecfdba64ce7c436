//! Tests that a write or a source that cannot be read is announced, and not taken for harmless.

use std::collections::BTreeMap;

use super::*;
use crate::model::Reading;
use crate::parse::log_event::Target;
use crate::testing::config_map;

fn private() -> Scans {
    let mut scans = Scans::new(&config_map("prod").audit_logging());
    scans.is_private = true;
    scans.alerts_after(1);
    assert_eq!(scans.alerts_after(60), NOTHING);
    scans
}

fn add_eve(cluster: Cluster) -> Cluster {
    cluster.row(Row::admin(&role("Eve")))
}

#[test]
fn a_recreated_aws_auth_that_only_the_log_shows_is_announced_once() {
    for has_earlier_write in [false, true] {
        let mut scans = private();
        if has_earlier_write {
            scans.write("EKS", 0, |cluster| cluster.row(Row::node(&role("More"))));
            assert_eq!(scans.alerts_after(60), NOTHING);
        }
        scans.journal.recreate("Eve", scans.now + SignedDuration::from_secs(1));
        let scan = scans.scan();
        let finding = scan.finding("transient-access");
        assert!(text(&finding["summary"]).ends_with("who has access now is unknown"));
        assert_eq!(finding["changed_by"]["who"], "Eve");
        assert_eq!(scans.alerts(), ["new transient-access"]);
        for minutes in [5, 60, 3_000, 60] {
            assert_eq!(scans.alerts_after(minutes), NOTHING);
        }
    }
}

#[test]
fn the_first_logged_edit_is_announced_even_if_eks_writes_after_it() {
    for eks_writes_too in [false, true] {
        let mut scans = private();
        scans.write("Mallory", 0, add_eve);
        if eks_writes_too {
            scans.write("EKS", 0, |cluster| cluster.row(Row::node(&role("More"))));
        }
        let scan = scans.scan();
        let finding = scan.finding("access-changed");
        assert!(
            text(&finding["summary"]).ends_with("may be new: role/Admin, role/Eve"),
            "{finding}"
        );
        assert_eq!(
            (text(&finding["severity"]), text(&finding["changed_by"]["who"])),
            ("high", "Mallory")
        );
        assert_eq!(scans.alerts(), ["new access-changed"]);
        assert_eq!(scans.alerts_after(60), NOTHING);
        scans.acknowledge_all();
        assert_eq!(scans.alerts_after(60), ["resolved access-changed"]);
    }
}

#[test]
fn a_logged_edit_is_announced_however_its_rows_are_first_read() {
    let mut scans = private();
    scans.write("Mallory", 0, add_eve);
    scans.is_private = false;
    assert_eq!(changes(&scans.scan()), ["new high access-changed"]);

    let mut scans = private();
    scans.journal.recreate("Mallory", scans.now + SignedDuration::from_secs(1));
    scans.edit(add_eve);
    scans.scan();
    scans.write("EKS", 0, |cluster| cluster.row(Row::node(&role("More"))));
    assert_eq!(scans.scan().finding("access-changed")["changed_by"]["who"], "Mallory");

    let mut scans = private();
    let auditor =
        Row::new(&role("EksAccessAuditor"), "eks-access-auditor", &["eks-access-auditor"]);
    scans.write("Ann", 0, |cluster| cluster.row(auditor));
    scans.is_private = false;
    assert_eq!(changes(&scans.scan()), NOTHING);
}

#[test]
fn a_write_from_before_the_first_scan_is_the_baseline() {
    let mut scans = Scans::new(&config_map("prod").audit_logging());
    scans.is_private = true;
    scans.write("Ann", 10, add_eve);
    scans.scan();
    scans.now += SignedDuration::from_mins(20);
    assert_eq!(changes(&scans.scan()), NOTHING);
    assert!(scans.state.last_aws_auth().is_some());
}

#[test]
fn another_username_counts_while_rbac_is_unread() {
    let viewer = |name| Row::new(&role("Dev"), name, &["viewers"]);
    for (name, severity) in [
        ("eks:addon-manager", "high"),
        ("system:kube-controller-manager", "high"),
        ("ops", "medium"),
    ] {
        for was_read_before in [false, true] {
            let mut scans = Scans::new(&config_map("prod").row(viewer("dev")));
            scans.scan_without(if was_read_before { &[] } else { &[Source::Rbac] });
            scans.edit(|cluster| cluster.without_row(&role("Dev")).row(viewer(name)));
            let scan = scans.scan_without(&[Source::Rbac]);
            assert_eq!(changes(&scan), [format!("new {severity} access-changed Dev")]);
        }
    }
}

#[test]
fn a_log_alerts_after_two_failures_only_if_it_used_to_work() {
    for log in [Source::AuditLog, Source::Cloudtrail] {
        let mut scans = Scans::new(&dual("prod").audit_logging());
        scans.denied_logs = vec![log];
        scans.alerts_after(1);
        assert_eq!([60, 60, 60].map(|minutes| scans.alerts_after(minutes)).concat(), NOTHING);

        let mut scans = Scans::baseline(&dual("prod").audit_logging());
        scans.write("Ann", 0, add_eve);
        scans.write("Ann", 0, |cluster| cluster.without_row(&role("Eve")));
        scans.denied_logs = vec![log];
        let gaps = |scans: &mut Scans| {
            let alerts = scans.alerts_after(60).into_iter();
            alerts.filter(|alert| alert.contains("gap")).collect::<Vec<_>>()
        };
        assert_eq!(gaps(&mut scans), NOTHING);
        assert_eq!(gaps(&mut scans), [format!("new gap {log}")]);
        for _ in 0..3 {
            scans.wait_days(8);
            assert_eq!(gaps(&mut scans), NOTHING);
        }
        scans.denied_logs.clear();
        assert_eq!(gaps(&mut scans), [format!("resolved gap {log}")]);
    }
}

#[test]
fn a_log_that_is_turned_off_is_a_gap_and_its_last_lines_are_read() {
    for mut scans in [Scans::baseline(&config_map("prod").audit_logging()), private()] {
        scans.write("Ann", 0, add_eve);
        scans.write("Ann", 0, |cluster| cluster.without_row(&role("Eve")));
        scans.cluster.audit_log = None;
        let [first, second] = [1, 60].map(|minutes| scans.alerts_after(minutes));
        assert!(first.contains(&"new transient-access Eve".to_owned()));
        let with_gap = if scans.is_private { first } else { second };
        assert!(with_gap.contains(&"new gap audit-log".to_owned()), "{with_gap:?}");
        scans.edit(Cluster::audit_logging);
        assert_eq!(scans.alerts_after(60), ["resolved gap audit-log"]);
    }
}

#[test]
fn a_feature_that_eks_used_to_list_is_not_taken_for_absent() {
    let mut scans = Scans::baseline(&config_map("prod"));
    let mut refused = |state: ClusterState| {
        scans.now += SignedDuration::from_mins(60);
        let mut fleet = Fleet::new().at(scans.now).snapshot([&scans.cluster]);
        fleet.clusters[0].fargate_profiles = Reading::Absent { at: scans.now };
        let (graph, logs) = (&Graph::new(&fleet), &crate::drift::changes::Logs::default());
        let readings = Readings {
            fleet_causes: None,
            graph,
            cluster: Ok(&fleet.clusters[0]),
            declared: None,
            logs,
        };
        let (state, evaluation) = evaluate(state, readings, &scans.config, scans.now);
        (state, evaluation.gaps.len(), evaluation.alerts.len())
    };
    let (state, gaps, alerts) = refused(scans.state.clone());
    assert_eq!((gaps, alerts), (1, 0));
    assert_eq!(refused(state).2, 1);
    assert_eq!(refused(ClusterState::new(config_map("prod").arn())).1, 0);
}

#[test]
fn an_aws_auth_that_exists_at_neither_scan_is_announced() {
    let mut scans = Scans::baseline(&dual("prod").audit_logging().without_aws_auth());
    assert_eq!((scans.alerts_after(60), scans.awaits_logs), (vec![], false));
    for data in [None, Some(BTreeMap::new())] {
        scans.now += SignedDuration::from_mins(1);
        let target = Target::AwsAuth { data, resource_version: None };
        scans.journal.add(logs::write("Eve", scans.now, target), scans.now);
    }
    assert_eq!(scans.alerts_after(60), ["new transient-access"]);
    assert_eq!(scans.alerts_after(60), NOTHING);
    assert!(!scans.timeline().contains("does not show how"));
}
