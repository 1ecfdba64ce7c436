//! Drives the index with scans, rescans and passes over one cluster.

use super::*;
use crate::model::{
    Account, Cause, Cluster, ClusterDetails, Reading, ServerIdentity, Snapshot, Unread,
};
use crate::testing::{Fleet, NOW, dual};

struct Hub {
    index: WatchIndex,
    now: Timestamp,
    unfinished: Unfinished,
}

fn arn() -> ClusterArn {
    dual("prod").arn()
}

fn why(cause: Cause) -> Unread {
    Unread::new(cause, "it failed", "Try again.")
}

fn details(cluster: &mut Cluster) -> &mut ClusterDetails {
    let Reading::Read { value, .. } = &mut cluster.details else { panic!("a description") };
    value
}

fn healthy(_: &mut Snapshot) {}

fn silent(scan: &mut Snapshot) {
    scan.clusters[0].aws_auth = Reading::Unread(why(Cause::Unreachable));
}

fn made_private(scan: &mut Snapshot) {
    silent(scan);
    details(&mut scan.clusters[0]).network.public_access = false;
}

fn log_fails(scan: &mut Snapshot) {
    silent(scan);
    details(&mut scan.clusters[0]).audit_logging = true;
}

fn log_works(scan: &mut Snapshot) {
    log_fails(scan);
    scan.clusters[0].probe.log_searched_to = Some(scan.taken_at);
}

fn account_fails(cause: Cause) -> impl Fn(&mut Snapshot) {
    move |scan| {
        scan.clusters.clear();
        scan.accounts.insert(arn().account, Account::unread(None, Vec::new(), why(cause)));
    }
}

impl Hub {
    fn new() -> Self {
        Self { index: WatchIndex::default(), now: NOW, unfinished: Unfinished::default() }
    }

    fn after_scan(condition: impl Fn(&mut Snapshot)) -> Self {
        let mut hub = Self::new();
        hub.run(true, condition);
        hub
    }

    /// Returns whether the cluster's events should come again.
    fn run(&mut self, is_full: bool, condition: impl Fn(&mut Snapshot)) -> bool {
        self.now += SignedDuration::from_mins(5);
        let mut scan = Fleet::new().at(self.now).snapshot([&dual("prod")]);
        scan.only_clusters.extend((!is_full).then(|| arn().to_string()));
        details(&mut scan.clusters[0]).server_identity = Some(ServerIdentity {
            certificate_authority: "CA".to_owned(),
            token_audience: "prod".to_owned(),
        });
        condition(&mut scan);
        let update = IndexUpdate::take_from(&mut scan, Means { audit_log: true, relays: true });
        !self.index.record(&update, &scan.outline(), &self.unfinished, is_full, self.now).is_empty()
    }

    fn rescan(&mut self, condition: impl Fn(&mut Snapshot)) -> bool {
        self.run(false, condition)
    }

    fn pass(&mut self, checked: Checked) {
        self.index.record_pass(&[(arn(), checked)].into(), self.now);
    }

    fn check(&self) -> &Check {
        &self.index.clusters[&arn()].check
    }

    fn is_due(&self, checked: Checked) -> bool {
        self.index.clusters[&arn()].is_due(Some(checked), self.now)
    }
}

#[test]
fn an_endpoint_that_answered_stays_watched_through_any_failure() {
    let undescribed =
        |scan: &mut Snapshot| scan.clusters[0] = Cluster::unread(arn(), &why(Cause::Denied));
    let conditions: [&dyn Fn(&mut Snapshot); 4] =
        [&silent, &log_fails, &undescribed, &account_fails(Cause::Failed)];
    for condition in conditions {
        let mut hub = Hub::after_scan(healthy);
        let check = hub.check().clone();
        for is_full in [true, false].repeat(6) {
            hub.run(is_full, condition);
            assert_eq!(hub.check(), &check);
        }
    }
}

#[test]
fn an_endpoint_leaves_the_watch_only_if_its_settings_shut_the_auditor_out() {
    let mut hub = Hub::after_scan(healthy);
    assert!(!hub.rescan(made_private));
    assert_eq!(hub.check(), &Check::Impossible);
    assert!(!hub.is_due(Checked::Same));

    let admit = |scan: &mut Snapshot, cidrs: &[&str]| {
        let cidrs = cidrs.iter().map(ToString::to_string).collect();
        details(&mut scan.clusters[0]).network.public_access_cidrs = cidrs;
    };
    let mut hub = Hub::after_scan(|scan| admit(scan, &["192.0.2.0/24"]));
    for (cidrs, is_watched) in
        [(&["192.0.2.0/24", "198.51.100.0/24"][..], true), (&["198.51.100.0/24"], false)]
    {
        hub.run(true, |scan| {
            admit(scan, cidrs);
            silent(scan);
        });
        assert_eq!(hub.check().asks_endpoint(), is_watched, "{cidrs:?}");
    }
}

#[test]
fn a_log_that_worked_stays_watched_until_it_is_turned_off() {
    let mut hub = Hub::after_scan(log_works);
    hub.run(true, |scan| {
        log_fails(scan);
        scan.clusters[0].probe.log_unread = Some(why(Cause::Denied));
    });
    assert!(matches!(hub.check(), Check::AuditLog { .. }));
    hub.run(true, silent);
    assert_eq!(hub.check(), &Check::Impossible);
}

#[test]
fn a_change_is_due_until_a_scan_has_read_it() {
    let mut hub = Hub::after_scan(log_works);
    hub.pass(Checked::Changed);
    assert!(hub.is_due(Checked::Failed), "its rescan was killed");
    for is_full in [true, false].repeat(10) {
        hub.run(is_full, log_fails);
        assert!(hub.is_due(Checked::Same), "the write has left the pass's 30 minutes");
    }
    hub.rescan(log_works);
    assert!(!hub.is_due(Checked::Same));
}

#[test]
fn a_scan_that_began_before_a_change_was_seen_does_not_settle_it() {
    let mut hub = Hub::after_scan(healthy);
    let later = hub.now + SignedDuration::from_secs(5 * 60 + 30);
    hub.index.record_pass(&[(arn(), Checked::Changed)].into(), later);
    hub.run(true, healthy);
    assert!(hub.is_due(Checked::Same));
}

#[test]
fn a_silent_endpoint_is_retried_three_times_and_then_once_an_hour() {
    let mut hub = Hub::after_scan(healthy);
    hub.pass(Checked::Changed);
    let tries = [(); 4].map(|()| (hub.rescan(silent), hub.is_due(Checked::Failed)));
    assert_eq!(tries, [(true, true), (true, true), (true, true), (false, false)]);
    hub.now += SLOW_RETRY;
    assert!(hub.is_due(Checked::Failed));
}

#[test]
fn the_log_takes_over_from_an_endpoint_that_stays_silent() {
    let mut hub = Hub::after_scan(healthy);
    hub.pass(Checked::Changed);
    let asks_endpoint = [(); 4].map(|()| hub.rescan(log_works) && hub.check().asks_endpoint());
    assert_eq!(asks_endpoint, [true, true, true, false]);
    assert!(matches!(hub.check(), Check::AuditLog { .. }) && !hub.is_due(Checked::Same));
}

#[test]
fn an_event_is_tried_again_only_while_its_cause_may_pass() {
    for mut hub in [Hub::new(), Hub::after_scan(made_private)] {
        for cause in [Cause::Failed, Cause::Unreachable, Cause::OutOfTime] {
            assert!(hub.rescan(account_fails(cause)) && hub.is_due(Checked::Same), "{cause}");
        }
        assert!(!hub.rescan(account_fails(Cause::Denied)) && !hub.is_due(Checked::Same));
        assert!(!hub.rescan(made_private) && !hub.is_due(Checked::Same));
    }
}

#[test]
fn a_full_scan_that_cannot_save_leaves_only_its_edited_clusters_to_the_pass() {
    let mut hub = Hub::after_scan(healthy);
    hub.unfinished.failed.insert(arn());
    hub.run(true, healthy);
    assert!(!hub.is_due(Checked::Same));
    hub.run(true, |scan| {
        let Reading::Read { value, .. } = &mut scan.clusters[0].aws_auth else {
            panic!("aws-auth")
        };
        value.resource_version = Some("edited".to_owned());
    });
    assert!(hub.is_due(Checked::Same));
}

#[test]
fn a_search_of_the_log_goes_back_to_the_first_pass_that_failed() {
    let mut hub = Hub::after_scan(log_works);
    let first = Some(hub.now);
    for (checked, since) in
        [(Checked::Failed, first), (Checked::Failed, first), (Checked::Same, None)]
    {
        hub.pass(checked);
        hub.now += SLOW_RETRY;
        let Check::AuditLog { unchecked_since, .. } = hub.check() else { panic!("the log") };
        assert_eq!(*unchecked_since, since);
    }
}

#[test]
fn an_edit_that_a_full_scan_could_not_compare_is_rescanned() {
    let mut hub = Hub::after_scan(healthy);
    hub.run(true, |scan| {
        scan.clusters[0].entries = Reading::Unread(why(Cause::Failed));
        let Reading::Read { value, .. } = &mut scan.clusters[0].aws_auth else { panic!() };
        value.resource_version = Some("999".into());
    });
    assert!(hub.is_due(Checked::Same));
}
