//! Names the rules whose findings other code treats specially.

pub(crate) const LOCKED_OUT: &str = "auditor-locked-out";
pub(crate) const TRANSIENT: &str = "transient-access";
pub(crate) const NO_ADMIN: &str = "no-admin-left";
pub(crate) const REVERT_PENDING: &str = "revert-pending";
pub(crate) const UNUSED: &str = "access-unused";
pub(crate) const DELETED: &str = "aws-auth-deleted";
