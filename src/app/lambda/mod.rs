//! The Lambda function: it reads an event, starts the run that the event asks for, and answers
//! with a few totals.

mod alarms;
mod answer;
mod event;
mod relay;
mod rescan;
mod scan;
mod shards;
mod watch;

use std::io::Write;
use std::process::ExitCode;
use std::time::{Instant, SystemTime};

use clap::{CommandFactory, FromArgMatches};
use itertools::Itertools;
use jiff::Timestamp;
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::Value;
use tracing::Instrument;

use self::answer::InvocationResult;
use self::event::Event;
use crate::app::failure::{Failure, FailureKind};
use crate::app::logging;
use crate::app::run::{Deadlines, Purpose, RunContext, Unrecorded};
use crate::app::settings::{Settings, SettingsArgs, ShardOptions, reading_variables};
use crate::aws::storage::Storage;
use crate::output::message::{Metrics, WatchMetrics, metrics_line};

/// The `AUDITOR_*` variables. The CLI's own parser reads them.
#[derive(clap::Parser)]
struct Variables {
    #[command(flatten)]
    settings_args: SettingsArgs,
    #[command(flatten)]
    shards: ShardOptions,
}

/// What a warm function keeps from one invocation to the next.
#[derive(Default)]
struct Warm {
    storage: Storage,
    last_pass: watch::LastPass,
    unrecorded: Unrecorded,
}

/// Serves invocations until the runtime stops.
#[must_use]
pub fn main() -> ExitCode {
    logging::as_json();
    if std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_none() {
        tracing::error!("this program runs only inside AWS Lambda; use eks-access-auditor instead");
        return ExitCode::from(2);
    }
    let warm = &Warm::default();
    let handler = service_fn(|LambdaEvent { payload, context }: LambdaEvent<Value>| {
        let span = tracing::info_span!("invocation", request_id = context.request_id);
        Box::pin(invoke(warm, payload, context).instrument(span))
    });
    let serve = async {
        match std::env::var("_HANDLER").as_deref() {
            Ok(alarms::HANDLER) => Box::pin(alarms::serve()).await,
            Ok(relay::HANDLER) => relay::serve().await,
            _ => lambda_runtime::run(handler).await,
        }
    };
    let runtime = tokio::runtime::Runtime::new().map_err(lambda_runtime::Error::from);
    match runtime.and_then(|runtime| runtime.block_on(serve)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(%error, "the Lambda runtime stopped");
            ExitCode::FAILURE
        }
    }
}

async fn invoke(
    warm: &Warm,
    payload: Value,
    context: lambda_runtime::Context,
) -> Result<Value, Diagnostic> {
    let started = Instant::now();
    let deadlines =
        Deadlines::within(context.deadline().duration_since(SystemTime::now()).unwrap_or_default());
    let event = Event::read(&payload);
    let watch = matches!(event, Ok(Event::Watch)).then(WatchMetrics::default);
    let handled = match event {
        Ok(event) => Box::pin(handle(warm, event, deadlines)).await,
        Err(problem) => Err(Failure::new(FailureKind::BadEvent, problem)),
    };
    let InvocationResult { answer, fleet, watch, failures } = handled
        .unwrap_or_else(|failure| InvocationResult { watch, ..InvocationResult::failing(failure) });
    for failure in &failures {
        tracing::error!(kind = %failure.kind, "{failure}");
    }
    let undelivered = failures.iter().filter(|failure| failure.kind == FailureKind::DeliveryFailed);
    let metrics = Metrics {
        completed: fleet.is_some() && failures.is_empty(),
        failed: !failures.is_empty(),
        delivery_failures: undelivered.count(),
        seconds: started.elapsed().as_secs_f64(),
        fleet,
        watch,
    };
    let name = &context.env_config.function_name;
    _ = writeln!(std::io::stdout(), "{}", metrics_line(name, Timestamp::now(), &metrics));
    let Some(first) = failures.first() else { return Ok(answer) };
    Err(Diagnostic {
        error_type: first.kind.to_string(),
        error_message: failures.iter().join("; "),
    })
}

async fn handle(
    Warm { storage, last_pass, unrecorded }: &Warm,
    event: Event,
    deadlines: Deadlines,
) -> Result<InvocationResult, Failure> {
    // Each invocation reads the settings again, so a warm function follows a changed config file.
    let settings = &settings(storage).await?;
    let cx = RunContext::new(settings, storage, Purpose::FullScan).in_lambda(deadlines, unrecorded);
    match event {
        Event::Scan => scan::full_scan(cx).await,
        Event::Changes(changes) => rescan::after_events(cx, changes).await,
        Event::Watch => watch::watch(cx, last_pass).await,
        Event::Step(step) => shards::step(cx, step).await,
    }
}

async fn settings(storage: &Storage) -> Result<Settings, Failure> {
    let matches = reading_variables(Variables::command()).try_get_matches_from(["lambda"]);
    let Variables { settings_args, shards } =
        matches.and_then(|matches| Variables::from_arg_matches(&matches)).map_err(|error| {
            let problem = error.to_string();
            let problem =
                problem.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            Failure::configuration(format!("an AUDITOR_* variable is wrong: {problem}"))
        })?;
    SettingsArgs { shards, ..settings_args }.resolve(storage).await
}
