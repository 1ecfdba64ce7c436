//! The plan of `revoke` as text and JSON.

use std::io::{self, Write};

use serde_json::json;

use super::json::{v1, write_json};
use super::who::write_unseen;
use crate::model::Version;
use crate::model::text_safety::printable;
use crate::remediate::code::paragraph;
use crate::remediate::revoke::{Part, Revocation};

impl Revocation {
    /// For other programs. Add fields, never rename them.
    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let gaps: Vec<v1::Gap<'_>> = v1::list(&self.gaps);
        let document = json!({
            "schema_version": Version::<1>,
            "principal": self.principal,
            "as_of": self.as_of,
            "parts": self.parts,
            "blind_spots": self.not_covered,
            "gaps": gaps,
        });
        write_json(&document, out)
    }

    pub(crate) fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let name = printable(&self.principal);
        match self.parts.as_slice() {
            [] => writeln!(out, "Nothing that was read gives {name} access.\n")?,
            _ => writeln!(out, "To revoke the access of {name}. Nothing has been changed.\n")?,
        }
        for part in &self.parts {
            writeln!(out, "{}", part.text())?;
        }
        write_unseen(&self.not_covered, &self.gaps, out)?;
        writeln!(out, "\nAs of {:.0}.", self.as_of)
    }
}

impl Part {
    fn text(&self) -> String {
        let each = |lead: &str, texts: &[String]| {
            texts.iter().map(|it| paragraph(lead, it)).collect::<String>()
        };
        let steps = self
            .steps
            .iter()
            .zip(1..)
            .map(|(step, number)| paragraph(&format!("  {number}. "), step));
        let source = |place: &String| {
            paragraph("  ", &format!("Remove it from the code too, or it comes back: {place}"))
        };
        let commands: String =
            self.commands.iter().map(|line| ["    ", &printable(line), "\n"].concat()).collect();
        [
            paragraph("", &self.place),
            each("  Has: ", &self.has),
            each("  WARNING: ", &self.warnings),
            steps.collect(),
            self.declared_in.iter().map(source).collect(),
            paragraph("  ", &self.result),
            if commands.is_empty() { commands } else { format!("\n{commands}") },
        ]
        .concat()
    }
}
