//! One message for people, before it takes the markup of email, chat or Slack.

use jiff::Timestamp;

use super::PRODUCT;
use super::text::line;
use crate::model::Severity;
use crate::model::text_safety::CUT;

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

/// Where a reader finds the state and the report.
#[derive(Debug, Clone, Default)]
pub(crate) struct Locations {
    pub state: Option<String>,
    pub report: Option<String>,
}

impl Message {
    /// The least that any destination shows of a message.
    const ROOM_BYTES: usize = 7_000;

    /// Whether some destination gets less than all of it.
    pub(super) fn is_cut(&self) -> bool {
        let bytes: usize = self.parts.iter().map(Part::bytes).sum();
        bytes > Self::ROOM_BYTES || self.parts.iter().any(Part::is_cut)
    }

    /// The most bytes that any part may take of `total`. Short parts leave their share to the rest,
    /// and a long one cannot push the fix or a gap out.
    pub(super) fn share(&self, mut total: usize) -> usize {
        let mut sizes: Vec<_> = self.parts.iter().map(Part::bytes).collect();
        sizes.sort_unstable();
        for (done, size) in sizes.iter().enumerate() {
            let share = total / (sizes.len() - done);
            if *size > share {
                return share;
            }
            total -= size;
        }
        sizes.last().map_or(total, |largest| largest + total)
    }

    pub(super) fn footer(&self) -> String {
        format!("{PRODUCT}, {:.0}, message ID {}", self.at, self.id)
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
    /// Whether it leaves out items.
    pub is_partial: bool,
}

impl Part {
    /// Replaces a command that cannot be shown exactly.
    pub(super) const SEE_REPORT: &str = "The command for this is in the report.";
    const LINE_BYTES: usize = 700;
    const COMMAND_BYTES: usize = 1500;
    const FIX_LINES: usize = 3;

    pub(super) fn text(lines: impl IntoIterator<Item = String>) -> Self {
        let lines = lines.into_iter().filter(|text| !text.trim().is_empty());
        let lines = lines.map(|text| line(&text, Self::LINE_BYTES)).collect();
        Self { heading: None, lines, command: None, is_partial: false }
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
        let lines = shown.chain((others > 0).then(|| format!("- and {others} more")));
        Self { is_partial: others > 0, ..Self::titled(heading, lines) }
    }

    pub(super) fn fix(heading: &str, text: &str, commands: &[String]) -> Self {
        let (mut part, command) = (
            Self::titled(heading, text.split_inclusive(". ").fold(Vec::new(), Self::fill)),
            commands.join("\n"),
        );
        let exact = |text: &String| line(text, Self::COMMAND_BYTES) == *text;
        if command.len() > Self::COMMAND_BYTES || !commands.iter().all(exact) {
            part.lines.push(Self::SEE_REPORT.to_owned());
            part.is_partial = true;
        } else if !command.is_empty() {
            part.command = Some(command);
        }
        part
    }

    /// Starts a line for a sentence that would not fit on the last, so that no warning is cut off.
    fn fill(mut lines: Vec<String>, sentence: &str) -> Vec<String> {
        let is_last = lines.len() == Self::FIX_LINES;
        match lines.last_mut() {
            Some(last) if is_last || last.len() + sentence.len() <= Self::LINE_BYTES => {
                *last += sentence;
            }
            _ => lines.push(sentence.to_owned()),
        }
        lines
    }

    /// No less than any destination needs for it, with its escapes and markup.
    fn bytes(&self) -> usize {
        let texts = self.heading.iter().chain(&self.lines).chain(&self.command);
        texts.map(|text| super::chat::inert(text).len() + 1).sum::<usize>() + 16
    }

    fn is_cut(&self) -> bool {
        self.is_partial
            || self.bytes() > super::slack::SECTION_BYTES
            || self.lines.iter().any(|line| line.ends_with(CUT))
            || self.command.as_ref().is_some_and(|command| command.contains(['`', '@']))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.command.is_none()
    }
}
