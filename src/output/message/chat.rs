//! Formats a message as a custom notification for Amazon Q Developer in chat applications.

use serde_json::json;

use super::content::Part;
use super::text::{clip_entities, disarm_markup, entities};
use super::{Message, TopicMessage};

const DESCRIPTION_BYTES: usize = 8000;
const TITLE_BYTES: usize = 250;
const BREAK: &str = "\n\n";

pub(crate) fn message(message: &Message) -> TopicMessage {
    let mut ending: Vec<_> = message
        .link
        .iter()
        .map(|link| format!("{}: {}", disarm_markup(&link.label), link.url))
        .collect();
    ending.push(disarm_markup(&message.footer()));
    let ending = ending.join(BREAK);

    let share = message
        .bytes_per_part(DESCRIPTION_BYTES.saturating_sub(ending.len()))
        .saturating_sub(BREAK.len());
    let mut paragraphs: Vec<_> = message.parts.iter().map(|part| paragraph(part, share)).collect();
    paragraphs.push(ending);

    let title = disarm_markup(&message.title);
    let body = json!({
        "version": "1.0",
        "source": "custom",
        "id": message.id,
        "content": {
            "textType": "client-markdown",
            "title": clip_entities(&format!("{} {title}", message.tone.emoji()), TITLE_BYTES),
            "description": paragraphs.join(BREAK),
        },
        "metadata": {
            "threadId": message.thread,
            "summary": clip_entities(&title, TITLE_BYTES),
            "enableCustomActions": false,
        },
    });
    TopicMessage::new(&message.id, &message.title, &body.to_string())
}

fn paragraph(part: &Part, limit: usize) -> String {
    let mut lines: Vec<_> =
        part.heading.iter().map(|text| format!("*{}*", disarm_markup(text))).collect();
    lines.extend(part.lines.iter().map(|line| disarm_markup(line)));
    let text = lines.join("\n");
    let Some(command) = &part.command else { return clip_entities(&text, limit) };

    let whole = format!("{text}\n```\n{}\n```", entities(command));
    // A backtick or `@` would have to be replaced, so a command that has one is left out.
    if whole.len() <= limit && !command.contains(['`', '@']) {
        whole
    } else {
        clip_entities(&format!("{text}\n{}", Part::SEE_REPORT), limit)
    }
}
