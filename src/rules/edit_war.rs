//! Reports an aws-auth row that one writer keeps adding and another keeps removing.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::drift::changes::Flip;
use crate::model::{Consequence, ControlArea, Evidence, Principal, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "edit-war",
    family: Family::Changes,
    kind: Kind::Change(|changes, finding| {
        changes.timeline.flips.retain(|flip| Some(&flip.arn) != finding.principal.as_ref());
    }),
    severity: Severity::High,
    consequence: Consequence::Edit,
    controls: &[ControlArea::Changes],
    title: "Two writers keep undoing each other",
    finds: "One row was added twice and removed twice within seven days, as scans or the audit log \
        show. The finding names the writer on each side. A row that is removed with its node \
        group or Fargate profile does not count. Needs `--state`.",
    why: "Each apply grants or removes the access, so failures look random.",
    fix: "Add the row to the code of the writer that removes it, or replace the row with an \
        access entry. The finding is resolved when the seven days have passed, or when you \
        accept it with `ack`.",
    needs: &[],
    uses: &[Source::AwsAuth],
    uses_service_accounts: false,
    check,
};

/// A row must be added and removed this many times. Fewer could be one mistake and its fix.
const FLIPS_EACH_WAY: usize = 2;
const FLIPS_SHOWN: usize = 6;

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(timeline) = cx.changes.map(|changes| &changes.timeline) else { return Vec::new() };
    let arns: BTreeSet<_> = timeline.flips.iter().map(|flip| &flip.arn).collect();
    let by_arn = arns.into_iter().map(|arn| (arn, timeline.flips_of(arn)));
    let wars = by_arn.filter(|(_, flips)| flips.len() >= 2 * FLIPS_EACH_WAY);
    wars.map(|(arn, flips)| finding(arn, &flips)).collect()
}

fn writer(flip: &Flip) -> &str {
    flip.author.as_ref().map_or("an unknown writer", |author| &author.who)
}

fn finding(arn: &String, flips: &[&Flip]) -> FindingBuilder {
    let side = |added: bool| {
        let writers = flips.iter().filter(|flip| flip.added == added).map(|flip| writer(flip));
        writers.sorted().dedup().join(" and ")
    };
    let adds = side(true);
    let removes = side(false);
    let evidence = flips.iter().skip(flips.len().saturating_sub(FLIPS_SHOWN)).map(|flip| {
        let verb = if flip.added { "added" } else { "removed" };
        Evidence::new(Source::State, format!("{:.0}: {verb} by {}", flip.time(), writer(flip)))
    });
    FindingBuilder::new(
        format!("The row of {arn} keeps being added by {adds} and removed by {removes}"),
        format!("Add the row to what {removes} applies, or replace it with an access entry."),
    )
    .headline(format!(
        "Two writers keep adding and removing the row of {}",
        arn.parse().map_or_else(|_| arn.clone(), |who: Principal| who.short())
    ))
    .then_accept("Once that is done, accept the finding")
    .about(arn)
    .tag(arn)
    .evidence(evidence)
}
