//! Finds the likely cause when the text of a data key is not a YAML list. The parser's own words,
//! such as "did not find expected key", rarely name the cause.

use super::problem::Mistake;
use super::{DataKey, Span};
use crate::parse::yaml::{Node, Style, SyntaxError};

const FIELDS: [&str; 4] = ["rolearn:", "userarn:", "username:", "groups:"];

/// A likely cause of broken YAML, and its fix.
#[derive(Clone, Copy)]
pub(super) struct Diagnosis {
    /// Becomes the problem's tag, from which a finding ID is hashed.
    tag: &'static str,
    pub cause: &'static str,
    pub fix: &'static str,
    /// Whether the advice suits any YAML, such as a whole manifest, and not only a list of rows.
    pub fits_any_yaml: bool,
}

impl Diagnosis {
    const fn of_yaml(tag: &'static str, cause: &'static str, fix: &'static str) -> Self {
        Self { tag, cause, fix, fits_any_yaml: true }
    }

    const fn of_rows(tag: &'static str, cause: &'static str, fix: &'static str) -> Self {
        Self { tag, cause, fix, fits_any_yaml: false }
    }
}

const ODD_SPACE: Diagnosis = Diagnosis::of_yaml(
    "odd-space",
    "A non-breaking or invisible space, as pasted from a web page, is not a space to YAML.",
    "Retype the blanks as ordinary spaces.",
);
const TEMPLATE: Diagnosis = Diagnosis::of_rows(
    "template",
    "This looks like a template that was never rendered.",
    "Render the template, and apply its output.",
);
const OTHER_SYNTAX: Diagnosis = Diagnosis::of_rows(
    "syntax",
    "This line or the one before it may be wrongly indented, or lack a colon, quote or bracket.",
    "Line up the fields of each item, and quote values that hold punctuation.",
);

pub(super) fn syntax_error(key: DataKey, text: &str, error: &SyntaxError) -> Mistake {
    let (line, earlier) = lines_until(text, error.span);
    let Diagnosis { tag, cause, fix, .. } = cause_on_line(line, &earlier).unwrap_or(OTHER_SYNTAX);
    let message = format!("{key} is not valid YAML ({}). {cause}", error.problem);
    Mistake::new(error.span, tag, message, fix).losing_rows()
}

/// Returns the line of `span`, and all the lines before it.
pub(super) fn lines_until(text: &str, span: Span) -> (&str, Vec<&str>) {
    let mut earlier: Vec<&str> = text.split('\n').take(span.line).collect();
    (earlier.pop().unwrap_or_default(), earlier)
}

pub(super) fn cause_on_line(line: &str, earlier: &[&str]) -> Option<Diagnosis> {
    let content = line.trim_start();
    let value = content.split_once(": ").map_or(content, |(_, value)| value);
    let value = value.trim_start_matches(['-', ' ']);
    let previous = earlier.iter().rfind(|line| !line.trim().is_empty()).unwrap_or(&"");
    let indent = |line: &str| line.len() - line.trim_start().len();
    let first_dash = earlier.iter().find(|line| line.trim_start().starts_with("- "));
    let is_field = FIELDS.iter().any(|field| content.starts_with(field));
    let has_fields = FIELDS.iter().filter(|field| line.contains(*field)).count() > 1;
    Some(if line.chars().take_while(|c| c.is_whitespace() || *c == '-').any(|c| c == '\t') {
        Diagnosis::of_yaml("tab", "The line is indented with a tab.", "Indent with spaces.")
    } else if has_odd_space(line) || has_odd_space(previous) {
        ODD_SPACE
    } else if line.contains("\\n") {
        Diagnosis::of_rows(
            "escaped-line-breaks",
            "It holds the two characters `\\n` where line breaks were meant.",
            "Write real line breaks, in a `|` block.",
        )
    } else if is_template(content) {
        TEMPLATE
    } else if value.starts_with("{{") || (line.contains("{{") && line.contains('[')) {
        Diagnosis::of_yaml(
            "unquoted-braces",
            "Without quotes, `{{` opens a map.",
            "Quote the value, as in `\"{{SessionName}}\"`.",
        )
    } else if DataKey::ALL.iter().any(|key| content.starts_with(key.as_str())) {
        Diagnosis::of_rows(
            "nested-data-key",
            "Another data key is indented so far that it became part of this one.",
            "Indent it less, so that it is a key of `data`.",
        )
    } else if has_fields && !line.contains('{') {
        Diagnosis::of_rows(
            "folded",
            "Several fields are on one line, as a `>` block or a missing `|` leaves them.",
            "Put each field on a line of its own, in a `|` block.",
        )
    } else if is_field && first_dash.is_some_and(|dash| indent(dash) == indent(line)) {
        Diagnosis::of_rows(
            "field-level-with-dash",
            "A field is level with the dash of its item.",
            "Indent the field to line up with the text after the dash, or start an item with `- `.",
        )
    } else if content.starts_with("- ") && first_dash.is_none() && !previous.is_empty() {
        Diagnosis::of_rows(
            "missing-dash",
            "The text before this item is not an item.",
            "Start every item with `- `, the first one too.",
        )
    } else if value.starts_with(['*', '@', '`', '%', '&', '!']) {
        Diagnosis::of_yaml(
            "unquoted-symbol",
            "The value starts with a symbol that YAML reserves.",
            "Quote the value.",
        )
    } else {
        return None;
    })
}

fn has_odd_space(text: &str) -> bool {
    text.contains(|c: char| {
        (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{200b}' | '\u{feff}')
    })
}

fn is_template(content: &str) -> bool {
    ["$", "%{", "{{-", "{{ ", "{%"].iter().any(|opening| content.starts_with(opening))
}

pub(super) fn not_a_list(key: DataKey, root: &Node) -> Mistake {
    let text = root.as_str().unwrap_or_default();
    let style = root.scalar().map(|scalar| scalar.style);
    let Diagnosis { tag, cause, fix, .. } = if style == Some(Style::Block) {
        Diagnosis::of_rows(
            "stray-block-marker",
            "A stray `|` or `>` at the start turns the rest into one string.",
            "Remove that character.",
        )
    } else if style != Some(Style::Plain) && text.trim_start().starts_with(['-', '[']) {
        Diagnosis::of_rows(
            "quoted-list",
            "The list is inside quotes, as if encoded twice.",
            "Remove the quotes.",
        )
    } else if has_odd_space(text) {
        ODD_SPACE
    } else if is_template(text) {
        TEMPLATE
    } else if root.get(key.as_str()).is_some() {
        Diagnosis::of_rows(
            "nested-data-key",
            "The text repeats the name of its key.",
            "Remove that line.",
        )
    } else {
        Diagnosis::of_rows(
            "missing-dash",
            "A dash, the space after it, or the brackets of a JSON list are missing.",
            "Start every item with `- `, or put JSON items inside `[` and `]`.",
        )
    };
    let message = format!("{key} holds {}, not a list. {cause}", root.kind());
    // A stray `|` above unindented rows also gives an empty string, but then the rows are lost.
    let is_empty_string = root.as_str() == Some("") && style != Some(Style::Block);
    if root.map().is_some_and(<[_]>::is_empty) || is_empty_string {
        let message = format!("{key} holds {}, not a list, though an empty one.", root.kind());
        return Mistake::new(root.span(), "not-a-list", message, "Write `[]`, or remove the key.");
    }
    Mistake::new(root.span(), tag, message, fix).losing_rows()
}

/// Explains why the text from `span` on is not part of the first document.
pub(super) fn ignored_text(text: &str, span: Span) -> Mistake {
    let before = || text.split('\n').take(span.line);
    let content = before().skip_while(|line| line.trim().is_empty() || line.starts_with('#'));
    let (tag, cause, fix) = if content
        .skip(1)
        .any(|line| line.starts_with("---") || line.starts_with("..."))
    {
        ("second-document", "Only the first YAML document is read", "Remove the `---` or `...`.")
    } else if before().any(|line| line.trim_start().starts_with('[')) {
        (
            "text-after-list",
            "The list ends at its closing bracket",
            "Remove the `[]`, or put all the items in one list.",
        )
    } else {
        (
            "text-after-list",
            "The list ends where a line is indented less than its first item",
            "Indent all the items equally.",
        )
    };
    let message = format!("{cause}, so the text from here on is ignored.");
    Mistake::new(span, tag, message, fix).losing_rows()
}
