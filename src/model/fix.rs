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

    /// Returns the fix without the [offer](Self::offer) of a command that ends in this word.
    pub(crate) fn without_offer(&self, last_word: &str) -> Self {
        match (&self.commands[..], self.text.split_once(&format!(" {last_word}`. "))) {
            (_, Some((_, text))) => Self { text: text.to_owned(), commands: self.commands.clone() },
            ([only], _) if only.ends_with(&format!(" {last_word}")) => {
                let end = self.text.rfind(". ").map_or(0, |period| period + 1);
                Self { text: self.text[..end].to_owned(), commands: Vec::new() }
            }
            _ => self.clone(),
        }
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
