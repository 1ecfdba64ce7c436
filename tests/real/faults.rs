//! Every call of one full scan, broken in every way, one at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde_json::Value;

use crate::support::{
    Call, Cluster, Entry, Fake, Fault, MEMBER, Mode, Output, REGION, Row, When, role,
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
    // Reports are named by their time.
    let resource = call.resource.split_once("/reports/").map_or(&*call.resource, |_| "a report");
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
        let id = crate::support::ClusterId::new(MEMBER, REGION, "prod");
        let (entry, row) = (Entry::admin(&id.role("Intruder")), Row::admin(&id.role("Admin2")));
        scene
            .fake
            .edit(&id, |cluster| cluster.entry(entry).row(row).audited(&role("Admin"), "ana"));
        scene
    }

    fn scan(&self) -> Output {
        self.fake.cli(&self.command).json()
    }

    fn check(&self, broken: &str, fault: Fault) {
        let is_lock_out = broken.contains("get configmaps") && matches!(fault, Fault::Denied);
        let broken = broken.to_owned();
        self.fake.inject(When::any().and(move |call| name(call) == broken), fault);
        let output = self.scan();
        assert!(
            matches!(output.code, Some(1..=3)) && !output.stderr.contains("panicked"),
            "{output}"
        );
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

        let mut events = self.fake.take_events(&self.topic);
        let lock_outs = events.extract_if(.., |it| it["finding"]["rule"] == "auditor-locked-out");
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
            std::iter::from_fn(|| cases.lock().unwrap().next()).next()
        {
            let check =
                std::panic::AssertUnwindSafe(|| Scene::after(&state).check(call, fault.clone()));
            if std::panic::catch_unwind(check).is_err() {
                failed.lock().unwrap().push(format!("{how}: {call}"));
            }
        }
    };
    std::thread::scope(|threads| (0..AT_ONCE).for_each(|_| _ = threads.spawn(work)));
    let failed = failed.into_inner().unwrap();
    println!("{} calls, each broken in {} ways", calls.len(), faults.len());
    assert!(failed.is_empty(), "{failed:#?}");
}
