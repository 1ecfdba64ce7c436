//! A notice as plain text, for a topic's email subscribers.

use super::notice::Part;
use super::{Notice, TopicMessage};

pub(crate) fn message(notice: &Notice) -> TopicMessage {
    let mut paragraphs = vec![notice.title.clone()];
    paragraphs.extend(notice.parts.iter().map(paragraph));
    paragraphs.extend(notice.link.as_ref().map(|link| format!("{}:\n{}", link.label, link.url)));
    paragraphs.push(notice.footer());
    TopicMessage::new(&notice.id, &notice.title, &paragraphs.join("\n\n"))
}

fn paragraph(part: &Part) -> String {
    let indent = if part.heading.is_some() { "  " } else { "" };
    let mut lines: Vec<_> = part.heading.iter().cloned().collect();
    lines.extend(part.lines.iter().map(|line| format!("{indent}{line}")));
    // Not indented, since that would change a command that holds YAML.
    lines.extend(part.command.as_ref().map(|command| format!("\n{command}")));
    lines.join("\n")
}
