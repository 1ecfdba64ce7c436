//! The Lambda function: reads an event, runs the pipeline, and answers with a small summary.

mod event;
mod relay;
mod rescan;
mod shards;
mod watch;

use std::io::Write;
use std::process::ExitCode;
use std::time::{Instant, SystemTime};

use clap::{CommandFactory, FromArgMatches};
use jiff::Timestamp;
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::{Value, json};
use strum::VariantArray;
use tracing::Instrument;

use self::event::Event;
use crate::app::failure::{Failure, FailureKind};
use crate::app::logging;
use crate::app::pipeline::{Deadlines, Inputs, Outcome, Pipeline, Purpose};
use crate::app::settings::{Given, Settings, ShardOptions, reading_variables};
use crate::aws::collect::Collector;
use crate::aws::storage::Storage;
use crate::model::report::Report;
use crate::model::{Severity, Status};
use crate::output::message::{FleetMetrics, Metrics, WatchMetrics, metrics_line};

/// The `AUDITOR_*` variables, read by the same parser as the CLI's.
#[derive(clap::Parser)]
struct Variables {
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    shards: ShardOptions,
}

/// What one invocation leaves for the next.
#[derive(Default)]
struct Warm {
    storage: Storage,
    last_pass: watch::LastPass,
}

/// What one invocation did.
#[derive(Default)]
struct Done {
    answer: Value,
    fleet: Option<FleetMetrics>,
    watch: Option<WatchMetrics>,
    failures: Vec<Failure>,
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
    let handled = Box::pin(handle(warm, &payload, deadlines)).await;
    let done =
        handled.unwrap_or_else(|failure| Done { failures: vec![failure], ..Done::default() });
    for failure in &done.failures {
        tracing::error!(kind = %failure.kind, "{failure}");
    }
    let metrics = Metrics {
        completed: done.fleet.is_some() && done.failures.is_empty(),
        failed: !done.failures.is_empty(),
        delivery_failures: done
            .failures
            .iter()
            .filter(|f| f.kind == FailureKind::DeliveryFailed)
            .count(),
        seconds: started.elapsed().as_secs_f64(),
        fleet: done.fleet,
        watch: done.watch,
    };
    let name = &context.env_config.function_name;
    _ = writeln!(std::io::stdout(), "{}", metrics_line(name, Timestamp::now(), &metrics));
    let Some(first) = done.failures.first() else { return Ok(done.answer) };
    let messages: Vec<_> = done.failures.iter().map(ToString::to_string).collect();
    Err(Diagnostic { error_type: first.kind.to_string(), error_message: messages.join("; ") })
}

async fn handle(
    Warm { storage, last_pass }: &Warm,
    payload: &Value,
    deadlines: Deadlines,
) -> Result<Done, Failure> {
    let event =
        Event::read(payload).map_err(|problem| Failure::new(FailureKind::BadEvent, problem))?;
    // Read anew each time, so that a warm function follows a changed config file.
    let settings = &settings(storage).await?;
    let run = Pipeline {
        deadlines: Some(deadlines),
        ..Pipeline::new(settings, storage, Purpose::Scheduled)
    };
    match event {
        Event::Scan => {
            let collector = connect(&run).await?;
            let inputs = Inputs::read(settings, storage).await;
            let scan = run.scan(&collector, collector.plan().await, |_| ()).await;
            let run = Pipeline { collector: Some(&collector), ..run };
            Ok(fleet_done(run.audit_and_index(scan, inputs).await.0))
        }
        Event::Changes(changes) => rescan::after_events(run, changes).await,
        Event::Watch => watch::watch(run, last_pass).await,
        Event::Step(step) => shards::step(run, step).await,
    }
}

async fn settings(storage: &Storage) -> Result<Settings, Failure> {
    let matches = reading_variables(Variables::command()).try_get_matches_from(["lambda"]);
    let Variables { given, shards } =
        matches.and_then(|matches| Variables::from_arg_matches(&matches)).map_err(|error| {
            let problem = error.to_string();
            let problem =
                problem.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            Failure::configuration(format!("an AUDITOR_* variable is wrong: {problem}"))
        })?;
    Given { shards, ..given }.resolve(storage).await
}

async fn connect(run: &Pipeline<'_>) -> Result<Collector, Failure> {
    let connected = Collector::connect(run.storage.sdk().await, run.settings.scope.clone()).await;
    connected.map_err(|error| Failure::new(FailureKind::NothingScanned, error))
}

fn fleet_done(Outcome { report, mut failures, .. }: Outcome) -> Done {
    if report.coverage.regions_read == 0
        && let Some(gap) = report.gaps.iter().find(|gap| gap.essential)
    {
        let message =
            format!("nothing could be scanned; in {}: {}. {}", gap.location(), gap.cause, gap.fix);
        failures.insert(0, Failure::new(FailureKind::NothingScanned, message));
    }
    Done {
        answer: summary(&report),
        failures: fatal(&report, failures),
        fleet: Some(FleetMetrics::of(&report)),
        watch: None,
    }
}

/// A state error loses no alert and raises one of its own, so it is only logged.
fn fatal(report: &Report, mut failures: Vec<Failure>) -> Vec<Failure> {
    for failure in failures.extract_if(.., |failure| failure.kind == FailureKind::StateUnusable) {
        tracing::warn!("{failure}");
    }
    for gap in &report.gaps {
        let (location, source) = (gap.location(), gap.source);
        if gap.is_worth_an_alert() && gap.accepted.is_none() {
            tracing::warn!(place = location, %source, cause = gap.cause, cure = gap.fix, "gap");
        }
    }
    failures
}

/// Also logs it, with the report's notes.
fn summary(report: &Report) -> Value {
    let with_status =
        |status| report.findings.iter().filter(|finding| finding.status == status).count();
    let by_severity = Severity::VARIANTS
        .iter()
        .map(|severity| (severity.to_string(), report.active_at(*severity).into()));
    let summary = json!({
        "schema_version": 1,
        "accounts": report.coverage.accounts,
        "accounts_read": report.coverage.accounts_read,
        "clusters": report.coverage.clusters,
        "clusters_read": report.coverage.clusters_read,
        "findings": report.active().count(),
        "by_severity": Value::Object(by_severity.collect()),
        "new": with_status(Status::New),
        "resolved": with_status(Status::Resolved),
        "muted": with_status(Status::Muted),
        "gaps": report.gaps.len(),
    });
    for note in &report.notes {
        tracing::info!(note, "note");
    }
    let (clusters, findings, gaps) =
        (report.coverage.clusters, report.active().count(), report.gaps.len());
    tracing::info!(clusters, findings, gaps, "audited");
    summary
}
