//! Tests how mutes and routes decide who gets an alert.

use serde_json::json;

use super::*;
use crate::state::config::{Overrides, Routing};
use crate::testing::{HUB, MEMBER};

#[test]
fn a_mute_matches_only_if_every_field_does() {
    let ops = role("team/Ops");
    let cluster = dual("prod-eu").row(Row::admin(&role("Ops"))).entry(Entry::viewer(&ops));
    let cases = [
        (json!({"rule": "dual-conflict"}), true),
        (json!({"rule": "edit-war"}), false),
        (json!({"account": HUB}), true),
        (json!({"account": MEMBER}), false),
        (json!({"cluster": "prod-*"}), true),
        (json!({"cluster": cluster.arn()}), true),
        (json!({"cluster": "prod"}), false),
        (json!({"principal": role("OPS")}), true),
        (json!({"principal": role("team/*")}), true),
        (json!({"principal": role("ci/*")}), false),
        (
            json!({
                "rule": "dual-conflict", "account": HUB, "cluster": "prod-eu", "principal": ops,
            }),
            true,
        ),
        (json!({"rule": "dual-conflict", "principal": role("Other")}), false),
    ];
    for (mut mute, matches) in cases {
        mute["reason"] = json!("known");
        mute["owner"] = json!("platform");
        let mut scans = Scans::new(&cluster);
        scans.config.overrides = serde_json::from_value(json!({"mutes": [mute]})).unwrap();
        let scan = scans.scan().exits(i32::from(!matches));
        assert_eq!(scan.finding("dual-conflict")["status"] == "muted", matches, "{mute}");
        assert_eq!(scan.stdout.contains("matches nothing"), !matches, "{mute}");
    }
}

#[test]
fn a_mute_or_accepted_gap_needs_a_field_to_match_and_a_known_rule() {
    let cases = [
        ("mutes: [{reason: a, owner: b}]", "would match everything"),
        ("accepted_gaps: [{reason: a, owner: b}]", "would match everything"),
        ("mutes: [{rule: edit-wars, reason: a, owner: b}]", "did you mean edit-war?"),
        ("severities: {edit-wars: low}", "did you mean edit-war?"),
    ];
    for (config, complaint) in cases {
        let error = serde_saphyr::from_str::<Overrides>(config).unwrap().validate(&[]).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_route_matches_only_if_every_field_does() {
    let ops = role("Ops");
    let cluster = dual("prod").row(Row::admin(&ops)).entry(Entry::viewer(&ops)).tag("team", "pay");
    for (mut route, expected) in [
        (json!({"accounts": [MEMBER, HUB], "tags": {"team": "pay"}}), "team"),
        (json!({"accounts": [MEMBER], "tags": {"team": "pay"}}), "rest"),
        (json!({"tags": {"team": "pay", "env": "prod"}}), "rest"),
        (json!({"rules": ["dual-conflict"], "severity": "high"}), "team"),
        (json!({"rules": ["dual-conflict"], "severity": "critical"}), "rest"),
        (json!({"organizational_units": ["ou-ab12-cdef3456"]}), "rest"),
    ] {
        route["to"] = json!(["team"]);
        let destinations = json!({"team": {"sns": "a"}, "rest": {"sns": "b"}});
        let options =
            serde_json::from_value(json!({"destinations": destinations, "routes": [route]}));
        let mut scans = Scans::new(&cluster);
        scans.config.routing = Routing::new(Vec::new(), options.unwrap(), Severity::High).unwrap();
        scans.scan();
        let to: Vec<_> = scans
            .pending
            .iter()
            .flat_map(|pending| &pending.to)
            .map(|key| Destination::name_in(key))
            .collect();
        assert_eq!(to, [expected], "{route}");
    }
}
