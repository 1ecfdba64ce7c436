//! Takes text out of the JSON of a log event.

pub(super) fn non_empty(value: &serde_json::Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
