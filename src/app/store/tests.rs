//! The store on a folder, where two runs meet at one object.

use std::cell::Cell;
use std::fs;

use tempfile::TempDir;

use super::*;
use crate::model::AccountId;
use crate::state::{ClusterState, FleetState, People};

struct Folder {
    temporary: TempDir,
    root: Location,
    storage: Storage,
}

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            root: Location::Local(folder.path().to_owned()),
            temporary: folder,
            storage: Storage::default(),
        }
    }

    fn store(&self) -> Store<'_> {
        Store::new(&self.storage, Some(&self.root))
    }

    fn write(&self, key: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.temporary.path().join(key), contents).unwrap();
    }

    fn read(&self, key: &str) -> String {
        fs::read_to_string(self.temporary.path().join(key)).unwrap()
    }
}

fn account(number: usize) -> AccountId {
    format!("{number:012}").parse().unwrap()
}

fn with_account(mut state: FleetState, number: usize) -> FleetState {
    state.go_first.insert(account(number));
    state
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conflict_repeats_the_change_on_the_state_of_the_other_run() {
    let folder = Folder::new();
    let store = folder.store();
    let ours = store.load(FleetState::default()).await;
    store.update(FleetState::default(), |state| state.go_first.insert(account(1))).await.unwrap();

    let (accounts_seen, saved) = store
        .save(ours, |state, _| {
            let seen = state.go_first.len();
            (with_account(state, 2), seen)
        })
        .await;
    assert_eq!(saved.unwrap(), Saved::Written);
    assert_eq!(accounts_seen, 1, "the result is that of the second attempt");
    let stored = store.load(FleetState::default()).await.into_result().unwrap();
    assert_eq!(stored.go_first, [account(1), account(2)].into());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_finds_its_own_bytes_has_succeeded() {
    let folder = Folder::new();
    let store = folder.store();
    let attempts = Cell::new(0);
    let saving = store.save(store.load(FleetState::default()).await, |state, _| {
        attempts.set(attempts.get() + 1);
        let state = with_account(state, attempts.get());
        // The write arrives, and its reply is lost.
        folder.write("fleet.json", serde_json::to_vec(&state).unwrap());
        (state, ())
    });
    assert_eq!(saving.await.1.unwrap(), Saved::Written);
    assert_eq!(attempts.get(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_save_that_always_meets_a_conflict_fails_and_keeps_its_result() {
    let folder = Folder::new();
    let store = folder.store();
    let attempts = Cell::new(0);
    let saving = store.save(store.load(FleetState::default()).await, |state, _| {
        attempts.set(attempts.get() + 1);
        let theirs = with_account(FleetState::default(), attempts.get());
        folder.write("fleet.json", serde_json::to_vec(&theirs).unwrap());
        (with_account(state, 0), attempts.get())
    });
    let (result, saved) = saving.await;
    assert_eq!(result, MAX_CONFLICTS + 1);
    assert!(saved.unwrap_err().to_string().contains("other runs keep writing it"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unchanged_object_is_not_written() {
    let folder = Folder::new();
    let store = folder.store();
    for expected in [Saved::Written, Saved::Skipped] {
        let loaded = store.load(FleetState::default()).await;
        assert_eq!(store.save(loaded, |state, _| (state, ())).await.1.unwrap(), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_object_is_overwritten_only_by_a_run_that_rebuilds_it() {
    let folder = Folder::new();
    let store = folder.store();
    folder.write("fleet.json", "{");
    assert!(store.update(FleetState::default(), |_| ()).await.is_err());
    assert_eq!(folder.read("fleet.json"), "{");

    let newer = r#"{"schema_version":2}"#;
    folder.write("people.json", newer);
    let rebuild = async || {
        store.save(store.load_to_rebuild(People::default()).await, |people, _| (people, ())).await.1
    };
    let error = rebuild().await.unwrap_err();
    assert!(error.to_string().contains("from a later release"), "{error}");
    assert_eq!(folder.read("people.json"), newer);

    folder.write("people.json", "{");
    assert!(store.update(People::default(), |_| ()).await.is_err());
    rebuild().await.unwrap();
    assert!(folder.read("people.json").contains("read_at"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_past_its_deadline_fails_and_writes_nothing() {
    let folder = Folder::new();
    let late = folder.store().until(Some(Instant::now()));
    let error = late.update(FleetState::default(), |_| ()).await.unwrap_err();
    assert_eq!(error.into_unread().kind, Cause::OutOfTime);
    assert_eq!(fs::read_dir(folder.temporary.path()).unwrap().count(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_saved_cluster_is_listed_and_loads_even_if_the_saved_times_are_damaged() {
    let folder = Folder::new();
    let arn: ClusterArn = "arn:aws-cn:eks:cn-north-1:111111111111:cluster/a".parse().unwrap();
    let empty = || ClusterState::new(arn.clone());
    let created_at = Some(Timestamp::UNIX_EPOCH);
    folder.store().update(empty(), |state| state.created_at = created_at).await.unwrap();
    folder.write("times.json", "{");
    assert_eq!(folder.store().clusters().await.unwrap(), std::slice::from_ref(&arn));
    assert_eq!(folder.store().load(empty()).await.into_result().unwrap().created_at, created_at);
}
