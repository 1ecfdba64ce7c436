//! Plans that a user carries out, and their code: the move to `API` mode and the auditor's grant.

pub(crate) mod code;
pub(crate) mod migrate;
pub(crate) mod onboard;
pub(crate) mod revoke;
