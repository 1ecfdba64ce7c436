//! Reports access that was granted and removed again between two scans.

use jiff::{SignedDuration, Timestamp};

use super::kit::command::word;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext, TRANSIENT};
use crate::access::Via;
use crate::drift::changes::{Transient, TransientGrant, after};
use crate::model::{
    AuthorSource, ClusterArn, Confidence, Consequence, ControlArea, Evidence, Principal, Severity,
    Source,
};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: TRANSIENT,
    family: Family::Changes,
    kind: Kind::Change(|changes, finding| match finding.principal_key() {
        Some(key) => _ = changes.transients.remove(&key),
        None => changes.unlogged = None,
    }),
    severity: Severity::Medium,
    consequence: Consequence::Edit,
    controls: &[ControlArea::Changes],
    title: "Access came and went between two scans",
    finds: "The audit log or CloudTrail shows a row, account, entry or policy that gave a \
        principal more access than any scan around that time saw. The finding is high for admin \
        access. The confidence is medium until a log proves the grant. The rule skips what EKS \
        maps for its own nodes. With low confidence, it also reports a version of aws-auth whose \
        data is unknown. That happens if aws-auth is recreated, which EKS logs without the data, \
        and no scan can read it before the next write, or if the data exceeds a limit of the parser. With \
        `--unused-after`, the finding says whether the access was used. Needs `--state`.",
    why: "Adding a grant, using it and removing it leaves nothing for a review to find.",
    fix: "Find out who granted the access and what the principal did with it, then accept the \
        finding with `ack`.",
    needs: &[],
    uses: &[Source::AwsAuth, Source::AccessEntries],
    uses_service_accounts: false,
    check,
};

/// A token stays valid for this long after its grant is gone, if the API server has cached it.
const TOKEN_LIFE: SignedDuration = SignedDuration::from_mins(15);

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(changes) = cx.changes else { return Vec::new() };
    let unlogged = changes.unlogged.iter().map(|(author, sequence)| {
        let (effect, fix) = match cx.access.complete() {
            Ok(()) => ("anyone may have had access", "Ask the author what aws-auth contained."),
            Err(_) => (
                "who has access now is unknown",
                "Read aws-auth from inside the cluster's network, and ask the author what changed.",
            ),
        };
        let summary = format!(
            "aws-auth was replaced with data that no scan read and that cannot be read from the \
             audit log, so {effect}"
        );
        FindingBuilder::new(summary, fix)
            .headline("aws-auth was replaced with data that nobody could read")
            .then_accept("Once you know, accept the finding")
            .confidence(Confidence::Low)
            .sequence(*sequence)
            .changed_by(Some(author.clone()))
            .note(Source::AuditLog, format!("a write without a readable body, by {author}"))
    });
    changes
        .transients
        .values()
        .filter_map(|transient| finding(cx, transient))
        .chain(unlogged)
        .collect()
}

fn finding(cx: &RuleContext<'_>, transient: &Transient) -> Option<FindingBuilder> {
    let Transient { principal, grants, sequence } = transient;
    let worst = grants.iter().max_by_key(|grant| (grant.is_admin, grant.added_at))?;
    let first = grants.first()?;
    let last = grants.iter().map(TransientGrant::until).max()?;
    let what = match worst.via {
        Via::MapAccounts => format!("Everyone in account {} could sign in", principal.account),
        _ if worst.is_admin => format!("{} was cluster admin", principal.short()),
        _ => format!("{} had access ({})", principal.short(), worst.grant),
    };
    let times = 1 + grants.windows(2).filter(|pair| pair[0].until() < pair[1].added_at).count();
    let often = if times > 1 {
        format!("; it had access that no scan saw {times} times")
    } else {
        String::new()
    };
    let summary = format!("{what} for {}, from {:.0}{often}", duration_of(worst), worst.added_at);

    let is_logged = cx.cluster.details.value().is_some_and(|details| details.audit_logging);
    let requests = (is_logged && worst.via != Via::MapAccounts)
        .then(|| requests(&cx.cluster.arn, principal, first.added_at, Some(last)));
    let fix = match requests {
        Some(_) => "First ask the author why, and list what the principal did in that time:",
        None => "Ask the author why, and what the access was used for.",
    };
    let is_proved = grants.iter().any(|grant| grant.is_proved && grant.is_admin == worst.is_admin);
    Some(
        FindingBuilder::new(summary, fix)
            .commands(requests)
            .about(principal)
            .headline(format!("{what} for {}", duration_of(worst)))
            .then_accept("Once you know the reason, accept the finding")
            .severity_if(worst.is_admin, Severity::High)
            .consequence_if(worst.is_admin, Consequence::Admin)
            .confidence(if is_proved { Confidence::High } else { Confidence::Medium })
            .sequence(*sequence)
            .changed_by(Some(worst.added_by.clone()))
            .evidence(
                sign_in_evidence(cx, principal, first.added_at, last)
                    .filter(|_| worst.via != Via::MapAccounts),
            )
            .evidence(grants.iter().rev().flat_map(evidence)),
    )
}

/// Returns evidence of whether the principal signed in between `from` and `to`. Only each caller's
/// last sign-in is kept, so a later sign-in leaves the answer unknown.
fn sign_in_evidence(
    cx: &RuleContext<'_>,
    principal: &Principal,
    from: Timestamp,
    to: Timestamp,
) -> Option<Evidence> {
    let log = cx.cluster.sign_in_log()?;
    let text = match log.callers.get(&principal.key()).map(|last| last.at).filter(|at| *at >= from)
    {
        Some(at) if at <= to => format!("it was used: the principal signed in at {at:.0}"),
        Some(at) => format!("the principal has also signed in since, at {at:.0}"),
        None if log.to >= to && log.complete_since()? <= from => {
            "no sign-in seen in that time".to_owned()
        }
        None => return None,
    };
    Some(Evidence::new(Source::SignIns, text))
}

fn duration_of(grant: &TransientGrant) -> String {
    let seconds = grant.until().duration_since(grant.added_at).as_secs().max(1);
    let limit = if grant.removed_by.is_some() { "" } else { "at most " };
    format!("{limit}{:#}", SignedDuration::from_secs(seconds))
}

fn evidence(transient: &TransientGrant) -> [Evidence; 2] {
    let TransientGrant { via, grant, added_by, removed_by, gone_at, .. } = transient;
    let source = match added_by.source {
        AuthorSource::Cloudtrail => Source::Cloudtrail,
        _ => Source::AuditLog,
    };
    let ended = match removed_by {
        Some(author) => Evidence::new(source, format!("removed by {author}")),
        None => Evidence::new(Source::State, format!("gone by {gone_at:.0}")),
    };
    [Evidence::new(source, format!("{via} with {grant}, given by {added_by}")), ended]
}

/// Builds the command that lists the principal's requests in the audit log. A user's path may hold
/// a quote or a backslash, which would break the filter pattern, so those become wildcards.
pub(super) fn requests(
    cluster: &ClusterArn,
    principal: &Principal,
    from: Timestamp,
    to: Option<Timestamp>,
) -> String {
    let ClusterArn { region, name, .. } = cluster;
    let caller = principal.as_caller().to_string().replace(['"', '\\'], "*");
    let pattern = word(&format!(r#"{{ $.user.extra.canonicalArn[0] = "{caller}" }}"#));
    format!(
        "aws logs filter-log-events --region {region} --log-group-name /aws/eks/{name}/cluster \
         --log-stream-name-prefix kube-apiserver-audit --start-time {}{} \
         --filter-pattern {pattern} --query 'events[].message' --output text",
        from.as_millisecond(),
        to.map(|to| format!(" --end-time {}", after(to, TOKEN_LIFE).as_millisecond()))
            .unwrap_or_default(),
    )
}
