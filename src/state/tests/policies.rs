//! Tests how policy violations open and end from one scan to the next.

use serde_json::json;

use super::*;
use crate::testing::{api, config_map, days_ago, policies};

const RULE: &str = "policy-violation";
const ADMINS: &str =
    "{id: admins, where: {tags: {env: prod}}, access: admin, only: ['arn:aws:iam::*:role/Admin']}";

fn violating_policy(policy: &str, cluster: &Cluster) -> Scans {
    let mut scans = Scans::new(cluster);
    scans.config.policies = Some(policies(&[policy]));
    scans.scan();
    assert!(scans.alerts().iter().any(|alert| alert.starts_with("new policy-violation")));
    scans
}

fn violating() -> Scans {
    violating_policy(ADMINS, &with_admin("Ops")(api("prod").tag("env", "prod")))
}

fn messages(scans: &Scans) -> String {
    let alerts: Vec<_> = scans.pending.iter().map(|pending| pending.alert.clone()).collect();
    report::emails(&alerts, None).concat()
}

#[test]
fn a_violation_is_resolved_by_its_fix_and_not_by_an_unread_source() {
    let mut scans = violating();
    for source in [Source::Cluster, Source::AccessEntries] {
        let scan = scans.scan_without(&[source]);
        assert_eq!(scan.finding(RULE)["status"], "open");
        assert_eq!(scan.list("policies")[0]["unknown"], 1);
    }
    let scan = scans.after(|cluster| cluster.without_entry(&role("Ops")));
    assert_eq!(scan.finding(RULE)["status"], "resolved");
    assert_eq!(scan.list("policies")[0]["pass"], 1);
}

#[test]
fn a_mode_violation_is_resolved_without_any_source_of_access() {
    let mut scans = violating_policy("{id: api, mode: API}", &dual("prod"));
    scans.edit(|cluster| cluster.mode(Mode::Api));
    let scan = scans.scan_without(&[Source::AccessEntries, Source::Rbac, Source::AwsAuth]);
    assert_eq!(scan.finding(RULE)["status"], "resolved");
}

#[test]
fn leaving_the_scope_is_said_wherever_the_violation_ends() {
    let mut scans = violating();
    let scan = scans.after(|cluster| cluster.tag("env", "dev"));
    let why = "left the policy's scope, since its tag env is \"dev\"";
    assert_eq!(scan.finding(RULE)["status"], "resolved");
    for said in [text(&scan.finding(RULE)["summary"]), &scans.timeline(), &messages(&scans)] {
        assert!(said.contains(why), "{said}");
    }
    assert!(messages(&scans).contains("Out of scope"));
    scan.prints("ended without a fix").prints("Policy admins selects no cluster");
}

#[test]
fn a_run_without_a_config_ends_nothing_and_one_without_the_policy_does() {
    let mut scans = violating();
    scans.config.policies = None;
    assert_eq!(scans.scan().prints("has no config").finding(RULE)["status"], "open");
    assert_eq!(scans.alerts(), NOTHING);
    scans.config.policies = Some(Vec::new());
    assert_eq!(scans.scan().finding(RULE)["status"], "resolved");
    assert!(messages(&scans).contains("Policy removed"));
}

#[test]
fn what_a_new_policy_finds_joins_the_digest_and_a_later_violation_does_not() {
    let mut scans = Scans::baseline(&with_admin("Ops")(api("prod").tag("env", "prod")));
    scans.config.policies = Some(policies(&[ADMINS]));
    scans.scan();
    assert!(scans.pending.iter().all(|pending| pending.alert.first_scan));
    assert_eq!(scans.alerts(), ["new policy-violation Ops"]);
    scans.after(with_admin("Ci"));
    assert!(!scans.pending.iter().any(|pending| pending.alert.first_scan));
    assert_eq!(messages(&scans).matches("policy admins does not allow").count(), 1);
    assert_eq!(scans.alerts(), ["new access-changed Ci", "new policy-violation Ci"]);
}

#[test]
fn a_violation_alerts_when_its_date_comes() {
    let mut scans = Scans::new(&dual("prod"));
    let policy = format!("{{id: api, mode: API, by: {}}}", days_ago(-2).strftime("%F"));
    scans.config.policies = Some(policies(&[&policy]));
    assert_eq!(scans.scan().finding(RULE)["severity"], "low");
    assert_eq!(scans.alerts(), NOTHING);
    scans.wait_days(2);
    assert_eq!(scans.alerts_after(1), ["new policy-violation"]);
}

#[test]
fn a_creator_who_stays_away_is_still_in_violation() {
    let creator = Row::new(&role("Ci"), "kubernetes-admin", &["system:masters"]);
    let quiet = config_map("prod").tag("env", "prod").logged_for(90);
    let mut scans = Scans::new(&quiet.clone().signed_in(creator, days_ago(1)));
    scans.fleet = Fleet::new().create_principal(&role("Ci"), days_ago(900));
    scans.config.policies = Some(policies(&[ADMINS]));
    assert_eq!(scans.scan().finding(RULE)["status"], "new");
    assert_eq!(scans.after(|_| quiet).finding(RULE)["status"], "open");
    // Once the cluster has entries, they show whether the creator is admin.
    let scan = scans.after(|_| api("prod").tag("env", "prod"));
    assert_eq!(scan.finding(RULE)["status"], "resolved");
}

#[test]
fn a_policy_does_not_pass_while_its_violation_is_open() {
    let mut scans = violating();
    scans.edit(|cluster| cluster.without_entry(&role("Ops")));
    let scan = scans.scan_without(&[Source::Rbac]);
    assert_eq!(scan.finding(RULE)["status"], "open");
    scan.prints("a source that showed an open violation was not read");
}

#[test]
fn mutes_severities_and_routes_select_by_policy_and_cluster() {
    let mute = |fields: serde_json::Value| {
        let mut mute = fields;
        mute["reason"] = json!("a");
        mute["owner"] = json!("b");
        json!({"mutes": [mute]})
    };
    let prod = json!({"tags": {"env": "prod"}});
    let dev = json!({"tags": {"env": "dev"}});
    let by_tag = json!([
        {"where": dev, "severity": "low"},
        {"where": prod, "severity": "critical"},
        {"severity": "info"},
    ]);
    for (config, status, severity) in [
        (mute(json!({"where": prod, "policy": "admins"})), "muted", "high"),
        (mute(json!({"where": dev})), "open", "high"),
        (mute(json!({"where": {"organizational_units": ["ou-not-read"]}})), "open", "high"),
        (mute(json!({"policy": "other"})), "open", "high"),
        (json!({"severities": {RULE: by_tag}}), "open", "critical"),
        (json!({"severities": {RULE: [{"where": dev, "severity": "low"}]}}), "open", "high"),
    ] {
        let mut scans = violating();
        scans.config.overrides = serde_json::from_value(config.clone()).unwrap();
        // The tags are remembered while the cluster cannot be described.
        for scan in [scans.scan(), scans.scan_without(&[Source::Cluster])] {
            let finding = scan.finding(RULE);
            assert_eq!(
                (text(&finding["status"]), text(&finding["severity"])),
                (status, severity),
                "{config}"
            );
            let is_unused = status == "open" && config.get("mutes").is_some();
            assert_eq!(scan.stdout.contains("matches nothing"), is_unused, "{config}");
        }
        assert_eq!(scans.scan().list("policies")[0]["fail"], 1);
    }

    let topic = json!({"sns": "topic"});
    let routes = json!({
        "destinations": {"security": topic, "other": topic},
        "routes": [
            {"policies": ["admins"], "to": ["security"]},
            {"policies": ["x"], "to": ["other"]},
        ],
    });
    let mut scans = violating();
    scans.config.routing =
        Routing::new(Vec::new(), serde_json::from_value(routes).unwrap(), Severity::Medium)
            .unwrap();
    scans.scan();
    assert_eq!(
        scans
            .pending
            .iter()
            .flat_map(|pending| &pending.to)
            .map(|key| Destination::name_in(key))
            .collect::<Vec<_>>(),
        ["security"]
    );
}
