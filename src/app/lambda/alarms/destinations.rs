//! Finds the destinations for an alarm. The alarm may be about a broken config file, so this takes
//! whatever destinations can still be read from the file, and checks nothing else in it.

use serde_json::{Map, Value};

use crate::app::failure::Failure;
use crate::app::settings::ConfigFile;
use crate::aws::storage::{Location, Storage};
use crate::parse::text;
use crate::state::config::Destination;

/// Each built-in destination's key in the config file, and its kind.
const BUILT_IN: [(&str, &str); 4] = [
    ("topic_arn", "sns"),
    ("email_topic_arn", "email"),
    ("chat_topic_arn", "chat"),
    ("slack_webhook", "slack"),
];

/// Returns each destination once, with its name. Also returns a failure if the config file could
/// not be fetched, because another try may find more destinations.
pub(super) async fn read(storage: &Storage) -> (Vec<(String, Destination)>, Option<Failure>) {
    let (keys, failure) = match config_text(storage).await {
        Ok(text) => (readable_keys(&text), None),
        Err(failure) => (Map::new(), Some(failure)),
    };
    let built_in = BUILT_IN.into_iter().filter_map(|(key, kind)| {
        let address = variable(key).map(Value::from).or_else(|| keys.get(key).cloned())?;
        Some((kind.to_owned(), Value::from_iter([(kind, address)])))
    });
    let named = keys.get("destinations").and_then(Value::as_object).cloned().unwrap_or_default();
    let mut destinations = Vec::new();
    for (name, written) in built_in.chain(named) {
        match serde_json::from_value(written) {
            Ok(to) if destinations.iter().any(|(_, known)| *known == to) => {}
            Ok(to) => destinations.push((name, to)),
            // The error is not logged, because it may quote a webhook's URL.
            Err(_) => {
                tracing::warn!(destination = name, "skipping a destination that is not valid");
            }
        }
    }
    (destinations, failure)
}

fn variable(key: &str) -> Option<String> {
    std::env::var(format!("AUDITOR_{}", key.to_uppercase())).ok().filter(|value| !value.is_empty())
}

async fn config_text(storage: &Storage) -> Result<String, Failure> {
    let Some(location) = variable("config") else { return Ok(String::new()) };
    let location: Location = location.parse().map_err(Failure::configuration)?;
    let object = storage.require(&location, ConfigFile::MAX_BYTES).await;
    let bytes = object.map_err(Failure::configuration)?.bytes;
    Ok(text::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes)).into_owned())
}

/// Parses the file. If that fails, parses the lines of each top-level key on their own.
fn readable_keys(text: &str) -> Map<String, Value> {
    let parse = |text: &str| serde_saphyr::from_str::<Map<String, Value>>(text).ok();
    parse(text).unwrap_or_else(|| {
        let lines: Vec<_> = text.lines().collect();
        let blocks = lines.chunk_by(|_, next| !next.starts_with(char::is_alphabetic));
        blocks.filter_map(|block| parse(&block.join("\n"))).flatten().collect()
    })
}
