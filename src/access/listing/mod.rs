//! Lists a cluster's principals and what each can do, for `who`, the policies and the report.

mod access_row;
mod can;
mod cis;
mod principals;
mod resources;
mod sessions;

pub(crate) use access_row::AccessRow;
pub(super) use access_row::rows;
pub(crate) use can::Action;
pub(crate) use principals::{ClusterPrincipals, Level, LevelEvidence};
