//! Lists the OIDC issuers whose tokens the auditor understands.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provider {
    Github,
    Gitlab,
    TerraformCloud,
    Eks,
    Other,
}

const GITHUB: &str = "token.actions.githubusercontent.com";
pub(super) const COGNITO: &str = "cognito-identity.amazonaws.com";
/// Other issuers that IAM lists as shared by all their customers. Each has its own subject format,
/// which the auditor does not parse.
pub(super) const SHARED_WITH_OWN_SUBJECTS: [&str; 6] = [
    "oidc.codefresh.io",
    "proidc.upbound.io",
    "scalr.io",
    "studio.datachain.ai/api",
    "tokens.cloud.shisho.dev",
    "vstoken.actions.githubusercontent.com",
];
const TERRAFORM_CLOUD: [&str; 2] = ["app.terraform.io", "app.eu.terraform.io"];

impl Provider {
    pub(crate) fn of(issuer: &str) -> Self {
        match issuer.split('/').next().unwrap_or_default() {
            GITHUB => Self::Github,
            host if TERRAFORM_CLOUD.contains(&host) => Self::TerraformCloud,
            host if host.starts_with("gitlab.") => Self::Gitlab,
            host if host.starts_with("oidc.eks.") || host.starts_with("oidc-eks.") => Self::Eks,
            _ => Self::Other,
        }
    }
}

/// Returns the claims, other than the subject, that identify a customer of a shared issuer. Returns
/// `None` if the issuer belongs to one customer or is not known.
pub(super) fn tenant_claims(issuer: &str) -> Option<&'static [&'static str]> {
    Some(match issuer {
        GITHUB => &[
            "repository",
            "repository_id",
            "repository_owner",
            "repository_owner_id",
            "enterprise_id",
            "job_workflow_ref",
            "actor_id",
        ],
        "gitlab.com" => &["namespace_id", "namespace_path", "project_id", "project_path"],
        _ if TERRAFORM_CLOUD.contains(&issuer) => &["terraform_organization_id"],
        "agent.buildkite.com" => &["organization_id", "organization_slug"],
        COGNITO | "api.pulumi.com/oidc" | "oidc.vercel.com" => &["aud"],
        "accounts.google.com" => &["aud", "email"],
        _ => return None,
    })
}
