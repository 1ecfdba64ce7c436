//! A message as a custom notification of Amazon Q Developer in chat applications.

use serde_json::json;

use super::content::Part;
use super::text::{clip_entities, entities};
use super::{Message, TopicMessage};

const DESCRIPTION_BYTES: usize = 8000;
const TITLE_BYTES: usize = 250;
const BREAK: &str = "\n\n";

pub(crate) fn message(message: &Message) -> TopicMessage {
    let mut ending: Vec<_> =
        message.link.iter().map(|link| format!("{}: {}", inert(&link.label), link.url)).collect();
    ending.push(inert(&message.footer()));
    let ending = ending.join(BREAK);

    let share =
        message.share(DESCRIPTION_BYTES.saturating_sub(ending.len())).saturating_sub(BREAK.len());
    let mut paragraphs: Vec<_> = message.parts.iter().map(|part| paragraph(part, share)).collect();
    paragraphs.push(ending);

    let title = inert(&message.title);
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
    let mut lines: Vec<_> = part.heading.iter().map(|text| format!("*{}*", inert(text))).collect();
    lines.extend(part.lines.iter().map(|line| inert(line)));
    let text = lines.join("\n");
    let Some(command) = &part.command else { return clip_entities(&text, limit) };

    let whole = format!("{text}\n```\n{}\n```", entities(command));
    // A look-alike would change the command, so one that needs any is left out.
    if whole.len() <= limit && !command.contains(['`', '@']) {
        whole
    } else {
        clip_entities(&format!("{text}\n{}", Part::SEE_REPORT), limit)
    }
}

/// The format has no plain text, and Slack's markup has no escape character. So whatever Slack or
/// Teams would take as a mention, a link or a style becomes a look-alike.
pub(super) fn inert(text: &str) -> String {
    let text = entities(text).replace("://", ":\u{2215}\u{2215}").replace("](", "] (");
    let mut shown = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let inside_word = shown.ends_with(char::is_alphanumeric)
            && characters.peek().is_some_and(|next| next.is_alphanumeric());
        shown.push(match character {
            '@' => '\u{ff20}',
            '*' => '\u{2217}',
            '~' => '\u{223c}',
            '`' => '\'',
            '_' if !inside_word => '\u{ff3f}',
            other => other,
        });
    }
    shown
}
