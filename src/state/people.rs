//! The last reading of Identity Center, which scans share for a day.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::{
    AccountId, Cause, Directory, Principal, Reading, Unread, Version, Versioned, is_in_future,
};

/// A little under a day, or a daily scan would read it every other day.
const FRESH_FOR: SignedDuration = SignedDuration::from_mins(24 * 60 - 15);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct People {
    schema_version: Version<{ People::VERSION }>,
    read_at: Timestamp,
    directory: Option<Directory>,
}

impl Versioned for People {
    const VERSION: u32 = 1;
}

impl People {
    fn of(&self, account: AccountId) -> Option<&Directory> {
        self.directory.as_ref().filter(|it| it.instance.account == account)
    }

    fn is_fresh(&self, account: AccountId, now: Timestamp) -> bool {
        self.of(account).is_some()
            && now.duration_since(self.read_at) < FRESH_FOR
            && !is_in_future(self.read_at, now)
    }

    /// Within the day, only the roles that are new, or whose reading may succeed this time.
    pub(crate) fn due(
        &self,
        account: AccountId,
        mapped: &[Principal],
        now: Timestamp,
    ) -> Vec<Principal> {
        let fresh = self.of(account).filter(|_| self.is_fresh(account, now));
        let is_due = |role: &&Principal| {
            let known = fresh.and_then(|it| it.roles.get(&role.key()));
            known.is_none_or(|it| it.current().is_err_and(Unread::is_retryable))
        };
        mapped.iter().filter(is_due).cloned().collect()
    }

    /// Takes a reading of the roles that were due.
    pub(crate) fn record(&mut self, mut read: Directory, at: Timestamp) {
        let account = read.instance.account;
        if self.is_fresh(account, at)
            && let Some(known) = &mut self.directory
        {
            known.roles.append(&mut read.roles);
            // The next day's comparison has to see what has changed since the last one.
            read.groups.append(&mut known.groups);
            read.users.append(&mut known.users);
            (known.groups, known.users) = (read.groups, read.users);
            return;
        }
        if let Some(earlier) = self.of(account) {
            read.compare_with(earlier);
        }
        (self.read_at, self.directory) = (at, Some(read));
    }

    /// For a snapshot. After a failure, it is a copy of the last reading.
    pub(crate) fn reading(
        self,
        account: AccountId,
        mapped: &[Principal],
        failure: Option<Unread>,
    ) -> Reading<Directory> {
        let (at, directory) =
            (self.read_at, self.directory.filter(|it| it.instance.account == account));
        let is_read = |role: &Principal| {
            directory.as_ref().is_some_and(|it| it.roles.contains_key(&role.key()))
        };
        let unfinished = (!mapped.iter().all(is_read)).then(|| {
            let cause = "the assignments of some roles have not been read yet";
            Unread::new(Cause::OutOfTime, cause, "With `state`, the next scans go on from there.")
        });
        match (directory, failure.or(unfinished)) {
            (Some(value), None) => Reading::Read { at, value },
            (value @ Some(_), Some(unread)) => {
                Reading::Copy { at, value, origin: "earlier scans".to_owned(), unread }
            }
            (None, Some(unread)) => Reading::Unread(unread),
            (None, None) => Reading::Absent { at },
        }
    }
}
