//! An alarm is CloudWatch's news that the auditor itself has stopped working, or works again.

use jiff::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Alarm {
    /// The ID is the same each time that one notification is delivered.
    pub id: String,
    pub name: String,
    /// The alarm's description, which says what is wrong and what to do.
    pub description: String,
    pub has_cleared: bool,
    pub at: Timestamp,
}
