//! Writes the sign-off sheet. Whatever could not be seen also gets a row, so that someone who
//! reviews only the spreadsheet cannot miss it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::str::FromStr;

use itertools::Itertools;
use jiff::Timestamp;

use super::holding::{Details, Holding, holdings};
use super::names::relative;
use super::row_id::RowId;
use crate::access::LastUse;
use crate::access::who::Answer;
use crate::model::text_safety::clip;
use crate::model::{ClusterArn, Reading, Snapshot, named_units};
use crate::output::table::Sheet;
use crate::output::who::unseen;

/// The `level` of a row that states a limit of the sheet, and needs no decision.
pub(super) const NOT_SEEN: &str = "not seen";
pub(super) const SEPARATOR: &str = " | ";
/// In the short form, this follows rights that only some of a row's clusters give.
pub(super) const ONLY_IN: &str = " [only in cluster ";
/// Excel breaks a row that has a cell of more than 32,767 characters.
const CELL_BYTES: usize = 32_000;
/// This many of the longest cluster ARNs fit in a cell.
const CLUSTERS_IN_ROW: usize = 180;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// One row for each person or pipeline, cluster and level.
    Long,
    /// One row for each group, level and set of clusters.
    Short,
}

/// The question that a sheet answers, which `diff` asks again of a later snapshot.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SheetScope {
    /// The flags of `who` that select clusters and rows, as a shell would take them.
    pub flags: String,
    pub as_of: Timestamp,
}

const COMMAND: &str = "who --sign-off";

impl Display for SheetScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} # {}", format!("{COMMAND} {}", self.flags).trim_end(), self.as_of)
    }
}

impl FromStr for SheetScope {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (flags, as_of) =
            text.strip_prefix(COMMAND).and_then(|it| it.rsplit_once('#')).ok_or(())?;
        Ok(Self { flags: flags.trim().to_owned(), as_of: as_of.trim().parse().map_err(drop)? })
    }
}

/// One row, by the names of its columns. The other cells are empty.
type Cells = BTreeMap<&'static str, String>;

const LONG_COLUMNS: [&str; 21] = [
    "who",
    "kind",
    "status",
    "cluster",
    "level",
    "has_it",
    "rights",
    "roles",
    "via",
    "conditions",
    "last_use",
    "last_use_of_roles",
    "organizational_units",
    "tags",
    "unit_names",
    "person_id",
    "basis",
    "row_id",
    "decision",
    "reviewer",
    "decided_on",
];
const SHORT_COLUMNS: [&str; 19] = [
    "who",
    "kind",
    "people",
    "level",
    "cluster_names",
    "has_it",
    "rights",
    "roles",
    "via",
    "conditions",
    "last_use",
    "last_use_of_roles",
    "unit_names",
    "clusters",
    "basis",
    "row_id",
    "decision",
    "reviewer",
    "decided_on",
];

pub(crate) fn write_sheet(
    answer: &Answer,
    fleet: &Snapshot,
    form: Form,
    scope: &SheetScope,
    out: &mut dyn Write,
) -> io::Result<()> {
    let holdings = holdings(answer, fleet, form == Form::Short);
    let limits = limits(answer, fleet, scope);
    match form {
        Form::Long => {
            let rows = holdings.into_iter().map(|holding| long_row(holding, answer, fleet));
            write(LONG_COLUMNS, rows.chain(limits), out)
        }
        Form::Short => write(SHORT_COLUMNS, short_rows(holdings, fleet).chain(limits), out),
    }
}

fn write<const COLUMNS: usize>(
    columns: [&str; COLUMNS],
    rows: impl Iterator<Item = Cells>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut sheet = Sheet::new(out, columns)?;
    for cells in rows {
        let cells = columns.map(|name| cells.get(name).map(|cell| clip(cell, CELL_BYTES)));
        sheet.row(cells.each_ref().map(|cell| cell.as_deref().unwrap_or_default()))?;
    }
    sheet.finish()
}

fn long_row(holding: Holding, answer: &Answer, fleet: &Snapshot) -> Cells {
    let [units, tags] = answer.label_cells(&holding.cluster);
    let mut cells = row(&holding, std::slice::from_ref(&holding.cluster), fleet);
    cells.extend([
        ("cluster", holding.cluster.to_string()),
        ("status", holding.details.status),
        ("person_id", holding.details.person_id),
        ("organizational_units", units),
        ("tags", tags),
    ]);
    cells
}

fn short_rows(holdings: Vec<Holding>, fleet: &Snapshot) -> impl Iterator<Item = Cells> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for it in holdings {
        let who = relative(&it.who, &it.cluster);
        alike
            .entry((it.kind, who, it.holder.clone(), Reverse(it.level), it.has_it))
            .or_default()
            .push(it);
    }
    alike.into_values().flat_map(|all| {
        all.chunks(CLUSTERS_IN_ROW).map(|same| short_row(same, fleet)).collect_vec()
    })
}

fn short_row(same: &[Holding], fleet: &Snapshot) -> Cells {
    let clusters: Vec<_> = same.iter().map(|it| it.cluster.clone()).sorted().collect();
    let is_in_one_account = clusters.iter().map(|arn| arn.account).all_equal();
    let mut merged = Holding { details: Details::default(), ..same[0].clone() };
    if !same.iter().map(|it| &it.who).all_equal() {
        merged.who = relative(&merged.who, &merged.cluster);
    }
    for Holding { details, cluster, .. } in same {
        let mut details = details.clone();
        if !is_in_one_account {
            for texts in [&mut details.roles, &mut details.via, &mut details.conditions] {
                *texts = texts.iter().map(|text| relative(text, cluster)).collect();
            }
        }
        merged.details.add(details);
    }
    let mut cells = row(&merged, &clusters, fleet);
    cells.extend([
        ("rights", rights_by_cluster(same)),
        ("people", list(&merged.details.people)),
        ("cluster_names", cluster_names(&clusters)),
        ("clusters", clusters.iter().join(" ")),
    ]);
    cells
}

fn cluster_names(clusters: &[ClusterArn]) -> String {
    let names = clusters.iter().map(|arn| &arn.name).sorted().dedup_with_count();
    let mut names = names.map(|(copies, name)| match copies {
        1 => name.clone(),
        _ => format!("{name} ({copies} clusters)"),
    });
    names.join(", ")
}

/// Lists the rights, each with its clusters unless it applies in them all. A cluster whose name
/// another has too is written with its account and Region.
fn rights_by_cluster(same: &[Holding]) -> String {
    let shared: BTreeSet<_> = same.iter().map(|it| &it.cluster.name).duplicates().collect();
    let name =
        |arn: &ClusterArn| if shared.contains(&arn.name) { arn.short() } else { arn.name.clone() };
    let mut clusters = BTreeMap::<_, Vec<_>>::new();
    for Holding { cluster, details, .. } in same {
        details.rights.iter().for_each(|it| clusters.entry(it).or_default().push(cluster));
    }
    let texts = clusters.into_iter().map(|(rights, arns)| {
        if arns.len() == same.len() {
            rights.to_string()
        } else {
            format!("{rights}{ONLY_IN}{}]", arns.into_iter().map(name).join(" "))
        }
    });
    texts.collect_vec().join(SEPARATOR)
}

/// Returns the cells that both forms have.
fn row(holding: &Holding, clusters: &[ClusterArn], fleet: &Snapshot) -> Cells {
    let Details { basis, rights, roles, via, conditions, last_uses, .. } = &holding.details;
    let [own, of_roles] = last_uses.each_ref().map(latest);
    let units: BTreeSet<_> = clusters.iter().map(|arn| unit_names(arn, fleet)).collect();
    Cells::from([
        ("who", holding.who.clone()),
        ("kind", holding.kind.to_string()),
        ("level", holding.level.to_string()),
        ("has_it", holding.has_it.to_string()),
        ("rights", list(rights)),
        ("roles", list(roles)),
        ("basis", list(basis)),
        ("via", list(via)),
        ("conditions", list(conditions)),
        ("last_use", own.to_string()),
        ("last_use_of_roles", of_roles.to_string()),
        ("unit_names", units.iter().filter(|path| !path.is_empty()).join(SEPARATOR)),
        ("row_id", RowId::new(holding.level, &holding.holder, clusters).to_string()),
    ])
}

fn unit_names(cluster: &ClusterArn, fleet: &Snapshot) -> String {
    let names = fleet.unit_names.as_ref().and_then(Reading::value);
    named_units(fleet.units_of(cluster.account), names).join(" / ")
}

fn limits(answer: &Answer, fleet: &Snapshot, scope: &SheetScope) -> impl Iterator<Item = Cells> {
    let limit = |(place, what): (String, String)| {
        Cells::from([
            ("cluster", place.clone()),
            ("clusters", place),
            ("level", NOT_SEEN.to_owned()),
            ("has_it", "unknown".to_owned()),
            ("conditions", what),
        ])
    };
    let what = "Not listed: the usual access of nodes and AWS's own roles, and any access outside \
        the command in `via` or after its time. Do not delete this row, because `diff` reads it.";
    let mut first = limit((String::new(), what.to_owned()));
    first.insert("via", scope.to_string());
    let unit_names = Vec::from_iter(fleet.unit_names_gap());
    let others = unseen(&answer.not_covered, &answer.gaps).chain(unseen(&[], &unit_names));
    [first].into_iter().chain(others.map(limit).collect_vec())
}

fn list(all: &BTreeSet<impl Display>) -> String {
    all.iter().join(SEPARATOR)
}

/// Returns the latest sign-in through any of the roles. If there is none and the use of one role is
/// unknown, the result is unknown too.
fn latest(all: &BTreeSet<LastUse>) -> LastUse {
    match all.last() {
        Some(&at @ LastUse::At(_)) => at,
        Some(&none) if !all.contains(&LastUse::Unknown) => none,
        _ => LastUse::Unknown,
    }
}
