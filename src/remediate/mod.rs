//! Makes the plans that a user carries out, and writes their code. A plan migrates a cluster to
//! `API` mode, gives the auditor access, revokes someone's access, or prevents changes.

pub(crate) mod code;
pub(crate) mod guardrails;
pub(crate) mod migrate;
pub(crate) mod onboard;
pub(crate) mod revoke;
pub(crate) mod unblock;
