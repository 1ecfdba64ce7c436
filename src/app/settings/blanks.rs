//! Refuses blank values anywhere in the config file, and says the same in its JSON Schema.
//!
//! Serde reads a blank value as a key that was left out, and a mute that lacks a key covers more.
//! So the whole document is checked once, before any setting is read.

use std::collections::BTreeMap;

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Value, json};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// These top-level keys take the word `null` for "not set", as configs of earlier releases do. They
/// only choose credentials, so they exempt nothing.
const NULLABLE: [&str; 3] = ["profile", "kubeconfig", "context"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Blank {
    /// The word `null`.
    Null,
    /// Nothing at all, `~`, or a string of spaces.
    Nothing,
    EmptyString,
    /// `[]` or `{}`.
    EmptyCollection,
}

impl Blank {
    fn of(event: &Event<'_>, next: Option<&Event<'_>>) -> Option<Self> {
        let has_tag = |name| event.tag().is_some_and(|tag| tag.is_yaml_core_schema_tag(name));
        let Some((text, style)) = event.scalar() else {
            let is_empty = matches!(next, Some(Event::SequenceEnd | Event::MappingEnd));
            return is_empty.then_some(Self::EmptyCollection);
        };
        let is_plain = style == ScalarStyle::Plain && !has_tag("str");
        match text {
            "null" | "Null" | "NULL" if is_plain => Some(Self::Null),
            "" | "~" if is_plain => Some(Self::Nothing),
            _ if has_tag("null") => Some(Self::Nothing),
            "" => Some(Self::EmptyString),
            _ => text.trim().is_empty().then_some(Self::Nothing),
        }
    }

    /// Whether the value means something under these keys. `-` stands for an item of a list.
    fn is_allowed_at(self, path: &[&str]) -> bool {
        match (self, path) {
            (Self::Null, [key]) => NULLABLE.contains(key),
            (_, [])
            | (Self::EmptyCollection, [_] | ["policies", .., "only"])
            // A tag may have an empty value in AWS.
            | (Self::EmptyString, [_, _, .., "tags", _]) => true,
            _ => false,
        }
    }
}

/// A list or map whose end has not been reached.
enum Open {
    List,
    /// The key whose value comes next, and its line. This is `None` if a key comes next.
    Map(Option<(String, usize)>),
}

/// Fails on the first blank value. The error names a line and a key, and never quotes a value.
pub(super) fn refuse(text: &str) -> Result<(), String> {
    let events = Parser::new_from_str(text).filter(|event| {
        event.as_ref().map_or(true, |(event, _)| {
            event.is_node() || matches!(event, Event::SequenceEnd | Event::MappingEnd)
        })
    });
    let events: Vec<_> = events.collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    let mut open = Vec::new();
    let mut anchors = BTreeMap::new();
    for (index, (event, span)) in events.iter().enumerate() {
        if !event.is_node() {
            open.pop();
            finish_value(&mut open);
            continue;
        }
        let blank = match event.alias_id() {
            Some(anchor) => anchors.get(&anchor).copied(),
            None => Blank::of(event, events.get(index + 1).map(|(next, _)| next)),
        };
        anchors.extend(event.anchor_id().zip(blank));
        let line = span.start.line();
        let is_key = matches!(open.last(), Some(Open::Map(None)));
        match blank {
            Some(_) if is_key => {
                return Err(format!("line {line}: a key is blank; name it, or remove it"));
            }
            Some(blank) if span.is_empty() => {
                check(blank, &open, last_bare_dash(text, line).unwrap_or(line))?;
            }
            Some(blank) => check(blank, &open, line)?,
            None => {}
        }
        match (event, open.last_mut()) {
            (Event::SequenceStart(..), _) => open.push(Open::List),
            (Event::MappingStart(..), _) => open.push(Open::Map(None)),
            (_, Some(Open::Map(key @ None))) => {
                *key = Some((event.scalar().map_or("", |(text, _)| text).to_owned(), line));
            }
            _ => finish_value(&mut open),
        }
    }
    Ok(())
}

/// The parser places a blank item of a list at whatever follows it, which may be lines later.
fn last_bare_dash(text: &str, up_to_line: usize) -> Option<usize> {
    let is_bare = |line: &str| {
        let code = line.split('#').next().and_then(|code| code.trim().strip_prefix('-'));
        code.is_some_and(|rest| matches!(rest.trim(), "" | "|" | ">" | "|-" | ">-"))
    };
    (1..=up_to_line).zip(text.lines()).filter(|(_, line)| is_bare(line)).last().map(|(at, _)| at)
}

fn finish_value(open: &mut [Open]) {
    if let Some(Open::Map(key)) = open.last_mut() {
        *key = None;
    }
}

fn check(blank: Blank, open: &[Open], line: usize) -> Result<(), String> {
    let path: Vec<_> = (open.iter())
        .map(|level| if let Open::Map(Some((key, _))) = level { key.as_str() } else { "-" })
        .collect();
    if blank.is_allowed_at(&path) {
        return Ok(());
    }
    let key = name_of_key(path.iter().rfind(|key| **key != "-").copied());
    let problem = match blank {
        Blank::EmptyCollection => "is empty; fill it in",
        Blank::Null | Blank::Nothing | Blank::EmptyString => "has no value; give it one",
    };
    Err(match open.last() {
        Some(Open::Map(Some((_, line)))) => {
            format!("line {line}: {key} {problem}, or remove the key")
        }
        _ => format!("line {line}: an item of {key} {problem}, or remove the item"),
    })
}

/// Names a key in an error, unless a slip has made a key of a webhook's URL.
pub(super) fn name_of_key(key: Option<&str>) -> String {
    match key.filter(|key| !key.is_empty() && !key.contains("//")) {
        Some(key) => format!("`{}`", key.escape_debug()),
        None => "a key".to_owned(),
    }
}

/// Makes the config's schema refuse what [`refuse`] does.
pub(super) fn refuse_in_schema(schema: &mut Schema) {
    RecursiveTransform(require_value).transform(schema);
    let mut allow = |pointer: &str, keyword| {
        schema.pointer_mut(pointer).and_then(Value::as_object_mut)?.shift_remove(keyword)
    };
    allow("/$defs/Policy/properties/only", "minItems");
    for parent in ["ClusterFilter", "Route"] {
        allow(&format!("/$defs/{parent}/properties/tags/additionalProperties"), "pattern");
    }
    schema.remove("minProperties");
    let settings = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (key, setting) in settings.into_iter().flatten() {
        let Some(setting) = setting.as_object_mut() else { continue };
        setting.retain(|keyword, _| !matches!(keyword.as_str(), "minItems" | "minProperties"));
        if NULLABLE.contains(&key.as_str()) {
            setting.insert("type".to_owned(), json!(["string", "null"]));
        }
    }
}

fn require_value(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if schema.get("default").is_some_and(Value::is_null) {
        schema.shift_remove("default");
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if let Some(types) = schema.get_mut("type")
        && types[1] == "null"
    {
        *types = types[0].take();
    }
    let is_word = schema.contains_key("enum") || schema.contains_key("const");
    let (keyword, value) = match schema.get("type").and_then(Value::as_str) {
        Some("string") if !is_word => ("pattern", json!(r"\S")),
        Some("array") => ("minItems", json!(1)),
        Some("object") if !schema.contains_key("required") => ("minProperties", json!(1)),
        _ => return,
    };
    schema.insert(keyword.to_owned(), value);
}
