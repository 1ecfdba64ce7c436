//! Writes what a guardrail would do, for its reader to check before applying it.

use super::who::unseen;
use crate::model::{Gap, Width};
use crate::remediate::guardrails::Guardrail;

/// A fleet can have hundreds of lines under one heading.
const LINES_SHOWN: usize = 10;

impl Guardrail {
    pub(crate) fn account(&self, width: Width, lists_all: bool) -> String {
        let gaps = self.gap_lines(lists_all);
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

    /// Puts the gaps that hide access first. The gaps of one source and kind share a line, unless
    /// all are to be listed.
    fn gap_lines(&self, lists_all: bool) -> Vec<String> {
        let class = |gap: &Gap| (!gap.blocks_all_clear(), gap.source, gap.kind);
        let mut gaps = self.gaps.clone();
        gaps.sort_by_key(class);
        let groups = gaps.chunk_by(|first, next| !lists_all && class(first) == class(next));
        let lines = groups.flat_map(|group| {
            unseen(&[], &group[..1]).map(move |(place, what)| match group.len() - 1 {
                0 => format!("{place}: {what}"),
                others => format!("{place}: {what} --all lists {others} more like this."),
            })
        });
        lines.collect()
    }
}
