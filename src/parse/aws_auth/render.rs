//! Writes rows and manifests that read back exactly, whatever their strings hold.

use std::collections::BTreeMap;

use super::{DataKey, Row};
use crate::parse::yaml::is_plain_string;

const MANIFEST_HEAD: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: aws-auth\n  namespace: kube-system\n";

/// Writes the text of a data key. For `mapAccounts`, a row's `arn` holds the account ID.
pub(crate) fn render_rows<'a>(key: DataKey, rows: impl IntoIterator<Item = &'a Row>) -> String {
    let mut lines = Vec::new();
    for row in rows {
        if key == DataKey::Accounts {
            lines.push(format!("- {}\n", quoted(&row.arn)));
            continue;
        }
        lines.push(format!("- {}: {}\n", key.arn_field(), scalar(&row.arn)));
        if !row.username.is_empty() {
            lines.push(format!("  username: {}\n", scalar(&row.username)));
        }
        if !row.groups.is_empty() {
            lines.push("  groups:\n".to_owned());
        }
        lines.extend(row.groups.iter().map(|group| format!("    - {}\n", scalar(group))));
    }
    if lines.is_empty() { "[]\n".to_owned() } else { lines.concat() }
}

/// Writes the kube-system/aws-auth ConfigMap with exactly this data.
pub(crate) fn render_manifest(data: &BTreeMap<String, String>) -> String {
    render_patch(data, &[])
}

/// Writes a merge patch for aws-auth that sets `data` and deletes the `removed` keys.
pub(crate) fn render_patch(data: &BTreeMap<String, String>, removed: &[String]) -> String {
    let mut parts = vec![MANIFEST_HEAD.to_owned()];
    parts.push(
        if data.is_empty() && removed.is_empty() { "data: {}\n" } else { "data:\n" }.to_owned(),
    );
    for (key, text) in data {
        let value = literal_block(text).unwrap_or_else(|| quoted(text) + "\n");
        parts.push(format!("  {}: {value}", scalar(key)));
    }
    parts.extend(removed.iter().map(|key| format!("  {}: null\n", scalar(key))));
    parts.concat()
}

fn literal_block(text: &str) -> Option<String> {
    if text.trim().is_empty() || !text.chars().all(|c| c == '\n' || is_visible(c)) {
        return None;
    }
    let indent = if text.starts_with([' ', '\n']) { "2" } else { "" };
    let chomping = match text.strip_suffix('\n') {
        None => "-",
        Some(rest) if rest.ends_with('\n') => "+",
        Some(_) => "",
    };
    let mut block = format!("|{indent}{chomping}\n");
    for line in text.lines() {
        block.extend([if line.is_empty() { "" } else { "    " }, line, "\n"]);
    }
    Some(block)
}

fn scalar(text: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.:/@+={}".contains(c);
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(is_safe)
        && !text.ends_with(':')
        && is_plain_string(text);
    if is_plain { text.to_owned() } else { quoted(text) }
}

/// Writes a double-quoted YAML string that reads back exactly.
pub(crate) fn quoted(text: &str) -> String {
    let escape = |character| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' | '\r' | '\t' => character.escape_default().to_string(),
        _ if is_visible(character) => character.to_string(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(character)),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// Returns false for control, formatting and direction characters, and for every blank but the
/// space.
fn is_visible(character: char) -> bool {
    matches!(character, ' '..='~') || character.escape_debug().len() == 1
}
