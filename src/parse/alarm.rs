//! Reads the notification that a CloudWatch alarm publishes to a topic.

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::{Alarm, stable_id};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Notification {
    alarm_name: String,
    alarm_description: Option<String>,
    new_state_value: String,
    old_state_value: Option<String>,
    state_change_time: Option<String>,
}

/// Returns `None` for any other message, and for a change of state that is no news, such as a new
/// alarm's first `OK`. An alarm whose time cannot be read is dated `now`.
pub(crate) fn read(message: &str, now: Timestamp) -> Option<Alarm> {
    let notification: Notification = serde_json::from_str(message).ok()?;
    let has_cleared =
        match (&*notification.new_state_value, notification.old_state_value.as_deref()) {
            ("ALARM", _) => false,
            ("OK", Some("ALARM")) => true,
            _ => return None,
        };
    let at = notification.state_change_time.and_then(|time| time.parse().ok()).unwrap_or(now);
    Some(Alarm {
        id: stable_id(&[&notification.alarm_name, &notification.new_state_value, &at.to_string()]),
        name: notification.alarm_name,
        description: notification.alarm_description.unwrap_or_default(),
        has_cleared,
        at,
    })
}
