//! Step 2, once the whole fleet is read: the people behind its Identity Center roles.

use jiff::Timestamp;

use super::store::Stored;
use super::{Pipeline, ahead_of};
use crate::access::trust::Trust;
use crate::app::failure::{Failure, FailureKind};
use crate::model::Snapshot;
use crate::state::People;

impl Stored for People {
    const IS_DERIVED: bool = true;

    fn key(&self) -> String {
        "people.json".to_owned()
    }
}

impl Pipeline<'_> {
    /// Never in a shard or a rescan, which together would pass Identity Center's rate limit.
    /// Returns the failure to keep the reading for the next scan.
    pub(crate) async fn add_people(&self, fleet: &mut Snapshot) -> Option<Failure> {
        let account = self.settings.scope.identity_center.filter(|_| self.is_full())?;
        let (collector, at) = (self.collector?, Timestamp::now());
        let mapped = Trust::exhaustive(fleet).identity_center_roles();
        let store = self.store(|by| ahead_of(by.save));
        let loaded = store.load(People::default()).await;
        let due = loaded.state.due(account, &mapped, at);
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
                store.save(loaded, record).await
            }
            _ => (loaded.state, loaded.expected.err()),
        };
        fleet.directory = Some(people.reading(account, &mapped, read.err()));
        error.map(|error| Failure::new(FailureKind::StateUnusable, error))
    }
}
