//! The `guardrails` command, which prints an SCP or an admission policy, and applies neither.

use std::io::Write;

use futures::{StreamExt, stream};

use super::exit::Exit;
use super::output::{accept_gaps, exit_for};
use super::question::QuestionOptions;
use super::terminal;
use crate::access::Graph;
use crate::app::failure::Failure;
use crate::app::settings::words;
use crate::app::store::{STATES_AT_ONCE, Store};
use crate::aws::storage::{Location, Storage};
use crate::model::Cluster;
use crate::remediate::guardrails::admission::{self, Enforcement};
use crate::remediate::guardrails::{GuardrailKind, Histories, Known, scp};
use crate::state::ClusterState;

#[derive(clap::Args)]
pub(super) struct Args {
    /// What to print. `scp` lets only trusted writers and emergency roles change access entries,
    /// modes and OIDC providers. `admission-policy` protects one cluster's aws-auth.
    #[arg(long, value_name = "KIND", value_parser = words::<GuardrailKind>())]
    emit: GuardrailKind,
    /// Have the admission policy refuse a write. Without this flag it only warns.
    #[arg(long)]
    deny: bool,
    /// The state that scans keep. Its history shows whom the guardrail would have blocked.
    #[arg(long, env = "AUDITOR_STATE", value_name = "PATH")]
    state: Option<Location>,
    /// On standard error, list every line under each heading, and not only the first ten.
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    question: QuestionOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    if args.deny && args.emit == GuardrailKind::Scp {
        return Err(Failure::input("an SCP always denies; drop --deny"));
    }
    let QuestionOptions { selection, sink, source } = args.question;
    let (state_in_file, config) = source.config.state(storage).await?;
    let state = args.state.or(state_in_file);
    let (fleet, selection) = source.select(selection, storage).await?;
    let graph = Graph::new(&fleet);
    let known = Known { graph: &graph, config: &config, histories: None };
    let mut guardrail = match args.emit {
        GuardrailKind::Scp => {
            let scope = scp::Scope::of(&selection, &fleet).map_err(Failure::input)?;
            let histories = histories(&scope.clusters, state.as_ref(), storage).await;
            scp::plan(&scope, Known { histories: histories.as_ref(), ..known })
                .map_err(Failure::input)?
        }
        GuardrailKind::AdmissionPolicy => {
            let selected = selection.select(&fleet).map_err(Failure::input)?;
            let [cluster] = selected.clusters[..] else {
                return Err(Failure::input(format!(
                    "--emit admission-policy is for one cluster, and {} are selected; name one \
                     with --cluster",
                    selected.clusters.len()
                )));
            };
            let histories = histories(&[cluster], state.as_ref(), storage).await;
            let enforcement = if args.deny { Enforcement::Deny } else { Enforcement::Warn };
            let known = Known { histories: histories.as_ref(), ..known };
            let mut guardrail =
                admission::plan(cluster, enforcement, known).map_err(Failure::input)?;
            let own = |account| account == cluster.arn.account;
            guardrail
                .gaps
                .extend(selected.gaps.into_iter().filter(|it| it.account.is_some_and(own)));
            guardrail
        }
    };
    accept_gaps(&mut guardrail.gaps, &fleet, &config);
    sink.write(storage, |out| out.write_all(guardrail.document.as_bytes())).await?;
    _ = write!(std::io::stderr(), "{}", guardrail.account(terminal::stderr_width(), args.all));
    Ok(if guardrail.is_incomplete { Exit::Gaps } else { exit_for(&guardrail.gaps) })
}

async fn histories(
    clusters: &[&Cluster],
    root: Option<&Location>,
    storage: &Storage,
) -> Option<Histories> {
    let store = &Store::new(storage, Some(root?));
    let loads = stream::iter(clusters).map(|cluster| async move {
        let state = store.load(ClusterState::new(cluster.arn.clone())).await.into_result();
        let timeline = state.map(|state| state.changes.map(|changes| changes.timeline));
        let timeline = timeline.map_err(|error| error.to_string()).transpose()?;
        Some((cluster.arn.clone(), timeline))
    });
    let loaded: Vec<_> = loads.buffered(STATES_AT_ONCE).collect().await;
    Some(loaded.into_iter().flatten().collect())
}
