//! Writes HCL in the layout of `terraform fmt`.

use itertools::Itertools;

use crate::model::{PolicyScope, stable_id};

const NAME_LENGTH: usize = 48;

/// Quotes text as a string literal. `$` and `%` are escaped, so that they start no template.
pub(crate) fn string(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        ' '..='~' if !matches!(character, '$' | '%') => character.to_string(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(character)),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

pub(crate) fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", items.into_iter().map(|item| string(item.as_ref())).join(", "))
}

/// Makes an identifier from `label`, which keeps it readable, and a hash of `identity`, which keeps
/// it unique.
pub(crate) fn identifier(label: &str, identity: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    let label: String = label.chars().take(NAME_LENGTH).map(plain).collect();
    let lead = if label.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    format!("{lead}{label}_{:.8}", stable_id(&[identity]))
}

/// Writes `head { … }`, with the one-line attributes and then the nested blocks.
pub(crate) fn block(head: &str, attributes: &[(&str, String)], nested: &[String]) -> String {
    let width = attributes.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let mut lines = attributes.iter().map(|(name, value)| format!("{name:<width$} = {value}\n"));
    let lines = Some(lines.join("")).filter(|lines| !lines.is_empty());
    let body = lines.into_iter().chain(nested.iter().cloned()).join("\n");
    format!("{head} {{\n{}}}\n", textwrap::indent(&body, "  "))
}

pub(crate) fn import(address: String, id: &str) -> String {
    block("import", &[("to", address), ("id", string(id))], &[])
}

pub(crate) fn scope_attributes(scope: &PolicyScope) -> Vec<(&'static str, String)> {
    match scope {
        PolicyScope::Cluster => vec![("type", string("cluster"))],
        PolicyScope::Namespaces(names) => {
            vec![("type", string("namespace")), ("namespaces", list(names))]
        }
    }
}

/// A scan does not read an access entry's tags. Without this block, Terraform would remove them
/// from an entry that it imports.
pub(crate) fn keep_tags() -> String {
    block("lifecycle", &[("ignore_changes", "[tags]".to_owned())], &[])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_starts_no_template() {
        assert_eq!(string("${a}%{b}\"\n"), r#""\u0024{a}\u0025{b}\"\u000a""#);
    }

    #[test]
    fn equal_names_in_two_accounts_get_different_identifiers() {
        assert_ne!(identifier("Ops", "111122223333"), identifier("Ops", "444455556666"));
        assert!(identifier("1-blue", "a").starts_with("_1_blue_"));
    }
}
