//! Reads the policy variables in a resource or a condition's value, such as
//! `${aws:PrincipalAccount}`.

use std::borrow::Cow;

use super::pattern::is_exact;

/// The beginnings of the keys that describe the role. A caller has no say in their values.
const OF_ROLE: [&str; 2] = ["aws:Resource", "iam:ResourceTag/"];

/// One variable, which is written `${key}` or `${key, 'default'}`.
#[derive(Clone, Copy)]
pub(in crate::access) struct Variable<'a> {
    pub key: &'a str,
    default: &'a str,
}

impl<'a> Variable<'a> {
    /// Returns the text that IAM uses if the request lacks the key.
    pub(super) fn default(self) -> Option<&'a str> {
        self.default.trim().strip_prefix('\'')?.strip_suffix('\'')
    }

    pub(in crate::access) fn is(self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

    /// Whether the value is the same for every caller. `${*}`, `${?}` and `${$}` stand for those
    /// characters.
    fn is_fixed(self) -> bool {
        let starts_with = |prefix: &str| {
            self.key.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        };
        matches!(self.key, "*" | "?" | "$")
            || (OF_ROLE.into_iter().any(starts_with) && is_exact(self.default))
    }
}

pub(in crate::access) fn has_variable(value: &str) -> bool {
    value.contains('$') && value.contains("${")
}

/// Replaces each variable for which `text_of` returns a text.
pub(in crate::access) fn replace<T: AsRef<str>>(
    value: &str,
    mut text_of: impl FnMut(Variable<'_>) -> Option<T>,
) -> Cow<'_, str> {
    if !has_variable(value) {
        return value.into();
    }
    let mut replaced = String::new();
    let mut rest = value;
    while let Some((before, opened)) = rest.split_once("${")
        && let Some((inside, after)) = opened.split_once('}')
    {
        let (key, default) = inside.split_once(',').unwrap_or((inside, ""));
        let written = &rest[before.len()..rest.len() - after.len()];
        let text = text_of(Variable { key: key.trim(), default });
        replaced.extend([before, text.as_ref().map_or(written, T::as_ref)]);
        rest = after;
    }
    (replaced + rest).into()
}

/// Returns a pattern that matches the value, whatever its variables hold.
pub(in crate::access) fn any_value(value: &str) -> Cow<'_, str> {
    replace(value, |_| Some("*"))
}

/// Returns a pattern that has wildcards where callers can differ. A variable that is the same for
/// every caller becomes a made-up name.
pub(in crate::access) fn callers_choice(value: &str) -> Cow<'_, str> {
    replace(value, |variable| Some(if variable.is_fixed() { "fixed" } else { "*" }))
}

/// Whether the value is the variable for this key, and nothing else.
fn is_variable(value: &str, key: &str) -> bool {
    value.matches("${").count() == 1
        && replace(value, |variable| variable.is(key).then_some("")).is_empty()
}

/// Whether the value's only variable repeats what the key holds at that place. It then matches
/// whatever the caller sends, as `*` does.
pub(in crate::access) fn only_repeats(key: &str, value: &str) -> bool {
    let is_account_of_arn = || {
        let account =
            value.splitn(5, ':').nth(4).and_then(|rest| rest.split_inclusive("}:").next());
        let account = account.and_then(|account| account.strip_suffix(':'));
        value.matches("${").count() == 1
            && account.is_some_and(|account| is_variable(account, "aws:PrincipalAccount"))
    };
    is_variable(value, key) || (key.eq_ignore_ascii_case("aws:PrincipalArn") && is_account_of_arn())
}
