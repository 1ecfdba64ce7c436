//! Reports an edit of an aws-auth whose earlier rows are unknown.

use crate::drift::changes::FirstEdit;
use crate::model::text_safety::some_of;
use crate::model::{Confidence, Evidence, Severity, Source};
use crate::rules::FindingBuilder;

pub(super) const TAG: &str = "first-logged-edit";

pub(super) fn finding(FirstEdit { author, sequence, admins, rows }: &FirstEdit) -> FindingBuilder {
    let result = match (admins.is_empty(), rows.is_empty()) {
        (_, true) => "Any of them may have been removed".to_owned(),
        (true, _) => "Any of its rows may be new".to_owned(),
        _ => format!("Any of its admins may be new: {}", some_of(admins)),
    };
    FindingBuilder::new(
        format!("aws-auth was edited, and its earlier rows are unknown. {result}"),
        "Ask the author what changed, and remove any row that does not belong.",
    )
    .headline("aws-auth was edited, and its earlier rows are unknown")
    .then_accept("Then accept the others")
    .tag(TAG)
    .severity_if(!admins.is_empty(), Severity::High)
    .confidence(Confidence::Medium)
    .sequence(*sequence)
    .changed_by(Some(author.clone()))
    .evidence(rows.iter().map(|row| Evidence::new(Source::AuditLog, row)))
    .relying_only_on(&[])
}
