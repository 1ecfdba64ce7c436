//! Reports a key of aws-auth that more than one declared resource writes.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::drift::declared::{Declared, Owner};
use crate::model::{Consequence, ControlArea, Evidence, Severity, Source};
use crate::parse::aws_auth::DataKey;

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "competing-owners",
    family: Family::Changes,
    kind: Kind::Fault,
    severity: Severity::High,
    consequence: Consequence::PendingOutage,
    controls: &[ControlArea::Changes],
    title: "Two resources write the same key of aws-auth",
    finds: "Two declared resources write the same aws-auth key. An eksctl or Cluster API config \
        counts as a writer if the other resource lacks one of its rows. A \
        `kubernetes_config_map` that only creates the object for a \
        `kubernetes_config_map_v1_data` to fill does not count.",
    why: "Each resource replaces the whole key, so whichever is applied last erases the rows of \
        the other, node rows included.",
    fix: "Move all the rows into one resource. Take the other out of its state with a `removed` \
        block, because destroying it empties the key.",
    needs: &[Source::Declared],
    uses: &[],
    uses_service_accounts: false,
    check,
};

const MAX_NAMED: usize = 5;

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let declared = cx.declared.filter(|_| cx.access.mode.uses_aws_auth());
    DataKey::ALL.into_iter().filter_map(|key| finding(declared?, key)).collect()
}

fn finding(declared: &Declared, key: DataKey) -> Option<FindingBuilder> {
    let of_key =
        || declared.owners.iter().filter(|owner| owner.key == key && owner.content.is_some());
    let is_erased = |owner: &Owner| {
        declared.overwriters(key).any(|other| dropped(other, owner).next().is_some())
    };
    let writers: Vec<_> = of_key().filter(|owner| owner.overwrites || is_erased(owner)).collect();
    if writers.len() < 2 {
        return None;
    }
    let evidence = writers.iter().take(MAX_NAMED).map(|owner| {
        let mut text = format!("{} writes {key}", owner.label);
        let lacking = writers.iter().flat_map(|other| dropped(owner, other));
        let lacking: Vec<_> = lacking.take(MAX_NAMED).collect();
        if owner.overwrites && !lacking.is_empty() {
            text.extend([" and drops ", &lacking.join(", ")]);
        }
        Evidence::new(Source::Declared, text)
    });
    let summary = format!(
        "{} resources write {key}, and each apply replaces the rows of the last",
        writers.len()
    );
    let fix = format!(
        "Move all of {key} into one of them. Take the others out of their state with a `removed` \
         block: destroying one empties the key."
    );
    Some(FindingBuilder::new(summary, fix).tag(key.as_str()).evidence(evidence))
}

/// Returns the ARNs that `other` maps and `owner` does not.
fn dropped<'a>(owner: &'a Owner, other: &'a Owner) -> impl Iterator<Item = &'a str> {
    let is_lacking = |arn: &String| !owner.rows.contains_key(arn);
    other.rows.iter().filter(move |(arn, _)| is_lacking(arn)).map(|(_, row)| row.arn.as_str())
}
