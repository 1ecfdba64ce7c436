//! Which scans speak for the fleet.

use jiff::SignedDuration;

use crate::model::FleetOutline;
use crate::state::ScopeSource::{Command, ConfigFile, Deployment};
use crate::state::{FleetState, FleetTraces, ScopeSource};
use crate::testing::{Fleet, HUB, MEMBER, NOW, REGION, api};

fn whole() -> FleetOutline {
    Fleet::new().org().account(MEMBER).snapshot([&api("dev"), &api("prod")]).outline()
}

/// Scans without `--org`, and with `--account`, `--region` and `--cluster`.
fn narrowed() -> [FleetOutline; 4] {
    let own = Fleet::new().snapshot([&api("dev")]).outline();
    let in_org = FleetOutline { was_organization_read: Some(true), ..own.clone() };
    [
        own,
        FleetOutline { only_accounts: vec![HUB.parse().unwrap()], ..in_org.clone() },
        FleetOutline { only_regions: vec![REGION.to_owned()], ..in_org.clone() },
        FleetOutline { only_clusters: vec!["dev".to_owned()], ..in_org },
    ]
}

fn speaks(state: &mut FleetState, scan: &FleetOutline, source: &ScopeSource, day: i64) -> bool {
    let taken_at = NOW + SignedDuration::from_hours(24 * day);
    let scan = FleetOutline { taken_at, ..scan.clone() };
    state.speaks_for_fleet(&scan, source, &FleetTraces::default(), taken_at.max(NOW))
}

#[test]
fn a_narrowed_or_older_scan_never_speaks_while_the_whole_fleet_is_scanned() {
    let state = &mut FleetState::default();
    for week in 0..4 {
        assert!(speaks(state, &whole(), &Command, 7 * week));
        for (scan, day) in narrowed().iter().flat_map(|scan| [(scan, 0), (scan, 6)]) {
            assert!(!speaks(state, scan, &Command, 7 * week + day), "{scan:?}");
        }
        assert!(week > 0 || !speaks(state, &whole(), &Command, -1));
    }
}

#[test]
fn a_permanent_scope_speaks_from_its_first_scan() {
    for scan in narrowed() {
        let state = &mut FleetState::default();
        assert!(speaks(state, &scan, &Command, 0) && speaks(state, &scan, &Command, 1));
    }
}

#[test]
fn a_deployment_or_the_same_config_file_reduces_the_scope_at_once() {
    let [ours, other] = ["ours", "other"].map(|name| ConfigFile(name.to_owned()));
    for (scan, source) in narrowed().iter().flat_map(|it| [(it, &Deployment), (it, &ours)]) {
        let state = &mut FleetState::default();
        assert!(speaks(state, &whole(), source, 0) && speaks(state, &whole(), &Command, 1));
        assert!(!speaks(state, scan, &other, 2));
        assert!(speaks(state, scan, source, 3));
    }
}

#[test]
fn flags_reduce_the_scope_after_eight_days_of_scans_but_never_to_chosen_clusters() {
    let takes_over = narrowed().map(|scan| {
        let state = &mut FleetState::default();
        speaks(state, &whole(), &Command, 0);
        assert!(!speaks(state, &scan, &Command, 30) && !speaks(state, &scan, &Command, 37));
        speaks(state, &scan, &Command, 38)
    });
    assert_eq!(takes_over, [true, true, true, false]);
}

#[test]
fn without_a_record_the_stored_clusters_or_the_latest_snapshot_show_the_fleet() {
    let elsewhere = format!("arn:aws:eks:eu-west-1:{MEMBER}:cluster/prod").parse().unwrap();
    for traces in [
        FleetTraces { other_clusters: vec![elsewhere], ..FleetTraces::default() },
        FleetTraces { latest_snapshot: Some(whole()), ..FleetTraces::default() },
    ] {
        let speaks = |scan| FleetState::default().speaks_for_fleet(&scan, &Command, &traces, NOW);
        assert!(speaks(whole()));
        assert_eq!(narrowed().map(speaks), [false; 4]);
    }
}

#[test]
fn merged_snapshots_that_lack_a_listed_cluster_do_not_cover_the_organization() {
    let state = &mut FleetState::default();
    speaks(state, &whole(), &Command, 0);
    let mut merged = whole();
    merged.clusters.pop_last();
    assert!(!speaks(state, &merged, &Command, 1));
}

#[test]
fn a_first_scan_that_finds_none_of_its_clusters_sets_no_scope() {
    let state = &mut FleetState::default();
    let [.., dev] = narrowed();
    let typo =
        FleetOutline { only_clusters: vec!["dve".to_owned()], clusters: [].into(), ..whole() };
    assert!(!speaks(state, &typo, &Command, 0) && speaks(state, &dev, &Command, 1));
}
