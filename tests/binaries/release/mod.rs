//! Holds this build to what each release stored and offered, in `tests/fixtures/release-*`.
//!
//! These tests use only the binaries, and never read wording that is meant for people.

mod files;
mod fleet;
mod interface;
mod record;
mod times;
mod upgrade;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use walkdir::WalkDir;

use crate::support::{Cli, Fake, Output, repo_path};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const HAS_SECURITY_HUB: bool = cfg!(feature = "security-hub");

/// The folder of one release's fixtures.
struct Release(PathBuf);

impl Release {
    fn all() -> Vec<Self> {
        let folders = fs::read_dir(repo_path("tests/fixtures")).expect("the fixtures").flatten();
        let releases: Vec<_> = folders
            .filter(|folder| folder.file_name().to_string_lossy().starts_with("release-"))
            .map(|folder| Self(folder.path()))
            .collect();
        assert!(!releases.is_empty(), "no release is pinned");
        releases
    }

    fn read(&self, name: &str) -> String {
        let path = self.0.join(name);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    fn json(&self, name: &str) -> Value {
        parse(&self.read(name))
    }

    fn list(&self, name: &str) -> BTreeSet<String> {
        let lines = self.read(&format!("lists/{name}.txt"));
        assert!(!lines.trim().is_empty(), "the list {name} is empty");
        lines.lines().map(str::to_owned).collect()
    }

    /// The fleet as the release last saw it, with the release's files in the working folder.
    /// The state is dated as if that scan were `age` old, whatever today's date.
    fn install(&self, age: SignedDuration) -> Fake {
        let fake = Fake::start();
        fleet::build(&fake, |_, _| {});
        for name in files_under(&self.0, "") {
            let is_state = name.starts_with("state/");
            fake.write(&name, if is_state { self.aged(&name, age) } else { self.read(&name) });
        }
        times::follow_aging(self, &fake);
        fake
    }

    /// A JSON file with all its recorded times moved by the same amount.
    fn aged(&self, name: &str, age: SignedDuration) -> String {
        let last_scan = self.json("state/fleet.json")["scanned_at"].take();
        let last_scan: Timestamp = text(&last_scan).parse().expect("a time");
        let mut file = self.json(name);
        shift(&mut file, (Timestamp::now() - age).duration_since(last_scan));
        format!("{file:#}")
    }
}

fn shift(value: &mut Value, by: SignedDuration) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| shift(item, by)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shift(field, by)),
        Value::String(text) => {
            if let Ok(time) = text.parse::<Timestamp>()
                && time > fleet::LAST_FIXED_TIME
            {
                *text = (time + by).to_string();
            }
        }
        _ => {}
    }
}

/// A command under a pinned config. A build without Security Hub would refuse that config.
fn configured(fake: &Fake, arguments: &str, config: &str) -> Cli {
    let command = fake.cli(arguments).env("AUDITOR_CONFIG", config);
    if HAS_SECURITY_HUB { command } else { command.env("AUDITOR_SECURITY_HUB", "false") }
}

fn scan(fake: &Fake) -> Output {
    configured(fake, "scan", "config.yaml").json()
}

/// Each finding of a report as `ID RULE CLUSTER PRINCIPAL`.
fn finding_ids(report: &Output) -> BTreeSet<String> {
    let line = |finding: &Value| {
        ["id", "rule", "cluster", "principal"]
            .map(|field| finding[field].as_str().unwrap_or("-"))
            .join(" ")
    };
    report.list("findings").iter().map(line).collect()
}

/// The files in `root/folder`, as paths from `root`.
fn files_under(root: impl AsRef<Path>, folder: &str) -> Vec<String> {
    let entries = WalkDir::new(root.as_ref().join(folder)).sort_by_file_name().into_iter();
    let files = entries.map(|entry| entry.expect("a readable folder").into_path());
    let name = |path: PathBuf| Some(path.strip_prefix(&root).ok()?.display().to_string());
    let names: Vec<_> = files.filter(|path| path.is_file()).filter_map(name).collect();
    assert!(!names.is_empty(), "{folder} holds no file");
    names
}

#[track_caller]
fn assert_same(what: &str, pinned: &BTreeSet<String>, now: &BTreeSet<String>) {
    assert!(!pinned.is_empty(), "nothing is pinned of {what}");
    assert!(pinned == now, "{what}: lost {:#?}, gained {:#?}", pinned - now, now - pinned);
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {json}"))
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// The items of an array, or the values of an object.
#[track_caller]
fn members(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        other => panic!("{other} is no array or object"),
    }
}
