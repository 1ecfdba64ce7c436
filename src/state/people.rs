//! Stores the last reading of Identity Center, which scans share for a day.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::access::IdentityPattern;
use crate::model::{
    AccountId, Cause, Directory, Principal, Reading, Unread, Version, Versioned, is_in_future,
};

/// A reading is fresh for a little under a day. With a full day, a daily scan would read Identity
/// Center only every other day.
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
    fn directory_in(&self, account: AccountId) -> Option<&Directory> {
        self.directory.as_ref().filter(|directory| directory.instance.account == account)
    }

    fn is_fresh(&self, account: AccountId, now: Timestamp) -> bool {
        self.directory_in(account).is_some()
            && now.duration_since(self.read_at) < FRESH_FOR
            && !is_in_future(self.read_at, now)
    }

    /// Returns the `mapped` roles whose assignments need to be read. While the stored reading is
    /// fresh, those are only the new roles and the ones whose failed read is worth a retry. Returns
    /// at least one if the reading lacks the groups of a pattern, since those are read with them.
    pub(crate) fn due(
        &self,
        account: AccountId,
        mapped: &[Principal],
        groups: &[&IdentityPattern],
        now: Timestamp,
    ) -> Vec<Principal> {
        let fresh = self.directory_in(account).filter(|_| self.is_fresh(account, now));
        let is_due = |role: &&Principal| {
            let known = fresh.and_then(|directory| directory.roles.get(&role.key()));
            known.is_none_or(|reading| reading.live().is_err_and(Unread::is_retryable))
        };
        let mut due: Vec<_> = mapped.iter().filter(is_due).cloned().collect();
        if due.is_empty() && fresh.is_some_and(|it| !groups.iter().all(|own| own.has_groups_in(it)))
        {
            due.extend(mapped.first().cloned());
        }
        due
    }

    /// Stores a reading of the roles that were due.
    pub(crate) fn record(&mut self, mut read: Directory, at: Timestamp) {
        let account = read.instance.account;
        if self.is_fresh(account, at)
            && let Some(known) = &mut self.directory
        {
            known.roles.append(&mut read.roles);
            known.group_patterns.append(&mut read.group_patterns);
            // Known groups and users keep their stored values, so that the next day's comparison
            // sees everything that changed since the last comparison.
            read.groups.append(&mut known.groups);
            read.users.append(&mut known.users);
            known.groups = read.groups;
            known.users = read.users;
            return;
        }
        if let Some(earlier) = self.directory_in(account) {
            read.compare_with(earlier);
        }
        self.read_at = at;
        self.directory = Some(read);
    }

    /// Returns the reading to put in a snapshot. After a failure, or while some roles are unread,
    /// it is marked as a copy from earlier scans.
    pub(crate) fn reading(
        self,
        account: AccountId,
        mapped: &[Principal],
        failure: Option<Unread>,
    ) -> Reading<Directory> {
        let at = self.read_at;
        let directory = self.directory.filter(|directory| directory.instance.account == account);
        let is_read = |role: &Principal| {
            directory.as_ref().is_some_and(|directory| directory.roles.contains_key(&role.key()))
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
