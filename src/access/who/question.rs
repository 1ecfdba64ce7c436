//! Holds what the user asks `who`.

use super::PrincipalQuery;
use crate::access::listing::Action;

#[derive(Debug, Clone, Default)]
pub(crate) struct Question {
    pub principal: Option<PrincipalQuery>,
    pub admins_only: bool,
    pub can: Option<Action>,
}
