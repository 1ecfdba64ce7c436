//! SNS, with its limits on size, subjects, attributes and FIFO topics.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::support::builders::UUID;
use crate::support::call::{Call, Context, Handler};
use crate::support::wire::{Answer, Params, Refusal, Reply, Request, fields, tag};
use crate::support::world::World;

const MAX_BYTES: usize = 262_144;

#[derive(Default)]
pub(crate) struct Topic {
    pub messages: Vec<Message>,
    /// So many of the next batch entries fail, inside a successful reply.
    pub failing_entries: usize,
    deduplication_ids: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub body: String,
    pub subject: Option<String>,
    pub structure: Option<String>,
    pub attributes: BTreeMap<String, String>,
    pub group_id: Option<String>,
    pub deduplication_id: Option<String>,
    bytes: usize,
}

impl Message {
    /// What a subscriber of a protocol such as `sqs` or `email` gets.
    pub(crate) fn body_for(&self, protocol: &str) -> String {
        if self.structure.is_none() {
            return self.body.clone();
        }
        let bodies: Value = serde_json::from_str(&self.body).expect("checked when published");
        bodies[protocol].as_str().or(bodies["default"].as_str()).unwrap_or_default().to_owned()
    }

    /// What an SQS subscriber gets, parsed.
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body_for("sqs"))
            .unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    fn parse(form: &Params, prefix: &str, is_fifo: bool) -> Result<Self, Refusal> {
        let get = |name: &str| form.get(&format!("{prefix}{name}")).cloned();
        let body = get("Message")
            .filter(|body| !body.is_empty())
            .ok_or_else(|| invalid("Empty message"))?;
        let mut message = Self {
            bytes: body.len(),
            body,
            subject: get("Subject"),
            structure: get("MessageStructure"),
            attributes: BTreeMap::new(),
            group_id: get("MessageGroupId"),
            deduplication_id: get("MessageDeduplicationId"),
        };
        for index in 1.. {
            let part = |name: &str| get(&format!("MessageAttributes.entry.{index}.{name}"));
            let Some(name) = part("Name") else { break };
            let [kind, value] = ["Value.DataType", "Value.StringValue"]
                .map(|field| part(field).unwrap_or_default());
            check_attribute(&name, &kind, &value)?;
            message.bytes += name.len() + kind.len() + value.len();
            message.attributes.insert(name, value);
        }
        message.check(is_fifo).map_err(invalid)?;
        Ok(message)
    }

    fn check(&self, is_fifo: bool) -> Result<(), &'static str> {
        let is_subject = |subject: &String| {
            (1..100).contains(&subject.chars().count()) && !subject.contains(char::is_control)
        };
        let is_id =
            |id: &String| (1..=128).contains(&id.len()) && id.chars().all(|c| c.is_ascii_graphic());
        let has_default = || {
            serde_json::from_str::<Value>(&self.body).is_ok_and(|body| body["default"].is_string())
        };
        let (group, deduplication) = (&self.group_id, &self.deduplication_id);
        if self.bytes > MAX_BYTES {
            Err("Message too long")
        } else if !self.subject.iter().all(is_subject) {
            Err("Subject")
        } else if self
            .structure
            .as_ref()
            .is_some_and(|structure| structure != "json" || !has_default())
        {
            Err("Message Structure - No default entry in JSON message body")
        } else if self.attributes.len() > 10 {
            // SNS takes these, but raw delivery to SQS then drops the message without a word.
            Err("Number of message attributes exceeds the allowed maximum [10]")
        } else if !group.iter().chain(deduplication).all(is_id) || (is_fifo && group.is_none()) {
            Err("MessageGroupId or MessageDeduplicationId is missing or malformed")
        } else if is_fifo != deduplication.is_some() {
            Err("MessageDeduplicationId is required for FIFO topics, and not valid for others")
        } else {
            Ok(())
        }
    }
}

fn check_attribute(name: &str, kind: &str, value: &str) -> Result<(), Refusal> {
    let is_name = (1..=256).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        && !name.split('.').any(str::is_empty)
        && !["aws.", "amazon."].iter().any(|prefix| name.to_lowercase().starts_with(prefix));
    let is_value = match kind {
        "String" => {
            !value.is_empty()
                && value.chars().all(|c| c <= '\u{fffd}' && (c >= ' ' || "\t\r\n".contains(c)))
        }
        "String.Array" => serde_json::from_str::<Vec<Value>>(value).is_ok(),
        "Number" => value.parse::<f64>().is_ok(),
        _ => false,
    };
    let message = format!("The message attribute '{name}' has an invalid name, type or value.");
    (is_name && is_value)
        .then_some(())
        .ok_or_else(|| Refusal::new(400, "ParameterValueInvalid", message))
}

impl Topic {
    fn accept(&mut self, message: Message) {
        if message.deduplication_id.clone().is_none_or(|id| self.deduplication_ids.insert(id)) {
            self.messages.push(message);
        }
    }
}

fn invalid(reason: &str) -> Refusal {
    Refusal::new(400, "InvalidParameter", format!("Invalid parameter: {reason}"))
}

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    call.resource = request.form().remove("TopicArn")?;
    let (action, handler): (&str, Handler) = match call.operation.as_str() {
        "Publish" => ("Publish", publish),
        "PublishBatch" => ("Publish", publish_batch),
        "GetTopicAttributes" => ("GetTopicAttributes", get_attributes),
        _ => return None,
    };
    call.action = format!("sns:{action}");
    Some(handler)
}

/// The topic, and whether it is a FIFO one.
fn topic<'a>(world: &'a mut World, call: &Call) -> Result<(&'a mut Topic, bool), Refusal> {
    if call.resource.split(':').nth(3) != Some(&call.region) {
        return Err(invalid("TopicArn"));
    }
    let topic = world
        .topics
        .get_mut(&call.resource)
        .ok_or_else(|| Refusal::new(404, "NotFound", "Topic does not exist"))?;
    Ok((topic, call.resource.rsplit('.').next() == Some("fifo")))
}

fn get_attributes(Context { world, call, .. }: &mut Context) -> Answer {
    let (_, is_fifo) = topic(world, call)?;
    let attributes = [("TopicArn", call.resource.clone()), ("FifoTopic", is_fifo.to_string())];
    let entries =
        attributes.map(|(key, value)| tag("entry", fields(&[("key", key), ("value", &value)])));
    Ok(Reply::query(&call.operation, &tag("Attributes", entries.concat())))
}

fn publish(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (topic, is_fifo) = topic(world, call)?;
    topic.accept(Message::parse(&request.form(), "", is_fifo)?);
    Ok(Reply::query(&call.operation, &tag("MessageId", UUID)))
}

fn publish_batch(Context { world, call, request, .. }: &mut Context) -> Answer {
    let ((topic, is_fifo), form) = (topic(world, call)?, request.form());
    let entries: Vec<_> = (1..=11)
        .map(|index| format!("PublishBatchRequestEntries.member.{index}."))
        .map_while(|prefix| {
            Some((form.get(&format!("{prefix}Id"))?, Message::parse(&form, &prefix, is_fifo)))
        })
        .collect();
    let ids: BTreeSet<_> = entries.iter().map(|(id, _)| *id).collect();
    let is_id = |id: &&String| {
        (1..=80).contains(&id.len())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let bytes: usize =
        entries.iter().flat_map(|(_, message)| message).map(|message| message.bytes).sum();
    let faults = [
        (entries.is_empty(), "EmptyBatchRequest"),
        (entries.len() > 10, "TooManyEntriesInBatchRequest"),
        (ids.len() < entries.len(), "BatchEntryIdsNotDistinct"),
        (!ids.iter().all(is_id), "InvalidBatchEntryId"),
        (bytes > MAX_BYTES, "BatchRequestTooLong"),
    ];
    if let Some((_, code)) = faults.into_iter().find(|(applies, _)| *applies) {
        return Err(Refusal::new(400, code, "The batch request is not valid."));
    }
    let (mut successful, mut failed) = (String::new(), String::new());
    for (id, mut message) in entries {
        if topic.failing_entries > 0 {
            topic.failing_entries -= 1;
            message = Err(Refusal::new(500, "InternalError", "An internal error occurred."));
        }
        match message {
            Ok(message) => {
                topic.accept(message);
                successful += &tag("member", fields(&[("Id", id), ("MessageId", UUID)]));
            }
            Err(Refusal { status, code, message, .. }) => {
                let detail = fields(&[("Id", id), ("Code", code), ("Message", &message)]);
                failed += &tag("member", detail + &tag("SenderFault", status < 500));
            }
        }
    }
    Ok(Reply::query(&call.operation, &(tag("Successful", successful) + &tag("Failed", failed))))
}
