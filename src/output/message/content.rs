//! One message for people, before it takes the markup of email, chat or Slack.

use jiff::Timestamp;

use super::PRODUCT;
use super::text::line;
use crate::model::Severity;

/// Every text is one printable line of bounded length, but may still hold markup characters.
#[derive(Debug, Clone)]
pub(crate) struct Message {
    /// The same whenever the same events are sent again.
    pub id: String,
    /// The alerts that this message delivers.
    pub event_ids: Vec<String>,
    /// Shared by the messages of one cause, from its start to its end.
    pub(super) thread: String,
    pub(super) tone: Tone,
    /// Made of the auditor's own words, IDs and cluster names only. So are the headings.
    pub title: String,
    pub(super) parts: Vec<Part>,
    pub(super) link: Option<Link>,
    pub(super) at: Timestamp,
}

impl Message {
    pub(super) fn footer(&self) -> String {
        format!("{PRODUCT}, {:.0}, ID {}", self.at, self.id)
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Tone {
    Finding(Severity),
    Gap,
    Resolved,
}

impl Tone {
    /// Slack's name for it, which Amazon Q understands too.
    pub(super) fn emoji(self) -> &'static str {
        match self {
            Self::Finding(Severity::Critical) => ":rotating_light:",
            Self::Finding(Severity::High) => ":red_circle:",
            Self::Finding(Severity::Medium) => ":warning:",
            Self::Finding(Severity::Low | Severity::Info) => ":information_source:",
            Self::Gap => ":grey_question:",
            Self::Resolved => ":white_check_mark:",
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Link {
    pub label: String,
    pub url: String,
}

/// A paragraph or a list, and perhaps a command after it.
#[derive(Debug, Clone)]
pub(super) struct Part {
    pub heading: Option<String>,
    pub lines: Vec<String>,
    /// Whole or absent: half a command could do harm.
    pub command: Option<String>,
}

impl Part {
    /// Replaces a command that cannot be shown exactly.
    pub(super) const SEE_REPORT: &str = "The command for this is in the report.";
    const LINE_BYTES: usize = 700;
    const COMMAND_BYTES: usize = 1500;

    pub(super) fn text(lines: impl IntoIterator<Item = String>) -> Self {
        let lines = lines.into_iter().filter(|text| !text.trim().is_empty());
        let lines = lines.map(|text| line(&text, Self::LINE_BYTES)).collect();
        Self { heading: None, lines, command: None }
    }

    pub(super) fn titled(heading: &str, lines: impl IntoIterator<Item = String>) -> Self {
        Self { heading: Some(line(heading, 200)), ..Self::text(lines) }
    }

    /// Shows the first `most` of `items`, and counts the others.
    pub(super) fn list(
        heading: &str,
        items: impl ExactSizeIterator<Item = String>,
        most: usize,
    ) -> Self {
        let others = items.len().saturating_sub(most);
        let shown = items.take(most).map(|item| format!("- {}", line(&item, 350)));
        Self::titled(heading, shown.chain((others > 0).then(|| format!("- and {others} more"))))
    }

    pub(super) fn fix(heading: &str, text: &str, commands: &[String]) -> Self {
        let (mut part, command) = (Self::titled(heading, [text.to_owned()]), commands.join("\n"));
        let exact = |text: &String| line(text, Self::COMMAND_BYTES) == *text;
        if command.len() > Self::COMMAND_BYTES || !commands.iter().all(exact) {
            part.lines.push(Self::SEE_REPORT.to_owned());
        } else if !command.is_empty() {
            part.command = Some(command);
        }
        part
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.command.is_none()
    }
}
