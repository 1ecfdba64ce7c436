use jiff::{SignedDuration, Timestamp};

use super::kit::command::word;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext, TRANSIENT};
use crate::access::Via;
use crate::drift::changes::{Transient, TransientGrant, after};
use crate::model::{AuthorSource, ClusterArn, Confidence, Evidence, Principal, Severity, Source};

inventory::submit!(RULE);
const RULE: Rule = Rule {
    id: TRANSIENT,
    family: Family::Changes,
    kind: Kind::Change(|changes, finding| match finding.principal_key() {
        Some(key) => _ = changes.transients.remove(&key),
        None => changes.unlogged = None,
    }),
    severity: Severity::Medium,
    title: "Access came and went between two scans",
    finds: "The audit log or CloudTrail shows a row, account, entry or policy that gave a \
        principal more than any scan around that time saw. High for admin. The confidence is \
        medium until a log proves it. What EKS maps for its own nodes does not count. With low \
        confidence, also an aws-auth that was recreated, which EKS logs without its data, and \
        written again before a scan, or one that was past a limit of the parser. With \
        `--unused-after`, it says whether the access was used. Needs `--state`.",
    why: "Adding a grant, using it and removing it leaves nothing for a review to find.",
    fix: "Find out who did it and what the principal did meanwhile, then accept it with `ack`.",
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
        let summary = "aws-auth was replaced with data that no scan read and that cannot be read \
            from the audit log, so anyone may have had access";
        FindingBuilder::new(summary, "Ask the author what it held.")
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
    let worst = grants.iter().max_by_key(|it| (it.is_admin, it.added_at))?;
    let (first, last) = (grants.first()?, grants.iter().map(TransientGrant::until).max()?);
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
    let summary = format!("{what} for {}, from {:.0}{often}", length(worst), worst.added_at);

    let is_logged = cx.cluster.details.value().is_some_and(|details| details.audit_logging);
    let requests = (is_logged && worst.via != Via::MapAccounts)
        .then(|| requests(&cx.cluster.arn, principal, first.added_at, last));
    let fix = match requests {
        Some(_) => "Ask the author why, and list what the principal did in that time:",
        None => "Ask the author why, and what it was used for.",
    };
    let is_proved = grants.iter().any(|it| it.is_proved && it.is_admin == worst.is_admin);
    Some(
        FindingBuilder::new(summary, fix)
            .commands(requests)
            .about(principal)
            .severity_if(worst.is_admin, Severity::High)
            .confidence(if is_proved { Confidence::High } else { Confidence::Medium })
            .sequence(*sequence)
            .changed_by(Some(worst.added_by.clone()))
            .evidence(
                used(cx, principal, first.added_at, last).filter(|_| worst.via != Via::MapAccounts),
            )
            .evidence(grants.iter().rev().flat_map(evidence)),
    )
}

/// Only each caller's last sign-in is kept, so a later one leaves this unknown.
fn used(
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

fn length(grant: &TransientGrant) -> String {
    let seconds = grant.until().duration_since(grant.added_at).as_secs().max(1);
    let limit = if grant.removed_by.is_some() { "" } else { "at most " };
    format!("{limit}{:#}", SignedDuration::from_secs(seconds))
}

fn evidence(it: &TransientGrant) -> [Evidence; 2] {
    let source = match it.added_by.source {
        AuthorSource::Cloudtrail => Source::Cloudtrail,
        _ => Source::AuditLog,
    };
    let ended = match &it.removed_by {
        Some(author) => Evidence::new(source, format!("removed by {author}")),
        None => Evidence::new(Source::State, format!("gone by {:.0}", it.gone_at)),
    };
    [
        Evidence::new(source, format!("{} with {}, given by {}", it.via, it.grant, it.added_by)),
        ended,
    ]
}

/// Lists the principal's requests. A user's path may hold a quote, which would end the pattern.
fn requests(cluster: &ClusterArn, principal: &Principal, from: Timestamp, to: Timestamp) -> String {
    let ClusterArn { region, name, .. } = cluster;
    let caller = principal.as_caller().to_string().replace(['"', '\\'], "*");
    let pattern = word(&format!(r#"{{ $.user.extra.canonicalArn[0] = "{caller}" }}"#));
    format!(
        "aws logs filter-log-events --region {region} --log-group-name /aws/eks/{name}/cluster \
         --log-stream-name-prefix kube-apiserver-audit --start-time {} --end-time {} \
         --filter-pattern {pattern} --query 'events[].message' --output text",
        from.as_millisecond(),
        after(to, TOKEN_LIFE).as_millisecond(),
    )
}
