//! Writes why a principal does or does not get in: every step for one cluster, and a line for each
//! of many.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use crate::access::Decision;
use crate::access::who::{Answer, Diagnosis, Step};
use crate::model::text_safety::{count, printable};
use crate::model::{ClusterArn, Fix, Width};

const HEADING: Style = Style::new().bold();
const FAILS: Style = AnsiColor::Red.on_default().bold();
/// The text explains at most this many clusters, or this many roles in one cluster.
const MOST_SHOWN: usize = 5;

/// What the text says about one of many clusters.
struct Line<'a> {
    cluster: &'a ClusterArn,
    has_access: Decision,
    reason: &'a str,
    nearest_miss: Option<&'a String>,
    /// Only something that is broken has its fix shown.
    fix: Option<&'a Fix>,
}

struct Section {
    width: Width,
    text: String,
}

impl Answer {
    /// Returns the section, already fitted to the width, because its commands must not be wrapped.
    pub(super) fn why_not(&self, width: Width) -> String {
        let mut section = Section { width, text: String::new() };
        if self.labels.len() == 1 {
            section.one_cluster(self);
        } else {
            section.many_clusters(self);
        }
        if section.text.is_empty() { section.text } else { section.text + "\n" }
    }

    /// Returns a line for each cluster without access, and for each that has something broken.
    fn lines(&self) -> Vec<Line<'_>> {
        let denials: BTreeMap<_, _> = self.no_access.iter().map(|it| (&it.cluster, it)).collect();
        let firsts = self.diagnoses.iter().dedup_by(|left, right| left.cluster == right.cluster);
        let lines = firsts.filter_map(|first| {
            let (cluster, fix) = (&first.cluster, first.fix.as_ref().filter(|_| first.is_broken()));
            let nearest_miss = first.nearest_miss.as_ref();
            let (has_access, reason) = match (denials.get(cluster), first.deciding_step()) {
                (Some(denial), _) => (denial.has_access, &denial.reason),
                (None, Some(step)) if first.is_broken() => (Decision::Yes, &step.reason),
                (None, _) => return None,
            };
            Some(Line { cluster, has_access, reason, nearest_miss, fix })
        });
        lines.collect()
    }
}

impl Section {
    fn heading(&mut self, words: &str) {
        _ = writeln!(self.text, "{HEADING}{words}{HEADING:#}");
    }

    /// Writes outside text after `lead`. A terminal gets the later lines indented as far.
    fn line(&mut self, lead: &str, text: &str) {
        let text = printable(text);
        match self.width.columns() {
            Some(columns) => self.text += &self.width.hang(columns, lead, lead.len(), &text),
            None => self.text.extend([lead, &text, "\n"]),
        }
    }

    fn one_cluster(&mut self, answer: &Answer) {
        let Some(first) = answer.diagnoses.first() else { return };
        let has_fault = answer.diagnoses.iter().any(|it| it.fault.is_some());
        let is_refused = has_fault || !answer.no_access.is_empty();
        self.heading(if is_refused { "Why not" } else { "How it gets in" });
        for (position, diagnosis) in answer.diagnoses.iter().take(MOST_SHOWN).enumerate() {
            self.text += if position == 0 { "" } else { "\n" };
            self.steps(diagnosis);
            self.advice("    ", diagnosis.nearest_miss.as_ref(), diagnosis.fix.as_ref());
        }
        if let Some(more @ 1..) = answer.diagnoses.len().checked_sub(MOST_SHOWN) {
            self.line("  ", &format!("and {}, which JSON lists", count(more, "more role")));
        }
        if let Some(doubt) = answer.no_access.first().and_then(|denial| denial.doubt) {
            self.line("  ", &format!("Whether it has access is still unknown: {doubt}."));
        }
        if !is_refused && first.passes() == Decision::Yes {
            self.line(
                "  ",
                "If kubectl still says Unauthorized, it uses other credentials. For Forbidden, add \
                 --can, or give the whole error as --principal.",
            );
        }
    }

    fn verdict(&mut self, cluster: &ClusterArn, verdict: &str, reason: &str) {
        self.text += &self.width.lines(&format!("  {cluster}  {verdict}: {}", printable(reason)));
    }

    fn steps(&mut self, diagnosis: &Diagnosis) {
        if let (None, [only]) = (&diagnosis.role, &diagnosis.steps[..]) {
            return self.verdict(&diagnosis.cluster, &only.passes.to_string(), &only.reason);
        }
        let outcome = match diagnosis.passes() {
            Decision::Yes if diagnosis.fault.is_some() => "allowed in part",
            Decision::Yes => "allowed",
            Decision::Unknown => "unknown",
            Decision::No => diagnosis.error().unwrap_or("cannot sign in"),
        };
        let role = diagnosis.role.as_ref().map(|role| format!(" as {role}")).unwrap_or_default();
        self.line("  ", &format!("{}{role}: {outcome}", diagnosis.cluster.name));
        for Step { stage, passes, reason } in &diagnosis.steps {
            let mark = match passes {
                Decision::Yes => "ok",
                Decision::Unknown => "unknown",
                Decision::No => "FAILS",
            };
            let start = self.text.len() + "    ".len();
            self.line(&format!("    {mark:<8}{:<9}", stage.to_string()), reason);
            if *passes == Decision::No {
                self.text
                    .replace_range(start..start + mark.len(), &format!("{FAILS}{mark}{FAILS:#}"));
            }
        }
    }

    fn advice(&mut self, indent: &str, nearest_miss: Option<&String>, fix: Option<&Fix>) {
        if let Some(miss) = nearest_miss {
            self.line(indent, &format!("nearest miss: {miss}"));
        }
        let Some(fix) = fix else { return };
        self.line(&format!("{indent}fix: "), &fix.text);
        for command in &fix.commands {
            _ = writeln!(self.text, "{indent}     {}", printable(command));
        }
    }

    /// Explains the first few clusters, and counts the others. What is broken or a near miss comes
    /// first, because in a large fleet most of the rest have the same reason.
    fn many_clusters(&mut self, answer: &Answer) {
        let mut lines = answer.lines();
        let is_nameless = answer.unknown_name().is_some();
        // The first line of the answer says that nobody has the name.
        lines.retain(|line| !is_nameless || line.has_access != Decision::No);
        if lines.is_empty() {
            return;
        }
        self.heading("Why not");
        lines.sort_by_key(|line| (line.fix.is_none(), line.nearest_miss.is_none()));
        let (shown, rest) = lines.split_at(lines.len().min(MOST_SHOWN));
        let word = |has_access| match has_access {
            Decision::Yes => "in part".to_owned(),
            other => other.to_string(),
        };
        let mut last_fix = None;
        for &Line { cluster, has_access, reason, nearest_miss, fix } in shown {
            self.verdict(cluster, &word(has_access), reason);
            self.advice("      ", nearest_miss, fix.filter(|_| fix != last_fix));
            last_fix = fix;
        }
        let counts = rest.iter().map(|line| line.has_access).sorted().dedup_with_count();
        for (clusters, has_access) in counts {
            self.line("  ", &format!("{}  {}", count(clusters, "more cluster"), word(has_access)));
        }
        self.line("  ", "--cluster NAME shows each step in one cluster, and the fix.");
    }
}
