//! Reports a key of aws-auth that was last written by an interactive client.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::model::{Confidence, Consequence, ControlArea, Severity, Source, WriterKind};
use crate::parse::aws_auth::DataKey;

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "manual-edit",
    family: Family::Changes,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Edit,
    controls: &[ControlArea::Changes],
    title: "aws-auth was last edited by hand",
    finds: "`managedFields` names an interactive client, such as `kubectl edit`, `kubectl patch` \
        or a browser, as the last writer of a key.",
    why: "The edit had no review, and the next apply of the ConfigMap's source undoes it. A \
        client chooses the name that `managedFields` records, so the finding is only a hint.",
    fix: "Put the change into the code that owns aws-auth and apply it from there.",
    needs: &[Source::AwsAuth],
    uses: &[],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(config_map) = cx.live_config_map() else { return Vec::new() };
    let findings = DataKey::ALL.into_iter().filter_map(|key| {
        let writer = config_map.last_writer(key.as_str())?;
        (writer.kind() == WriterKind::Interactive).then(|| {
            FindingBuilder::new(
                format!("{key} was last written by hand, with {}", writer.name),
                "Put the change into the code that owns aws-auth, and apply it from there.",
            )
            .headline("aws-auth was edited by hand")
            .tag(key.as_str())
            .confidence(Confidence::Medium)
            .changed_by(Some(writer.into()))
            .note(Source::AwsAuth, format!("managedFields: {writer}"))
        })
    });
    findings.collect()
}
