//! Tests what people hear of a cluster that joins a fleet which they know.

use super::*;
use crate::testing::{api, role_in, user};

fn with_user(name: &str) -> Cluster {
    api(name).entry(Entry::admin(&user("jenkins")))
}

fn with_vendor(name: &str, account: &str) -> Cluster {
    api(name).entry(Entry::admin(&role_in(account, "Deploy")))
}

/// Returns the scans of `new`, in a fleet whose only other cluster is `old`.
fn joining(old: &Cluster, new: &Cluster) -> Scans {
    let mut scans = Scans { fleet: Fleet::new().org(), ..Scans::new(new) };
    let earlier = Scans::for_people(old, scans.fleet.clone(), "{}");
    scans.fleet_state.record_causes([earlier.state.news(None)].iter());
    scans.config.routing = routing_to_people("{}");
    scans
}

#[test]
fn a_new_cluster_alerts_only_for_what_its_people_have_not_heard_of() {
    let [vendor, stranger] = ["777777777777", "666666666666"];
    for (old, new, messages) in [
        (with_user("old"), with_user("new"), 0),
        (with_vendor("old", vendor), with_vendor("new", vendor), 0),
        (api("old"), with_user("new"), 1),
        (with_vendor("old", vendor), with_vendor("new", stranger), 1),
    ] {
        assert_eq!(joining(&old, &new).titles().len(), messages, "{:?}", new.entries.keys());
    }
}

#[test]
fn what_another_team_has_heard_covers_nothing() {
    let mut scans = joining(&with_user("old"), &with_user("new"));
    scans.config.routing = routing_to_people("{destinations: {b: {email: b}}, default_route: [b]}");
    assert_says(&scans.only_message(), &["user/jenkins"]);
}

#[test]
fn a_trusted_writer_may_map_admins_while_it_builds_a_cluster() {
    for (days, by, messages) in [(0, "Terraform", 0), (1, "Terraform", 1), (0, "Ann", 1)] {
        let mut scans =
            Scans::for_people(&api("new").created(NOW), Fleet::new(), TRUSTING_TERRAFORM);
        scans.wait_days(days);
        scans.write(by, 0, with_admin("Ops"));
        assert_eq!(scans.titles().len(), messages, "{days} {by}");
    }
}
