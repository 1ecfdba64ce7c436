//! Tests that gaining an IAM permission which leads to admin is a change, and that nothing else is.

use super::*;
use crate::testing::iam::{Policies, ROOT, Scp, forbid, permit};
use crate::testing::trust::{Statement, allow};
use crate::testing::{HUB, MEMBER, api, config_map, days_ago, role_in, user};

const GAINED: [&str; 2] = ["new access-changed Dev", "new can-grant-access Dev"];

fn organization() -> Fleet {
    Fleet::new()
        .with_scps(&[Scp::full_access()])
        .trusting(&role("Admin"), &[allow(HUB), allow(MEMBER)])
        .account(MEMBER)
}

fn dev(policies: Policies) -> Fleet {
    organization().permitting(&role("Dev"), policies)
}

fn baseline(fleet: Fleet) -> Scans {
    let mut scans = Scans::new(&api("prod"));
    scans.alerts_in(fleet);
    scans
}

impl Scans {
    fn alerts_in(&mut self, fleet: Fleet) -> Vec<String> {
        self.fleet = fleet;
        self.alerts_after(60)
    }
}

#[test]
fn a_gain_stays_open_until_it_is_undone_or_acknowledged() {
    let mut scans = baseline(organization());
    assert_eq!(scans.alerts_in(dev(Policies::power_user())), GAINED);
    assert_eq!(changes(&scans.scan()), ["open high access-changed Dev"]);
    assert_eq!(scans.alerts_in(organization()), GAINED.map(|it| it.replace("new", "resolved")));
    assert_eq!(scans.alerts_in(dev(Policies::power_user())), GAINED);
    assert_eq!(scans.acknowledge_all().len(), 1);
    assert!(changes(&scans.scan()).iter().all(|change| change.starts_with("resolved")));
    scans.alerts();
    assert_eq!(scans.alerts_after(60), NOTHING);
}

#[test]
fn each_kind_of_gain_is_a_change() {
    let assume = || Policies::of(&[permit("sts:AssumeRole", &role("Admin"))]);
    let with_mfa =
        Policies::of(&[permit("eks:*", "*").when("Bool", "aws:MultiFactorAuthPresent", "true")]);
    for (before, after) in [
        (organization(), dev(assume())),
        (organization(), organization().permitting(&role_in(MEMBER, "Dev"), assume())),
        (organization(), dev(Policies::of(&[permit("iam:UpdateAssumeRolePolicy", "*")]))),
        (organization(), dev(Policies::administrator())),
        (organization(), dev(with_mfa.clone())),
        (dev(with_mfa), dev(Policies::power_user())),
    ] {
        assert!(baseline(before).alerts_in(after).contains(&GAINED[0].to_owned()));
    }
}

#[test]
fn what_exists_narrows_or_leads_nowhere_is_no_change() {
    let mut scans = baseline(dev(Policies::administrator()));
    assert_eq!(scans.alerts_after(60), NOTHING);
    assert_eq!(scans.alerts_in(dev(Policies::power_user())), ["new can-grant-access Dev"]);
    let elsewhere = Policies::of(&[
        permit("sts:AssumeRole", &role("Other")),
        permit("eks:CreateAccessEntry", "*"),
    ]);
    assert_eq!(baseline(organization()).alerts_in(dev(elsewhere)), NOTHING);
}

#[test]
fn a_new_admin_role_or_a_wider_trust_policy_is_one_change_and_not_one_for_each_caller() {
    let fleet = dev(Policies::of(&[permit("sts:AssumeRole", &role("Ops"))]));
    let mut scans = baseline(fleet.clone().trusting(&role("Ops"), &[allow(HUB)]));
    assert_eq!(changes(&scans.after(with_admin("Ops"))), ["new high access-changed Ops"]);

    let mut scans = Scans::new(&with_admin("Ops")(api("prod")));
    scans.alerts_in(fleet.clone());
    assert_eq!(
        scans.alerts_in(fleet.trusting(&role("Ops"), &[allow(HUB)])),
        ["new access-changed Ops"]
    );
}

#[test]
fn a_wider_trust_policy_is_a_change_even_if_nobody_may_use_it_yet() {
    let mut scans = baseline(organization().trusting(&role("Admin"), &[allow(HUB)]));
    assert_eq!(scans.alerts_in(organization()), ["new access-changed Admin"]);

    let mut scans = baseline(dev(Policies::power_user()));
    let wider = dev(Policies::power_user()).trusting(&role("Dev"), &[allow(MEMBER)]);
    assert_eq!(scans.alerts_in(wider), ["new access-changed Dev"]);
}

#[test]
fn a_trusted_writer_raises_nothing() {
    let mut scans = baseline(organization());
    scans.config.overrides =
        serde_saphyr::from_str(&format!("trusted_writers: ['{}']", role("Dev"))).unwrap();
    assert_eq!(scans.alerts_in(dev(Policies::power_user())), NOTHING);
    assert!(scans.timeline().contains("role/Dev gained the permission"), "{}", scans.timeline());
}

#[test]
fn unread_policies_resolve_nothing_and_keep_the_baseline() {
    let unread = |fleet: Fleet| fleet.unread_in(HUB, Source::IdentityPolicies);
    let mut scans = baseline(organization());
    assert_eq!(scans.alerts_in(unread(dev(Policies::power_user()))), NOTHING);
    assert_eq!(scans.alerts_in(dev(Policies::power_user())), GAINED);
    assert_eq!(scans.alerts_in(unread(organization())), NOTHING);
    assert_eq!(scans.alerts_in(dev(Policies::power_user())), NOTHING);
}

#[test]
fn the_first_reading_of_policies_is_a_baseline_and_its_findings_are_one_digest() {
    let mut scans = baseline(organization().unread_in(HUB, Source::IdentityPolicies));
    scans.fleet = dev(Policies::power_user());
    scans.scan();
    assert!(scans.pending.iter().all(|pending| pending.alert.first_scan));
    assert_eq!(scans.alerts(), ["new can-grant-access Dev"]);
}

#[test]
fn losing_the_scps_for_one_scan_raises_nothing_and_hides_no_gain() {
    let guard = Scp::on(ROOT, "guard", &[forbid("eks:* sts:*", "*")]);
    let guarded = dev(Policies::power_user()).with_scps(&[Scp::full_access(), guard]);
    let unknown = dev(Policies::power_user()).with_scps(&[]);
    let mut scans = baseline(guarded.clone());
    assert_eq!(scans.alerts_in(unknown.clone()), NOTHING);
    assert_eq!(scans.alerts_in(guarded), NOTHING);
    assert_eq!(scans.alerts_in(unknown), NOTHING);
    assert_eq!(scans.alerts_in(dev(Policies::power_user())), GAINED);
}

#[test]
fn a_policy_that_changes_while_the_scps_are_unread_is_a_change_at_once() {
    let assume = Policies::of(&[permit("sts:AssumeRole", &role("Admin"))]);
    assert_eq!(baseline(organization()).alerts_in(dev(assume).with_scps(&[])), [GAINED[0]]);
}

#[test]
fn unread_scps_do_not_make_an_administrator_of_a_principal_that_they_bind() {
    let guard = Scp::on(ROOT, "guard", &[forbid("iam:*", "*")]);
    let guarded = dev(Policies::administrator()).with_scps(&[Scp::full_access(), guard]);
    let mut scans = baseline(guarded.clone());
    for fleet in [guarded.clone().with_scps(&[]), guarded.clone().with_scps(&[]), guarded] {
        assert_eq!(scans.alerts_in(fleet), NOTHING);
    }
}

#[test]
fn a_step_towards_any_role_that_leads_to_admin_is_a_change() {
    for policies in [Policies::power_user(), Policies::administrator()] {
        let fleet = organization().permitting(&role("Hop"), policies);
        let trusting = fleet.clone().trusting(&role("Hop"), &[allow(HUB)]);
        let assume = Policies::of(&[permit("sts:AssumeRole", &role("Hop"))]);
        let mut scans = baseline(trusting.clone());
        assert_eq!(scans.alerts_in(trusting.clone().permitting(&role("Dev"), assume)), [GAINED[0]]);
        assert_eq!(scans.alerts_in(trusting), ["resolved access-changed Dev"]);
        let wider = fleet.trusting(&role("Hop"), &[allow(HUB), allow(MEMBER)]);
        assert_eq!(scans.alerts_in(wider), ["new access-changed Hop"]);
    }
}

#[test]
fn a_second_way_in_is_a_change_and_a_way_that_is_in_doubt_for_a_while_is_none() {
    let assume = permit("sts:AssumeRole", &role("Admin"));
    let mut scans = baseline(dev(Policies::of(std::slice::from_ref(&assume))));
    let both = Policies::of(&[assume, permit("eks:*", "*")]);
    assert_eq!(scans.alerts_in(dev(both.clone())), GAINED);
    assert!(scans.timeline().contains("permission to create an access entry"));
    scans.acknowledge_all();
    scans.alerts_after(60);
    let mut broken = both.clone();
    broken.inline.insert("broken".to_owned(), "{".to_owned());
    assert_eq!(scans.alerts_in(dev(broken)), NOTHING);
    assert_eq!(scans.alerts_in(dev(both)), NOTHING);
}

#[test]
fn becoming_an_administrator_is_worse_and_fixes_nothing() {
    let mut scans = baseline(organization());
    scans.alerts_in(dev(Policies::power_user()));
    scans.fleet = dev(Policies::administrator());
    assert_eq!(changes(&scans.scan()), ["open high access-changed Dev"]);
    let mut closures = scans.pending.iter().filter_map(|pending| pending.alert.closure);
    assert_eq!(closures.next(), Some(crate::model::Closure::OutOfScope));
    assert_eq!(scans.alerts(), ["resolved can-grant-access Dev", "worse access-changed Dev"]);
}

#[test]
fn a_way_through_the_creator_stays_open_while_the_sign_ins_are_unread() {
    let creator = Row::new(&user("creator"), "kubernetes-admin", &["system:masters"]);
    let cluster = config_map("prod").logged_for(30).signed_in(creator, days_ago(1));
    let mut scans = Scans::new(&cluster);
    let fleet = organization().create_principal(&user("creator"), days_ago(900));
    scans.alerts_in(fleet.clone());
    let keys = fleet.permitting(&role("Dev"), Policies::of(&[permit("iam:CreateAccessKey", "*")]));
    assert_eq!(scans.alerts_in(keys.clone()), GAINED);
    scans.cluster = config_map("prod");
    assert_eq!(scans.alerts_in(keys), NOTHING);
}
