//! What users and their programs read: reports, alert messages and the public JSON.

pub(crate) mod history;
pub(crate) mod json;
pub(crate) mod message;
pub(crate) mod migration;
mod ranking;
pub(crate) mod report;
mod revocation;
mod roster;
pub(crate) mod summary;
pub(crate) mod table;
mod who;

pub(crate) use json::write_json;
