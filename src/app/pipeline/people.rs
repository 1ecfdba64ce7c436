//! Step 2, once the whole fleet is read: the people behind its Identity Center roles.

use jiff::Timestamp;

use super::save::OnlyTimes;
use super::store::Stored;
use super::{Pipeline, ahead_of};
use crate::access::trust::Trust;
use crate::app::failure::{Failure, FailureKind};
use crate::model::{AccountId, Directory, Principal, Reading, Snapshot};
use crate::state::People;

impl Stored for People {
    const IS_DERIVED: bool = true;

    fn key(&self) -> String {
        "people.json".to_owned()
    }
}

impl Pipeline<'_> {
    /// Returns the failure to keep the reading for the next scan.
    pub(crate) async fn add_people(&self, fleet: &mut Snapshot) -> Option<Failure> {
        self.read_people(&self.mapped_roles(fleet), fleet).await
    }

    /// Identity Center's, if its people are to be read.
    pub(super) fn mapped_roles(&self, fleet: &Snapshot) -> Vec<Principal> {
        let roles = |_| Trust::exhaustive(fleet).identity_center_roles();
        self.directory_account().map(roles).unwrap_or_default()
    }

    fn directory_account(&self) -> Option<AccountId> {
        self.settings.scope.identity_center.filter(|_| self.is_full())
    }

    /// For a shard: the people as the last scan read them.
    pub(super) async fn stored_people(&self, mapped: &[Principal]) -> Option<Reading<Directory>> {
        let account = self.directory_account()?;
        let people = self.store(|by| ahead_of(by.save)).load(People::default()).await.state;
        Some(people.reading(account, mapped, None))
    }

    /// Never in a shard or a rescan, which together would pass Identity Center's rate limit.
    pub(super) async fn read_people(
        &self,
        mapped: &[Principal],
        fleet: &mut Snapshot,
    ) -> Option<Failure> {
        let (account, collector, at) =
            (self.directory_account()?, self.collector?, Timestamp::now());
        let store = self.store(|by| ahead_of(by.save));
        let loaded = store.load(People::default()).await;
        let due = loaded.state.due(account, mapped, at);
        let read = match due.as_slice() {
            [] => Ok(None),
            due => {
                Box::pin(collector.read_directory(account, due, self.deadlines.map(|by| by.scan)))
                    .await
                    .map(Some)
            }
        };
        let (people, error) = match &read {
            Ok(Some(directory)) => {
                let record = |mut people: People, now| {
                    people.record(directory.clone(), now);
                    (people.clone(), people)
                };
                let (people, saved) = store.save(loaded, OnlyTimes::Write, record).await;
                (people, saved.err())
            }
            _ => (loaded.state, loaded.expected.err()),
        };
        fleet.directory = Some(people.reading(account, mapped, read.err()));
        error.map(|error| Failure::new(FailureKind::StateUnusable, error))
    }
}
