//! Holds the content of a message for people, without the markup of email, chat or Slack.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::PRODUCT;
use super::text::{disarm_markup, is_too_long, line};
use crate::model::{AccountId, ClusterArn, Severity, Subject};

/// Every text is one printable line of bounded length, but may still hold markup characters.
#[derive(Debug, Clone)]
pub(crate) struct Message {
    /// The ID stays the same when the same alerts are sent again.
    pub id: String,
    /// The alerts that this message delivers.
    pub event_ids: Vec<String>,
    /// All messages about one cause share a chat thread, from the first alert to the resolution.
    pub(super) thread: String,
    pub(super) tone: Tone,
    /// The title may hold outside text. The headings hold only the auditor's own words.
    pub title: String,
    pub(super) parts: Vec<Part>,
    pub(super) link: Option<Link>,
    pub(super) at: Timestamp,
}

/// Where a reader finds the state and the report.
#[derive(Debug, Clone, Default)]
pub(crate) struct Locations {
    pub state: Option<String>,
    /// The report on the fleet. A destination that hears only of some clusters does not get it.
    pub report: Option<String>,
    pub routes: Vec<RouteLink>,
}

/// The report of one of a destination's routes, and what that route selects.
#[derive(Debug, Clone)]
pub(crate) struct RouteLink {
    pub report: String,
    pub clusters: BTreeSet<ClusterArn>,
    /// The accounts that the route selects as a whole.
    pub accounts: BTreeSet<AccountId>,
}

impl RouteLink {
    pub(super) fn covers(&self, subject: &Subject) -> bool {
        match subject.cluster() {
            Some(cluster) => self.clusters.contains(cluster),
            None => subject.account().is_some_and(|account| self.accounts.contains(&account)),
        }
    }
}

impl Message {
    /// Every destination has room for a message of this size.
    const ROOM_BYTES: usize = 7_000;

    /// Whether any destination will show less than the whole content.
    pub(super) fn is_cut(&self) -> bool {
        let bytes: usize = self.parts.iter().map(Part::bytes).sum();
        bytes > Self::ROOM_BYTES || self.parts.iter().any(Part::is_cut)
    }

    /// Divides `total` bytes among the parts, and returns the most that one part may take. Short
    /// parts leave their unused share to the others. A long part cannot push out a fix or a gap.
    pub(super) fn bytes_per_part(&self, mut total: usize) -> usize {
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
    /// Nothing was fixed, and nothing needs doing at once.
    Neutral,
}

impl Tone {
    /// Returns Slack's name for the emoji, which Amazon Q understands too.
    pub(super) fn emoji(self) -> &'static str {
        match self {
            Self::Finding(Severity::Critical) => ":rotating_light:",
            Self::Finding(Severity::High) => ":red_circle:",
            Self::Finding(Severity::Medium) => ":warning:",
            Self::Finding(Severity::Low | Severity::Info) => ":information_source:",
            Self::Gap => ":grey_question:",
            Self::Resolved => ":white_check_mark:",
            Self::Neutral => ":memo:",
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
    /// A command is shown whole or not at all, because half a command could do harm.
    pub command: Option<String>,
    /// Whether the part leaves out items that the report has.
    pub is_partial: bool,
    /// Whether a line was too long to show whole.
    pub has_cut_line: bool,
}

impl Part {
    /// Replaces a command that cannot be shown exactly.
    pub(super) const SEE_REPORT: &str = "The command for this is in the report.";
    /// The most that Slack takes in one section.
    pub(super) const ROOM_BYTES: usize = 3000;
    const LINE_BYTES: usize = 700;
    const ITEM_BYTES: usize = 350;
    const COMMAND_BYTES: usize = 1500;
    const FIX_LINES: usize = 3;

    pub(super) fn text(lines: impl IntoIterator<Item = String>) -> Self {
        let texts: Vec<_> = lines.into_iter().filter(|text| !text.trim().is_empty()).collect();
        Self {
            heading: None,
            lines: texts.iter().map(|text| line(text, Self::LINE_BYTES)).collect(),
            command: None,
            is_partial: false,
            has_cut_line: texts.iter().any(|text| is_too_long(text, Self::LINE_BYTES)),
        }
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
        let shown: Vec<_> = items.take(most).collect();
        let has_cut_line = shown.iter().any(|item| is_too_long(item, Self::ITEM_BYTES));
        let lines = shown.iter().map(|item| format!("- {}", line(item, Self::ITEM_BYTES)));
        let lines = lines.chain((others > 0).then(|| format!("- and {others} more")));
        Self { is_partial: others > 0, has_cut_line, ..Self::titled(heading, lines) }
    }

    pub(super) fn fix(heading: &str, text: &str, commands: &[String]) -> Self {
        let lines = text.split_inclusive(". ").fold(Vec::new(), Self::add_sentence);
        let mut part = Self::titled(heading, lines);
        let command = commands.join("\n");
        let is_unchanged = |text: &String| line(text, Self::COMMAND_BYTES) == *text;
        if command.len() > Self::COMMAND_BYTES || !commands.iter().all(is_unchanged) {
            part.lines.push(Self::SEE_REPORT.to_owned());
            part.is_partial = true;
        } else if !command.is_empty() {
            part.command = Some(command);
        }
        part
    }

    /// Starts a new line if the sentence does not fit on the current one, so that a warning at the
    /// end of a fix is not cut off.
    fn add_sentence(mut lines: Vec<String>, sentence: &str) -> Vec<String> {
        let is_last = lines.len() == Self::FIX_LINES;
        match lines.last_mut() {
            Some(last) if is_last || last.len() + sentence.len() <= Self::LINE_BYTES => {
                *last += sentence;
            }
            _ => lines.push(sentence.to_owned()),
        }
        lines
    }

    /// Returns an upper bound on the size of the part at any destination, with escapes and markup.
    fn bytes(&self) -> usize {
        let texts = self.heading.iter().chain(&self.lines).chain(&self.command);
        texts.map(|text| disarm_markup(text).len() + 1).sum::<usize>() + 16
    }

    fn is_cut(&self) -> bool {
        self.is_partial
            || self.bytes() > Self::ROOM_BYTES
            || self.has_cut_line
            || self.command.as_ref().is_some_and(|command| command.contains(['`', '@']))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.command.is_none()
    }
}
