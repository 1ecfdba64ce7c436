//! The `ack` command, which accepts changes of access, or marks the open findings as known.

use std::cmp::Reverse;

use futures::{StreamExt, stream};
use itertools::Itertools;
use jiff::Timestamp;

use super::exit::{Exit, tell};
use super::output::print;
use super::selectors::Selectors;
use super::stored::{self, NO_SUCH_CLUSTER, SelectedStates, StateOption};
use crate::app::failure::Failure;
use crate::app::store::{STATES_AT_ONCE, Store};
use crate::aws::storage::Storage;
use crate::model::report::counts;
use crate::model::text_safety::{count, printable};
use crate::model::{ClusterArn, Finding, KnownNote, Labels, Severity};
use crate::state::ClusterState;
use crate::state::config::Overrides;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["ids", "all", "baseline"]))]
pub(super) struct Args {
    /// The IDs of the findings, or of their causes, from a report or an alert.
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Accept every open change of the selected clusters.
    #[arg(long)]
    all: bool,
    /// Mark every open finding as known. Known findings stay in reports, do not fail a scan, and
    /// alert again if they get worse.
    #[arg(long, requires = "reason")]
    baseline: bool,
    /// The reason, which each cluster's timeline records.
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: Option<String>,
    /// Include a change even if the alert about its latest form has not been delivered.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    selectors: Selectors,
    #[command(flatten)]
    state: StateOption,
}

/// The findings that the command is about in one cluster.
struct Chosen {
    cluster: ClusterArn,
    labels: Labels,
    findings: Vec<Finding>,
    /// The changes whose latest alert has not reached everyone.
    unannounced: Vec<Finding>,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let (root, overrides) = args.state.clone().resolve(storage).await?;
    let store = Store::new(storage, Some(&root));
    // Everything is checked before any state is written.
    let chosen = args.choose(&store).await?;
    let lines = match &args.reason {
        Some(reason) if args.baseline => mark_known(&store, &chosen, reason, &overrides).await?,
        _ => acknowledge(&store, &chosen, &args).await?,
    };
    print(|out| writeln!(out, "{}", lines.join("\n"))).map(|()| Exit::Clean)
}

impl Args {
    fn is_chosen(&self, finding: &Finding) -> bool {
        let is_named = || self.ids.contains(&finding.cause_id());
        (self.baseline && finding.known.is_none())
            || self.ids.contains(&finding.id)
            || (finding.is_about_a_change() && (self.all || is_named()))
    }

    async fn choose(&self, store: &Store<'_>) -> Result<Vec<Chosen>, Failure> {
        let selection = self.selectors.selection();
        if self.all && selection.is_empty() {
            return Err(Failure::input(
                "--all needs --cluster, --account, --tag or --ou; for the whole fleet, give \
                 --cluster '*'",
            ));
        }
        let SelectedStates { found: all, mut unreadable, undecided } =
            stored::select(store, &selection, |state| self.chosen_in(&state)).await?;
        for (cluster, why) in undecided {
            tell(&format!("{cluster} is left out, because {why}."));
        }
        // A finding's ID belongs to one cluster, so the others do not matter once it is found.
        let found = || all.iter().flat_map(|it| it.findings.iter().chain(&it.unannounced));
        let has_every_id =
            !self.ids.is_empty() && self.ids.iter().all(|id| found().any(|it| it.id == *id));
        if let Some((_, error)) = unreadable.pop().filter(|_| !has_every_id) {
            return Err(Failure::storage(error));
        }
        if all.is_empty() && self.ids.is_empty() {
            return Err(Failure::input(NO_SUCH_CLUSTER));
        }
        check_ids(&self.ids, &found().collect_vec()).map_err(Failure::input)?;
        Ok(all)
    }

    fn chosen_in(&self, state: &ClusterState) -> Chosen {
        let open = &state.open_findings;
        // Marking a change as known would take back an alert that only a run by hand has seen.
        let is_announced = |finding: &Finding| {
            self.force
                || !if self.baseline {
                    open.is_unannounced(finding)
                } else {
                    open.has_unsent_update(&finding.id)
                }
        };
        let (findings, unannounced) =
            open.shown().filter(|it| self.is_chosen(it)).partition(is_announced);
        Chosen { cluster: state.cluster.clone(), labels: state.labels(), findings, unannounced }
    }
}

impl Chosen {
    /// Whether the finding is still as it was checked. A scan may have changed it in the meantime.
    fn has(&self, finding: &Finding) -> bool {
        self.findings.iter().any(|checked| {
            (&checked.id, checked.severity, &checked.evidence)
                == (&finding.id, finding.severity, &finding.evidence)
        })
    }
}

async fn acknowledge(
    store: &Store<'_>,
    chosen: &[Chosen],
    args: &Args,
) -> Result<Vec<String>, Failure> {
    if let Some(Finding { id, summary, .. }) = chosen.iter().flat_map(|it| &it.unannounced).next() {
        return Err(Failure::input(format!(
            "{id} is now: {}. No alert has yet told everyone of that; wait for the next scheduled \
            scan to deliver one, or accept the change with --force",
            printable(summary)
        )));
    }
    let reason_note = args.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let accept = |state: &mut ClusterState, own: &Chosen| {
        state.acknowledge(|finding| own.has(finding), &reason_note, Timestamp::now())
    };
    let done = update(store, chosen, accept).await?;
    let mut lines = Vec::new();
    for (Chosen { cluster, .. }, Finding { id, summary, .. }) in &done {
        lines.push(format!("Acknowledged {id} in {cluster}: {}", printable(summary)));
    }
    lines.extend(changed_meanwhile(chosen, done.len()));
    if lines.is_empty() {
        lines.push("There is no open change to acknowledge.".to_owned());
    }
    Ok(lines)
}

async fn mark_known(
    store: &Store<'_>,
    chosen: &[Chosen],
    reason: &str,
    overrides: &Overrides,
) -> Result<Vec<String>, Failure> {
    let note = &KnownNote { reason: reason.to_owned(), since: Timestamp::now() };
    let done = update(store, chosen, |state, own| state.mark_known(|it| own.has(it), note)).await?;
    let severities =
        counts(done.iter().map(|(own, it)| Reverse(overrides.severity_of(it, &own.labels))));
    let critical = severities.get(&Reverse(Severity::Critical)).copied().unwrap_or_default();
    let clusters = done.iter().map(|(own, _)| &own.cluster).unique().count();
    let mut lines = vec![format!(
        "Marked {} in {} as known, including {}.",
        count(done.len(), "finding"),
        count(clusters, "cluster"),
        count(critical, "critical finding")
    )];
    if !done.is_empty() {
        lines.push(
            "They stay in reports, do not fail a scan, and alert again if they get worse."
                .to_owned(),
        );
    }
    let unannounced = chosen.iter().map(|own| own.unannounced.len()).sum::<usize>();
    lines.extend((unannounced > 0).then(|| {
        format!(
            "Left out {}, which no alert has yet told everyone of. Run this again after the next \
             scheduled scan, or add --force.",
            count(unannounced, "change")
        )
    }));
    lines.extend(changed_meanwhile(chosen, done.len()));
    Ok(lines)
}

/// Applies `edit` to each state that has a chosen finding. Returns the findings that it returned.
async fn update<'a>(
    store: &Store<'_>,
    chosen: &'a [Chosen],
    edit: impl Fn(&mut ClusterState, &Chosen) -> Vec<Finding>,
) -> Result<Vec<(&'a Chosen, Finding)>, Failure> {
    let updates =
        stream::iter(chosen.iter().filter(|own| !own.findings.is_empty())).map(async |own| {
            (
                own,
                store
                    .update(ClusterState::new(own.cluster.clone()), |state| edit(state, own))
                    .await,
            )
        });
    let results: Vec<_> = updates.buffered(STATES_AT_ONCE).collect().await;
    let mut done = Vec::new();
    for (own, findings) in results {
        done.extend(findings.map_err(Failure::storage)?.into_iter().map(|finding| (own, finding)));
    }
    Ok(done)
}

fn changed_meanwhile(chosen: &[Chosen], done: usize) -> Option<String> {
    (done < chosen.iter().map(|own| own.findings.len()).sum()).then(|| {
        "A scan changed some of these findings meanwhile; see `history`, and run `ack` again."
            .to_owned()
    })
}

/// Fails unless every ID names an open finding that is about a change of access, or its cause.
fn check_ids(ids: &[String], found: &[&Finding]) -> Result<(), String> {
    let names = |id: &String, finding: &Finding| finding.id == *id || finding.cause_id() == *id;
    if let Some(id) = ids.iter().find(|id| !found.iter().any(|finding| names(id, finding))) {
        return Err(format!(
            "no open finding has the ID {id:?}; `history --cluster NAME` lists them"
        ));
    }
    match found.iter().find(|finding| ids.contains(&finding.id) && !finding.is_about_a_change()) {
        Some(Finding { id, rule, .. }) => Err(format!(
            "{id} is a {rule} finding, which is resolved when its cause is fixed; to silence \
            it, add a mute to the config"
        )),
        None => Ok(()),
    }
}
