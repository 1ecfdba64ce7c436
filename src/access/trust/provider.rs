//! Lists the OIDC issuers whose tokens the auditor understands.
//!
//! A tenant is one customer of a shared issuer, such as one organization on GitHub.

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
const TERRAFORM_CLOUD: [&str; 2] = ["app.terraform.io", "app.eu.terraform.io"];
const AZURE_SENTINEL: &str = "sts.windows.net/33e01921-4d64-4f8c-a055-5bdaffd5e33d";
const IBM_TURBONOMIC: [&str; 6] = [
    "oidc.op1.openshiftapps.com/2c51blsaqa9gkjt0o9rt11mle8mmropu",
    "oidc.op1.openshiftapps.com/2f785sojlpb85i7402pk3qogugim5nfb",
    "rh-oidc.s3.us-east-1.amazonaws.com/22ejnvnnturfmt6km08idd0nt4hekbn7",
    "rh-oidc.s3.us-east-1.amazonaws.com/23e3sd27sju1hoou6ohfs68vbno607tr",
    "rh-oidc.s3.us-east-1.amazonaws.com/23ne21h005qjl3n33d8dui5dlrmv2tmg",
    "rh-oidc.s3.us-east-1.amazonaws.com/24jrf12m5dj7ljlfb4ta2frhrcoadm26",
];
/// The labels in a GitHub subject that are followed by a tenant's name or ID.
pub(super) const GITHUB_TENANT_LABELS: [&str; 7] = [
    "repo",
    "repository",
    "repository_id",
    "repository_owner",
    "repository_owner_id",
    "job_workflow_ref",
    "workflow_ref",
];

impl Provider {
    pub(crate) fn of(issuer: &str) -> Self {
        match issuer.split('/').next().unwrap_or_default() {
            GITHUB => Self::Github,
            host if host.starts_with("token.actions.") && host.ends_with(".ghe.com") => {
                Self::Github
            }
            // GitHub Enterprise Server has this path on any host.
            _ if issuer.ends_with("/_services/token") => Self::Github,
            host if TERRAFORM_CLOUD.contains(&host) => Self::TerraformCloud,
            host if host.starts_with("gitlab.") => Self::Gitlab,
            host if host.starts_with("oidc.eks.") || host.starts_with("oidc-eks.") => Self::Eks,
            _ => Self::Other,
        }
    }

    /// Like [`Self::of`], but also recognizes a self-managed server by the shape of its subjects.
    pub(crate) fn of_subject(issuer: &str, subject: &str) -> Self {
        let labels: Vec<_> = subject.split(':').step_by(2).take(2).collect();
        match (Self::of(issuer), &labels[..]) {
            (Self::Other, [first, ..]) if GITHUB_TENANT_LABELS.contains(first) => Self::Github,
            (Self::Other, ["project_path", ..]) => Self::Gitlab,
            (Self::Other, ["organization", "project"]) => Self::TerraformCloud,
            (known, _) => known,
        }
    }
}

/// How the tokens of a shared issuer tell its tenants apart.
pub(super) struct Tenancy {
    pub subject: TenantInSubject,
    /// The claims, other than the subject, that identify a tenant.
    pub claims: &'static [&'static str],
    /// Whether the issuer also puts those claims in the token as session tags.
    pub has_session_tags: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TenantInSubject {
    /// The tenant follows a label that says so, as in `repo:acme/app`.
    Labelled,
    /// The tenant follows this text.
    After(&'static str),
    /// The format is the issuer's own. The tenant is taken to follow the first label.
    Presumed,
    /// All tenants have the same subject, and the issuer names the tenant in the session name.
    InSessionName,
}

/// Returns `None` if the issuer belongs to one customer or is not known.
pub(super) fn tenancy(issuer: &str) -> Option<Tenancy> {
    use TenantInSubject::{After, InSessionName, Labelled, Presumed};
    let issuer = issuer.trim_end_matches('/').to_lowercase();
    let (subject, claims): (_, &[&str]) = match issuer.as_str() {
        GITHUB => (
            Labelled,
            &[
                "repository",
                "repository_id",
                "repository_owner",
                "repository_owner_id",
                "enterprise_id",
                "job_workflow_ref",
                "workflow_ref",
                "actor",
                "actor_id",
            ],
        ),
        "gitlab.com" => (
            Labelled,
            &[
                "namespace_id",
                "namespace_path",
                "project_id",
                "project_path",
                "user_id",
                "user_login",
            ],
        ),
        issuer if TERRAFORM_CLOUD.contains(&issuer) => (
            Labelled,
            &[
                "terraform_organization_id",
                "terraform_organization_name",
                "terraform_project_id",
                "terraform_workspace_id",
            ],
        ),
        "agent.buildkite.com" => (
            Labelled,
            &["organization_id", "organization_slug", "pipeline_id", "cluster_id", "queue_id"],
        ),
        COGNITO | "api.pulumi.com/oidc" | "oidc.vercel.com" | "sandboxes.cloud" => {
            (Labelled, &["aud"])
        }
        "accounts.google.com" => (Labelled, &["aud", "email", "google/organization_number"]),
        "graph.facebook.com" => (Labelled, &["app_id", "id"]),
        "www.amazon.com" => (Labelled, &["app_id", "user_id"]),
        "oidc-configuration.audit-log.githubusercontent.com" => (After("https://github.com/"), &[]),
        issuer if IBM_TURBONOMIC.contains(&issuer) => (After("system:serviceaccount:"), &[]),
        "oidc.codefresh.io"
        | "proidc.upbound.io"
        | "scalr.io"
        | "studio.datachain.ai/api"
        | "tokens.cloud.shisho.dev"
        | "vstoken.actions.githubusercontent.com" => (Presumed, &[]),
        AZURE_SENTINEL => (InSessionName, &[]),
        _ => return None,
    };
    Some(Tenancy { subject, claims, has_session_tags: issuer == "agent.buildkite.com" })
}
