//! Slack's incoming webhooks, with the limits of Block Kit.

use std::collections::BTreeSet;

use serde_json::Value;

use super::aws::credentials::Identity;
use super::call::{Call, Context, Routed};
use super::wire::{Answer, Protocol, Refusal, Reply, Request, items, text};

/// The last part of every webhook URL, which must never be printed or stored.
pub(crate) const WEBHOOK_SECRET: &str = "fakeWebhookSecret0123456";

pub(crate) fn route(request: &Request) -> Routed {
    let resource = request.path.get(2).cloned().unwrap_or_default();
    let call =
        Call { operation: "Post".into(), resource, ..Call::new("slack", Identity::default(), "") };
    Routed { call, protocol: Protocol::Slack, handler: post }
}

fn post(Context { world, request, .. }: &mut Context) -> Answer {
    let refuse = |status, token| Refusal::new(status, token, "");
    let ["services", _, channel, secret] = request.segments()[..] else {
        return Err(refuse(404, "no_service"));
    };
    let messages = world.slack.get_mut(channel).ok_or_else(|| refuse(404, "no_service"))?;
    let message = request.json();
    let blocks = items(&message["blocks"]);
    if secret != WEBHOOK_SECRET {
        Err(refuse(403, "invalid_token"))
    } else if request.method != "POST" || !message.is_object() {
        Err(refuse(400, "invalid_payload"))
    } else if blocks.is_empty()
        && items(&message["attachments"]).is_empty()
        && !fits(&message["text"], usize::MAX)
    {
        Err(refuse(400, "no_text"))
    } else if text(&message["text"]).chars().count() > 40_000 {
        // Slack would cut the text silently, which no test could notice.
        Err(refuse(400, "msg_too_long"))
    } else if !are_valid(blocks) {
        Err(refuse(400, "invalid_blocks"))
    } else if !items(&message["attachments"])
        .iter()
        .all(|attachment| are_valid(items(&attachment["blocks"])))
    {
        Err(refuse(400, "invalid_attachments"))
    } else {
        messages.push(message);
        Ok(Reply::new("text/plain", "ok"))
    }
}

/// A message as a reader sees it, with its commands between fences.
pub(crate) fn slack_text(message: &Value) -> String {
    let shown = |block: &Value| {
        let object =
            if block["type"] == "context" { &block["elements"][0] } else { &block["text"] };
        let own = text(&object["text"]);
        let command = own.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        command.map_or_else(|| own.to_owned(), |command| format!("```\n{command}\n```"))
    };
    let blocks: Vec<_> = items(&message["blocks"]).iter().map(shown).collect();
    blocks.join("\n").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

fn are_valid(blocks: &[Value]) -> bool {
    let mut ids = BTreeSet::new();
    let mut has_valid_id =
        |id: &Value| id.is_null() || (fits(id, 255) && ids.insert(text(id).to_owned()));
    blocks.len() <= 50
        && blocks.iter().all(|block| is_valid(block) && has_valid_id(&block["block_id"]))
}

fn is_valid(block: &Value) -> bool {
    let (body, fields, elements) = (&block["text"], &block["fields"], &block["elements"]);
    let list = |list: &Value, most: usize, is_valid: fn(&Value) -> bool| {
        (1..=most).contains(&items(list).len()) && items(list).iter().all(is_valid)
    };
    match text(&block["type"]) {
        "divider" => true,
        "header" => is_plain_text(body, 150),
        "section" => {
            !(body.is_null() && fields.is_null())
                && (body.is_null() || is_text(body, 3000))
                && (fields.is_null() || list(fields, 10, |field| is_text(field, 2000)))
                && (block["accessory"].is_null() || is_button(&block["accessory"]))
        }
        "context" => list(elements, 10, |element| is_text(element, 3000)),
        "actions" => list(elements, 25, is_button),
        "rich_text" => !items(elements).is_empty(),
        _ => false,
    }
}

fn is_button(element: &Value) -> bool {
    element["type"] == "button"
        && is_plain_text(&element["text"], 75)
        && (element["url"].is_null() || fits(&element["url"], 3000))
}

fn is_text(object: &Value, most: usize) -> bool {
    let is_markdown = object["type"] == "mrkdwn" && object["emoji"].is_null();
    is_plain_text(object, most) || (is_markdown && fits(&object["text"], most))
}

fn is_plain_text(object: &Value, most: usize) -> bool {
    object["type"] == "plain_text" && object["verbatim"].is_null() && fits(&object["text"], most)
}

fn fits(value: &Value, most: usize) -> bool {
    (1..=most).contains(&text(value).chars().count())
}
