//! Makes the plans that a user carries out, and writes their code. A plan migrates a cluster to
//! `API` mode, gives the auditor access, or revokes someone's access.

pub(crate) mod code;
pub(crate) mod migrate;
pub(crate) mod onboard;
pub(crate) mod revoke;
