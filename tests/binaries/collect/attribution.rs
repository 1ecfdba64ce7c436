//! Asking the audit log and CloudTrail who made a change.

use serde_json::{Value, json};

use super::{Scan, scan, text};
use crate::support::{Cluster, Entry, Fake, Fault, Mode, Row, When, role, trail_event};

/// After a baseline, dana adds a row to `prod` and eve adds an entry. `quiet` stays as it was.
fn changed_fleet() -> Fake {
    let fake = Fake::start();
    let logging = |name| Cluster::healthy(name, Mode::Dual).audited(&role("Admin"), "founder");
    let (prod, quiet) = (fake.add(logging("prod")), fake.add(logging("quiet")));
    scan(&fake, "--state state").exits(0);
    fake.edit(&prod, |cluster| {
        let cluster = cluster.row(Row::admin(&role("ByRow"))).audited(&role("Admin"), "dana");
        cluster.entry(Entry::admin(&role("ByEntry")))
    });
    for (cluster, session) in [(&prod, "eve"), (&quiet, "bystander")] {
        let principal = json!({"principalArn": role("ByEntry")});
        let call = "AssociateAccessPolicy";
        fake.trail(cluster, trail_event(cluster, call, &role("Admin"), session, principal));
    }
    fake
}

#[track_caller]
fn author<'a>(scan: &'a Scan, name: &str) -> &'a Value {
    let changes = scan.report.findings("access-changed");
    let change = changes.into_iter().find(|finding| finding["principal"] == role(name));
    &change.unwrap_or_else(|| panic!("no change to {name}\n{}", scan.report))["changed_by"]
}

#[test]
fn only_a_changed_cluster_is_looked_up_and_each_author_is_named() {
    let fake = changed_fleet();
    let tried_at_first = fake.count(When::service("logs").cluster("quiet"));
    let scan = scan(&fake, "--state state").exits(1);
    assert!(text(&author(&scan, "ByRow")["who"]).ends_with("/Admin/dana"));
    assert!(text(&author(&scan, "ByEntry")["who"]).ends_with("/Admin/eve"));
    assert_eq!(fake.count(When::service("logs").cluster("quiet")), tried_at_first);
}

#[test]
fn a_denied_source_costs_only_its_own_authors() {
    let fake = changed_fleet();
    fake.inject(When::service("cloudtrail"), Fault::Denied);
    let scan = scan(&fake, "--state state").exits(1);
    let gap = scan.report.gap();
    assert_eq!((text(&gap["source"]), &gap["essential"]), ("cloudtrail", &Value::Bool(false)));
    assert_eq!(author(&scan, "ByRow")["source"], "audit-log");
    assert_eq!(*author(&scan, "ByEntry"), Value::Null);
}
