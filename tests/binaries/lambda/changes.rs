//! Rescans after CloudTrail events.

use serde_json::{Value, json};

use super::Hub;
use crate::support::trust::pods;
use crate::support::{
    Api, Cluster, ClusterId, Entry, Fault, HUB, MEMBER, Mode, REGION, When, eventbridge_event,
    role, trail_event,
};

pub(super) fn event(id: &ClusterId, name: &str, parameters: Value) -> Value {
    eventbridge_event(&trail_event(id, name, &role("Admin"), "ana", parameters))
}

pub(super) fn queued(events: &[Value]) -> Value {
    let record = |(index, event): (usize, &Value)| json!({"messageId": format!("m{index}"), "body": event.to_string()});
    json!({"Records": events.iter().enumerate().map(record).collect::<Vec<_>>()})
}

/// Two accounts, already scanned once.
fn scanned() -> (Hub, ClusterId) {
    let hub = Hub::start();
    hub.add_conflicted(HUB, "other");
    let prod = hub.fake.add(Cluster::healthy_in(MEMBER, REGION, "prod", Mode::Dual));
    hub.lambda(&[]).invoke(&json!({})).response();
    hub.alerts();
    hub.fake.take_calls();
    (hub, prod)
}

#[test]
fn a_burst_rescans_its_cluster_once_and_names_the_author_before_cloudtrail_can() {
    let (hub, prod) = scanned();
    let intruder = prod.role("Intruder");
    hub.fake.edit(&prod, |cluster| cluster.entry(Entry::admin(&intruder)));
    let about = json!({"principalArn": intruder});
    let burst = ["CreateAccessEntry", "AssociateAccessPolicy"]
        .map(|call| event(&prod, call, about.clone()));

    let answer = hub.lambda(&[]).invoke(&queued(&burst)).response();
    assert_eq!((&answer["clusters"], &answer["batchItemFailures"]), (&json!(1), &json!([])));
    let [alert] = &hub.fake.take_events(&hub.topic)[..] else { panic!("one alert") };
    assert_eq!(
        (&alert["finding"]["rule"], &alert["finding"]["severity"]),
        (&json!("access-changed"), &json!("high"))
    );
    assert!(alert["finding"]["changed_by"]["who"].as_str().unwrap().ends_with("Admin/ana"));
    assert_eq!(hub.fake.count(When::operation("DescribeCluster")), 1);
    assert_eq!(hub.fake.count(When::service("eks").account(HUB)), 0);
    assert_eq!(hub.reports().len(), 3, "a rescan is no evidence of the whole fleet");

    hub.lambda(&[]).invoke(&json!({})).response();
    assert!(hub.alerts().is_empty(), "the next full scan has nothing to add or take back");
}

#[test]
fn a_rescan_reads_the_associations_of_a_newly_mapped_role_of_pods() {
    let (hub, prod) = scanned();
    let pod = prod.role("Pod");
    hub.fake.world().trust(&pod, &[pods()]);
    hub.fake.edit(&prod, |cluster| cluster.entry(Entry::viewer(&pod)).pod_identity(json!({})));
    let answer = hub.lambda(&[]).invoke(&event(&prod, "UpdateClusterConfig", json!({}))).response();
    assert_eq!(hub.fake.count(When::operation("DescribePodIdentityAssociation")), 1);
    // The account's other clusters may have associations too, which only a full scan reads.
    assert_eq!(answer["gaps"], 1);
    assert!(hub.fake.take_events(&hub.topic).iter().all(|event| event["type"] != "gap"));
    assert_eq!(hub.lambda(&[]).invoke(&json!({})).response()["gaps"], 0);
}

#[test]
fn a_rescan_knows_the_stored_people_and_never_calls_identity_center() {
    let hub = Hub::start();
    hub.fake.world().directory.home = Some((HUB.to_owned(), REGION.to_owned()));
    let [ops, unread] = ["Ops", "Unread"].map(|name| hub.fake.world().permission_set(HUB, name));
    hub.fake.world().assign(&ops, None, &["jane@example.com"]);
    let prod = hub.fake.add(Cluster::healthy("prod", Mode::Api).entry(Entry::viewer(&ops)));
    let lambda = hub.lambda(&[("AUDITOR_IDENTITY_CENTER", HUB), ("AUDITOR_SKIP", "cloudtrail")]);
    lambda.invoke(&json!({})).response();

    // A day later, a full scan finds that someone has joined.
    hub.fake.world().assign(&ops, None, &["new@example.com"]);
    let stored = hub.fake.world().bucket("hub").text("state/people.json");
    let mut people: Value = serde_json::from_str(&stored).unwrap();
    people["read_at"] = json!(crate::support::days_ago(1));
    hub.fake.world().bucket("hub").put("state/people.json", people.to_string());
    lambda.invoke(&json!({})).response();
    hub.alerts();
    hub.fake.take_calls();

    // The stored reading lacks the role that is mapped now, which is no gap of the rescan's.
    hub.fake.edit(&prod, |cluster| cluster.entry(Entry::admin(&unread)));
    let lambda = hub.lambda(&[
        ("AUDITOR_IDENTITY_CENTER", HUB),
        ("AUDITOR_SKIP", "cloudtrail"),
        ("AUDITOR_SLACK_WEBHOOK", &hub.fake.slack_webhook("team")),
    ]);
    let answer = lambda.invoke(&event(&prod, "UpdateClusterConfig", json!({}))).response();
    assert_eq!(answer["gaps"], 0);
    assert_eq!(hub.alerts(), ["new access-changed prod"]);
    for service in ["sso", "identitystore"] {
        assert_eq!(hub.fake.count(When::service(service)), 0, "{service}");
    }
    let report = hub.reports().into_iter().find(|key| key.ends_with("rescan.html")).unwrap();
    assert!(hub.fake.world().bucket("hub").text(&report).contains("jane@example.com"));

    lambda.invoke(&json!({})).response();
    let history = hub.fake.cli("history --state s3://hub/state --cluster prod").run().exits(0);
    assert_eq!(history.stdout.matches("new@example.com").count(), 1, "{history}");
}

#[test]
fn an_entry_that_is_gone_before_its_event_arrives_is_transient_access() {
    let (hub, prod) = scanned();
    let admin = json!({
        "principalArn": prod.role("Intruder"),
        "policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
        "accessScope": {"type": "cluster"},
    });
    hub.lambda(&[]).invoke(&queued(&[event(&prod, "AssociateAccessPolicy", admin)])).response();
    let [alert] = &hub.fake.take_events(&hub.topic)[..] else { panic!("one alert") };
    let fields = ["rule", "severity", "confidence"].map(|field| &alert["finding"][field]);
    assert_eq!(fields, ["transient-access", "high", "medium"]);
}

#[test]
fn a_queued_change_that_is_under_way_comes_back_later() {
    let (hub, prod) = scanned();
    let mut batch = queued(&[event(
        &prod,
        "UpdateClusterConfig",
        json!({"accessConfig": {"authenticationMode": "API"}}),
    )]);
    batch["Records"].as_array_mut().unwrap().push(json!({"messageId": "noise", "body": "{"}));
    hub.fake.edit(&prod, |cluster| cluster.described(&json!({"status": "UPDATING"})));
    let lambda = hub.lambda(&[]);
    let later = json!([{"itemIdentifier": "m0"}, {"itemIdentifier": "noise"}]);
    assert_eq!(lambda.invoke(&batch).response()["batchItemFailures"], later);
    assert!(hub.alerts().is_empty());

    hub.fake.edit(&prod, |cluster| cluster.mode(Mode::Api).described(&json!({"status": "ACTIVE"})));
    assert_eq!(
        lambda.invoke(&batch).response()["batchItemFailures"],
        json!([{"itemIdentifier": "noise"}])
    );
    assert_eq!(hub.alerts(), ["new mode-changed prod"]);
}

#[test]
fn a_direct_event_waits_for_its_change_to_finish() {
    let (hub, prod) = scanned();
    hub.fake.edit(&prod, |cluster| cluster.described(&json!({"status": "UPDATING"})));
    let id = prod.clone();
    let finish = Fault::before(move |fake, _| {
        fake.edit(&id, |cluster| cluster.mode(Mode::Api).described(&json!({"status": "ACTIVE"})));
    });
    hub.fake.inject(When::operation("DescribeCluster").nth(2), finish);
    hub.fake.bucket("hub-inputs");
    let lambda = hub.lambda(&[("AUDITOR_SNAPSHOTS", "s3://hub-inputs/snapshots/")]);
    lambda.invoke(&event(&prod, "UpdateClusterConfig", json!({}))).response();
    assert_eq!(hub.alerts(), ["new mode-changed prod"]);
    assert_eq!(hub.fake.count(When::operation("GetCallerIdentity")), 1);
    assert_eq!(hub.fake.count(When::operation("ListObjectsV2").resource("hub-inputs")), 1);
}

#[test]
fn an_event_never_widens_the_scope() {
    let (hub, prod) = scanned();
    let non_member = hub.add_conflicted("999999999999", "theirs");
    hub.fake.world().account("999999999999").in_organization = false;
    let mut failed = event(&prod, "CreateNodegroup", json!({}));
    failed["detail"]["errorCode"] = json!("AccessDenied");
    let cases = [
        (event(&non_member, "CreateNodegroup", json!({})), ("AUDITOR_ORG", "true")),
        (event(&prod, "CreateNodegroup", json!({})), ("AUDITOR_ORG", "false")),
        (event(&prod, "CreateNodegroup", json!({})), ("AUDITOR_REGIONS", "eu-west-1")),
        (event(&prod, "CreateNodegroup", json!({})), ("AUDITOR_CLUSTERS", "other")),
        (event(&prod, "TagResource", json!({})), ("AUDITOR_ORG", "true")),
        (failed, ("AUDITOR_ORG", "true")),
    ];
    for (event, setting) in cases {
        assert_eq!(hub.lambda(&[setting]).invoke(&event).response()["clusters"], 0, "{setting:?}");
    }
    assert_eq!(hub.fake.count(When::service("eks")), 0);
    assert!(hub.alerts().is_empty());
}

#[test]
fn an_event_comes_back_while_the_organization_or_its_entries_cannot_be_read() {
    let (hub, prod) = scanned();
    let created = event(&prod, "CreateAccessEntry", json!({"principalArn": prod.role("Eve")}));
    let (batch, later) =
        (queued(std::slice::from_ref(&created)), json!([{"itemIdentifier": "m0"}]));
    let lambda = hub.lambda(&[("AWS_MAX_ATTEMPTS", "1")]);
    hub.fake.inject(When::operation("ListAccounts"), Fault::Denied);
    assert_eq!(lambda.invoke(&batch).response()["batchItemFailures"], later);
    assert_eq!(hub.fake.count(When::operation("AssumeRole")), 0);
    hub.fake.heal();
    hub.fake.inject(When::operation("ListAccessEntries"), Fault::ServerError);
    assert_eq!(lambda.invoke(&batch).response()["batchItemFailures"], later);
}

#[test]
fn an_event_comes_back_only_while_its_failure_may_pass() {
    let (hub, prod) = scanned();
    let batch = queued(&[event(&prod, "UpdateClusterConfig", json!({}))]);
    let lambda = hub.lambda(&[("AWS_MAX_ATTEMPTS", "1")]);
    let comes_back = || lambda.invoke(&batch).response()["batchItemFailures"] != json!([]);
    for operation in ["AssumeRole", "ListClusters", "DescribeCluster", "get configmaps"] {
        for (fault, may_pass) in
            [(Fault::Error(503, "ServiceUnavailable"), true), (Fault::Denied, false)]
        {
            hub.fake.inject(When::operation(operation), fault);
            assert_eq!(comes_back(), may_pass, "{operation}");
            hub.fake.heal();
            assert!(!comes_back(), "{operation}");
        }
    }
    hub.fake.edit(&prod, |cluster| cluster.api(Api::Refused));
    assert_eq!([(); 4].map(|()| comes_back()), [true, true, true, false]);
    hub.fake.remove(&prod);
    assert!(!comes_back());
}

#[test]
fn an_event_of_a_cluster_that_never_answered_does_not_come_back() {
    let hub = Hub::start();
    let prod = hub.fake.add(Cluster::healthy("prod", Mode::Dual).private().api(Api::Refused));
    hub.scan();
    let batch = queued(&[event(&prod, "UpdateClusterConfig", json!({}))]);
    assert_eq!(hub.lambda(&[]).invoke(&batch).response()["batchItemFailures"], json!([]));
    assert_eq!(hub.watch()["rescan"], Value::Null);
}

#[test]
fn the_next_pass_tries_a_direct_event_again() {
    for operation in ["ListAccounts", "AssumeRole", "ListClusters"] {
        let (hub, _) = scanned();
        let new = hub.add_conflicted(MEMBER, "new");
        hub.fake.inject(When::operation(operation), Fault::ServerError);
        let lambda = hub.lambda(&[("AWS_MAX_ATTEMPTS", "1")]);
        lambda.invoke(&event(&new, "UpdateClusterConfig", json!({})));
        hub.fake.heal();
        hub.watch();
        assert!(hub.alerts().contains(&"new dual-conflict new".to_owned()), "{operation}");
        assert_eq!(hub.watch()["rescan"], Value::Null);
    }
}
