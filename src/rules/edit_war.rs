use std::collections::{BTreeMap, BTreeSet};

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::drift::changes::Flip;
use crate::model::{Evidence, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "edit-war",
    family: Family::Changes,
    kind: Kind::Change(|changes, finding| {
        changes.timeline.flips.retain(|flip| Some(&flip.arn) != finding.principal.as_ref());
    }),
    severity: Severity::High,
    title: "Two writers keep undoing each other",
    finds: "Scans have seen one row added twice and removed twice within seven days. The finding \
        names the writer on each side. A row that is removed with its node group or Fargate \
        profile does not count. Needs `--state`.",
    why: "Each apply grants or removes the access, so failures look random.",
    fix: "Put the row in the source of the writer that removes it, or replace it with an access \
        entry. The finding is resolved when the week has passed, or with `ack`.",
    needs: &[],
    uses: &[Source::AwsAuth],
    check,
};

/// Fewer additions or removals could be one mistake and its fix.
const FLIPS_EACH_WAY: usize = 2;
const FLIPS_SHOWN: usize = 6;

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let mut by_arn = BTreeMap::<_, Vec<_>>::new();
    for flip in cx.changes.into_iter().flat_map(|changes| &changes.timeline.flips) {
        by_arn.entry(&flip.arn).or_default().push(flip);
    }
    by_arn.retain(|_, flips| {
        let added = flips.iter().filter(|flip| flip.added).count();
        added.min(flips.len() - added) >= FLIPS_EACH_WAY
    });
    by_arn.into_iter().map(|(arn, flips)| finding(arn, &flips)).collect()
}

fn writer(flip: &Flip) -> &str {
    flip.author.as_ref().map_or("an unknown writer", |author| &author.who)
}

fn finding(arn: &String, flips: &[&Flip]) -> FindingBuilder {
    let side = |added: bool| {
        let writers = flips.iter().filter(|flip| flip.added == added).map(|flip| writer(flip));
        writers.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" and ")
    };
    let (adds, removes) = (side(true), side(false));
    let evidence = flips.iter().skip(flips.len().saturating_sub(FLIPS_SHOWN)).map(|flip| {
        let verb = if flip.added { "added" } else { "removed" };
        Evidence::new(
            Source::State,
            format!("seen {:.0}: {verb} by {}", flip.seen_at, writer(flip)),
        )
    });
    FindingBuilder::new(
        format!("The row of {arn} keeps being added by {adds} and removed by {removes}"),
        format!("Add the row to what {removes} applies, or replace it with an access entry."),
    )
    .about(arn)
    .tag(arn)
    .evidence(evidence)
}
