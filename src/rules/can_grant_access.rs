//! Reports principals whose IAM permissions let them make themselves cluster admin.

use itertools::Itertools;

use super::kit::command;
use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::iam::Action;
use crate::access::listing::AccessRow;
use crate::access::{Admin, Entrance, Permit};
use crate::model::{Consequence, ControlArea, Evidence, Severity, Source};

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "can-grant-access",
    family: Family::Principals,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Admin,
    controls: &[ControlArea::Admins],
    title: "An IAM policy lets a principal make itself admin",
    finds: "An IAM policy lets a role or user make itself cluster admin. It may create, update or \
        delete an access entry, associate an access policy, attach an OIDC provider, take over a \
        mapped principal, or create one under a name that aws-auth maps. The finding names the \
        policy and the permissions. The rule skips cluster admins, `trusted_writers`, and the \
        administrators of an account, who can edit their own permissions. The finding is low for \
        the role of an AWS service. Its confidence is at most medium if the SCPs were not read.",
    why: "No list of the cluster's mappings shows this principal. `PowerUserAccess` alone is \
        enough to become admin of every cluster in the account.",
    fix: "Remove the permission, or deny it in the permission set, a permissions boundary or an \
        SCP. `guardrails --emit scp` prints an SCP for the whole fleet. If the principal is meant \
        to change access, add it to `trusted_writers`.",
    needs: &[Source::AccessEntries],
    uses: &[Source::AwsAuth, Source::Rbac, Source::Iam],
    uses_service_accounts: true,
    check,
};

const GRANTING_ACTIONS: &str = "eks:CreateAccessEntry, eks:UpdateAccessEntry, \
    eks:AssociateAccessPolicy and eks:AssociateIdentityProviderConfig";

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    cx.analysis.rows().iter().filter_map(|row| finding(cx, row)).collect()
}

fn finding(cx: &RuleContext<'_>, row: &AccessRow) -> Option<FindingBuilder> {
    let who = row.identity.iam().filter(|_| row.works && row.admin() != Admin::Yes)?;
    let escalation = cx.analysis.routes().by_own_permission(who);
    let route = escalation.route()?;
    let permit = route.grant().filter(|permit| !(cx.is_trusted_writer)(&permit.holder))?;
    let Permit { holder, policy, .. } = permit;
    let own = route.permits.iter().filter(|other| other.holder == *holder);
    let actions = match permit.action {
        // Whoever has one of these mostly has them all, and each is a way in.
        action if action.is_of_eks() && action != Action::DeleteAccessEntry => {
            GRANTING_ACTIONS.to_owned()
        }
        _ => own.map(|permit| permit.action).unique().join(" and "),
    };
    let place = match holder.permission_set().filter(|_| holder.is_of_identity_center()) {
        Some(set) => format!("the permission set {set}"),
        None => holder.short(),
    };
    let finding = FindingBuilder::new(
        format!("{} can make itself admin with {policy}: it can {route}", holder.short()),
        format!(
            "Take that policy away from {place}, or deny it {actions}. If it is meant to change \
             access, add it to trusted_writers. `guardrails --emit scp` prints an SCP that lets \
             only those change access."
        ),
    )
    .headline(format!("{} can make itself admin with {policy}", holder.short()))
    .ending_in_account(holder.account, "takes the policy away", command::detach(holder, policy))
    .about(holder)
    .severity_if(cx.analysis.graph.trust.policy(holder).is_of_aws_service(), Severity::Low)
    .confidence(route.confidence)
    .evidence(route.numbered().map(|step| Evidence::new(Source::IdentityPolicies, step)))
    .evidence(cx.mapping_of(row).into_iter().flat_map(|who| cx.both_sides(who)))
    .relying_on(Some(route));
    // If a mapping or RBAC is unread, the principal may already be admin.
    Some(match row.via {
        _ if cx.access.complete().is_err() => finding.unless_cleared_by(Source::AwsAuth),
        Entrance::Mapping(_) if cx.access.rbac.is_none() => finding.unless_cleared_by(Source::Rbac),
        _ => finding,
    })
}
