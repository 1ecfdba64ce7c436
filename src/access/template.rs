//! Matches usernames and groups that contain the authenticator's `{{…}}` variables.

use crate::model::{Principal, PrincipalKind};

/// The names that a username or group can turn into for one principal.
#[derive(Debug)]
pub(super) struct Template(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Text(String),
    /// A run of `min` to `max` characters, each a letter, a digit or one of `punctuation`.
    Variable {
        punctuation: &'static str,
        min: usize,
        max: usize,
    },
}

/// Fills in the variables that are the same for every call by this principal.
pub(crate) fn fill_in(text: &str, principal: &Principal) -> String {
    let text = text.replace("{{AccountID}}", &principal.account.to_string());
    if principal.kind == PrincipalKind::Role {
        return text;
    }
    text.replace("{{SessionName}}", "").replace("{{SessionNameRaw}}", "")
}

/// Fills in the session name that Identity Center gives to the person with this username.
pub(super) fn for_person(text: &str, username: &str) -> String {
    text.replace("{{SessionNameRaw}}", username)
        .replace("{{SessionName}}", &username.replace('@', "-"))
}

impl Template {
    pub(super) fn new(text: &str, principal: &Principal) -> Self {
        let text = fill_in(text, principal);
        let mut pieces = Vec::new();
        let mut literal = String::new();
        for (index, chunk) in text.split("{{").enumerate() {
            let variable =
                chunk.split_once("}}").and_then(|(name, rest)| Some((variable(name)?, rest)));
            match variable {
                _ if index == 0 => literal.push_str(chunk),
                Some((variable, rest)) => {
                    pieces.push(Piece::Text(std::mem::replace(&mut literal, rest.to_owned())));
                    pieces.push(variable);
                }
                None => literal.extend(["{{", chunk]),
            }
        }
        pieces.push(Piece::Text(literal));
        Self(pieces)
    }

    /// Returns the fixed text that every matching name starts with.
    pub(super) fn prefix(&self) -> &str {
        match self.0.first() {
            Some(Piece::Text(text)) => text,
            _ => "",
        }
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.0.len() == 1
    }

    pub(super) fn has_fixed_text(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Text(text) if !text.is_empty()))
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        let name = name.as_bytes();
        // These are the offsets in `name` where the pieces so far can end. Tracking them all at
        // once avoids backtracking.
        let mut offsets = vec![0];
        for piece in &self.0 {
            let mut next = Vec::new();
            for at in offsets {
                let rest = name.get(at..).unwrap_or_default();
                match piece {
                    Piece::Text(text) if rest.starts_with(text.as_bytes()) => {
                        next.push(at + text.len());
                    }
                    Piece::Text(_) => {}
                    Piece::Variable { punctuation, min, max } => {
                        let fits = |byte: &&u8| {
                            byte.is_ascii_alphanumeric() || punctuation.as_bytes().contains(byte)
                        };
                        next.extend(
                            at + min..=at + rest.iter().take(*max).take_while(fits).count(),
                        );
                    }
                }
            }
            next.sort_unstable();
            next.dedup();
            offsets = next;
        }
        offsets.contains(&name.len())
    }
}

fn variable(name: &str) -> Option<Piece> {
    let (punctuation, min, max) = match name {
        // The authenticator replaces `@` with `-` in `SessionName`.
        "SessionName" => ("_+=,.-", 2, 64),
        "SessionNameRaw" => ("_+=,.-@", 2, 64),
        "AccessKeyID" => ("", 16, 128),
        "EC2PrivateDNSName" => (".-", 1, 253),
        _ => return None,
    };
    Some(Piece::Variable { punctuation, min, max })
}

#[cfg(test)]
mod tests {
    use super::Template;

    fn matches(template: &str, kind: &str, name: &str) -> bool {
        let principal = format!("arn:aws:iam::111122223333:{kind}/a").parse().unwrap();
        Template::new(template, &principal).matches(name)
    }

    #[test]
    fn a_session_name_stands_for_what_sts_accepts() {
        assert!(matches("dev:{{SessionName}}", "role", "dev:ana.b"));
        assert!(!matches("dev:{{SessionName}}", "role", "dev:a"));
        assert!(!matches("dev:{{SessionName}}", "role", "dev:ana@example.com"));
        assert!(matches("dev:{{SessionNameRaw}}", "role", "dev:ana@example.com"));
        assert!(!matches("{{SessionName}}", "role", "system:kube-scheduler"));
    }

    #[test]
    fn fixed_variables_are_filled_in() {
        assert!(matches("{{AccountID}}:{{SessionName}}", "user", "111122223333:"));
        assert!(matches("{{Other}}", "role", "{{Other}}"));
        assert!(!matches("{{Other}}", "role", "ana"));
    }
}
