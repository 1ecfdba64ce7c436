//! The `history` command, which prints the timelines of clusters, or an earlier revision of one
//! cluster's aws-auth.

use itertools::Itertools;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::exit::Exit;
use super::output::{Sink, TextOrJson};
use super::selectors::Selectors;
use super::stored::{self, NO_SUCH_CLUSTER, StateOption};
use crate::app::failure::Failure;
use crate::app::store::Store;
use crate::aws::storage::Storage;
use crate::drift::changes::{Revision, Rollback, Timeline};
use crate::model::Selection;
use crate::output::history::{FleetHistory, History};
use crate::parse::aws_auth::{render_manifest, render_patch};
use crate::state::ClusterState;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only what was seen since this date, time or period, such as 2026-10-01, 2026-10-01T09:00 or
    /// 90d. A time without an offset is in UTC.
    #[arg(long, value_name = "WHEN", conflicts_with = "revision")]
    #[arg(value_parser = |text: &str| parse_since(text, Timestamp::now()))]
    since: Option<Timestamp>,
    /// Print this revision of one cluster's aws-auth as a manifest, ready for `kubectl apply -f`.
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    /// Print that revision as a merge patch against the latest aws-auth that a scan saw. The patch
    /// keeps the node rows that EKS added later, and removes the data keys that were added later.
    #[arg(long, requires = "revision")]
    patch: bool,
    /// The format of the timeline.
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    selectors: Selectors,
    #[command(flatten)]
    sink: Sink,
    #[command(flatten)]
    state: StateOption,
}

fn parse_since(text: &str, now: Timestamp) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let in_utc = || text.parse::<DateTime>().ok()?.to_zoned(TimeZone::UTC).ok();
    let ago = || now.to_zoned(TimeZone::UTC).checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    match text.parse().ok().or_else(|| Some(in_utc().or_else(ago)?.timestamp())) {
        Some(since) if since > now => Err("that is in the future"),
        Some(since) => Ok(since),
        None => Err("write a date, a time or a period, like 2026-10-01, 2026-10-01T09:00Z or 90d"),
    }
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let Args { since, format, sink, .. } = &args;
    let (root, overrides) = args.state.clone().resolve(storage).await?;
    let store = Store::new(storage, Some(&root));
    let selection = args.selectors.selection();
    let history_of = |state| History::new(&state, *since, &overrides, Timestamp::now());
    if let Some(number) = args.revision {
        let manifest = manifest(&only_state(&store, &selection).await?, number, args.patch)?;
        sink.write(storage, |out| out.write_all(manifest.as_bytes())).await?;
        return Ok(Exit::Clean);
    }
    if selection.names_one_cluster() {
        let history = history_of(only_state(&store, &selection).await?);
        match format {
            TextOrJson::Text => {
                sink.write_text(storage, |width, out| history.write_text(width, out)).await?;
            }
            TextOrJson::Json => sink.write(storage, |out| history.write_json(out)).await?,
        }
        return Ok(Exit::Clean);
    }
    let selected = stored::select(&store, &selection, history_of).await?;
    let unreadable = selected.unreadable.into_iter().map(|(arn, error)| (arn, error.to_string()));
    let undecided = (selected.undecided.into_iter())
        .map(|(arn, why)| (arn, format!("the selectors may match it, but {why}")));
    let left_out: Vec<_> = unreadable.chain(undecided).collect();
    if selected.found.is_empty() && left_out.is_empty() {
        return Err(Failure::input(NO_SUCH_CLUSTER));
    }
    let exit = if left_out.is_empty() { Exit::Clean } else { Exit::Gaps };
    let history = FleetHistory::new(selected.found, left_out, *since);
    match format {
        TextOrJson::Text => {
            sink.write_text(storage, |width, out| history.write_text(width, out)).await?;
        }
        TextOrJson::Json => sink.write(storage, |out| history.write_json(out)).await?,
    }
    Ok(exit)
}

async fn only_state(store: &Store<'_>, selection: &Selection) -> Result<ClusterState, Failure> {
    if !selection.names_one_cluster() {
        return Err(Failure::input("--revision is for one cluster; name it with --cluster"));
    }
    let mut selected = stored::select(store, selection, |state| state).await?;
    if let Some((_, error)) = selected.unreadable.pop() {
        return Err(Failure::storage(error));
    }
    if let Some((cluster, why)) = selected.undecided.pop() {
        return Err(Failure::input(format!("{cluster} is left out, because {why}")));
    }
    selected.found.pop().ok_or_else(|| Failure::input(NO_SUCH_CLUSTER))
}

fn manifest(state: &ClusterState, number: u32, is_patch: bool) -> Result<String, Failure> {
    let nothing = Timeline::default();
    let timeline = state.changes.as_ref().map_or(&nothing, |changes| &changes.timeline);
    let revision = find(timeline, number).map_err(Failure::input)?;
    Ok(match state.changes.as_ref().filter(|_| is_patch) {
        Some(changes) => patch(changes.rollback(revision)),
        None => render_manifest(&revision.data().cloned().unwrap_or_default()),
    })
}

fn patch(Rollback { data, removed_keys, kept, unaccepted }: Rollback) -> String {
    for role in kept {
        tracing::warn!("the patch keeps the node role {role}, which EKS added after this revision");
    }
    for principal in unaccepted {
        tracing::warn!("the patch gives {principal} access that is not accepted");
    }
    render_patch(&data, &removed_keys)
}

fn find(timeline: &Timeline, number: u32) -> Result<&Revision, String> {
    let Some(revision) = timeline.revisions.iter().find(|revision| revision.number == number)
    else {
        let kept = timeline.revisions.iter().map(|revision| revision.number).join(", ");
        return Err(format!("revision {number} is not kept; these are: [{kept}]"));
    };
    match &revision.config_map {
        Some(_) => Ok(revision),
        None => Err(format!("at revision {number} there was no aws-auth; choose another")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_is_a_date_a_time_or_a_period() {
        let since = |text| parse_since(text, "2026-12-01T12:00:00Z".parse().unwrap());
        for (text, expected) in [
            ("2026-10-01", "2026-10-01T00:00:00Z"),
            ("2026-10-01 09:30", "2026-10-01T09:30:00Z"),
            ("2026-10-01T09:30Z", "2026-10-01T09:30:00Z"),
            ("2026-10-01T09:30:00+02:00", "2026-10-01T07:30:00Z"),
            ("90d", "2026-09-02T12:00:00Z"),
            ("2w", "2026-11-17T12:00:00Z"),
            ("3 months ago", "2026-09-01T12:00:00Z"),
        ] {
            assert_eq!(since(text).unwrap().to_string(), expected);
        }
        for text in ["", "90", "10/01/2026", "2026-13-01", "2027-01-01", "19000y"] {
            assert!(since(text).is_err(), "{text}");
        }
    }
}
