//! Reports a cluster that admitted the auditor in an earlier scan, and now refuses it.

use super::kit::command::word;
use super::kit::rollback;
use super::{Family, FindingBuilder, Kind, LOCKED_OUT, Rule, RuleContext};
use crate::access::Via;
use crate::drift::changes::{Admission, Changes};
use crate::model::text_safety::some_of;
use crate::model::{Consequence, ControlArea, Evidence, Fix, Mode, Refusal, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: LOCKED_OUT,
    family: Family::Changes,
    kind: Kind::Change(|changes, finding| {
        changes.admissions.retain(|key, _| Some(key) != finding.principal_key().as_ref());
    }),
    severity: Severity::High,
    consequence: Consequence::Outage,
    controls: &[ControlArea::Changes],
    title: "A cluster no longer admits the auditor",
    finds: "The API server let the auditor read aws-auth in an earlier scan, and now answers the \
        same role with 401 or 403. If an aws-auth row admitted the auditor, the finding names \
        the node roles that also depend on aws-auth, and the last good revision. Needs \
        `--state`.",
    why: "Whatever erased the auditor's row probably erased others, such as those of nodes and \
        Fargate. Until the auditor is admitted again, aws-auth is known only from the audit log, \
        if at all.",
    fix: "Roll aws-auth back, or restore the auditor's access entry and RBAC. If the auditor was \
        meant to lose access, accept the finding with `ack`.",
    needs: &[],
    uses: &[],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(changes) = cx.changes else { return Vec::new() };
    changes.admissions.values().filter_map(|admission| finding(cx, changes, admission)).collect()
}

fn finding(
    cx: &RuleContext<'_>,
    changes: &Changes,
    admission: &Admission,
) -> Option<FindingBuilder> {
    let Admission { caller, admitted_at, via, revision, refusal, .. } = admission;
    let (refusal, since) = (*refusal)?;
    let key = caller.key();
    let revisions = &changes.timeline.revisions;
    let partition = &cx.cluster.arn.partition;
    let good = revisions
        .iter()
        .find(|stored| Some(stored.number) == *revision)
        .map(|good| (good, good.rows(partition)));
    let later = revisions.last().filter(|stored| Some(stored.number) > *revision);
    let overwritten = good.filter(|(_, rows)| {
        *via == Some(Via::AwsAuth)
            && cx.access.mode.uses_aws_auth()
            && later.is_none_or(|later| later.rows(partition).grant(&key) != rows.grant(&key))
    });

    let summary = format!("The auditor is locked out as {} ({refusal})", caller.short());
    let how = via.map(|via| format!(", by its {via}")).unwrap_or_default();
    let finding = if let Some((good, rows)) = overwritten {
        let nodes = rows
            .grants
            .iter()
            .filter(|(key, mapping)| mapping.grant.is_for_nodes() && !cx.access.has_entry(key));
        let nodes = nodes.map(|(key, mapping)| {
            match cx.access.node_uses.get(key).and_then(|uses| uses.first()) {
                Some(used) => format!("{} ({used})", mapping.name()),
                None => mapping.name(),
            }
        });
        let nodes = Some(some_of(&nodes.collect::<Vec<_>>())).filter(|names| !names.is_empty());
        // If a later revision is known, the node rules report which nodes are cut off.
        let cause = match (later, &nodes) {
            (Some(_), _) => "an edit of aws-auth removed or changed its row".to_owned(),
            (None, None) => "aws-auth was probably overwritten".to_owned(),
            (None, Some(nodes)) => {
                format!("aws-auth was probably overwritten, which may also cut off {nodes}")
            }
        };
        let Fix { mut text, commands } = rollback::to(good, &[], changes, cx);
        if later.is_none() && refusal == Refusal::Forbidden {
            text.insert_str(
                0,
                "If the auditor's RBAC manifest was removed, apply it again. Otherwise: ",
            );
        }
        FindingBuilder::new(format!("{summary}: {cause}"), text)
            .commands(commands)
            .changed_by(later.and_then(|later| later.author.clone()))
            .note(Source::State, format!("the last good revision of aws-auth is {}", good.number))
            .evidence(nodes.map(|nodes| {
                Evidence::new(Source::State, format!("nodes that depend on aws-auth: {nodes}"))
            }))
    } else {
        let lost = match (refusal, via) {
            (_, Some(Via::AwsAuth)) if cx.access.mode == Mode::Api => {
                "it came in by aws-auth, which API mode ignores"
            }
            (Refusal::Forbidden, _) => {
                "its group, or the RBAC of that group, no longer lets it read aws-auth"
            }
            (Refusal::Unauthorized, Some(Via::AccessEntry)) => {
                "its access entry is gone, or its role was recreated"
            }
            (Refusal::Unauthorized, _) => "the cluster no longer maps it",
        };
        FindingBuilder::new(
            format!("{summary}: {lost}"),
            "Restore its grant. This prints the commands:",
        )
        .commands([format!(
            "eks-access-auditor onboard --cluster {} --principal {} --emit cli",
            cx.cluster.arn,
            word(&caller.to_string())
        )])
        .changed_by(changes.principals.get(&key).and_then(|change| change.author.clone()))
    };
    Some(
        finding
            .headline(format!("The auditor is locked out as {}", caller.short()))
            .about(caller)
            .note(
                Source::State,
                format!("last admitted {admitted_at:.0}{how}; refused since {since:.0}"),
            ),
    )
}
