//! Asks `who` about one principal.

use crate::access::listing::Action;
use crate::access::who::{Answer, PrincipalQuery, Question, answer};
use crate::model::{Selection, Snapshot};
use crate::remediate::unblock::add_fixes;

/// Asks as the command does, with the fixes. `request` is `VERB RESOURCE [NAMESPACE]`, or empty.
pub(crate) fn ticket(fleet: &Snapshot, principal: &str, request: &str) -> Answer {
    let query = PrincipalQuery::parse(principal).unwrap();
    let can = match request.split(' ').collect::<Vec<_>>()[..] {
        [verb, resource, ref rest @ ..] => {
            Some(Action::new(verb, resource, rest.first().copied()).unwrap())
        }
        _ => query.refused.clone(),
    };
    let question = Question { principal: Some(query), admins_only: false, can };
    let mut answer = answer(&question, &Selection::default().select(fleet).unwrap(), fleet);
    add_fixes(&mut answer.diagnoses, &question.level(), fleet);
    answer
}
