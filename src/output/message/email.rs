//! Formats a message as plain text, for a topic's email subscribers.

use super::content::Part;
use super::{Message, TopicMessage};

pub(crate) fn message(message: &Message) -> TopicMessage {
    let mut paragraphs = vec![message.title.clone()];
    paragraphs.extend(message.parts.iter().map(paragraph));
    paragraphs.extend(message.link.as_ref().map(|link| format!("{}:\n{}", link.label, link.url)));
    paragraphs.push(message.footer());
    TopicMessage::new(&message.id, &message.title, &paragraphs.join("\n\n"))
}

fn paragraph(part: &Part) -> String {
    let indent = if part.heading.is_some() { "  " } else { "" };
    let mut lines: Vec<_> = part.heading.iter().cloned().collect();
    lines.extend(part.lines.iter().map(|line| format!("{indent}{line}")));
    // The command is not indented, because that would change any YAML in it.
    lines.extend(part.command.as_ref().map(|command| format!("\n{command}")));
    lines.join("\n")
}
