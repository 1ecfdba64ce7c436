//! Formats a message in Slack's Block Kit.
//!
//! Text that others wrote is escaped, and goes in `plain_text` objects, which take no markup.

use serde_json::{Value, json};

use super::Message;
use super::content::Part;
use super::text::{clip_entities, entities};

const HEADER_BYTES: usize = 150;
const SECTION_BYTES: usize = Part::ROOM_BYTES;
/// Slack also refuses a message whose blocks are too long together, at a size it does not state.
const ALL_TEXT_BYTES: usize = 10_000;

pub(crate) fn message(message: &Message) -> Value {
    let title = entities(&message.title);
    let header = clip_entities(&format!("{} {title}", message.tone.emoji()), HEADER_BYTES);
    let mut blocks = vec![json!({
        "type": "header",
        "text": { "type": "plain_text", "text": header, "emoji": true },
    })];

    let share = message.bytes_per_part(ALL_TEXT_BYTES).min(SECTION_BYTES);
    blocks.extend(message.parts.iter().flat_map(|part| texts(part, share)).map(section));
    if let Some(link) = &message.link {
        let link = format!("<{}|{}>", entities(&link.url), entities(&link.label));
        blocks.push(section(markup(&link)));
    }
    blocks
        .push(json!({ "type": "context", "elements": [plain(&message.footer(), SECTION_BYTES)] }));

    // `text` is what a push notification shows.
    json!({
        "text": title,
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": blocks,
    })
}

fn texts(part: &Part, limit: usize) -> Vec<Value> {
    let mut texts: Vec<_> =
        part.heading.iter().map(|heading| markup(&format!("*{}*", entities(heading)))).collect();
    if !part.lines.is_empty() {
        texts.push(plain(&part.lines.join("\n"), limit));
    }
    if let Some(command) = &part.command {
        let fenced = format!("```{}```", entities(command));
        // A backtick could close the fence.
        let can_show = fenced.len() <= SECTION_BYTES && !command.contains('`');
        texts.push(if can_show { markup(&fenced) } else { plain(Part::SEE_REPORT, limit) });
    }
    texts
}

fn section(text: Value) -> Value {
    Value::from_iter([("type", "section".into()), ("text", text)])
}

/// With `emoji` on, Slack would draw the `:aws:` in an ARN as an emoji.
fn plain(text: &str, limit: usize) -> Value {
    json!({ "type": "plain_text", "text": clip_entities(&entities(text), limit), "emoji": false })
}

/// `verbatim` stops Slack from making links and mentions of bare words.
fn markup(escaped: &str) -> Value {
    json!({ "type": "mrkdwn", "text": escaped, "verbatim": true })
}
