//! Reads the OIDC identity providers whose tokens a cluster accepts.

use aws_sdk_eks::types::{IdentityProviderConfig, OidcIdentityProviderConfig};

use super::{Eks, PAGE_SIZE, describe_each_added};
use crate::aws::call::{CallError, required};
use crate::model::{OidcProvider, Unread};

const DESCRIBE: &str = "eks:DescribeIdentityProviderConfig";
/// The only type of identity provider that EKS has.
const OIDC: &str = "oidc";

impl Eks {
    pub(in crate::aws::collect) async fn oidc_providers(
        &self,
        cluster: &str,
    ) -> Result<Option<Vec<OidcProvider>>, Unread> {
        let list = self.client.list_identity_provider_configs().cluster_name(cluster);
        let names = self.caller.list(
            "eks:ListIdentityProviderConfigs",
            |token| list.clone().max_results(PAGE_SIZE).set_next_token(token).send(),
            |page| {
                let names = required(page.identity_provider_configs)?.into_iter().map(oidc_name);
                Ok((names.collect::<Result<_, _>>()?, page.next_token))
            },
        );
        describe_each_added(names.await, DESCRIBE, |name| {
            let config = IdentityProviderConfig::builder().r#type(OIDC).name(name).build().ok();
            let describe = self.client.describe_identity_provider_config().cluster_name(cluster);
            self.caller.call(
                DESCRIBE,
                move || describe.clone().set_identity_provider_config(config.clone()).send(),
                |reply| provider(required(required(reply.identity_provider_config)?.oidc)?),
            )
        })
        .await
    }
}

/// A provider of another type may admit users too, so it fails the whole list.
fn oidc_name(config: IdentityProviderConfig) -> Result<String, CallError> {
    // The SDK puts an empty string in place of a required member that is missing.
    if config.name.is_empty() || config.r#type.is_empty() {
        return Err(CallError::Malformed);
    }
    if !config.r#type.eq_ignore_ascii_case(OIDC) {
        let kind = config.r#type;
        return Err(CallError::Unusable(format!("has a provider of the unknown type {kind:?}")));
    }
    Ok(config.name)
}

fn provider(config: OidcIdentityProviderConfig) -> Result<OidcProvider, CallError> {
    let unless_empty = |text: Option<String>| text.filter(|text| !text.is_empty());
    Ok(OidcProvider {
        name: required(config.identity_provider_config_name)?,
        issuer_url: required(config.issuer_url)?,
        client_id: required(config.client_id)?,
        username_claim: unless_empty(config.username_claim),
        username_prefix: unless_empty(config.username_prefix),
        groups_claim: unless_empty(config.groups_claim),
        groups_prefix: unless_empty(config.groups_prefix),
        required_claims: config.required_claims.into_iter().flatten().collect(),
        status: required(config.status)?.as_str().to_owned(),
    })
}
