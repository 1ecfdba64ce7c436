//! Tests the alerts about sign-ins by emergency roles, and by admins that had been unused.

use super::*;

const EMERGENCY_ROLES: &str = "emergency_roles: ['arn:aws:iam::*:role/Glass']";

fn scans(overrides: &str) -> Scans {
    let cluster = dual("prod").entry(Entry::admin(&role("Glass"))).logged_for(200);
    let cluster = cluster.signed_in(Row::admin(&role("Admin")), NOW);
    Scans::for_people(&cluster, Fleet::new(), overrides)
}

impl Scans {
    fn break_glass(&mut self, hours_later: i64, session: &str) {
        self.now += SignedDuration::from_hours(hours_later);
        let now = self.now;
        self.edit(|it| {
            it.signed_in(Row::admin(&role("Glass")), now)
                .in_session("Glass", session)
                .logged_until(now)
        });
    }
}

#[test]
fn an_emergency_role_is_never_unused_and_alerts_once_for_each_session() {
    let mut scans = scans(EMERGENCY_ROLES);
    assert!(scans.scan().findings("access-unused").is_empty());
    for (hours_later, session, is_news) in
        [(1, "ann", true), (1, "ann", false), (1, "ben", true), (13, "ben", true)]
    {
        scans.break_glass(hours_later, session);
        let titles = scans.titles();
        assert_eq!(titles.len(), usize::from(is_news), "{session}: {titles:?}");
        assert!(
            titles.iter().all(|it| it.ends_with(&format!("session name {session}"))),
            "{titles:?}"
        );
    }
}

#[test]
fn the_finding_stays_open_until_it_is_acknowledged() {
    let mut scans = scans(EMERGENCY_ROLES);
    scans.config.lapse_after = Some(SignedDuration::from_hours(24));
    scans.break_glass(1, "ann");
    scans.messages();
    scans.wait_days(30);
    assert_eq!(scans.scan().finding("emergency-sign-in")["status"], "open");
    scans.acknowledge_all();
    scans.scan();
    assert!(scans.scan().findings("emergency-sign-in").is_empty());
}

#[test]
fn an_unused_admin_that_signs_in_is_an_alert_and_no_green_tick() {
    for routes in ["{}", "routes: [{severity: medium, to: [email]}]"] {
        let mut scans = scans("{}");
        scans.config.routing = routing_to_people(routes);
        scans.messages();
        scans.break_glass(1, "ann");
        let message = scans.only_message();
        assert_says(
            &message,
            &["New (high) in prod: role/Glass, an admin that had been unused, signed in"],
        );
        assert!(!message.contains("access-unused"), "{message}");
    }
}

#[test]
fn a_scan_by_hand_without_the_roles_loses_no_sign_in() {
    let mut scans = scans(EMERGENCY_ROLES);
    scans.break_glass(1, "ann");
    scans.scan_by_hand();
    assert_says(&scans.only_message(), &["role/Glass", "signed in"]);
}

#[test]
fn losing_the_log_alerts_if_it_hides_emergency_roles() {
    for (overrides, messages) in [(EMERGENCY_ROLES, 1), ("{}", 0)] {
        let mut scans = scans(overrides);
        scans.edit(|it| it.unread(Source::SignIns));
        assert_eq!([scans.titles(), scans.titles()].concat().len(), messages, "{overrides}");
    }
}
