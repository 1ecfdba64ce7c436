//! Parses the command line and runs the command. Most commands have a file of their own.

mod ack;
mod audit;
mod check_plan;
mod demo;
mod diff;
mod doctor;
mod exit;
mod extract;
mod fleet;
mod guardrails;
mod history;
mod lint;
mod migrate;
mod next_steps;
mod onboard;
mod output;
mod question;
mod reference;
mod revoke;
mod scan;
mod selectors;
mod stored;
mod terminal;
mod who;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use self::exit::{Exit, complain};
use crate::app::failure::{Failure, without_webhooks};
use crate::app::logging;
use crate::app::settings::{CredentialOptions, reading_variables};
use crate::aws::storage::Storage;

const EXIT_CODES: &str = "Exit codes:
  0  nothing at --fail-on or above
  1  findings at --fail-on or above
  2  bad usage, bad input, or a failure, such as an alert that was not delivered
  3  no such findings, but part of the access could not be read";

/// Who really has access to your EKS clusters, what changed, and is it safe to retire aws-auth?
#[derive(Parser)]
#[command(name = "eks-access-auditor", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(flatten)]
    credentials: CredentialOptions,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Audit a built-in sample organization, with no credentials and no network
    Demo(demo::Args),
    /// Audit live clusters
    Scan(scan::Args),
    /// Audit snapshots saved by `scan --save-snapshot`; several are merged
    Audit(audit::Args),
    /// Check aws-auth manifests offline
    Lint(lint::Args),
    /// Show who loses or gains access if a Terraform plan is applied
    CheckPlan(check_plan::Args),
    /// Reduce a Terraform state or plan to its access resources, for --declared
    Extract(extract::Args),
    /// Show who can do what, who can assume each role, and when each was last used
    Who(who::Args),
    /// Show who gained and lost access since an earlier snapshot or a signed sheet
    Diff(diff::Args),
    /// Print the steps and commands that remove a principal's access
    Revoke(revoke::Args),
    /// Plan the move from aws-auth to access entries, or rank clusters by the work that is left
    Migrate(migrate::Args),
    /// Print the grants and relays that let the auditor read each cluster
    Onboard(onboard::Args),
    /// Print an SCP or an admission policy that prevents unwanted changes of access
    Guardrails(guardrails::Args),
    /// Show who changed access to clusters, or an earlier aws-auth as a manifest
    History(history::Args),
    /// Accept changes of access, or mark the open findings as known
    Ack(ack::Args),
    /// Check credentials, trust, permissions, reachability and destinations
    Doctor(doctor::Args),
    /// List the rules
    Rules(reference::RulesArgs),
    /// Explain a rule
    Explain { rule: String },
    /// Print the JSON Schema of the config, the report or the SNS message
    Schema { of: reference::Document },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

impl Command {
    async fn run(self, storage: &Storage) -> Result<Exit, Failure> {
        match self {
            Self::Demo(args) => demo::run(args, storage).await,
            Self::Scan(args) => scan::run(args, storage).await,
            Self::Audit(args) => audit::run(args, storage).await,
            Self::Lint(args) => lint::run(args, storage).await,
            Self::CheckPlan(args) => check_plan::run(args, storage).await,
            Self::Extract(args) => extract::run(args, storage).await,
            Self::Who(args) => who::run(args, storage).await,
            Self::Diff(args) => diff::run(args, storage).await,
            Self::Revoke(args) => revoke::run(args, storage).await,
            Self::Migrate(args) => migrate::run(args, storage).await,
            Self::Onboard(args) => onboard::run(args, storage).await,
            Self::Guardrails(args) => guardrails::run(args, storage).await,
            Self::History(args) => history::run(args, storage).await,
            Self::Ack(args) => Box::pin(ack::run(args, storage)).await,
            Self::Doctor(args) => doctor::run(args, storage).await,
            Self::Rules(args) => reference::rules(&args),
            Self::Explain { rule } => reference::explain(&rule),
            Self::Schema { of } => reference::schema(of),
            Self::Completions { shell } => reference::completions(shell, &mut Cli::command()),
        }
    }
}

/// Runs the command that the process was started with.
#[must_use]
pub fn main() -> ExitCode {
    // A width of zero stops clap from wrapping the help.
    let columns = terminal::stdout_width().columns().unwrap_or(0);
    let matches = reading_variables(Cli::command()).term_width(columns).try_get_matches();
    let exit = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => execute(cli).unwrap_or_else(|failure| {
            complain(&failure);
            Exit::Failed
        }),
        Err(usage) if usage.use_stderr() => {
            let message = without_webhooks(&usage.render().ansi().to_string());
            _ = write!(anstream::stderr(), "{message}");
            Exit::Failed
        }
        Err(help) => help.print().map_or(Exit::Failed, |()| Exit::Clean),
    };
    ExitCode::from(exit as u8)
}

fn execute(Cli { credentials, command }: Cli) -> Result<Exit, Failure> {
    logging::for_people();
    let runtime = tokio::runtime::Runtime::new().map_err(Failure::configuration)?;
    let exit = runtime.block_on(Box::pin(command.run(&Storage::with_profile(credentials.profile))));
    // Do not wait for background tasks. A DNS lookup that hangs would keep the process alive after
    // its work is done.
    runtime.shutdown_background();
    exit
}
