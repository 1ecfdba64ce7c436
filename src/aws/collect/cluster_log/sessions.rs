//! Finds the names of one caller's sessions. The authenticator logs them on other lines than the
//! sign-ins, and for every node too, so they are looked up only when an alert needs them.

use itertools::Itertools;
use jiff::Timestamp;

use super::{ACTION, ClusterLog, WINDOW_PAGES};
use crate::aws::call::{ActionError, Pager, required};
use crate::model::text_safety::clip;
use crate::model::{Principal, PrincipalKind};
use crate::parse::log_event::session_in;

pub(super) const STREAM_PREFIX: &str = "authenticator-";
const MAX_SESSIONS: usize = 5;
/// STS limits a session's name to 64 characters.
const MAX_NAME_BYTES: usize = 128;

impl ClusterLog<'_> {
    /// Returns the latest sessions of a role since `from`. Only roles have sessions.
    pub(super) async fn sessions(
        &self,
        role: &Principal,
        from: Timestamp,
    ) -> Result<Vec<String>, ActionError> {
        if role.kind != PrincipalKind::Role {
            return Ok(Vec::new());
        }
        // A role's name has no quote or backslash that could break the pattern.
        let pattern = format!(r#""STS response" "/{}""#, role.name);
        let request = self.request(STREAM_PREFIX, from).filter_pattern(pattern);
        let mut pager = Pager::default();
        let mut names = Vec::new();
        for _ in 0..WINDOW_PAGES {
            let send = || request.clone().set_next_token(pager.token()).send();
            let read = self
                .caller
                .call(ACTION, send, |page| Ok((required(page.events)?, page.next_token)));
            let (events, next) = read.await?;
            let sessions = events.iter().filter_map(|event| session_in(event.message()?));
            let own = sessions.filter(|(caller, _)| caller.key() == role.key());
            names.extend(own.map(|(_, name)| clip(&name, MAX_NAME_BYTES)));
            if !pager.advance(next).map_err(|error| ActionError { action: ACTION, error })? {
                break;
            }
        }
        Ok(names.into_iter().rev().unique().take(MAX_SESSIONS).collect())
    }
}
