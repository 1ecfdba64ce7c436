//! The answer of `who` as text and CSV.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use crate::access::Admin;
use crate::access::who::{Answer, Holding};
use crate::model::Gap;
use crate::model::text_safety::{printable, spreadsheet_safe};

const HEADING: Style = Style::new().bold();
const ADMIN: Style = AnsiColor::Red.on_default().bold();

impl Holding {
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
    format!("{} is unread: {}. {}", gap.source, gap.cause.trim_end_matches('.'), gap.cure)
}

impl Answer {
    /// Each with its place, which is empty for one that holds everywhere.
    fn unseen(&self) -> impl Iterator<Item = (String, String)> {
        let blind = self.blind_spots.iter().map(|spot| {
            (spot.cluster.as_ref().map(ToString::to_string).unwrap_or_default(), spot.what.clone())
        });
        blind.chain(self.gaps.iter().map(|gap| (gap.place(), unread(gap))))
    }

    pub(crate) fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for holdings in self.access.chunk_by(|a, b| a.cluster == b.cluster) {
            writeln!(out, "{HEADING}{}{HEADING:#}", holdings[0].cluster)?;
            for holding in holdings {
                let style = if holding.admin == Admin::Yes { ADMIN } else { Style::new() };
                let (principal, level) = (printable(&holding.principal), holding.level());
                writeln!(out, "  {principal}  {style}{level}{style:#}")?;
                for reason in &holding.reasons {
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
        for holding in &self.access {
            row([
                &holding.cluster.to_string(),
                &holding.principal,
                holding.level(),
                &holding.via.to_string(),
                &holding.username,
                &holding.groups.join("; "),
                &holding.policies.join("; "),
                &holding.reasons.join(" | "),
            ])?;
        }
        for (place, what) in self.unseen() {
            row([&place, "", "not seen", "", "", "", "", &what])?;
        }
        sheet.flush()
    }
}
