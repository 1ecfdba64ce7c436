//! Finds the name in text that was pasted from a ticket.

use crate::access::listing::Action;

const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];

pub(super) struct Pasted {
    pub name: String,
    /// Whether the text is an error from Kubernetes, which names a username.
    pub is_username: bool,
    /// The request that such an error refuses.
    pub refused: Option<Action>,
}

impl Pasted {
    /// Reads a name with or without its quotes, a Forbidden error, an access denied error from AWS,
    /// or the output of `aws sts get-caller-identity`.
    pub(super) fn read(text: &str) -> Self {
        // Logs escape the quotes of a message, and chat programs curl them.
        let plain = text.replace("\\\"", "\"").replace(['“', '”'], "\"");
        if let Some(name) = quoted_after(&plain, "User ") {
            return Self { name: name.to_owned(), is_username: true, refused: refused(&plain) };
        }
        let denied = plain.split_once("User: ").and_then(|(_, rest)| rest.split(' ').next());
        let arn = quoted_after(&plain, "\"Arn\": ").or(denied).filter(|it| it.starts_with("arn:"));
        let name = arn.unwrap_or(plain.trim());
        let unquoted = name.strip_prefix(QUOTES).and_then(|rest| rest.strip_suffix(QUOTES));
        Self { name: unquoted.unwrap_or(name).trim().to_owned(), is_username: false, refused: None }
    }
}

fn quoted_after<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("{words}\""))?;
    Some(rest.split_once('"')?.0)
}

/// Reads `cannot VERB resource "NAME" in API group "GROUP"`, and the place that follows.
fn refused(error: &str) -> Option<Action> {
    let (_, request) = error.split_once("\" cannot ")?;
    let (verb, _) = request.split_once(' ')?;
    let resource = quoted_after(request, " resource ")?;
    let group = quoted_after(request, " API group ")?;
    let namespace = quoted_after(request, " in the namespace ");
    let written = format!("{resource}.{group}");
    let action = Action::new(verb, written.trim_end_matches('.'), namespace).ok()?;
    Some(if request.contains(" at the cluster scope") { action.at_cluster_scope() } else { action })
}
