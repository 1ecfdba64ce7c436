//! Fits text to a terminal. Lines break at spaces only, so that a name can be copied whole.
//!
//! Never pass a command through here. A command must stay on one line to be safe to paste, and the
//! terminal wraps a long line itself.

use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::text_safety::printable;

/// Longer lines of prose are hard to read, however wide the terminal.
const MAX_PROSE_COLUMNS: usize = 100;
const MIN_COLUMNS: usize = 40;

/// The width of the output. The default is for a file or a pipe, where only prose is wrapped, so
/// that `grep` finds whole rows.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Width(Option<usize>);

impl Width {
    pub(crate) fn of_terminal(columns: usize) -> Self {
        Self(Some(columns.max(MIN_COLUMNS)))
    }

    pub(crate) fn columns(self) -> Option<usize> {
        self.0
    }

    /// Returns the width that is left beside a margin.
    pub(crate) fn less(self, margin: usize) -> Self {
        Self(self.0.map(|columns| columns.saturating_sub(margin)))
    }

    /// Wraps prose after `lead`, and indents the later lines as far as `lead` is wide. Line breaks
    /// in `text` are escaped.
    pub(crate) fn paragraph(self, lead: &str, text: &str) -> String {
        let columns = self.0.map_or(MAX_PROSE_COLUMNS, |columns| columns.min(MAX_PROSE_COLUMNS));
        self.hang(columns, lead, display_width(lead), &printable(text))
    }

    /// Wraps each line that is too long, and keeps its indentation. Colour codes pass through, so
    /// the caller must already have made any outside text printable.
    pub(crate) fn lines(self, text: &str) -> String {
        let fit = |line: &str| match self.0 {
            Some(columns) if display_width(line) > columns => {
                let (indent, rest) = line.split_at(line.len() - line.trim_start_matches(' ').len());
                self.hang(columns, indent, indent.len() + 2, rest)
            }
            _ => format!("{line}\n"),
        };
        text.lines().map(fit).collect()
    }

    /// Wraps `text` at `columns`. The first line starts with `lead`, and each later line with
    /// `margin` spaces.
    pub(crate) fn hang(self, columns: usize, lead: &str, margin: usize, text: &str) -> String {
        let hanging = " ".repeat(margin);
        let options = Options::new(columns)
            .initial_indent(lead)
            .subsequent_indent(&hanging)
            .break_words(false)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        let lines = textwrap::wrap(text, options);
        lines.iter().map(|line| self.outdent(line) + "\n").collect()
    }

    /// Moves a long name left into the margin, so that the terminal does not split it.
    fn outdent(self, line: &str) -> String {
        let (Some(columns), Some((head, name))) = (self.0, line.rsplit_once(' ')) else {
            return line.to_owned();
        };
        let spare = columns.saturating_sub(display_width(name));
        if display_width(line) <= columns || spare == 0 {
            return line.to_owned();
        }
        let label = Some(head.trim_end()).filter(|label| !label.is_empty());
        format!(
            "{}{:spare$}{name}",
            label.map(|label| format!("{label}\n")).unwrap_or_default(),
            ""
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ARN: &str = "arn:aws:iam::111122223333:role/a-b-c-d";

    #[test]
    fn a_name_is_never_split_and_takes_the_margin_if_it_must() {
        let width = Width::of_terminal(40);
        assert_eq!(
            width.paragraph("    fix: ", &format!("{ARN} is mapped, as is {ARN}-and-more")),
            format!("    fix:\n  {ARN}\n         is mapped, as is\n         {ARN}-and-more\n")
        );
    }

    #[test]
    fn only_a_terminal_gets_its_rows_wrapped() {
        let row = format!("  {}\n", ["word"; 10].join(" "));
        assert_eq!(Width::default().lines(&row), row);
        let wrapped = Width::of_terminal(40).lines(&row);
        assert_eq!(wrapped, "  word word word word word word word\n    word word word\n");
    }
}
