//! Shows a position in aws-auth as a compiler would show an error.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::model::text_safety::printable;
use crate::model::{Excerpt, Width};

/// Returns `file:line:column`, or `mapRoles:line:column` for a ConfigMap read from a cluster.
pub(super) fn location(excerpt: &Excerpt) -> String {
    let Excerpt { file, key, line, column, .. } = excerpt;
    format!("{}:{line}:{column}", printable(file.as_ref().unwrap_or(key)))
}

/// Draws the excerpt's numbered lines, and underlines the position.
pub(super) fn draw(excerpt: &Excerpt, renderer: Renderer, width: Width) -> String {
    let marked_line = excerpt.line.checked_sub(excerpt.first_line);
    let mut source = String::new();
    let mut span = None;
    for (index, line) in excerpt.lines.iter().enumerate() {
        if excerpt.first_column > 1 {
            source.push_str("...");
        }
        // Escaping an unprintable character shifts the columns after it, so the span is measured
        // while the escaped line is built.
        let mut characters = line.chars();
        let mut push = |count| {
            source.push_str(&printable(&characters.by_ref().take(count).collect::<String>()));
            source.len()
        };
        if marked_line == Some(index) {
            let start = push(excerpt.column.saturating_sub(excerpt.first_column));
            span = Some(start..push(excerpt.length));
        }
        push(usize::MAX);
        source.push('\n');
    }
    let Some(span) = span else { return String::new() };
    let snippet = Snippet::source(&source)
        // The renderer adds to this number. The limit prevents an overflow if the number comes from
        // a damaged state file.
        .line_start(excerpt.first_line.min(usize::MAX / 2))
        .fold(false)
        .annotation(AnnotationKind::Primary.span(span));
    // The parser has already cut long lines, so without a terminal the width is set large enough
    // that the renderer cuts nothing more.
    renderer
        .term_width(width.columns().unwrap_or(source.len() + 100))
        .render(&[Group::with_level(Level::ERROR).element(snippet)])
}

/// Returns the location and then the drawn lines, without colours.
pub(super) fn plain(excerpt: &Excerpt) -> Vec<String> {
    let drawing = draw(excerpt, Renderer::plain(), Width::default());
    let lines = drawing.lines().map(str::to_owned);
    std::iter::once(format!("--> {}", location(excerpt))).chain(lines).collect()
}
