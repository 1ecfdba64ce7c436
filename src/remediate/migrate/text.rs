//! Writes a plan as text for people to read.

use super::Plan;
use super::change::MigrationEffect;
use super::plan::MissingEvidence;
use super::step::Detail;
use super::usage::{Usage, UsedMapping};
use crate::model::report::Migration;
use crate::model::text_safety::printable;
use crate::model::{Mode, Width};

/// Returns a title followed by its items, or nothing if there are no items.
pub(super) fn section(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let body: String = items.into_iter().collect();
    if body.is_empty() { body } else { format!("\n{title}\n{body}") }
}

fn bullet(width: Width, text: &str) -> String {
    width.paragraph("  - ", text)
}

fn blockers(width: Width, today: &Migration) -> String {
    let items = today
        .blockers
        .iter()
        .map(|blocker| bullet(width, &format!("{}. {}", blocker.reason, blocker.fix)));
    section("Blockers", items)
}

/// Writes a name, and then each field on its own line. A table would not do, because two grants and
/// an ARN are too wide for a terminal.
fn record<'a>(
    width: Width,
    name: &str,
    cells: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let cells =
        cells.into_iter().map(|(label, cell)| width.paragraph(&format!("    {label:<7} "), cell));
    width.paragraph("  ", name) + &cells.collect::<String>()
}

impl Plan {
    pub(crate) fn text(&self, width: Width) -> String {
        let Self { cluster, mode, as_of, today, .. } = self;
        let head =
            format!("{cluster}\nMode {mode} as of {as_of:.0}. Verdict: {}.\n", today.verdict);
        if *mode == Mode::Api {
            return width.lines(&(head + "Nothing is left to do.\n" + &self.caveats_within(width)));
        }
        let steps = (1..).zip(self.steps()).map(|(number, step)| {
            let warning = if step.one_way { " (ONE-WAY: it cannot be undone)" } else { "" };
            let details = step.details.iter().map(|detail| match detail {
                Detail::Text(text) => width.paragraph("     - ", text),
                Detail::Command(command) => format!("     - {}\n", printable(command)),
            });
            let title = width.lines(&format!("{number:>3}. {}{warning}", step.title));
            title + &details.collect::<String>()
        });
        let opening = [
            head,
            blockers(width, today),
            section(
                "Missing evidence",
                today.unknowns.iter().map(|unknown| bullet(width, unknown)),
            ),
        ];
        let closing = self.differences(width) + &usage(width, self.usage.as_ref());
        [width.lines(&opening.concat()), section("Steps", steps), width.lines(&closing)].concat()
    }

    /// Returns the warnings that open all generated code, for a reader who has not seen the plan.
    pub(super) fn caveats(&self) -> String {
        self.caveats_within(Width::default())
    }

    fn caveats_within(&self, width: Width) -> String {
        if self.mode == Mode::Api {
            return section("INCOMPLETE", self.unknowns.iter().map(|line| bullet(width, line)));
        }
        let title = "INCOMPLETE: keep the rows and the mode until this is dealt with";
        section(title, self.by_hand_details().iter().map(|line| bullet(width, line)))
            + &self.differences(width)
    }

    fn differences(&self, width: Width) -> String {
        let same = self.changes.is_empty().then(|| "  Nobody's access changes.\n".to_owned());
        let scope = if self.unknowns.is_empty() { "" } else { ", for those whom the plan covers" };
        let overridden = self.overridden.iter().map(|mapping| {
            let effect = format!("compared with its row, it already {}", mapping.difference);
            let cells = [("row", &*mapping.row), ("entry", &mapping.entry), ("effect", &effect)];
            record(width, &mapping.principal.to_string(), cells)
        });
        [
            section(
                &format!("Before and after{scope}"),
                self.changes.iter().map(|effect| change(width, effect)).chain(same),
            ),
            section("Rows that an entry already overrides; the entry stays as it is", overridden),
            section("Notes", self.notes.iter().map(|note| bullet(width, note))),
        ]
        .concat()
    }
}

fn usage(width: Width, usage: Option<&Usage>) -> String {
    let Some(Usage { rows, through_map_accounts, seen_in_use }) = usage else {
        return String::new();
    };
    let used = |mapping: &UsedMapping| {
        record(
            width,
            &mapping.principal.to_string(),
            [("has", &*mapping.grant), ("use", &mapping.last_use.to_string())],
        )
    };
    let sections = [
        ("Last use of each row", rows),
        ("Who signs in through mapAccounts", through_map_accounts),
        (
            "Mappings seen in use; partial evidence, because unused mappings are not listed",
            seen_in_use,
        ),
    ];
    sections.map(|(title, all)| section(title, all.iter().map(used))).concat()
}

fn change(width: Width, change: &MigrationEffect) -> String {
    let effect = change.effect();
    let cells = [
        ("before", change.before.as_deref().unwrap_or("no access")),
        ("after", change.after.as_deref().unwrap_or("no access")),
        ("effect", &effect),
    ];
    let workarounds = change.workarounds.iter().map(|workaround| ("instead", workaround.as_str()));
    record(width, &change.principal, cells.into_iter().chain(workarounds))
}

impl MissingEvidence {
    pub(crate) fn text(&self, width: Width) -> String {
        let Self { cluster, mode, today, missing, .. } = self;
        let mode = mode.map_or("unknown".to_owned(), |mode| mode.to_string());
        let sections = [
            format!("{cluster}\nMode {mode}. Verdict: {}.\n", today.verdict),
            blockers(width, today),
            section(
                "No safe plan can be made without this",
                missing.iter().map(|line| bullet(width, line)),
            ),
            usage(width, self.usage.as_ref()),
        ];
        width.lines(&sections.concat())
    }
}
