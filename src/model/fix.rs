//! A fix tells the user what to do about a finding.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use super::stored_as_text;

/// A fix is stored as one string, with the text on the first line and one command on each later
/// line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Fix {
    pub text: String,
    /// Leading spaces must be kept, because the lines may be YAML.
    pub commands: Vec<String>,
}

impl Fix {
    /// Adds another way to end the finding. If the fix has commands already, this one goes in the
    /// text, because people paste the commands as one block.
    pub(crate) fn offer(&mut self, words: &str, command: String) {
        if self.commands.is_empty() {
            self.text = format!("{} {words}:", self.text);
            self.commands.push(command);
        } else {
            self.text = format!("{words} with `{command}`. {}", self.text);
        }
    }

    /// Separates the [offer](Self::offer) from the rest of the fix. The offered command must end in
    /// `last_word`.
    pub(crate) fn split_offer(&self, last_word: &str) -> Option<(Self, Self)> {
        let fix = |text: &str, commands: &[String]| Self {
            text: text.trim().to_owned(),
            commands: commands.to_vec(),
        };
        if matches!(&self.commands[..], [only] if only.ends_with(last_word)) {
            let (rest, words) = self.text.split_at(self.text.rfind(". ").map_or(0, |at| at + 1));
            return Some((fix(words, &self.commands), fix(rest, &[])));
        }
        let (words, after) = self.text.split_once(" with `")?;
        let (start, rest) = after.split_once(&format!("{last_word}`. "))?;
        Some((
            fix(&format!("{words}:"), &[format!("{start}{last_word}")]),
            fix(rest, &self.commands),
        ))
    }

    /// Joins the text and the commands, for an output field that cannot hold several lines.
    pub(crate) fn one_line(&self) -> String {
        self.to_string().replace('\n', " ")
    }
}

impl FromStr for Fix {
    type Err = Infallible;

    fn from_str(stored: &str) -> Result<Self, Infallible> {
        let mut lines = stored.split('\n').map(str::to_owned);
        Ok(Self { text: lines.next().unwrap_or_default(), commands: lines.collect() })
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.commands.iter().try_for_each(|command| write!(f, "\n{command}"))
    }
}

stored_as_text!(Fix);
