//! The answer of `who` as text, JSON and CSV.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use serde::Serialize;

use super::json::{v1, write_json};
use crate::access::Admin;
use crate::access::who::{AccessRow, Answer, NotCovered};
use crate::model::text_safety::{printable, spreadsheet_safe};
use crate::model::{Gap, Version};

const HEADING: Style = Style::new().bold();
const ADMIN: Style = AnsiColor::Red.on_default().bold();

impl AccessRow {
    fn level(&self) -> &'static str {
        match self.admin {
            _ if !self.works => "no access",
            Admin::Yes => "admin",
            Admin::Unknown => "admin unknown",
            Admin::No => "not admin",
        }
    }
}

fn unread(gap: &Gap) -> String {
    format!("{} could not be read: {}. {}", gap.source, gap.cause.trim_end_matches('.'), gap.fix)
}

impl Answer {
    /// Each with its location, which is empty for one that holds everywhere.
    fn unseen(&self) -> impl Iterator<Item = (String, String)> {
        let limits = self.not_covered.iter().map(|limit| {
            (
                limit.cluster.as_ref().map(ToString::to_string).unwrap_or_default(),
                limit.what.clone(),
            )
        });
        limits.chain(self.gaps.iter().map(|gap| (gap.location(), unread(gap))))
    }

    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Who<'a> {
            schema_version: Version<1>,
            as_of: Timestamp,
            access: &'a [AccessRow],
            blind_spots: &'a [NotCovered],
            gaps: Vec<v1::Gap<'a>>,
        }
        let Self { as_of, access, not_covered: blind_spots, gaps } = self;
        let (schema_version, gaps) = (Version, v1::list(gaps));
        write_json(&Who { schema_version, as_of: *as_of, access, blind_spots, gaps }, out)
    }

    pub(crate) fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for access_rows in self.access.chunk_by(|a, b| a.cluster == b.cluster) {
            writeln!(out, "{HEADING}{}{HEADING:#}", access_rows[0].cluster)?;
            for access_row in access_rows {
                let style = if access_row.admin == Admin::Yes { ADMIN } else { Style::new() };
                let (principal, level) = (printable(&access_row.principal), access_row.level());
                writeln!(out, "  {principal}  {style}{level}{style:#}")?;
                for reason in &access_row.reasons {
                    writeln!(out, "      {}", printable(reason))?;
                }
            }
            writeln!(out)?;
        }
        if self.access.is_empty() {
            writeln!(out, "No access matches, in what was read.\n")?;
        }
        writeln!(out, "{HEADING}Not seen{HEADING:#}")?;
        for (place, what) in self.unseen() {
            let separator = if place.is_empty() { "" } else { ": " };
            writeln!(out, "  {}{separator}{}", printable(&place), printable(&what))?;
        }
        writeln!(out, "\nAs of {:.0}.", self.as_of)
    }

    /// What is unseen gets rows too, so that a review of the sheet alone cannot miss it.
    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut sheet = csv::Writer::from_writer(out);
        let mut row = |cells: [&str; 8]| {
            sheet.write_record(cells.map(|cell| spreadsheet_safe(cell).into_owned()))
        };
        row([
            "cluster",
            "principal",
            "access",
            "via",
            "username",
            "groups",
            "policies",
            "reasons",
        ])?;
        for access_row in &self.access {
            row([
                &access_row.cluster.to_string(),
                &access_row.principal,
                access_row.level(),
                &access_row.via.to_string(),
                &access_row.username,
                &access_row.groups.join("; "),
                &access_row.policies.join("; "),
                &access_row.reasons.join(" | "),
            ])?;
        }
        for (place, what) in self.unseen() {
            row([&place, "", "not seen", "", "", "", "", &what])?;
        }
        sheet.flush()
    }
}
