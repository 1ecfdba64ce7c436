//! Writes the answers of the `history` command as text or JSON.

mod cluster;
mod fleet;

pub(crate) use cluster::History;
pub(crate) use fleet::FleetHistory;
