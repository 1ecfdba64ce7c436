//! Follows the tokens of a paginated listing.

use std::collections::HashSet;

use super::error::{CallError, required};

/// No listing within the service quotas comes near this many pages.
const MAX_PAGES: usize = 5_000;

/// The items of one page, and the token for the next page.
pub(crate) type Page<T> = (Vec<T>, Option<String>);

/// Keeps the position in a paginated listing.
#[derive(Default)]
pub(crate) struct Pager {
    token: Option<String>,
    seen: HashSet<String>,
}

impl Pager {
    pub(crate) fn token(&self) -> Option<String> {
        self.token.clone()
    }

    /// Returns whether there is another page. Fails if the listing repeats a token or has too many
    /// pages, because such a listing might never end.
    pub(crate) fn advance(&mut self, next: Option<String>) -> Result<bool, CallError> {
        self.token = next.filter(|token| !token.is_empty());
        let Some(token) = self.token() else { return Ok(false) };
        let is_new = self.seen.insert(token) && self.seen.len() < MAX_PAGES;
        required(is_new.then_some(true))
    }
}
