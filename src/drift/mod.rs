//! How access differs from what was declared, accepted or planned.

pub(crate) mod changes;
pub(crate) mod declared;
pub(crate) mod plan;
