//! Words the limits and gaps of an answer.

use std::io::{self, Write};

use anstyle::Style;
use itertools::Itertools;

use super::brief::{grouped, several};
use crate::access::who::NotCovered;
use crate::model::text_safety::printable;
use crate::model::{Cause, ClusterArn, Gap, Source};

const HEADING: Style = Style::new().bold();

/// Returns a location and a description for each limit and gap of an answer. The location is empty
/// for a limit that applies to every cluster.
pub(in crate::output) fn unseen<'a>(
    not_covered: &'a [NotCovered],
    gaps: &'a [Gap],
) -> impl Iterator<Item = (String, String)> + 'a {
    let limits = not_covered.iter().map(|limit| {
        (limit.cluster.as_ref().map(ToString::to_string).unwrap_or_default(), limit.what.clone())
    });
    limits
        .chain(gaps.iter().map(|gap| (gap.location(), format!("{}: {}", unread(&[gap]), why(gap)))))
}

/// Writes the "Not seen" section of an answer about one principal. What several sources or places
/// have in common is said once.
pub(in crate::output) fn write_unseen(
    not_covered: &[NotCovered],
    gaps: &[Gap],
    out: &mut dyn Write,
) -> io::Result<()> {
    let limits = grouped(not_covered, |limit| limit.what.clone()).map(|same| {
        let clusters: Vec<_> = same.iter().filter_map(|limit| limit.cluster.as_ref()).collect();
        let place = match clusters[..] {
            [] => String::new(),
            [only] => only.to_string(),
            _ => several("cluster", clusters.iter().map(|arn| arn.short())),
        };
        (place, same[0].what.clone())
    });
    let by_place = grouped(gaps, |gap| (gap.location(), gap.cause.clone(), gap.fix.clone()));
    let alike = grouped(by_place, |gaps| {
        let sources: Vec<_> = gaps.iter().map(|gap| gap.source).collect();
        (sources, gaps[0].kind, gaps[0].cluster.is_some(), gaps[0].account.is_some())
    });
    write_lines(limits.chain(alike.map(|places| one_line(&places))), out)
}

pub(super) fn write_lines(
    lines: impl Iterator<Item = (String, String)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "{HEADING}Not seen{HEADING:#}")?;
    for (place, what) in lines {
        let separator = if place.is_empty() { "" } else { ": " };
        writeln!(out, "  {}{separator}{}", printable(&place), printable(&what))?;
    }
    Ok(())
}

/// Describes the places in which the same sources failed in the same way.
fn one_line(places: &[Vec<&Gap>]) -> (String, String) {
    let (first, what) = (places[0][0], unread(&places[0]));
    if places.len() == 1 {
        return (first.location(), format!("{what}: {}", why(first)));
    }
    let firsts = || places.iter().map(|gaps| gaps[0]);
    let place = match (&first.cluster, first.account) {
        (Some(_), _) => {
            several("cluster", firsts().flat_map(|it| &it.cluster).map(ClusterArn::short))
        }
        (None, Some(_)) => several(
            "account",
            firsts().filter_map(|it| it.account).unique().map(|it| it.to_string()),
        ),
        (None, None) => first.location(),
    };
    if firsts().map(why).all_equal() && first.source != Source::Region {
        return (place, format!("{what}: {}", why(first)));
    }
    let example = format!("{what}. JSON has the cause of each. In {}", first.location());
    (place, format!("{example}: {}", why(first)))
}

/// Says which sources have one cause.
fn unread(gaps: &[&Gap]) -> String {
    let first = gaps[0].source;
    if gaps[0].kind == Cause::Undecided {
        return format!("{first} leaves a question open");
    }
    let others = gaps[1..].iter().map(|gap| format!(", nor could {}", gap.source)).join("");
    format!("{first} could not be read{others}")
}

fn why(gap: &Gap) -> String {
    format!("{}. {}", gap.cause.trim_end_matches('.'), gap.fix)
}
