//! Holds what the user asks `who`.

use super::PrincipalQuery;
use crate::access::listing::{Action, Level};

#[derive(Debug, Clone, Default)]
pub(crate) struct Question {
    pub principal: Option<PrincipalQuery>,
    pub admins_only: bool,
    pub can: Option<Action>,
}

impl Question {
    /// Returns the access that is asked about.
    pub(crate) fn level(&self) -> Level {
        match &self.can {
            _ if self.admins_only => Level::Admin,
            Some(action) => Level::Can(action.clone()),
            None => Level::Any,
        }
    }
}
