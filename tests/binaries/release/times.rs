//! The `times.json` of an earlier release, read as that release defined it.
//!
//! For each cluster it has a digest of the stored state, and later times to put into that state.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Release, members, parse, text};
use crate::support::Fake;

const FILE: &str = "state/times.json";

fn digest(state: &str) -> String {
    hex::encode(&Sha256::digest(state)[..16])
}

fn state_file(cluster: &str) -> String {
    let parts: Vec<_> = cluster.split([':', '/']).collect();
    let [_, partition, _, region, account, _, name] = parts[..] else { panic!("{cluster}") };
    format!("state/clusters/{partition}/{account}/{region}/{name}.json")
}

/// Installing a release moves the times in each state. This gives each patch that applied to the
/// recorded state the digest of the installed one.
pub(super) fn follow_aging(release: &Release, fake: &Fake) {
    if !release.0.join(FILE).exists() {
        return;
    }
    let mut times = parse(&fake.read(FILE));
    for (cluster, patch) in times["clusters"].as_object_mut().expect("a map") {
        let file = state_file(cluster);
        if patch["base"] == digest(&release.read(&file)) {
            patch["base"] = digest(&fake.read(&file)).into();
        }
    }
    fake.write(FILE, times.to_string());
}

/// An installed state file, with the later times that `times.json` has for it.
pub(super) fn read_with_times(release: &Release, fake: &Fake, name: &str) -> String {
    let state = fake.read(name);
    let times = if release.0.join(FILE).exists() { parse(&fake.read(FILE)) } else { Value::Null };
    let patch = &times["clusters"][parse(&state)["cluster"].as_str().unwrap_or_default()];
    if patch["base"] != digest(&state) {
        return state;
    }
    let mut pieces: Vec<_> = state.split('"').collect();
    for later in members(&patch["times"]) {
        for position in members(&later[1]) {
            let position = position.as_u64().and_then(|number| usize::try_from(number).ok());
            pieces[position.expect("a position")] = text(&later[0]);
        }
    }
    pieces.join("\"")
}
