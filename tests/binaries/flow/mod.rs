//! From one scan to the next: history, changes, the state, and who gets which alert.

mod absence;
mod alerts;
mod attribution;
mod changes;
mod expiry;
mod history;
mod known;
mod lost_alerts;
mod mutes;
mod old_role;
mod overlap;
mod routes;
mod selectors;
mod state_store;
mod through_iam;
mod timeline;
mod unread;
mod ways_in;

use std::ops::Deref;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::support::{Cli, Cluster, ClusterId, Entry, Fake, Mode, Output, Row, role};

const NOTHING: [&str; 0] = [];
const CHANGE_RULES: [&str; 4] = ["access-changed", "aws-auth-deleted", "edit-war", "mode-changed"];
const BUCKET: &str = "audit";

#[derive(Clone, Copy, Debug)]
enum Store {
    Folder,
    S3,
}

const STORES: [Store; 2] = [Store::Folder, Store::S3];

/// A fake whose runs share a state and publish to one topic.
struct Scans {
    fake: Fake,
    store: Store,
    topic: String,
    /// CloudTrail by default: its rate limit adds seconds to each scan that finds an entry changed.
    skip: &'static str,
}

impl Deref for Scans {
    type Target = Fake;

    fn deref(&self) -> &Fake {
        &self.fake
    }
}

impl Scans {
    fn on(store: Store) -> Self {
        let fake = Fake::start();
        fake.bucket(BUCKET);
        Self { topic: fake.topic("alerts"), fake, store, skip: "cloudtrail" }
    }

    /// Adds a cluster that has no high finding, and gets its first scan out of the way.
    fn of(cluster: Cluster) -> (Self, ClusterId) {
        let scans = Self::on(Store::Folder);
        let id = scans.add(cluster);
        scans.baseline("").exits(0);
        (scans, id)
    }

    /// Scans, and discards the alerts.
    #[must_use = "check the exit code"]
    fn baseline(&self, arguments: &str) -> Output {
        let scan = self.scan(arguments);
        self.alerts();
        scan
    }

    fn command(&self, arguments: &str) -> Cli {
        let state = match self.store {
            Store::Folder => "state".to_owned(),
            Store::S3 => format!("s3://{BUCKET}/state"),
        };
        self.cli(arguments)
            .env("AUDITOR_SKIP", self.skip)
            .env("AUDITOR_STATE", state)
            .env("AUDITOR_TOPIC_ARN", &self.topic)
    }

    fn scan(&self, arguments: &str) -> Output {
        self.command(&format!("scan {arguments}")).json()
    }

    fn after(&self, id: &ClusterId, change: impl FnOnce(Cluster) -> Cluster) -> Output {
        self.edit(id, change);
        self.scan("")
    }

    fn messages(&self, topic: &str) -> Vec<Value> {
        self.take_published(topic).iter().map(crate::support::Message::json).collect()
    }

    /// The headlines of what the topic got since the last call, sorted.
    fn alerts(&self) -> Vec<String> {
        self.alerts_to(&self.topic)
    }

    fn alerts_to(&self, topic: &str) -> Vec<String> {
        sorted(self.messages(topic).iter().map(headline))
    }

    fn stored(&self, key: &str) -> String {
        match self.store {
            Store::Folder => self.read(key),
            Store::S3 => self.world().bucket(BUCKET).text(key),
        }
    }

    fn store(&self, key: &str, text: &str) {
        match self.store {
            Store::Folder => _ = self.write(key, text),
            Store::S3 => self.world().bucket(BUCKET).put(key, text),
        }
    }

    fn rewrite(&self, key: &str, change: impl FnOnce(&mut Value)) {
        let mut state = serde_json::from_str(&self.stored(key)).expect("stored JSON");
        change(&mut state);
        self.store(key, &state.to_string());
    }

    /// Lets time pass, by moving all that the state holds into the past.
    fn wait_days(&self, id: &ClusterId, days: i64) {
        for key in [&key_of(id), FLEET] {
            self.rewrite(key, |state| turn_back(state, SignedDuration::from_hours(24 * days)));
        }
    }
}

const FLEET: &str = "state/fleet.json";

fn key_of(ClusterId { account, region, name }: &ClusterId) -> String {
    format!("state/clusters/aws/{account}/{region}/{name}.json")
}

fn turn_back(value: &mut Value, by: SignedDuration) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| turn_back(item, by)),
        Value::Object(fields) => (fields.iter_mut())
            .filter(|(name, _)| *name != "created_at")
            .for_each(|(_, field)| turn_back(field, by)),
        Value::String(text) => {
            if let Ok(time) = text.parse::<Timestamp>() {
                *text = (time - by).to_string();
            }
        }
        _ => {}
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

fn sorted(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    items
}

/// The rule, and the name of the principal if there is one.
fn name(finding: &Value) -> String {
    let principal = finding["principal"].as_str().and_then(|arn| arn.rsplit('/').next());
    [text(&finding["rule"])].into_iter().chain(principal).collect::<Vec<_>>().join(" ")
}

/// Such as `new dual-conflict Ops` or `resolved gap aws-auth`.
fn headline(message: &Value) -> String {
    match text(&message["type"]) {
        "finding" => format!("{} {}", text(&message["event"]), name(&message["finding"])),
        "gap" => format!("{} gap {}", text(&message["event"]), text(&message["gap"]["source"])),
        other => other.to_owned(),
    }
}

/// Each finding about a change, such as `new high access-changed Ops`.
fn changes(scan: &Output) -> Vec<String> {
    let findings = CHANGE_RULES.iter().flat_map(|rule| scan.findings(rule));
    sorted(findings.map(|f| format!("{} {} {}", text(&f["status"]), text(&f["severity"]), name(f))))
}

/// Has one finding above low: a high `dual-conflict` about the role `Ops`.
fn conflicted(name: &str) -> Cluster {
    with_conflict(Cluster::healthy(name, Mode::Dual))
}

fn with_conflict(cluster: Cluster) -> Cluster {
    let ops = cluster.id.role("Ops");
    cluster.row(Row::admin(&ops)).entry(Entry::viewer(&ops))
}

/// Ends the conflict, and leaves everyone's access as it is.
fn without_conflict(cluster: Cluster) -> Cluster {
    let ops = cluster.id.role("Ops");
    cluster.without_row(&ops)
}

fn with_admin(name: &str) -> impl FnOnce(Cluster) -> Cluster {
    let entry = Entry::admin(&role(name));
    |cluster| cluster.entry(entry)
}

fn with_viewer(name: &str) -> impl FnOnce(Cluster) -> Cluster {
    let entry = Entry::viewer(&role(name));
    |cluster| cluster.entry(entry)
}
