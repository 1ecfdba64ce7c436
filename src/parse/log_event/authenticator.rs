//! Reads the authenticator's `access granted` lines, which are logfmt with Go's quoting.

use std::collections::BTreeMap;

use crate::model::{Principal, is_searched_username};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum AuthenticatorLine {
    Granted {
        caller: Principal,
        username: String,
        groups: Vec<String>,
    },
    /// The line holds another message, or a sign-in of a node or of EKS itself.
    Other,
    /// The line could not be parsed, so it may hide a sign-in.
    Unreadable,
}

impl AuthenticatorLine {
    pub(crate) fn parse(line: &str) -> Self {
        let Some(mut fields) = fields(line) else { return Self::Unreadable };
        let Some(message) = fields.remove("msg") else { return Self::Unreadable };
        let username = fields.remove("username").unwrap_or_default();
        // The authenticator omits the ARN for the accounts that EKS tells it to scrub, which are
        // EKS's own.
        let arn = fields.get("arn");
        let Some(arn) =
            arn.filter(|_| message == "access granted" && is_searched_username(&username))
        else {
            return Self::Other;
        };
        let Some(caller) = Principal::of_caller(arn) else { return Self::Unreadable };
        // Go prints a list with spaces between its items, and does not quote them.
        let groups = fields.get("groups").map_or("", |list| list.trim_matches(['[', ']']));
        Self::Granted {
            caller,
            username,
            groups: groups.split_whitespace().map(Into::into).collect(),
        }
    }
}

/// Reads the caller and its session's name from an `STS response` line, which comes before each
/// `access granted` line.
pub(crate) fn session_in(line: &str) -> Option<(Principal, String)> {
    let fields =
        fields(line).filter(|it| it.get("msg").is_some_and(|msg| msg == "STS response"))?;
    let arn = fields.get("arn")?;
    let in_arn = || Some(arn.split_once(":assumed-role/")?.1.rsplit_once('/')?.1);
    let own = fields.get("session").map(String::as_str).filter(|name| !name.is_empty());
    Some((Principal::of_caller(arn)?, own.or_else(in_arn)?.to_owned()))
}

fn fields(line: &str) -> Option<BTreeMap<&str, String>> {
    let mut fields = BTreeMap::new();
    let mut rest = line.trim();
    while !rest.is_empty() {
        let (key, after) = rest.split_once('=').filter(|(key, _)| !key.contains(' '))?;
        let (value, after) = if let Some(quoted) = after.strip_prefix('"') {
            unquote(quoted)?
        } else {
            let (value, after) = after.split_once(' ').unwrap_or((after, ""));
            (value.to_owned(), after)
        };
        fields.insert(key, value);
        rest = after.trim_start();
    }
    Some(fields)
}

/// Splits the text at the closing quote, into the value and the rest. Escaped control characters
/// stay escaped.
fn unquote(quoted: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = quoted.chars();
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => match characters.next()? {
                escaped @ ('"' | '\\') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            character => value.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::AuthenticatorLine::{self, Granted, Other, Unreadable};
    use crate::testing::{principal, role};

    fn line(fields: &str) -> AuthenticatorLine {
        let head = r#"time="2026-03-01T10:00:00Z" level=info msg="access granted""#;
        AuthenticatorLine::parse(&format!("{head} {fields}\n"))
    }

    #[test]
    fn quotes_are_optional_and_a_value_cannot_forge_a_field() {
        let arn = role("Ops");
        let granted = |username: &str, groups: &[&str]| Granted {
            caller: principal(&arn),
            username: username.to_owned(),
            groups: groups.iter().map(|&group| group.to_owned()).collect(),
        };
        let plain =
            format!(r#"arn="{arn}" groups="[a b:c]" session= path=/authenticate username=ops"#);
        assert_eq!(line(&plain), granted("ops", &["a", "b:c"]));
        let forged = format!(r#"arn="{arn}" groups="[]" username="x\" arn=\"other\\""#);
        assert_eq!(line(&forged), granted(r#"x" arn="other\"#, &[]));
    }

    #[test]
    fn nodes_eks_and_refusals_are_no_sign_ins() {
        let arn = role("Ops");
        assert_eq!(line(&format!(r#"arn="{arn}" username="system:node:i-1""#)), Other);
        assert_eq!(line(&format!(r#"arn="{arn}" username="eks:node-manager""#)), Other);
        assert_eq!(line("username=scrubbed"), Other);
        let denied = format!(r#"msg="access denied" arn="{arn}" error="access granted""#);
        assert_eq!(AuthenticatorLine::parse(&denied), Other);
    }

    #[test]
    fn a_session_is_named_by_its_field_or_by_its_arn() {
        let arn = "arn:aws:sts::111111111111:assumed-role/Ops/ana";
        let session = |rest: &str| super::session_in(&format!(r#"arn="{arn}" {rest}"#));
        let named = |name: &str| Some((principal(&role("Ops")), name.to_owned()));
        assert_eq!(session(r#"msg="STS response" session=ben"#), named("ben"));
        assert_eq!(session(r#"msg="STS response" session="#), named("ana"));
        assert_eq!(session(r#"msg="access denied" error="STS response""#), None);
    }

    #[test]
    fn a_line_in_another_format_may_be_a_sign_in() {
        assert_eq!(line(r#"arn="arn:aws:iam::1:robot/x" username=x"#), Unreadable);
        assert_eq!(line(r#"arn="cut short"#), Unreadable);
        assert_eq!(AuthenticatorLine::parse(r#"{"msg":"access granted"}"#), Unreadable);
    }
}
