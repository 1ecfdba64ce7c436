//! A release's files open whole, and give the findings that they gave.

use std::collections::BTreeSet;

use serde_json::Value;

use super::interface::Lists;
use super::{
    HOUR, Release, assert_same, configured, files_under, finding_ids, members, parse, text, times,
};

/// Every leaf as `PATH = VALUE`.
fn leaves(path: &str, value: &Value) -> BTreeSet<String> {
    let below = |key: &str, value| leaves(&format!("{path}/{key}"), value);
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().flat_map(|(name, field)| below(name, field)).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            (0..).zip(items).flat_map(|(index, item)| below(&index.to_string(), item)).collect()
        }
        leaf => BTreeSet::from([format!("{path} = {leaf}")]),
    }
}

/// A later build may add fields.
#[track_caller]
fn assert_whole(name: &str, loaded: &str, saved: &str) {
    let lost = &leaves("", &parse(loaded)) - &leaves("", &parse(saved));
    assert!(lost.is_empty(), "{name} lost {lost:#?}");
}

#[test]
fn the_snapshot_and_the_extracts_open_whole() {
    for release in Release::all() {
        let fake = release.install(HOUR);
        fake.cli("audit snapshot.json --save-snapshot again.json").run().exits(1);
        assert_whole("snapshot.json", &release.read("snapshot.json"), &fake.read("again.json"));
        for name in ["extract.json", "plan-extract.json"] {
            let again = fake.cli("extract").arg(name).run().exits(0);
            assert_whole(name, &release.read(name), &again.stdout);
        }
    }
}

#[test]
fn the_state_opens_whole() {
    let mut with_later_times = 0;
    for release in Release::all() {
        let fake = release.install(HOUR);
        // `audit` saves no other file. The unit tests of `state` open the others.
        let mut names = files_under(&release.0, "state/clusters");
        names.push("state/fleet.json".to_owned());
        let loaded: Vec<_> =
            names.iter().map(|name| times::read_with_times(&release, &fake, name)).collect();
        let installed: Vec<_> = names.iter().map(|name| fake.read(name)).collect();
        // A snapshot that is older than the state changes nothing, so this only loads and saves.
        fake.write("older.json", release.aged("snapshot.json", HOUR * 2));
        fake.cli("audit older.json --state state").run().exits(1);
        for ((name, installed), loaded) in names.iter().zip(installed).zip(loaded) {
            // `install` indents the files, and the auditor does not.
            assert!(fake.read(name) != installed, "{name} was not saved, so this shows nothing");
            assert_whole(name, &loaded, &fake.read(name));
            with_later_times += usize::from(loaded != installed);
        }
    }
    assert!(with_later_times >= 10, "times.json applied to only {with_later_times} clusters");
}

pub(super) fn finding_lists(release: &Release) -> Lists {
    let fake = release.install(HOUR);
    let commands = [
        ("findings-of-audit", "audit snapshot.json --declared extract.json"),
        ("findings-of-check-plan", "check-plan plan-extract.json --snapshot snapshot.json"),
        ("findings-of-lint", "lint aws-auth.yaml"),
    ];
    let ids = |command| finding_ids(&fake.cli(command).arg("--fail-on=info").json().exits(1));
    commands.map(|(name, command)| (name, ids(command))).into()
}

#[test]
fn finding_ids_are_the_same() {
    for release in Release::all() {
        for (name, ids) in finding_lists(&release) {
            assert_same(name, &release.list(name), &ids);
        }
    }
}

fn keys(value: &Value) -> BTreeSet<String> {
    value.as_object().expect("a map").keys().cloned().collect()
}

#[test]
fn a_config_with_every_key_still_scans() {
    for release in Release::all() {
        let config: Value = serde_saphyr::from_str(&release.read("every-key.yaml")).expect("YAML");
        let top_level = |line: &String| line.split(['.', '[', ' ']).next().map(str::to_owned);
        let known = release.list("config-keys").iter().filter_map(top_level).collect();
        assert_same("the keys of every-key.yaml", &known, &keys(&config));

        let fake = release.install(HOUR);
        fake.write("snapshot.json", release.aged("snapshot.json", HOUR));
        let scan = configured(&fake, "scan", "every-key.yaml").json().exits(1);
        let name = |cluster: &Value| text(&cluster["arn"]).rsplit('/').next().map(str::to_owned);
        let scanned = scan.list("clusters").iter().filter_map(name).collect();
        let named = members(&config["clusters"]).into_iter().map(|name| text(name).to_owned());
        assert_same("the clusters", &named.collect(), &scanned);
        assert!(scan.list("findings").iter().any(|finding| finding["status"] == "muted"), "{scan}");
    }
}
