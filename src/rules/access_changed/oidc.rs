//! Reports a new OIDC provider, and an OIDC user or group that gained admin or a route to it.

use serde_json::json;

use super::undo;
use crate::access::{Route, collision};
use crate::drift::changes::{Changes, OidcAdmin, OpenChange, Reach};
use crate::model::{
    ClusterArn, Confidence, Consequence, Evidence, Fix, OidcProvider, Severity, Source,
};
use crate::rules::{FindingBuilder, RuleContext, command};

/// Each finding's tag is its key in [`Changes::oidc`].
pub(super) fn findings(cx: &RuleContext<'_>, changes: &Changes) -> Vec<FindingBuilder> {
    let providers = changes.oidc.providers.iter().flatten().filter_map(|(name, known)| {
        Some(provider(cx, known.open.as_ref()?, known.accepted.is_some()).tag(name))
    });
    let admins = changes.oidc.admins.iter().flatten();
    let admins =
        admins.filter_map(|(tag, known)| Some(admin(cx, tag, known.open.as_ref()?).tag(tag)));
    providers.chain(admins).collect()
}

fn provider(
    cx: &RuleContext<'_>,
    change: &OpenChange<OidcProvider>,
    is_replaced: bool,
) -> FindingBuilder {
    let OidcProvider { name, issuer_url, client_id, .. } = &change.now;
    let what = if is_replaced { "was associated again with other settings" } else { "is new" };
    let summary = format!("The OIDC provider {name} {what}, and lets {issuer_url} sign users in");
    let strong = cx
        .analysis
        .rows()
        .iter()
        .filter(|row| row.identity.is_asserted_by(issuer_url) && row.escalation.is_certain());
    let strong: Vec<_> =
        strong.map(|row| format!("the {} is or can become admin", row.identity.short())).collect();
    let may_be_admin = !strong.is_empty() || change.now.has_unprefixed_groups();
    let since = format!("since {:.0}: issuer {issuer_url}, client ID {client_id}", change.seen_at);
    let collision = collision(&change.now, cx.access);
    let ClusterArn { region, name: cluster, .. } = &cx.cluster.arn;
    let disassociate = format!(
        "aws eks disassociate-identity-provider-config --region {region} --cluster-name {cluster} \
         --identity-provider-config {}",
        command::word(&json!({"type": "oidc", "name": name}).to_string())
    );
    FindingBuilder::new(summary, "If it was not intended, disassociate the provider:")
        .commands([disassociate])
        .or_accept()
        .fixed_in(format!("OIDC provider {name}"))
        .consequence_if(may_be_admin, Consequence::Admin)
        .severity_if(may_be_admin, Severity::High)
        .sequence(change.sequence)
        .note(Source::OidcProviders, since)
        .evidence(collision.map(|text| Evidence::new(Source::OidcProviders, text)))
        .evidence(strong.into_iter().map(|text| Evidence::new(Source::Rbac, text)))
        .relying_only_on(&[Source::OidcProviders, Source::Rbac])
}

fn admin(cx: &RuleContext<'_>, who: &str, change: &OpenChange<OidcAdmin>) -> FindingBuilder {
    let (what, confidence) = match change.now.reach {
        Reach::Admin => ("became cluster admin", Confidence::High),
        Reach::Route(confidence) => ("gained a route to admin", confidence),
    };
    let mut rows = cx.analysis.rows().iter();
    let own = rows.find(|row| row.identity.tag() == who).and_then(|row| row.effective.as_ref());
    let reasons = own.into_iter().flat_map(|own| {
        let escalation = cx.analysis.routes().in_kubernetes(own);
        let steps: Vec<_> = escalation.route().into_iter().flat_map(Route::numbered).collect();
        own.admin_reasons().into_iter().chain(steps)
    });
    let binding = own.and_then(|own| cx.new_admin_binding(own));
    let Fix { text, commands } = match binding {
        Some(binding) => undo::of_binding(&cx.cluster.arn, binding),
        None => Fix {
            text: "Undo the change to RBAC, or to the OIDC provider.".to_owned(),
            commands: Vec::new(),
        },
    };
    FindingBuilder::new(format!("The {who} {what}"), text)
        .commands(commands)
        .or_accept()
        .made_admin_by(binding)
        .consequence(Consequence::Admin)
        .about(&change.now.name)
        .severity(Severity::High)
        .confidence(confidence)
        .sequence(change.sequence)
        .note(Source::State, format!("first seen at {:.0}", change.seen_at))
        .evidence(reasons.map(|reason| Evidence::new(Source::Rbac, reason)))
        .relying_only_on(&[Source::OidcProviders, Source::Rbac])
}
