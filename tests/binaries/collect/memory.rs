//! What one scan passes to the next: the back-off, and the copy of aws-auth from the audit log.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Scan, explains, scan, text};
use crate::support::{Api, Cluster, Fake, Fault, LogGroup, Mode, Row, When, role, time};

fn hours_ago(hours: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(hours)
}

fn refusing_private_cluster() -> Cluster {
    Cluster::healthy("prod", Mode::Dual).private().api(Api::Refused)
}

/// Logs a write of aws-auth as it now is, after `change` has had its way with the event.
fn logged(cluster: Cluster, at: Timestamp, change: impl FnOnce(&mut Value)) -> Cluster {
    let mut event = cluster.audit_event(&role("Admin"), "dana", at);
    change(&mut event);
    cluster.log(event)
}

fn refused(event: &mut Value) {
    event["responseStatus"]["code"] = json!(409);
}

fn aws_auth(scan: &Scan) -> &Value {
    &scan.cluster("prod")["aws_auth"]
}

#[track_caller]
fn copied_roles(scan: &Scan) -> &str {
    assert_eq!(aws_auth(scan)["state"], "copy", "{:#}", aws_auth(scan));
    text(&aws_auth(scan)["value"]["data"]["mapRoles"])
}

#[test]
fn a_blip_is_retried_in_the_next_scan() {
    let fake = Fake::start();
    let prod = fake.add(refusing_private_cluster());
    scan(&fake, "--state state").exits(3).has_gap("aws-auth", "unreachable", &[]);
    fake.edit(&prod, |cluster| cluster.api(Api::Healthy));
    scan(&fake, "--state state").exits(0).complete();
}

#[test]
fn an_endpoint_that_stays_unreachable_rests_until_its_settings_change() {
    let fake = Fake::start();
    let prod = fake.add(refusing_private_cluster());
    scan(&fake, "--state state").exits(3);
    let tried = scan(&fake, "--state state").exits(3);
    let rested = scan(&fake, "--state state").exits(3);
    assert_eq!(rested.cluster("prod")["probe"]["failures"], 2);
    assert_eq!(aws_auth(&rested), aws_auth(&tried));

    let opened = json!({"resourcesVpcConfig": {"securityGroupIds": ["sg-auditor"]}});
    fake.edit(&prod, |cluster| cluster.described(&opened));
    assert_eq!(scan(&fake, "--state state").exits(3).cluster("prod")["probe"]["failures"], 1);
}

#[test]
fn private_endpoints_can_be_skipped_and_still_be_copied() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Dual).private().audited(&role("Admin"), "dana"));
    let scan = scan(&fake, "--private-endpoints skip").exits(3);
    scan.has_gap("aws-auth", "skipped", &["private only"]);
    assert!(copied_roles(&scan).contains("role/Fargate"));
    assert_eq!(fake.count(When::service("kubernetes")), 0);
}

#[test]
fn the_copy_is_the_last_real_write_and_remains_a_gap() {
    let fake = Fake::start();
    let written = hours_ago(5);
    let cluster = logged(refusing_private_cluster(), hours_ago(9), |_| {});
    let cluster = logged(cluster.row(Row::admin(&role("Added"))), written, |_| {});
    fake.add(logged(cluster.row(Row::admin(&role("Refused"))), hours_ago(1), refused));
    fake.world().paging.size = Some(1);
    fake.world().paging.empty_pages = true;

    let scan = scan(&fake, "").exits(3);
    assert!(copied_roles(&scan).contains("Added") && !copied_roles(&scan).contains("Refused"));
    assert_eq!(time(text(&aws_auth(&scan)["at"])).as_second(), written.as_second());
    scan.has_gap("aws-auth", "unreachable", &["private only"]);
}

#[test]
fn a_later_scan_resumes_from_the_copy_and_catches_a_late_line() {
    let fake = Fake::start();
    let prod = fake.add(logged(refusing_private_cluster(), hours_ago(9), |_| {}));
    let first = scan(&fake, "--state state").exits(3);

    // Only a scan that searched the old hours again would find this line.
    fake.edit(&prod, |c| logged(c.row(Row::admin(&role("Behind"))), hours_ago(2), |_| {}));
    assert_eq!(copied_roles(&scan(&fake, "--state state").exits(3)), copied_roles(&first));

    let late = Timestamp::now() - SignedDuration::from_mins(5);
    fake.edit(&prod, |c| logged(c.row(Row::admin(&role("Late"))), late, |_| {}));
    // The copy shows a new admin, which is a high finding.
    assert!(copied_roles(&scan(&fake, "--state state").exits(1)).contains("Late"));
}

#[test]
fn a_failed_search_leaves_the_position_where_it_was() {
    let fake = Fake::start();
    fake.add(logged(refusing_private_cluster(), hours_ago(9), |_| {}));
    fake.inject(When::service("logs").times(1), Fault::Denied);
    explains(aws_auth(&scan(&fake, "--state state").exits(3)), "unreachable", &[]);
    assert!(copied_roles(&scan(&fake, "--state state").exits(3)).contains("role/Fargate"));
}

#[test]
fn the_search_advances_although_even_the_newest_hour_is_too_slow() {
    let fake = Fake::start();
    let written = Timestamp::now() - SignedDuration::from_mins(75);
    let cluster = logged(refusing_private_cluster().created(hours_ago(2)), written, |_| {});
    fake.add(cluster.log_group(LogGroup::Slow(80)));
    let scan_with_pages = |pages: usize| {
        fake.heal();
        fake.inject(When::service("logs").starting_at(pages + 1), Fault::Denied);
        scan(&fake, "--state state").exits(3)
    };
    // Twenty pages of the whole log, twenty of half an hour, and one window of a quarter of that.
    assert_eq!(aws_auth(&scan_with_pages(47))["state"], "unread");
    // The rest takes more pages than either scan has.
    assert_eq!(aws_auth(&scan_with_pages(45))["state"], "unread");
    assert!(copied_roles(&scan_with_pages(50)).contains("role/Fargate"));
}

#[test]
fn a_write_without_a_body_ends_the_copy_for_good() {
    let fake = Fake::start();
    let prod = fake.add(logged(refusing_private_cluster(), hours_ago(9), |_| {}));
    copied_roles(&scan(&fake, "--state state").exits(3));
    let created = |event: &mut Value| {
        (event["verb"], event["responseObject"]) = (json!("create"), Value::Null);
    };
    fake.edit(&prod, |cluster| logged(cluster, hours_ago(0), created));
    for _ in 0..2 {
        assert_eq!(aws_auth(&scan(&fake, "--state state").exits(3))["state"], "unread");
    }
}

#[test]
fn a_recreated_cluster_inherits_neither_the_copy_nor_the_old_log() {
    let fake = Fake::start();
    let prod = fake.add(logged(refusing_private_cluster(), hours_ago(9), |_| {}));
    copied_roles(&scan(&fake, "--state state").exits(3));
    fake.edit(&prod, |cluster| cluster.created(hours_ago(1)));
    assert_eq!(aws_auth(&scan(&fake, "--state state").exits(3))["state"], "unread");
}
