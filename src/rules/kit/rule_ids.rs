//! Names the rules whose findings other code treats specially.

pub(crate) const LOCKED_OUT: &str = "auditor-locked-out";
pub(crate) const TRANSIENT: &str = "transient-access";
