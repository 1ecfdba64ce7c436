//! Writes what a guardrail would do, for its reader to check before applying it.

use super::who::unseen;
use crate::model::Width;
use crate::remediate::guardrails::Guardrail;

/// A fleet can have hundreds of lines under one heading.
const LINES_SHOWN: usize = 10;

impl Guardrail {
    pub(crate) fn account(&self, width: Width, lists_all: bool) -> String {
        let mut gaps = Vec::from_iter(&self.gaps);
        gaps.sort_by_key(|gap| !gap.blocks_all_clear());
        let gaps: Vec<_> = gaps.into_iter().cloned().collect();
        let gaps = unseen(&[], &gaps).map(|(place, what)| format!("{place}: {what}"));
        let gaps: Vec<_> = gaps.collect();
        // Each section has lines that are always shown, and lines that may be cut short.
        let sections: [(&str, &[String], &[String]); 6] = [
            ("Check first", &self.warnings, &[]),
            ("Exempt", &[], &self.exempt),
            ("It would have blocked", &[], &self.past),
            ("It restrains", &[], &self.restrained),
            ("It cannot stop", &self.limits, &self.remaining),
            ("Not seen", &self.unseen, &gaps),
        ];
        let mut text = width.paragraph("", &self.summary);
        for (heading, fixed, listed) in sections {
            if fixed.is_empty() && listed.is_empty() {
                continue;
            }
            let shown = if lists_all { listed.len() } else { listed.len().min(LINES_SHOWN) };
            let (shown, rest) = listed.split_at(shown);
            let more = (!rest.is_empty()).then(|| format!("--all lists {} more.", rest.len()));
            text.extend(["\n", heading, "\n"]);
            let lines = shown.iter().chain(&more).chain(fixed);
            text.extend(lines.map(|line| width.paragraph("  - ", line)));
        }
        text
    }
}
