//! Reports declared access that is missing from the cluster, or is different there.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::{Difference, Grant, Relation};
use crate::drift::declared::{Declared, Owner, Refusal, Refused, rows_by_arn};
use crate::model::{Consequence, ControlArea, Principal, PrincipalKey, Severity, Source};
use crate::parse::aws_auth::{AwsAuth, DataKey};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "declared-access-drift",
    family: Family::Changes,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Minor,
    controls: &[ControlArea::Changes],
    title: "Declared access differs from the cluster",
    finds: "A declared row, account, entry, policy or mode is missing from the cluster, or \
        differs in meaning. The rule ignores layout, order, the case of an ARN, and how an entry \
        spells a role's path. The finding is high if the live grant is admin and the declared \
        one is not. The rule also reports a declared entry or policy association that EKS \
        refuses, such as an entry for a role's session.",
    why: "Either someone changed the cluster by hand and the next apply will undo it, or the code \
        was never applied. In both cases, reviewers of the code are misled.",
    fix: "Apply the code if it is right. Otherwise change it to match the cluster.",
    needs: &[Source::Declared],
    uses: &[Source::AwsAuth, Source::AccessEntries, Source::Rbac],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(declared) = cx.declared else { return Vec::new() };
    let mut findings = Vec::new();
    let live_mode = cx.access.mode;
    for (mode, label) in declared.modes.iter().filter(|(mode, _)| **mode != live_mode) {
        let summary = format!("The authentication mode is {live_mode}, but {mode} is declared");
        let fix = if *mode < live_mode {
            format!("Declare {live_mode}: a cluster cannot go back to {mode}.")
        } else {
            fix(label)
        };
        findings.push(
            FindingBuilder::new(summary, fix)
                .tag("mode")
                .note(Source::Declared, declaration(label, mode)),
        );
    }
    if let Some(live) = cx.access.live_aws_auth() {
        // If several resources overwrite a key, it has no single declared text. `competing-owners`
        // reports that.
        let is_sole = |owner: &&Owner| declared.overwriters(owner.key).count() <= 1;
        for owner in declared.owners.iter().filter(is_sole) {
            findings.extend(rows(cx, live, owner));
            findings.extend(accounts(live, owner));
        }
    }
    if cx.cluster.entries.live_or_copy().is_ok() {
        let refusals = declared.refusals(cx.access);
        let keys = refusals.iter().filter_map(|refusal| Some(refusal.principal()?.key()));
        let refused = keys.collect();
        // Of two findings with one ID the first is kept, so a refusal replaces the advice to apply.
        findings.extend(refusals.iter().map(refusal));
        findings.extend(entries(cx, declared, &refused));
        findings.extend(policies(cx, declared, &refused));
    }
    findings
}

fn fix(label: &str) -> String {
    format!("Apply {label} if it is right. Otherwise change it to match the cluster.")
}

fn declaration(label: &str, declared: &impl ToString) -> String {
    format!("{label} declares {}", declared.to_string())
}

/// Builds the finding for one declaration. `what` names the declared thing, and `label` names the
/// resource that declares it. `live` describes what the cluster has instead, if anything, and how
/// that compares with the declaration.
fn drift(
    what: &str,
    label: &str,
    declared: &impl ToString,
    live: Option<(String, Difference)>,
) -> FindingBuilder {
    let summary = match &live {
        Some((live, difference)) => {
            let effect = match difference.relation() {
                Relation::Same => "allows the same",
                Relation::Wider => "allows more",
                Relation::Narrower => "allows less",
                Relation::Both => "allows both more and less",
                Relation::Unknown => "may allow more or less",
            };
            format!("{what} differs from its declaration, and {effect}: it has {live}")
        }
        None => format!("{what} is declared, but missing from the cluster"),
    };
    let finding = FindingBuilder::new(summary, fix(label));
    let headline = format!("{what} differs from its declaration");
    (if live.is_some() { finding.headline(headline) } else { finding })
        .note(Source::Declared, declaration(label, declared))
        .severity_if(live.is_some_and(|(_, difference)| difference.admin_gained), Severity::High)
}

fn compare(
    cx: &RuleContext<'_>,
    principal: &Principal,
    declared: &Grant,
    live: &Grant,
) -> Difference {
    Difference::between(principal, Some(declared), Some(live), cx.access.rbac.as_ref())
}

fn rows(cx: &RuleContext<'_>, live: &AwsAuth, owner: &Owner) -> Vec<FindingBuilder> {
    let live = rows_by_arn(live);
    let findings = owner.rows.iter().filter_map(|(arn, row)| {
        let wanted = Grant::from(row);
        let live = live.get(arn);
        let found = live.map(|row| Grant::from(*row));
        // A row under mapRoles hides one under mapUsers, in the declaration as in the cluster.
        let mut declared = cx.declared?.rows(arn);
        if declared.any(|(row, _)| Some(Grant::from(row)) == found) {
            return None;
        }
        let principal = row.arn.parse::<Principal>().ok();
        let has_path = principal.as_ref().is_some_and(|role| *role != role.as_caller());
        let name = principal
            .as_ref()
            .filter(|_| !has_path)
            .map_or_else(|| row.arn.clone(), Principal::short);
        // A row whose ARN matches no caller allows nothing, whatever it says.
        let found = found.map(|found| {
            let difference = principal.map(|principal| compare(cx, &principal, &wanted, &found));
            (found.to_string(), difference.unwrap_or_default())
        });
        let finding =
            drift(&format!("The {} row of {name}", owner.key), &owner.label, &wanted, found);
        let finding = finding.about(&row.arn).tag(if has_path { "row with path" } else { "row" });
        Some(finding.evidence(live.map(|row| cx.row_evidence(row))))
    });
    findings.collect()
}

fn accounts(live: &AwsAuth, owner: &Owner) -> Vec<FindingBuilder> {
    let live: BTreeSet<_> = live.accounts.iter().map(|row| &row.account).collect();
    let declared =
        owner.content.iter().flat_map(|content| &content.accounts).map(|row| &row.account);
    let missing = declared.filter(|account| !account.is_empty() && !live.contains(account));
    let finding = |account: &String| {
        let what = format!("Account {account} in {}", DataKey::Accounts);
        drift(&what, &owner.label, account, None).tag(format!("account {account}"))
    };
    missing.map(finding).collect()
}

fn refusal(Refusal { label, limit, subject }: &Refusal) -> FindingBuilder {
    let (what, about, tag) = match subject {
        Refused::Arn(arn) => (format!("the access declared for {arn}"), arn.clone(), "entry"),
        Refused::Entry(entry) => {
            let who = &entry.principal;
            (format!("the access entry declared for {}", who.short()), who.to_string(), "entry")
        }
        Refused::Policy(who, policy) => {
            (format!("a policy declared for {}", who.short()), who.to_string(), policy.as_str())
        }
    };
    let summary = format!("EKS refuses {what}: {}", limit.reason());
    FindingBuilder::new(summary, format!("Correct {label}. {}", limit.fix()))
        .headline(format!("EKS refuses {what}"))
        .about(&about)
        .tag(tag)
        .note(Source::Declared, format!("{label} declares it"))
}

/// `refused` has the principals for which something is refused. That explains a missing entry.
fn entries(
    cx: &RuleContext<'_>,
    declared: &Declared,
    refused: &BTreeSet<PrincipalKey>,
) -> Vec<FindingBuilder> {
    let findings = declared.entries.values().flatten().filter_map(|(entry, label)| {
        let who = cx.access.get(&entry.principal.key());
        let live = who.and_then(|who| who.entry.as_ref()).map(Grant::from);
        let is_refused = || refused.contains(&entry.principal.key());
        if live.as_ref().map_or_else(is_refused, |live| entry.matches(live)) {
            return None;
        }
        let live = live.map(|live| {
            let live = Grant { policies: BTreeSet::new(), ..live };
            let username = entry.username.as_ref().unwrap_or(&live.username).clone();
            let difference =
                compare(cx, &entry.principal, &Grant { username, ..entry.grant() }, &live);
            (live.to_string(), difference)
        });
        let what = format!("The access entry of {}", entry.principal.short());
        let omitted = entry.omitted.iter().join(" and ");
        let advice = (live.is_some() && !omitted.is_empty()).then(|| {
            format!(
                "The code omits {omitted}, so an apply keeps the live values. Set them in \
                {label}, if only to [], and apply."
            )
        });
        let finding =
            drift(&what, label, &entry.grant(), live).about(&entry.principal).tag("entry");
        Some(match advice {
            Some(advice) => finding.with_fix(&advice),
            None => finding,
        })
    });
    findings.collect()
}

fn policies(
    cx: &RuleContext<'_>,
    declared: &Declared,
    refused: &BTreeSet<PrincipalKey>,
) -> Vec<FindingBuilder> {
    let findings = declared.policies.values().flatten().filter_map(|(principal, policy, label)| {
        let key = principal.key();
        let entry = cx.access.get(&key).and_then(|who| who.entry.as_ref());
        let live =
            entry.and_then(|entry| entry.policies.iter().find(|live| live.name == policy.name));
        let live = live
            .map(|live| (live.to_string(), Difference::of_policies(principal, [policy], [live])));
        let is_same =
            live.as_ref().is_some_and(|(_, difference)| difference.relation() == Relation::Same);
        // The finding about a missing or refused entry covers its policies too.
        let is_covered = declared.entries.contains_key(&key) || refused.contains(&key);
        if is_same || (entry.is_none() && is_covered) {
            return None;
        }
        let what = format!("The {} of {}", policy.name, principal.short());
        Some(drift(&what, label, policy, live).about(principal).tag(&policy.name))
    });
    findings.collect()
}
