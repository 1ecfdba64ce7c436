//! What the user asks `who`.

use super::Sought;
use crate::access::listing::Action;

#[derive(Debug, Clone, Default)]
pub(crate) struct Question {
    pub principal: Option<Sought>,
    pub admins_only: bool,
    pub can: Option<Action>,
}
