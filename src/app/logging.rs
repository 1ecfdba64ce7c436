//! Sets up logging to standard error, as plain text for the CLI and as JSON for the Lambda.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

/// Lets only this crate log, because at debug level the SDK and the HTTP clients print URLs and
/// headers.
fn own_events(default: Level) -> Targets {
    let level = std::env::var("AUDITOR_LOG").ok().and_then(|level| level.parse().ok());
    Targets::new().with_target(env!("CARGO_CRATE_NAME"), level.unwrap_or(default))
}

pub(crate) fn for_people() {
    let lines = fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .without_time()
        .with_target(false);
    tracing_subscriber::registry().with(lines).with(own_events(Level::WARN)).init();
}

pub(crate) fn as_json() {
    let lines =
        fmt::layer().json().flatten_event(true).with_span_list(false).with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(own_events(Level::INFO)).init();
}
