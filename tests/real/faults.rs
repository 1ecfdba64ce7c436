//! Every call of a full scan, a sharded one and a watch pass, broken in every way, one at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::{
    Api, Call, Cluster, ClusterId, Entry, Fake, Fault, HUB, MEMBER, Mode, Outcome, Output, REGION,
    Row, When, role,
};

/// Most runs only wait for a timeout or a retry.
const AT_ONCE: usize = 24;

struct Scene {
    fake: Fake,
    topic: String,
    command: String,
}

type Objects = BTreeMap<String, Vec<u8>>;

fn name(call: &Call) -> String {
    // Reports and sharded runs are named by their time.
    let resource = match call.resource.split('/').collect::<Vec<_>>()[..] {
        [_, "reports", ..] => "a report",
        [_, "shards", _, file] => file,
        _ => &call.resource,
    };
    format!("{} {} by {} on {resource}", call.service, call.operation, call.account)
}

impl Scene {
    /// One cluster with an open `dual-conflict`, and one live row that alone keeps it from `ready`.
    fn new() -> Self {
        let fake = Fake::start();
        let cluster = Cluster::healthy_in(MEMBER, REGION, "prod", Mode::Dual);
        let [ops, legacy] = ["Ops", "Legacy"].map(|name| cluster.id.role(name));
        let cluster =
            cluster.row(Row::admin(&ops)).entry(Entry::viewer(&ops)).row(Row::admin(&legacy));
        fake.add(cluster.audited(&role("Admin"), "ana"));
        let (bucket, topic) = (fake.bucket("hub"), fake.topic("findings"));
        let slack = fake.secret("slack", &fake.slack_webhook("team"));
        let command = format!(
            "scan --org --state {bucket}/state --reports {bucket}/reports --topic-arn {topic} --slack-webhook {slack}"
        );
        Self { fake, topic, command }
    }

    /// The same after a first scan that left `state`, with two new admins to tell of.
    fn after(state: &Objects) -> Self {
        let scene = Self::new();
        scene.fake.world().bucket("hub").objects.clone_from(state);
        scene.add_admins();
        scene
    }

    fn add_admins(&self) {
        let id = ClusterId::new(MEMBER, REGION, "prod");
        let (entry, row) = (Entry::admin(&id.role("Intruder")), Row::admin(&id.role("Admin2")));
        self.fake.edit(&id, |cluster| cluster.entry(entry).row(row).audited(&role("Admin"), "ana"));
    }

    fn break_call(&self, broken: &str, fault: Fault) {
        let broken = broken.to_owned();
        self.fake.inject(When::any().and(move |call| name(call) == broken), fault);
    }

    /// The Lambda with every source, a relay, and a second cluster that does not change. Returns
    /// the calls of a watch pass and a sharded scan, for which `before` is the preparation.
    fn in_lambda(before: impl FnOnce(&Self)) -> BTreeSet<String> {
        let scene = Self::new();
        let Self { fake, topic, .. } = &scene;
        let prod = ClusterId::new(MEMBER, REGION, "prod");
        let people = fake.world().permission_set(HUB, "Platform");
        fake.world().assign(&people, Some("platform"), &["jane@example.com"]);
        fake.add(
            Cluster::healthy("calm", Mode::Api).entry(Entry::admin(&people)).logging_sign_ins(0..2),
        );
        fake.edit(&prod, |cluster| cluster.private().api(Api::Healthy));
        let (_relay, slack) = (fake.relay(&[&prod]), fake.slack_webhook("team"));
        let mut variables = vec![
            ("AUDITOR_ORG", "true"),
            ("AUDITOR_STATE", "s3://hub/state"),
            ("AUDITOR_REPORTS", "s3://hub/reports"),
            ("AUDITOR_REPORT_EVERY", "1d"),
            ("AUDITOR_SHARDS", "s3://hub/shards"),
            ("AUDITOR_TOPIC_ARN", topic),
            ("AUDITOR_SLACK_WEBHOOK", &slack),
            ("AUDITOR_PRIVATE_ENDPOINTS", "relay"),
        ];
        fake.lambda(&variables).invoke(&json!({})).response();
        fake.take_events(topic);
        scene.add_admins();
        variables.extend([("AUDITOR_UNUSED_AFTER", "90d"), ("AUDITOR_IDENTITY_CENTER", HUB)]);
        let lambda = fake.lambda(&variables);
        let step = |event: Value| {
            let invocation = lambda.invoke(&event);
            match invocation.outcome {
                Outcome::Response(answer) => Some(answer),
                Outcome::Error(_) => None,
                other => panic!("{other:?} at {event}\n{}", invocation.output),
            }
        };
        fake.take_calls();
        before(&scene);
        if let Some(plan) = step(json!({"step": "plan"})) {
            step(json!({"step": "shard", "run": plan["run"], "shard": 0}));
            step(json!({"step": "merge", "run": plan["run"]}));
        }
        step(json!({"step": "watch"}));
        let calls = fake.take_calls().iter().map(name).collect();
        fake.heal();
        assert_eq!(lambda.invoke(&json!({})).response()["gaps"], 0);
        scene.check_alerts(false);
        calls
    }

    fn scan(&self) -> Output {
        self.fake.cli(&self.command).json()
    }

    fn check(&self, broken: &str, fault: Fault) {
        let is_lock_out = broken.contains("get configmaps") && matches!(fault, Fault::Denied);
        self.break_call(broken, fault);
        let output = self.scan();
        // The high `dual-conflict` stays open whatever cannot be read. Only a call that signs in,
        // stores or delivers can fail the run, and the run then says why.
        let calls = ["sts GetCallerIdentity ", "s3 ", "secretsmanager ", "slack ", "sns "];
        let can_fail = calls.iter().any(|call| broken.starts_with(call));
        let code = if can_fail && output.stderr.contains("error: ") { 2 } else { 1 };
        let output = output.exits(code);
        assert!(!output.stderr.contains("panicked"), "{output}");
        if !output.stdout.is_empty() {
            assert!(
                output.list("findings").iter().all(|finding| finding["status"] != "resolved"),
                "{output}"
            );
            let is_ready = |cluster: &Value| {
                matches!(cluster["migration"]["verdict"].as_str(), Some("ready" | "done"))
            };
            assert!(!output.list("clusters").iter().any(is_ready), "{output}");
        }
        self.fake.heal();
        let healed = self.scan().exits(1);
        assert!(healed.gaps().is_empty(), "{healed}");
        self.check_alerts(is_lock_out);
    }

    fn check_alerts(&self, is_lock_out: bool) {
        let mut events = self.fake.take_events(&self.topic);
        let lock_outs =
            events.extract_if(.., |event| event["finding"]["rule"] == "auditor-locked-out");
        assert_eq!(lock_outs.count(), if is_lock_out { 2 } else { 0 }, "its start and its end");
        let findings = || events.iter().filter(|event| event["type"] == "finding");
        assert!(findings().all(|event| event["event"] != "resolved"), "{events:#?}");
        let rules: BTreeSet<_> =
            findings().filter_map(|event| event["finding"]["rule"].as_str()).collect();
        assert!(
            rules.is_subset(&["access-changed", "dual-conflict"].into()),
            "invented: {rules:?}"
        );
        let slack = Value::from(self.fake.take_slack("team")).to_string();
        for admin in ["role/Intruder", "role/Admin2"] {
            let is_about = |event: &&Value| {
                event["finding"]["principal"].as_str().is_some_and(|arn| arn.ends_with(admin))
            };
            let ids: BTreeSet<_> =
                findings().filter(is_about).map(|event| event["event_id"].to_string()).collect();
            assert_eq!(
                ids.len(),
                1,
                "{admin} is one event on SNS, however often it is sent: {events:#?}"
            );
            assert!(slack.contains(admin), "{admin} never reached Slack");
        }
    }
}

#[test]
#[ignore = "takes minutes"]
fn no_fault_panics_loses_an_alert_resolves_a_finding_or_gives_ready() {
    let first = Scene::new();
    assert_eq!(first.scan().exits(1).verdict("prod"), "blocked");
    let state = first.fake.world().bucket("hub").objects.clone();
    let sound = Scene::after(&state);
    assert_eq!(sound.scan().exits(1).findings("access-changed").len(), 2);
    let calls: BTreeSet<_> = sound.fake.calls().iter().map(name).collect();
    assert!(calls.len() > 40, "{calls:#?}");
    sweep(&calls, |call, fault| Scene::after(&state).check(call, fault));
}

#[test]
#[ignore = "takes minutes"]
fn no_fault_of_a_shard_a_relay_or_identity_center_loses_an_alert_or_resolves_a_finding() {
    let mut calls = Scene::in_lambda(|_| ());
    let services = ["identitystore ", "lambda ", "logs ", "s3 ", "sso "];
    calls.retain(|call| services.iter().any(|service| call.starts_with(service)));
    for part in ["Invoke", "ListInstances", "times.json", "watch.json", "result-0.json"] {
        assert!(calls.iter().any(|call| call.contains(part)), "{part}: {calls:#?}");
    }
    sweep(&calls, |call, fault| _ = Scene::in_lambda(|scene| scene.break_call(call, fault)));
}

fn sweep(calls: &BTreeSet<String>, check: impl Fn(&str, Fault) + Sync) {
    let faults = [
        ("hanging", Fault::Hang),
        ("throttled", Fault::Throttled),
        ("cut short", Fault::CutShort),
        ("garbage", Fault::Garbage),
        ("denied", Fault::Denied),
    ];
    let cases =
        Mutex::new(faults.iter().flat_map(|fault| calls.iter().map(move |call| (call, fault))));
    let failed = Mutex::new(Vec::new());
    let work = || {
        while let Some((call, (how, fault))) =
            std::iter::from_fn(|| cases.lock().expect("a lock").next()).next()
        {
            let check = std::panic::AssertUnwindSafe(|| check(call, fault.clone()));
            if std::panic::catch_unwind(check).is_err() {
                failed.lock().expect("a lock").push(format!("{how}: {call}"));
            }
        }
    };
    std::thread::scope(|threads| (0..AT_ONCE).for_each(|_| _ = threads.spawn(work)));
    let failed = failed.into_inner().expect("a lock");
    eprintln!("{} calls, each broken in {} ways", calls.len(), faults.len());
    assert!(failed.is_empty(), "{failed:#?}");
}
