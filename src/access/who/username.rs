//! Matches a username in Kubernetes to the mappings that give it, and to the person who has it.

use std::collections::BTreeMap;

use super::PrincipalQuery;
use super::principal_query::Usernames;
use crate::access::graph::{Assumer, AssumerKind};
use crate::access::listing::AccessRow;
use crate::access::template::{Template, for_person};
use crate::access::{Purpose, fill_in};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    Certain,
    /// The username is only a session name, which any caller of the role could choose.
    Possible,
}

/// Finds the rows that give the query's text as a username, by their position.
pub(super) fn holders(query: &PrincipalQuery, rows: &[AccessRow]) -> BTreeMap<usize, Holder> {
    if query.usernames == Usernames::Ignored {
        return BTreeMap::new();
    }
    let matching: Vec<_> = rows.iter().enumerate().filter(|(_, row)| gives(query, row)).collect();
    let has_person = matching.iter().any(|(_, row)| person(query, row).is_some());
    let holder = |row: &AccessRow| {
        let role = row.identity.iam()?;
        let template = Template::new(&row.grant.username, role);
        // Identity Center names each session after its person, so it tells its roles apart.
        let has_other_people = !template.is_fixed()
            && role.permission_set().is_some()
            && row.assumers().all(|it| it.kind != AssumerKind::Unknown);
        let may_be_chosen = query.is_username() || query.usernames == Usernames::IncludingChosen;
        if person(query, row).is_some() {
            Some(Holder::Certain)
        } else if has_other_people && has_person {
            None
        } else if template.has_fixed_text() || (query.is_username() && !has_person) {
            Some(Holder::Certain)
        } else {
            (may_be_chosen && !has_other_people).then_some(Holder::Possible)
        }
    };
    matching.into_iter().filter_map(|(position, row)| Some((position, holder(row)?))).collect()
}

/// Whether some session of the row's principal has the query's text as its username.
fn gives(query: &PrincipalQuery, row: &AccessRow) -> bool {
    let Some(role) = row.identity.iam().filter(|_| row.visit.is_none()) else { return false };
    // The usernames of all nodes have one form, but Fargate names its nodes in its own way.
    let is_other_kind_of_node = row.purpose == Purpose::Node
        && query.text.strip_prefix("system:node:").is_some_and(|node| {
            !node.contains("{{") && node.starts_with("fargate-") != row.grant.is_for_fargate()
        });
    !is_other_kind_of_node
        && (row.grant.username == query.text
            || Template::new(&row.grant.username, role).matches(&query.text))
}

/// Returns the name of the session that the query gives, in a session's ARN or in a username.
pub(super) fn session<'q>(query: &'q PrincipalQuery, row: &AccessRow) -> Option<&'q str> {
    let in_arn = || {
        query.arn.as_ref().filter(|role| row.is_of(role))?;
        query.session_name()
    };
    let in_username = || {
        let template = fill_in(&row.grant.username, row.identity.iam()?);
        let (before, rest) = template.split_once("{{SessionName")?;
        let (_, after) = rest.split_once("}}")?;
        let session = query.text.strip_prefix(before)?.strip_suffix(after)?;
        (query.usernames != Usernames::Ignored && !query.names_identity(&row.identity))
            .then_some(session)
    };
    in_arn().or_else(in_username).filter(|session| !session.contains("{{"))
}

/// Finds the person whose session of this Identity Center role the query gives.
pub(super) fn person<'r>(query: &PrincipalQuery, row: &'r AccessRow) -> Option<&'r Assumer> {
    let session = session(query, row)?;
    row.assumers().find(|it| has_session(it, session) && row.is_of(it.role()))
}

/// Whether the assumer is the person after whom Identity Center names this session.
pub(super) fn has_session(assumer: &Assumer, session: &str) -> bool {
    assumer.kind == AssumerKind::Person
        && ["{{SessionNameRaw}}", "{{SessionName}}"]
            .iter()
            .any(|variable| for_person(variable, &assumer.name).eq_ignore_ascii_case(session))
}

/// Returns the row as one person has it, if the query gives that person's session.
pub(super) fn for_session(query: &PrincipalQuery, row: &AccessRow) -> AccessRow {
    let Some(person) = person(query, row) else { return row.clone() };
    let own = row.assumable_by.iter().filter(|(it, _)| it.name == person.name);
    let mut narrowed = row.as_used_by(person).clone();
    narrowed.assumable_by = own.cloned().collect();
    narrowed
}

/// Whether Kubernetes or EKS gives this username without any mapping.
pub(super) fn is_of_kubernetes(username: &str) -> bool {
    (username.starts_with("system:") || username.starts_with("eks:"))
        && !username.starts_with("system:node:")
}
