//! Private clusters, read through the real relay. `tests/real` puts it in a network of its own.

use serde_json::{Value, json};

use crate::support::{
    Api, Cluster, ClusterId, Fake, Fault, MEMBER, Mode, Outcome, Output, REGION, Row, Subject,
    When, rbac, role,
};

/// Here the hub could reach it too, so the tests count the relay's invocations.
fn private(name: &str, mode: Mode) -> Cluster {
    Cluster::healthy_in(MEMBER, REGION, name, mode).private().api(Api::Healthy)
}

fn scan(fake: &Fake) -> Output {
    fake.take_calls();
    fake.cli("scan --org --region us-east-1 --private-endpoints relay").json()
}

fn assert_every_read_was_relayed(fake: &Fake) {
    let invoked = fake.count(When::operation("Invoke").account(MEMBER));
    assert!(invoked > 0);
    assert_eq!(invoked, fake.count(When::service("kubernetes")));
}

#[test]
fn a_relayed_reading_is_as_good_as_a_direct_one() {
    let fake = Fake::start();
    let (prod, dev) = (fake.add(private("prod", Mode::Dual)), fake.add(private("dev", Mode::Api)));
    let direct = fake.cli("scan --org --region us-east-1").json().exits(0);
    assert_eq!(fake.count(When::service("lambda")), 0);

    let relay = fake.relay(&[&prod, &dev]);
    let relayed = scan(&fake).exits(0);
    assert_every_read_was_relayed(&fake);
    assert_eq!(relayed.verdict("prod"), "ready");
    assert_eq!(relayed.list("clusters"), direct.list("clusters"));
    let log = relay.lambda.lock().unwrap().process.output();
    log.complains("\"outcome\":\"answered\"").never_mentions("k8s-aws-v1");
}

#[test]
fn only_a_cluster_that_may_need_it_uses_the_relay() {
    let fake = Fake::start();
    let add = |name, vpc| {
        fake.add(private(name, Mode::Dual).described(&json!({"resourcesVpcConfig": vpc})))
    };
    let open = add("open", json!({"endpointPublicAccess": true}));
    let listed =
        add("listed", json!({"endpointPublicAccess": true, "publicAccessCidrs": ["192.0.2.0/24"]}));
    let _relay = fake.relay(&[&open, &listed]);
    scan(&fake).exits(0);
    let of_listed = fake.count(When::service("kubernetes").cluster("listed"));
    assert_eq!(fake.count(When::operation("Invoke")), of_listed);
}

#[test]
fn replies_beyond_lambdas_limit_come_in_smaller_pages() {
    let fake = Fake::start();
    let mut cluster = private("prod", Mode::Dual);
    for n in 0..40 {
        let mut binding =
            rbac::cluster_role_binding(&format!("big-{n}"), "view", Subject::Group("devs"));
        binding["metadata"]["annotations"] = json!({"note": "x".repeat(200_000)});
        cluster = cluster.rbac(binding);
    }
    let _relay = fake.relay(&[&fake.add(cluster)]);
    fake.cli("scan --org --region us-east-1 --private-endpoints relay --save-snapshot s.json")
        .json()
        .exits(0);
    assert_every_read_was_relayed(&fake);
    assert_eq!(fake.read("s.json").matches("\"big-").count(), 40);
}

#[test]
fn a_relay_that_does_not_work_is_a_gap_with_its_fix() {
    let fake = Fake::start();
    let prod = fake.add(private("prod", Mode::Dual).api(Api::Refused));
    let has_gap = |kind: &str, cause: &str, fix: &str| {
        let scan = scan(&fake).exits(3);
        let gap = scan.gaps().iter().find(|gap| gap["source"] == "aws-auth").unwrap();
        let says = |field: &str, part| gap[field].as_str().unwrap().contains(part);
        assert!(gap["kind"] == kind && says("cause", cause) && says("cure", fix), "{gap}");
        assert_eq!(scan.verdict("prod"), "unknown");
    };
    has_gap("unreachable", "has no relay", "eks-access-auditor-relay-vpc-0fake");
    for (fault, kind, cause, fix) in [
        (Fault::Denied, "denied", "invoke relays", "EnableRelays"),
        (Fault::DeniedByScp, "denied", "service control policy", "Exempt"),
        (Fault::Throttled, "failed", "throttled the relay", "Reserve concurrency"),
        (Fault::Error(502, "ResourceNotReadyException"), "failed", "idle", "few minutes"),
        (Fault::Error(409, "ResourceConflictException"), "failed", "idle", "few minutes"),
        (Fault::Error(502, "InvalidSubnetIDException"), "failed", "could not start", "subnets"),
    ] {
        fake.inject(When::operation("Invoke"), fault);
        has_gap(kind, cause, fix);
        fake.heal();
    }
    let answered = json!({"answered": {"status": 200, "body": {}}});
    for (reply, cause, fix) in [
        (json!({"protocol": 1, "outcome": "unsupported"}), "outdated", "this release's zip"),
        (json!({"protocol": 0, "outcome": answered}), "outdated", "this release's zip"),
        (json!({"protocol": 2, "outcome": answered}), "later release", "Upgrade the auditor"),
        (json!({"statusCode": 200}), "its reply could not be read", "log group"),
    ] {
        let _other = fake.function_as_relay(&prod, move |_| Outcome::Response(reply.clone()));
        has_gap("failed", cause, fix);
    }
    let _crashing = fake.function_as_relay(&prod, |_| Outcome::Exited);
    has_gap("failed", "the relay failed", "log group");

    let other = fake.add(private("other", Mode::Api));
    let _for_other = fake.relay(&[&other]);
    fake.remove(&other);
    has_gap("unreachable", "not deployed with this cluster's", "cluster_names");
    let _blocked = fake.relay(&[&prod]);
    has_gap("unreachable", "did not answer the relay", "sg-0cluster");
}

#[test]
fn without_a_relay_an_endpoint_in_reach_is_still_read() {
    let fake = Fake::start();
    fake.add(private("prod", Mode::Dual));
    assert_eq!(scan(&fake).exits(0).verdict("prod"), "ready");
}

#[test]
fn a_new_relay_is_used_at_once_although_the_endpoint_is_backed_off_from() {
    let fake = Fake::start();
    let prod = fake.add(private("prod", Mode::Dual).api(Api::Refused));
    let scan = || fake.cli("scan --org --private-endpoints relay --state state").json().exits(3);
    (0..3).for_each(|_| drop(scan()));
    let _relay = fake.relay(&[&prod]);
    scan().prints("did not answer the relay");
}

#[test]
fn the_first_relayed_reading_is_a_baseline() {
    let fake = Fake::start();
    let prod = fake.add(private("prod", Mode::ConfigMap));
    let scan =
        |way| fake.cli(&format!("scan --org --state state --private-endpoints {way}")).json();
    scan("skip").exits(3);
    let _relay = fake.relay(&[&prod]);
    assert_eq!(scan("relay").exits(0).rules(), ["config-map-only"]);
}

fn request(fake: &Fake, id: &ClusterId, read: &Value) -> Value {
    let (endpoint, ca) = fake.endpoint_of(id);
    json!({"protocol": 1, "endpoint": endpoint, "certificate_authority": ca, "token": "s3cret", "read": read})
}

#[test]
fn the_relay_is_no_proxy() {
    let fake = Fake::start();
    let (prod, other) =
        (fake.add(private("prod", Mode::Dual)), fake.add(private("other", Mode::Dual)));
    let relay = fake.relay(&[&prod]);
    let lambda = relay.lambda.lock().unwrap();
    let outcome = |request: &Value| lambda.invoke(request).response()["outcome"].clone();
    let (own, foreign) = [&prod, &other].map(|id| request(&fake, id, &json!("aws-auth"))).into();
    let with = |field: &str, value: &Value| {
        let mut request = own.clone();
        request[field] = value.clone();
        outcome(&request)
    };
    assert_eq!(outcome(&foreign), "unknown-endpoint");
    for field in ["endpoint", "certificate_authority"] {
        assert_eq!(with(field, &foreign[field]), "unknown-endpoint");
    }
    for read in [
        json!("/api/v1/secrets"),
        json!({"list": {"kind": "Secret", "limit": 1}}),
        json!({"list": {"kind": "Role", "limit": 1, "watch": true}}),
    ] {
        assert_eq!(with("read", &read), "unsupported");
    }
    assert_eq!(with("protocol", &json!(2)), "unsupported");
    // The hub's own events, which would start a scan there.
    for event in [json!({}), json!({"step": "watch"})] {
        assert_eq!(outcome(&event), "unsupported");
    }
    assert_eq!(fake.calls().len(), 0);

    let elsewhere = format!("{}/api/v1/secrets", own["endpoint"].as_str().unwrap());
    fake.inject(When::service("kubernetes"), Fault::Redirect(elsewhere));
    assert_eq!(outcome(&own)["answered"]["status"], 307);
    assert_eq!(fake.calls().len(), 1);
    lambda.process.output().never_mentions("s3cret");
}

#[test]
fn a_relay_with_no_endpoints_does_not_start() {
    let fake = Fake::start();
    let invocation = fake.lambda(&[("_HANDLER", "relay")]).invoke(&json!({}));
    assert_eq!(invocation.outcome, Outcome::Exited);
    invocation.output.complains("AUDITOR_RELAY_ENDPOINTS is wrong");
}

#[test]
fn the_watch_pass_sees_an_edit_through_the_relay() {
    let fake = Fake::start();
    let prod = fake.add(private("prod", Mode::Dual));
    let _relay = fake.relay(&[&prod]);
    let (state, topic) = (fake.bucket("hub") + "/state", fake.topic("findings"));
    let hub = fake.lambda(&[
        ("AUDITOR_ORG", "true"),
        ("AUDITOR_STATE", &state),
        ("AUDITOR_TOPIC_ARN", &topic),
        ("AUDITOR_PRIVATE_ENDPOINTS", "relay"),
    ]);
    assert_eq!(hub.invoke(&json!({})).response()["gaps"], 0);
    let watch = || {
        fake.take_calls();
        hub.invoke(&json!({"step": "watch"})).response()
    };
    assert_eq!(watch()["changed"], 0);
    assert_eq!(fake.count(When::operation("Invoke")), 1);

    fake.inject(When::operation("Invoke"), Fault::Error(502, "ResourceNotReadyException"));
    assert_eq!(watch()["unchecked"], 1);
    fake.heal();

    fake.take_published(&topic);
    fake.edit(&prod, |cluster| cluster.row(Row::admin(&role("Eve"))));
    assert_eq!(watch()["changed"], 1);
    assert_every_read_was_relayed(&fake);
    assert!(
        fake.take_events(&topic).iter().any(|event| event["finding"]["rule"] == "access-changed")
    );
}
