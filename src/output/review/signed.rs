//! Reads a sign-off sheet that reviewers have filled in and a spreadsheet has saved.

use std::collections::{BTreeMap, BTreeSet};

use csv::StringRecord;

use super::holding::{Details, Holding};
use super::row_id::RowId;
use super::sheet::{Form, NOT_SEEN, SEPARATOR, SheetScope};
use crate::access::Decision;
use crate::access::graph::AssumerKind;
use crate::model::ClusterArn;
use crate::model::text_safety::{clip, count};

/// A message describes this many of a sheet's problems, and counts the rest.
const PROBLEMS_SHOWN: usize = 10;
/// A message quotes this much of a cell.
const QUOTED_BYTES: usize = 60;

#[derive(Debug)]
pub(crate) struct SignedSheet {
    pub(super) form: Form,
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
        let tables = [b',', b';', b'\t', b'|'].into_iter().map(|it| records(&text, it));
        let mut from_header = tables.map(|all| {
            all.into_iter().skip_while(|(_, cells)| !Columns::is_header(cells)).peekable()
        });
        let Some(mut records) = from_header.find_map(|mut it| it.peek().is_some().then_some(it))
        else {
            return Err("no row has the heading row_id; give a snapshot, or the CSV of a sheet \
                that `who --sign-off` of this release wrote"
                .to_owned());
        };
        let (number, header) = records.next().unwrap_or_default();
        let columns = Columns::of(&header).map_err(|problem| format!("row {number} {problem}"))?;
        let mut sheet =
            Self { form: columns.form, scope: None, rows: Vec::new(), clusters: BTreeSet::new() };
        let (mut places, mut problems) = (BTreeMap::new(), Vec::new());
        // Someone who joins several sheets into one repeats the header.
        for (number, cells) in records.filter(|(_, cells)| *cells != header) {
            let added = sheet.add(&Row { number, cells: &cells, columns: &columns }, &mut places);
            problems.extend(added.err().map(|problem| format!("row {number} {problem}")));
        }
        match problems.len().checked_sub(PROBLEMS_SHOWN) {
            _ if problems.is_empty() => Ok(sheet),
            Some(more @ 1..) => Err(format!(
                "{}. The sheet has {}",
                problems[..PROBLEMS_SHOWN].join(". Also, "),
                count(more, "more problem")
            )),
            _ => Err(problems.join(". Also, ")),
        }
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
                    "and row {} have the same row_id and different decisions; delete one",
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

fn names_a_cluster(text: &str) -> bool {
    text.to_lowercase().contains(":cluster/")
}

fn has_swallowed_rows(cell: &str) -> bool {
    let has_id =
        |line: &str| line.split([',', ';', '\t', '|']).any(|it| it.parse::<RowId>().is_ok());
    cell.contains('\n') && cell.lines().any(|line| names_a_cluster(line) && has_id(line))
}

struct Columns {
    form: Form,
    /// The position of each column, by its heading in lower case and without punctuation.
    positions: BTreeMap<String, usize>,
}

impl Columns {
    fn heading(cell: &str) -> String {
        cell.to_lowercase().chars().filter(|it| it.is_alphanumeric()).collect()
    }

    fn is_header(cells: &StringRecord) -> bool {
        cells.iter().any(|cell| Self::heading(cell) == "rowid")
    }

    fn of(header: &StringRecord) -> Result<Self, String> {
        let headings: Vec<_> = header.iter().map(Self::heading).collect();
        let has_clusters = headings.iter().any(|heading| heading == "clusters");
        let headings =
            headings.into_iter().map(|it| if it == "clusters" { "cluster".into() } else { it });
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
        Ok(Self { form: if has_clusters { Form::Short } else { Form::Long }, positions })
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

    fn list<T: Ord + for<'a> From<&'a str>>(&self, heading: &str) -> BTreeSet<T> {
        self.cell(heading).split(SEPARATOR).filter(|item| !item.is_empty()).map(T::from).collect()
    }

    /// Returns `None` for an empty row or a remark, such as a signature.
    fn signed(&self) -> Result<Option<SignedRow>, String> {
        let Ok(id) = self.cell("rowid").parse::<RowId>() else {
            let is_remark = self.decision() == Ok(None) && !self.cells.iter().any(names_a_cluster);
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
        let mut conditions = self.list("conditions");
        // Without that column, the access may be of any kind.
        if !self.columns.positions.contains_key("conditions") {
            conditions.insert("unknown".to_owned());
        }
        let details = Details {
            people: self.list("people"),
            rights: self.list("rights"),
            roles: self.list("roles"),
            via: self.list("via"),
            conditions,
            ..Details::default()
        };
        let is_written = |it: &Decision| it.to_string().eq_ignore_ascii_case(self.cell("hasit"));
        let has_it = [Decision::No, Decision::Unknown].into_iter().find(is_written);
        Holding {
            holder: id.holder.clone(),
            cluster,
            level: id.level,
            kind: self.cell("kind").to_lowercase().parse().unwrap_or(AssumerKind::Role),
            who: self.cell("who").to_owned(),
            standing_role: None,
            trusted_account: None,
            has_it: has_it.unwrap_or(Decision::Yes),
            details,
        }
    }
}
