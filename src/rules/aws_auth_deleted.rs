//! Reports, in one finding, all the access that was lost when aws-auth was deleted or emptied.

use super::kit::rollback;
use super::{DELETED, Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::drift::changes::{ChangeKind, RecordedAccess};
use crate::model::{Confidence, Consequence, ControlArea, Evidence, Fix, Severity, Source};
use crate::parse::aws_auth::{DataKey, Span};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: DELETED,
    family: Family::Changes,
    kind: Kind::Change(|changes, _| {
        changes.accept_where(|change| change.kind == ChangeKind::AwsAuthWiped);
    }),
    severity: Severity::Critical,
    consequence: Consequence::Outage,
    controls: &[ControlArea::Changes],
    title: "aws-auth was deleted or emptied",
    finds: "A scan found aws-auth deleted or empty, and the principals that it used to map still \
        have no access. One finding covers them all. Needs `--state`. In `lint`, the finding \
        is high, and is for a file that empties `mapRoles` or has no rows at all.",
    why: "Everyone without an access entry is locked out, nodes included. Destroying Terraform's \
        `kubernetes_config_map_v1_data` has this effect.",
    fix: "Apply the last good version, which `history` prints. If the deletion was intended, \
        accept it with `ack`.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth],
    uses_service_accounts: false,
    check,
};

const PRINCIPALS_SHOWN: usize = 10;

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(changes) = cx.changes else { return Vec::from_iter(emptied_by_file(cx)) };
    let lost: Vec<_> = changes
        .principals
        .values()
        .filter(|change| change.kind == ChangeKind::AwsAuthWiped)
        .collect();
    let Some(latest) = lost.iter().rev().max_by_key(|change| change.seen_at) else {
        return Vec::new();
    };
    let mut earlier =
        changes.timeline.revisions.iter().filter(|revision| revision.seen_at <= latest.seen_at);
    let last_good =
        earlier.rfind(|revision| !revision.rows(&cx.cluster.arn.partition).grants.is_empty());
    let Fix { text, commands } = last_good.map_or_else(
        || Fix { text: "Apply aws-auth again from its source.".to_owned(), commands: Vec::new() },
        |revision| rollback::to(revision, &[], changes, cx),
    );
    let who = match lost.len() {
        1 => latest.principal.short(),
        count => format!("{count} principals"),
    };
    let evidence = lost.iter().take(PRINCIPALS_SHOWN).map(|change| {
        let had = RecordedAccess::describe(change.before.as_ref());
        Evidence::new(Source::State, format!("{} had: {had}", change.principal))
    });
    let finding = FindingBuilder::new(
        format!("aws-auth was deleted or emptied, and {who} lost access"),
        text,
    );
    let sequence = lost.iter().map(|change| change.sequence).max().unwrap_or_default();
    vec![
        finding
            .commands(commands)
            .sequence(sequence)
            .changed_by(latest.author.clone())
            .evidence(evidence),
    ]
}

/// Reports a file that leaves `mapRoles` empty. The confidence is medium, because the file does not
/// show whether access entries have replaced the rows.
fn emptied_by_file(cx: &RuleContext<'_>) -> Option<FindingBuilder> {
    let manifest = cx.quoter.manifest()?;
    let aws_auth = cx.access.live_aws_auth()?;
    let key = DataKey::Roles.as_str();
    // Other rules report rows that are written and do not load.
    if !aws_auth.roles.is_empty() || cx.access.hidden_rows().next().is_some() {
        return None;
    }
    let has_nothing = aws_auth.users.is_empty() && aws_auth.accounts.is_empty();
    let evidence = if manifest.config_map.data.contains_key(key) {
        cx.quoter.quote(key, Span::START, None, format!("{key} has no row"))
    } else if has_nothing && !manifest.is_patch {
        Evidence::new(Source::AwsAuth, format!("{} has no row", cx.quoter.file()?))
    } else {
        return None;
    };
    let finding = FindingBuilder::new(
        "This file leaves mapRoles empty, which locks out every role and node that has no access \
         entry",
        "Put the rows back, or check the template that should have written them. If access \
         entries have replaced them all, as `migrate` can confirm, mute this finding.",
    );
    Some(finding.severity(Severity::High).confidence(Confidence::Medium).evidence([evidence]))
}
