//! Writes the message for people about an alarm.

use super::content::{Message, Part, Tone};
use crate::model::{Alarm, Severity, stable_id};

pub(crate) fn message(alarm: &Alarm) -> Message {
    let Alarm { id, name, description, has_cleared, at } = alarm;
    let (tone, title, lines) = if *has_cleared {
        let lines = vec![format!("The CloudWatch alarm {name} has cleared.")];
        (Tone::Resolved, "Recovered: an alarm about the EKS access auditor has cleared", lines)
    } else {
        let lines = vec![description.clone(), format!("This is the CloudWatch alarm {name}.")];
        let title = "Alarm: the EKS access auditor may be missing changes";
        (Tone::Finding(Severity::High), title, lines)
    };
    Message {
        id: id.clone(),
        event_ids: vec![id.clone()],
        thread: stable_id(&["alarm", name]),
        tone,
        title: title.to_owned(),
        parts: vec![Part::text(lines)],
        link: None,
        at: *at,
    }
}
