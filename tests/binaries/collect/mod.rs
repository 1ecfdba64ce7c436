//! What a scan reads, and what it says of whatever it cannot read.

mod accounts;
mod attribution;
mod clusters;
mod doctor;
mod endpoints;
mod faults;
mod iam_policies;
mod memory;
mod oidc_providers;
mod outside;
mod pod_identities;

use serde_json::Value;

use crate::support::{Cli, Fake, Output, SECRET_KEY, SESSION_TOKEN};

struct Scan {
    report: Output,
    snapshot: Value,
}

#[must_use = "nothing runs until `exits`"]
struct ScanCommand<'a> {
    fake: &'a Fake,
    command: Cli,
}

fn scan<'a>(fake: &'a Fake, arguments: &str) -> ScanCommand<'a> {
    ScanCommand { fake, command: fake.cli(&format!("scan {arguments}")) }
}

/// When a fault lasts, more attempts would only make the test slower.
fn scan_without_retries<'a>(fake: &'a Fake, arguments: &str) -> ScanCommand<'a> {
    ScanCommand { fake, command: scan(fake, arguments).command.env("AWS_MAX_ATTEMPTS", "1") }
}

impl ScanCommand<'_> {
    /// Runs the scan, and checks its exit code and that it gave away no secret.
    #[track_caller]
    fn exits(self, code: i32) -> Scan {
        let mut report =
            self.command.arg("--save-snapshot").arg("snapshot.json").json().exits(code);
        let snapshot = self.fake.read("snapshot.json");
        for secret in ["k8s-aws-v1", SECRET_KEY, SESSION_TOKEN] {
            report = report.never_mentions(secret);
            assert!(!snapshot.contains(secret), "{secret} is in the snapshot");
        }
        Scan { report, snapshot: serde_json::from_str(&snapshot).expect("a JSON snapshot") }
    }
}

impl Scan {
    fn clusters(&self) -> &[Value] {
        self.snapshot["clusters"].as_array().expect("a list of clusters")
    }

    fn names(&self) -> Vec<&str> {
        self.clusters().iter().filter_map(|c| text(&c["arn"]).rsplit('/').next()).collect()
    }

    #[track_caller]
    fn cluster(&self, name: &str) -> &Value {
        let position = self.names().iter().position(|found| *found == name);
        &self.clusters()[position.unwrap_or_else(|| panic!("no cluster {name}\n{}", self.report))]
    }

    #[track_caller]
    fn complete(self) -> Self {
        assert!(self.report.gaps().is_empty(), "{}", self.report);
        self
    }

    /// Checks the kind of the only gap in a source, and that its cause or fix has each phrase.
    #[track_caller]
    fn has_gap(&self, source: &str, kind: &str, phrases: &[&str]) {
        let gaps: Vec<_> = self.report.gaps().iter().filter(|g| g["source"] == source).collect();
        assert_eq!(gaps.len(), 1, "gaps in {source}\n{}", self.report);
        explains(gaps[0], kind, phrases);
    }

    /// All that was read, without the times of reading.
    fn facts(&self) -> Value {
        fn strip(value: &mut Value) {
            match value {
                Value::Object(members) => {
                    members.retain(|name, _| {
                        !["at", "taken_at", "read_until"].contains(&name.as_str())
                    });
                    members.values_mut().for_each(strip);
                }
                Value::Array(items) => items.iter_mut().for_each(strip),
                _ => {}
            }
        }
        let mut facts = self.snapshot.clone();
        strip(&mut facts);
        facts
    }
}

#[track_caller]
fn explains(unread: &Value, kind: &str, phrases: &[&str]) {
    assert_eq!(unread["kind"], kind, "{unread:#}");
    let words = format!("{} {}", text(&unread["cause"]), text(&unread["cure"]));
    for phrase in phrases {
        assert!(words.contains(phrase), "{phrase:?} is not in {unread:#}");
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}
