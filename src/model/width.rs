//! Fits text to a terminal. Lines break at spaces only, so that a name can be copied whole.

use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::text_safety::printable;

/// Longer lines of prose are hard to read, however wide the terminal.
const PROSE: usize = 100;
const NARROWEST: usize = 40;
/// Any other line of a fix may be YAML, which a break would damage.
const PROGRAMS: [&str; 6] =
    ["aws ", "{ aws ", "eks-access-auditor ", "kubectl ", "printf ", "terraform "];

/// The default is for a file or a pipe, where only prose is wrapped, so that `grep` finds whole rows.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Width(Option<usize>);

impl Width {
    pub(crate) fn of_terminal(columns: usize) -> Self {
        Self(Some(columns.max(NARROWEST)))
    }

    pub(crate) fn columns(self) -> Option<usize> {
        self.0
    }

    /// What is left beside a margin.
    pub(crate) fn less(self, margin: usize) -> Self {
        Self(self.0.map(|columns| columns.saturating_sub(margin)))
    }

    /// Prose that hangs from `lead`. The text cannot end a line itself.
    pub(crate) fn paragraph(self, lead: &str, text: &str) -> String {
        let columns = self.0.map_or(PROSE, |columns| columns.min(PROSE));
        self.hang(columns, lead, display_width(lead), &printable(text))
    }

    /// Wraps each line that is too long, under its own indentation. The lines may have colours, and
    /// must be printable otherwise.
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

    /// A long name gets the room of its margin, rather than be split by the terminal.
    fn outdent(self, line: &str) -> String {
        let (Some(columns), Some((head, name))) = (self.0, line.rsplit_once(' ')) else {
            return line.to_owned();
        };
        let spare = columns.saturating_sub(display_width(name));
        if display_width(line) <= columns || spare == 0 {
            return line.to_owned();
        }
        let label = Some(head.trim_end()).filter(|it| !it.is_empty());
        format!("{}{:spare$}{name}", label.map(|it| format!("{it}\n")).unwrap_or_default(), "")
    }

    /// An item of a list: prose, or a command that must stay fit to paste.
    pub(crate) fn item(self, lead: &str, text: &str) -> String {
        if !is_shell(text) {
            return self.paragraph(lead, text);
        }
        let lines = self.command(lead.len(), text);
        format!("{lead}{}\n", lines.join(&format!("\n{:1$}", "", lead.len())))
    }

    /// One line of a fix, continued with backslashes where a shell reads it the same.
    pub(crate) fn command(self, margin: usize, command: &str) -> Vec<String> {
        let command = printable(command);
        let is_too_long = |room: &usize| is_shell(&command) && display_width(&command) > *room;
        let room = self.less(margin).0.filter(is_too_long);
        let Some(room) = room else { return vec![command.into_owned()] };
        let (mut lines, mut line) = (Vec::new(), String::new());
        let words = shell_words(&command);
        // A flag stays with its value, if the two fit a line.
        let is_pair = |flag: &&str, value: &&str| {
            flag.starts_with("--")
                && !value.starts_with('-')
                && flag.len() + value.len() + 5 <= room
        };
        for word in words.chunk_by(is_pair).map(|pair| pair.join(" ")) {
            if line.is_empty() {
                line = word;
            } else if display_width(&line) + display_width(&word) + 3 <= room {
                line.extend([" ", &word]);
            } else {
                lines.push(std::mem::replace(&mut line, format!("  {word}")) + " \\");
            }
        }
        lines.push(line);
        lines
    }
}

fn is_shell(line: &str) -> bool {
    // Quotes start anew inside a substitution, which `shell_words` does not follow.
    PROGRAMS.iter().any(|program| line.starts_with(program)) && !line.contains("\"$(")
}

/// Splits at the spaces that are outside quotes and before any comment, and keeps the quotes.
fn shell_words(command: &str) -> Vec<&str> {
    let (mut words, mut start) = (Vec::new(), 0);
    for (at, _) in command.match_indices(' ') {
        let word = &command[start..at];
        if word.starts_with('#') {
            break;
        }
        // An open quote or a final backslash does not parse.
        if shlex::split(word).is_some() {
            words.push(word);
            start = at + 1;
        }
    }
    words.push(&command[start..]);
    words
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

    #[test]
    fn a_wrapped_command_has_the_same_words() {
        let command = r#"aws eks x --a 'b c  d e f g h i j k l m n o p q r s t u' "v \" w" x\ y --z 1 # and a long comment"#;
        let lines = Width::of_terminal(40).command(4, command);
        assert!(lines.len() > 3, "{lines:?}");
        let words = |text: &str| shlex::split(text).unwrap();
        assert_eq!(words(&lines.join("\n").replace("\\\n", "")), words(command));

        let yaml = format!("    - {}", ["word"; 20].join(" "));
        assert_eq!(Width::of_terminal(40).command(4, &yaml), [yaml]);
    }
}
