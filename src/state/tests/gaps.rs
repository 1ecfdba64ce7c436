//! Tests the gaps that belong to no cluster. Each cause gets one alert, even if its gap's ID
//! changes.

use super::*;
use crate::model::{Cause, Gap, Snapshot, Unread};
use crate::state::{FleetState, evaluate_fleet};
use crate::testing::MEMBER;

/// Evaluates the scans in turn, and returns the kinds of the alerts that each one queued.
fn alerts(scans: &[(&Snapshot, Vec<Gap>)]) -> Vec<String> {
    let config = Scans::new(&dual("prod")).config;
    let mut state = FleetState::default();
    let scan = |(fleet, gaps): &(&Snapshot, Vec<Gap>)| {
        let pending;
        (state, pending, _) = evaluate_fleet(state.clone(), &fleet.outline(), gaps, &config, NOW);
        state.open_findings.mark_delivered(|_, _| true);
        sorted(pending.iter().map(|pending| pending.alert.kind.to_string())).join(" ")
    };
    scans.iter().map(scan).collect()
}

#[test]
fn each_input_has_its_own_gap_and_can_be_accepted_alone() {
    let why = |name| Unread::new(Cause::Failed, format!("{name} is damaged"), "");
    let [mut a, mut b] =
        ["a.json", "b.json"].map(|file| Gap::in_input(&file, Source::Declared, &why(file)));
    let fleet = &Fleet::new().snapshot([]);
    // The first release stored this gap without the name of its file.
    let released = Gap::new(Source::Declared, &why("a.json"));
    let scans = [vec![released], vec![a.clone()], vec![a.clone(), b.clone()], vec![b.clone()]];
    assert_eq!(alerts(&scans.map(|gaps| (fleet, gaps))), ["new", "", "new", "resolved"]);

    let config =
        serde_json::json!({"accepted_gaps": [{"input": "a.*", "reason": "r", "owner": "o"}]});
    let overrides: Overrides = serde_json::from_value(config).unwrap();
    overrides.accept(&mut a, NOW);
    overrides.accept(&mut b, NOW);
    assert!(a.accepted.is_some() && b.accepted.is_none());
}

#[test]
fn denied_regions_alert_once_and_only_a_scan_of_every_account_ends_that() {
    let why = Unread::explicit_deny("denied", "");
    let in_account = Gap::in_account(MEMBER.parse().unwrap(), Source::Region, &why);
    let one = |region: &str| Gap { region: Some(region.to_owned()), ..in_account.clone() };
    let all = &Fleet::new().account(MEMBER).snapshot([]);
    let other = &Fleet::new().snapshot([]);
    let merged = || vec![Gap::new(Source::Region, &why)];
    let scans = [
        (all, vec![one("a"), one("b")]),
        (all, merged()),
        (other, vec![]),
        (all, merged()),
        (all, vec![]),
    ];
    assert_eq!(alerts(&scans), ["new new", "", "", "", "resolved"]);
}

#[test]
fn a_source_of_the_fleet_alerts_after_two_failures_only_if_it_used_to_work() {
    use crate::model::Reading;
    use crate::testing::iam::Scp;

    type Break = fn(&mut Snapshot);

    let breaks: [(&str, Break); 3] = [
        ("identity-policies", |fleet| {
            let accounts = fleet.accounts.values_mut();
            accounts.for_each(|account| account.identity_policies = Reading::Unread(denied()));
        }),
        ("control-policies", |fleet| fleet.control_policies = Some(Reading::Unread(denied()))),
        ("identity-center", |fleet| fleet.directory = Some(Reading::Unread(denied()))),
    ];
    let fleet = Fleet::new().with_scps(&[Scp::full_access()]);
    let whole = fleet.assigning(&role("Ops"), None, &["ann"]).snapshot([&dual("prod")]);
    for (source, fail) in breaks {
        let mut broken = whole.clone();
        fail(&mut broken);
        let config = Scans::new(&dual("prod")).config;
        let alerts = |scans: &[&Snapshot]| {
            let (mut state, mut pending) = (FleetState::default(), Vec::new());
            for fleet in scans {
                (state, pending, _) = evaluate_fleet(state, &fleet.outline(), &[], &config, NOW);
            }
            let gap = |PendingAlert { alert, .. }: &PendingAlert| match &alert.subject {
                Subject::Gap(gap) => format!("{} {}", alert.kind, gap.source),
                Subject::Finding(_) => panic!("{alert:?}"),
            };
            pending.iter().map(gap).collect::<Vec<_>>()
        };
        assert_eq!(alerts(&[&broken, &broken, &broken]), NOTHING);
        assert_eq!(alerts(&[&whole, &broken, &whole, &broken]), NOTHING);
        let both = ["new", "resolved"].map(|kind| format!("{kind} {source}"));
        assert_eq!(alerts(&[&whole, &broken, &broken, &broken, &whole]), both);
    }
}
