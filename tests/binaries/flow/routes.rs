//! Each team gets the alerts of its own clusters.

use std::collections::BTreeMap;

use serde_json::json;

use super::*;
use crate::support::{Fault, HUB, MEMBER, REGION, When};

const TEAMS: [&str; 7] = ["account", "unit", "tag", "rule", "severity", "both", "rest"];
const SCAN: &str = "--org --config routes.yaml";

fn routed_fleet() -> (Scans, ClusterId) {
    let scans = Scans::on(Store::Folder);
    let destinations: BTreeMap<_, _> =
        TEAMS.iter().map(|team| (team, json!({"sns": scans.topic(team)}))).collect();
    let routes = json!([
        {"accounts": [MEMBER], "to": ["account"]},
        {"organizational_units": ["ou-ab12-parent00"], "to": ["unit"]},
        {"tags": {"team": "pay"}, "to": ["tag"]},
        {"rules": ["config-map-only"], "to": ["rule"]},
        {"severity": "critical", "to": ["severity"]},
        {"accounts": [HUB], "tags": {"team": "pay", "env": "pro*"}, "to": ["both"]},
    ]);
    scans.write("routes.yaml", json!({"destinations": destinations, "routes": routes}).to_string());
    let add = |account, name| {
        scans.add(with_conflict(Cluster::healthy_in(account, REGION, name, Mode::Dual)))
    };
    add(MEMBER, "member");
    add("333333333333", "nested");
    add(HUB, "plain");
    scans.world().account("333333333333").units = vec!["ou-ab12-parent00", "ou-ab12-child000"];
    scans.add(Cluster::healthy("old", Mode::ConfigMap));
    scans.add(Cluster::healthy("broken", Mode::Api).without_entry(&role("Nodes")));
    let tagged = scans.add(conflicted("tagged").tag("team", "pay"));
    (scans, tagged)
}

/// Such as `tag: new tagged`, for what every team got.
fn received(scans: &Scans) -> Vec<String> {
    let of_team = |team: &'static str| {
        scans.messages(&scans.topic(team)).into_iter().map(move |message| {
            let about = match message["cluster"].as_str().and_then(|arn| arn.rsplit('/').next()) {
                Some(cluster) => format!("{} {cluster}", text(&message["event"])),
                None if message["type"] == "gap" => headline(&message),
                None => format!("{} open", message["summary"]["findings"]),
            };
            format!("{team}: {about}")
        })
    };
    TEAMS.into_iter().flat_map(of_team).collect()
}

#[test]
fn an_alert_takes_every_route_that_matches_or_else_the_default() {
    let (scans, tagged) = routed_fleet();
    scans.scan(SCAN).exits(1);
    let expected = [
        "account: new member",
        "unit: new nested",
        "tag: new tagged",
        "rule: new old",
        "severity: new broken",
        "rest: new plain",
    ];
    assert_eq!(received(&scans), expected);
    assert_eq!(scans.alerts().len(), 6, "--topic-arn gets everything");

    scans.edit(&tagged, |cluster| cluster.tag("env", "prod"));
    scans.scan(SCAN).exits(1);
    assert_eq!(received(&scans), ["both: new tagged"]);
    scans.edit(&tagged, |cluster| without_conflict(cluster).tag("team", "other"));
    scans.scan(SCAN).exits(1);
    assert_eq!(received(&scans), ["tag: resolved tagged", "both: resolved tagged"]);
}

#[test]
fn gaps_are_routed_too_and_never_reroute_a_finding() {
    let (scans, _) = routed_fleet();
    let scan = || scans.scan(&format!("{SCAN} --summary-every 1d")).exits(1);
    scan();
    received(&scans);
    scans.inject(When::operation("DescribeCluster").cluster("tagged"), Fault::Denied);
    scans.world().account("333333333333").auditor_role = None;
    scan();
    assert_eq!(received(&scans), ["unit: new gap account", "tag: new tagged"]);

    scans.inject(When::operation("ListAccounts"), Fault::Denied);
    scan();
    assert_eq!(received(&scans), ["rest: new gap organization"]);
    scans.rewrite(FLEET, |state| turn_back(state, SignedDuration::from_hours(24)));
    scan();
    let open = |team| format!("{team}: {} open", u8::from(team != "both"));
    assert_eq!(received(&scans), TEAMS.map(open));
}

#[test]
fn the_default_route_can_be_named_and_a_wrong_name_is_refused() {
    let scans = Scans::on(Store::Folder);
    scans.add(conflicted("prod"));
    let (first, second) = (scans.topic("first"), scans.topic("second"));
    let scan = |name: &str| {
        let destinations = json!({"first": {"sns": first}, "second": {"sns": second}});
        let config = json!({"destinations": destinations, "default_route": [name]});
        scans.write("routes.yaml", config.to_string());
        scans.scan(SCAN)
    };
    scan("third").exits(2).complains("\"third\"");
    scan("second").exits(1);
    assert_eq!(scans.alerts_to(&first), NOTHING);
    assert_eq!(scans.alerts_to(&second), ["new dual-conflict Ops"]);
}
