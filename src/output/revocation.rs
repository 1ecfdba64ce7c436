//! Writes the plan of `revoke` as text or JSON.

use std::io::{self, Write};

use serde_json::json;

use super::json::{v1, write_json};
use super::who::write_unseen;
use super::write_fitted;
use crate::model::text_safety::printable;
use crate::model::{Version, Width};
use crate::remediate::revoke::{Part, Revocation};

impl Revocation {
    /// Writes the plan as public JSON. Fields may be added, but never renamed.
    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let gaps: Vec<v1::Gap<'_>> = v1::list(&self.gaps);
        let document = json!({
            "schema_version": Version::<1>,
            "principal": self.principal,
            "as_of": self.as_of,
            "parts": self.parts,
            "if_leaked": self.if_leaked,
            "may_lack_steps": self.may_lack_steps(),
            "blind_spots": self.not_covered,
            "gaps": gaps,
        });
        write_json(&document, out)
    }

    pub(crate) fn write_text(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        let name = printable(&self.principal);
        let title = match self.parts.as_slice() {
            [] => format!("Nothing that was read gives {name} access."),
            _ => format!("To revoke the access of {name}. Nothing has been changed."),
        };
        writeln!(out, "{}", width.lines(&title))?;
        for part in &self.parts {
            writeln!(out, "{}", part.text(&part.place, width))?;
        }
        if let Some(part) = &self.if_leaked {
            let heading =
                format!("Only if the credentials of {} have leaked, do this first", part.place);
            writeln!(out, "{}", part.text(&heading, width))?;
        }
        if self.may_lack_steps() {
            let doubt = "The principal may keep some access after these steps. See \"Not seen\".";
            writeln!(out, "{}", width.lines(doubt))?;
        }
        write_fitted(width, out, |out| write_unseen(&self.not_covered, &self.gaps, out))?;
        writeln!(out, "\nAs of {:.0}.", self.as_of)
    }
}

impl Part {
    fn text(&self, heading: &str, width: Width) -> String {
        let paragraphs = |lead: &str, texts: &[String]| {
            texts.iter().map(|text| width.paragraph(lead, text)).collect::<String>()
        };
        let steps = self
            .steps
            .iter()
            .zip(1..)
            .map(|(step, number)| width.paragraph(&format!("  {number}. "), step));
        let source = |place: &String| {
            width
                .paragraph("  ", &format!("Remove it from the code too, or it comes back: {place}"))
        };
        let lines = self.commands.iter().map(|command| printable(command));
        let commands: String = lines.map(|line| ["    ", &line, "\n"].concat()).collect();
        [
            width.paragraph("", heading),
            paragraphs("  Has: ", &self.has),
            paragraphs("  WARNING: ", &self.warnings),
            steps.collect(),
            self.declared_in.iter().map(source).collect(),
            width.paragraph("  ", &self.result),
            if commands.is_empty() { commands } else { format!("\n{commands}") },
        ]
        .concat()
    }
}
