//! Reads a sign-off sheet that reviewers have filled in and a spreadsheet has saved.

use std::collections::{BTreeMap, BTreeSet};

use csv::StringRecord;
use itertools::Itertools;
use strum::VariantArray;

use super::holding::{Basis, Details, Holding};
use super::row_id::RowId;
use super::sheet::{NOT_SEEN, ONLY_IN, SEPARATOR, SheetScope};
use crate::access::Decision;
use crate::access::graph::AssumerKind;
use crate::model::ClusterArn;
use crate::model::text_safety::{NAMES_SHOWN, clip, count};

/// A message describes this many of a sheet's problems, and counts the rest.
const PROBLEMS_SHOWN: usize = 10;
/// A message quotes this much of a cell.
const QUOTED_BYTES: usize = 60;

#[derive(Debug)]
pub(crate) struct SignedSheet {
    /// This is `None` if the row that records it was deleted.
    pub scope: Option<SheetScope>,
    pub(super) rows: Vec<SignedRow>,
    /// The clusters that any row names, even one that says what was not seen.
    pub clusters: BTreeSet<ClusterArn>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Keep,
    Revoke,
}

#[derive(Debug)]
pub(super) struct SignedRow {
    /// The number that a spreadsheet shows beside the row.
    pub number: usize,
    pub id: RowId,
    pub decision: Option<Verdict>,
    pub reviewer: String,
    /// What the row says of each of its clusters.
    pub holdings: Vec<Holding>,
}

impl SignedSheet {
    /// Refuses the whole sheet if any row is ambiguous, because that row may reject someone.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let tables = [b',', b';', b'\t', b'|'].map(|separator| records(&text, separator));
        // A title may mention row_id too, so the header is the row with the most known headings.
        let rows = tables.iter().flat_map(|all| (0..all.len()).map(|at| &all[at..]));
        let from_header = rows.rev().max_by_key(|rest| Columns::known_headings(&rest[0].1));
        let Some([(number, header), records @ ..]) =
            from_header.filter(|rest| rest[0].1.iter().any(|it| Columns::heading(it) == "rowid"))
        else {
            return Err("no row has the heading row_id; give a snapshot, or the CSV of a sheet \
                that `who --sign-off` of this release wrote"
                .to_owned());
        };
        let columns = Columns::of(header).map_err(|problem| format!("row {number} {problem}"))?;
        let mut sheet = Self { scope: None, rows: Vec::new(), clusters: BTreeSet::new() };
        let (mut places, mut problems) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        // Someone who joins several sheets into one repeats the header.
        for (number, cells) in records.iter().filter(|(_, cells)| cells != header) {
            let row = Row { number: *number, cells, columns: &columns };
            if let Err(problem) = sheet.add(&row, &mut places) {
                problems.entry(problem).or_default().push(*number);
            }
        }
        let more = problems.len().saturating_sub(PROBLEMS_SHOWN);
        let first = problems.into_iter().sorted_by_key(|(_, rows)| rows[0]).take(PROBLEMS_SHOWN);
        let first = first.map(|(problem, rows)| {
            let each = if rows.len() > 1 { "each of " } else { "" };
            format!("{each}{} {problem}", row_numbers(rows))
        });
        let more = (more > 0).then(|| format!("the sheet has {}", count(more, "more problem")));
        let message = first.chain(more).join(". Also, ");
        if message.is_empty() { Ok(sheet) } else { Err(message) }
    }

    /// `places` has the index in `rows` of each ID so far.
    fn add(&mut self, row: &Row<'_>, places: &mut BTreeMap<RowId, usize>) -> Result<(), String> {
        if row.cells.iter().any(has_swallowed_rows) {
            return Err("has a quote that is not closed, and so holds the rows below it; open \
                the file in an editor, and remove that quote"
                .to_owned());
        }
        if row.cell("level").eq_ignore_ascii_case(NOT_SEEN) && row.cell("rowid").is_empty() {
            self.clusters.extend(row.cell("cluster").parse::<ClusterArn>());
            return self.add_scope(row.cell("via"));
        }
        let Some(signed) = row.signed()? else { return Ok(()) };
        let Some(&place) = places.get(&signed.id) else {
            places.insert(signed.id.clone(), self.rows.len());
            self.clusters.extend(signed.holdings.iter().map(|it| it.cluster.clone()));
            self.rows.push(signed);
            return Ok(());
        };
        let first = &mut self.rows[place];
        match (first.decision, signed.decision) {
            (Some(one), Some(other)) if one != other => {
                return Err(format!(
                    "has the row_id of row {}, and another decision; delete one of them",
                    first.number
                ));
            }
            (None, Some(_)) => *first = signed,
            _ => {}
        }
        Ok(())
    }

    fn add_scope(&mut self, cell: &str) -> Result<(), String> {
        let Ok(scope) = cell.parse() else { return Ok(()) };
        match self.scope.replace(scope) {
            Some(other) if Some(&other) != self.scope.as_ref() => {
                Err("is from another sheet than \
                the rows above it; compare each sheet by itself, or delete the `not seen` rows \
                that have a command in `via`"
                    .to_owned())
            }
            _ => Ok(()),
        }
    }
}

/// Returns each record with the number of its row. The CSV reader skips empty lines, which a
/// spreadsheet counts.
fn records(text: &str, separator: u8) -> Vec<(usize, StringRecord)> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut number = 0;
    // A flexible reader of valid text has no errors.
    let records = reader.from_reader(text.as_bytes()).into_records().flatten().map(|cells| {
        let start = cells.position().and_then(|it| usize::try_from(it.byte()).ok());
        let rest = text.as_bytes().iter().skip(start.unwrap_or_default());
        number += 1 + rest.take_while(|byte| **byte == b'\n').count();
        (number, cells)
    });
    records.collect()
}

fn has_swallowed_rows(cell: &str) -> bool {
    let has_id =
        |line: &str| line.split([',', ';', '\t', '|']).any(|it| it.parse::<RowId>().is_ok());
    cell.contains('\n') && cell.lines().any(|line| line.contains(":cluster/") && has_id(line))
}

struct Columns {
    /// The position of each column, by its heading in lower case and without punctuation.
    positions: BTreeMap<String, usize>,
}

impl Columns {
    fn heading(cell: &str) -> String {
        cell.to_lowercase().chars().filter(|it| it.is_alphanumeric()).collect()
    }

    fn known_headings(cells: &StringRecord) -> usize {
        let known = ["rowid", "decision", "cluster", "clusters", "level", "who", "reviewer"];
        cells.iter().filter(|cell| known.contains(&&*Self::heading(cell))).count()
    }

    fn of(header: &StringRecord) -> Result<Self, String> {
        let headings = header.iter().map(Self::heading);
        let headings = headings.map(|it| if it == "clusters" { "cluster".into() } else { it });
        let headings: Vec<String> = headings.collect();
        for (heading, name) in
            [("rowid", "row_id"), ("decision", "decision"), ("cluster", "cluster")]
        {
            match headings.iter().filter(|it| *it == heading).count() {
                0 => return Err(format!("has no {name} column; put it back under that heading")),
                1 => {}
                _ => return Err(format!("has several {name} columns; rename all but one")),
            }
        }
        // Of two other columns with one heading, the first counts.
        let positions =
            headings.into_iter().enumerate().rev().map(|(at, name)| (name, at)).collect();
        Ok(Self { positions })
    }
}

struct Row<'a> {
    number: usize,
    cells: &'a StringRecord,
    columns: &'a Columns,
}

impl Row<'_> {
    fn cell(&self, heading: &str) -> &str {
        self.columns.positions.get(heading).and_then(|at| self.cells.get(*at)).unwrap_or_default()
    }

    fn list(&self, heading: &str) -> impl Iterator<Item = &str> {
        self.cell(heading).split(SEPARATOR).filter(|item| !item.is_empty())
    }

    /// Returns `None` for an empty row or a remark, such as a signature.
    fn signed(&self) -> Result<Option<SignedRow>, String> {
        let Ok(id) = self.cell("rowid").parse::<RowId>() else {
            let is_of_a_row = |cell: &str| {
                let first = cell.split(' ').next().unwrap_or_default();
                cell.parse::<RowId>().is_ok() || first.parse::<ClusterArn>().is_ok()
            };
            let is_remark =
                !matches!(self.decision(), Ok(Some(_))) && !self.cells.iter().any(is_of_a_row);
            return if is_remark {
                Ok(None)
            } else {
                Err("has no row_id that `who --sign-off` wrote; copy the row from the original \
                    sheet, or delete it"
                    .to_owned())
            };
        };
        let clusters: Result<Vec<_>, _> =
            self.cell("cluster").split_whitespace().map(str::parse).collect();
        let Some(clusters) = clusters.ok().filter(|clusters| id.is_for(clusters)) else {
            return Err("has a row_id that does not fit its clusters; one of them was edited, or \
                the columns were sorted apart, so copy the row from the original sheet"
                .to_owned());
        };
        Ok(Some(SignedRow {
            number: self.number,
            decision: self.decision()?,
            reviewer: self.cell("reviewer").to_owned(),
            holdings: clusters.into_iter().map(|cluster| self.holding(&id, cluster)).collect(),
            id,
        }))
    }

    fn decision(&self) -> Result<Option<Verdict>, String> {
        let is_revoke = |cell: &str| cell.eq_ignore_ascii_case("revoke");
        match self.cell("decision") {
            cell if cell.eq_ignore_ascii_case("keep") => Ok(Some(Verdict::Keep)),
            cell if is_revoke(cell) => Ok(Some(Verdict::Revoke)),
            "" if self.cells.iter().any(is_revoke) => Err("says revoke in another column than \
                decision; write keep or revoke under that heading"
                .to_owned()),
            "" => Ok(None),
            other => Err(format!(
                "has the decision {:?}; write keep or revoke, or leave the cell empty",
                clip(other, QUOTED_BYTES)
            )),
        }
    }

    fn holding(&self, id: &RowId, cluster: ClusterArn) -> Holding {
        let spellings = [cluster.name.clone(), cluster.short()];
        let is_own = |name: &str| spellings.iter().any(|own| own == name);
        let applies = |text: &str| match text.rsplit_once(ONLY_IN) {
            Some((rights, names)) => names.split([' ', ']']).any(is_own).then(|| rights.into()),
            None => Some(text.into()),
        };
        let basis = self.list("basis").map(|word| word.to_lowercase().parse().ok());
        let basis: Option<BTreeSet<_>> = basis.collect();
        let owned =
            |heading| self.list(heading).map(|it| it.trim_start_matches('\'').to_owned()).collect();
        let details = Details {
            person_id: self.cell("personid").to_owned(),
            // Without that column, the access may be of any kind.
            basis: (basis.filter(|all| !all.is_empty()))
                .unwrap_or_else(|| Basis::VARIANTS.iter().copied().collect()),
            people: owned("people"),
            rights: self.list("rights").filter_map(applies).collect(),
            roles: owned("roles"),
            via: owned("via"),
            ..Details::default()
        };
        let is_written = |it: &Decision| it.to_string().eq_ignore_ascii_case(self.cell("hasit"));
        let has_it = [Decision::No, Decision::Unknown].into_iter().find(is_written);
        let who = self.cell("who");
        Holding {
            holder: id.holder.clone(),
            cluster,
            level: id.level,
            kind: self.cell("kind").to_lowercase().parse().unwrap_or(AssumerKind::Role),
            who: if who.is_empty() { id.to_string() } else { who.to_owned() },
            standing_role: None,
            trusted_account: None,
            has_it: has_it.unwrap_or(Decision::Yes),
            details,
        }
    }
}

/// Writes text such as `row 4` or `rows 4-9, 12`, and counts the rows after the first few ranges.
pub(super) fn row_numbers(numbers: impl IntoIterator<Item = usize>) -> String {
    let numbers: Vec<_> = numbers.into_iter().sorted().dedup().collect();
    let mut runs = numbers.chunk_by(|a, b| a + 1 == *b);
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let shown = runs.by_ref().take(NAMES_SHOWN).map(range).join(", ");
    let rest = match runs.flatten().count() {
        0 => String::new(),
        rest => format!(" and {rest} more"),
    };
    format!("row{} {shown}{rest}", if numbers.len() > 1 { "s" } else { "" })
}
