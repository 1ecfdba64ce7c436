//! Defines each setting once, for its flag, its variable and its key in the config file.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::value::{Bound, Period, Region, words};
use crate::aws::storage::Location;
use crate::model::{AccountId, OptionalSource, PrivateEndpoints, Severity};
use crate::state::config::Webhook;

/// Adds `or`, which fills unset fields from the config file. A forgotten field fails to compile.
macro_rules! falls_back {
    ($name:ident: $($field:ident),*) => {
        impl $name {
            pub(super) fn or(self, file: Self) -> Self {
                Self { $($field: self.$field.or(file.$field)),* }
            }
        }
    };
}

#[derive(Debug, Clone, Default, clap::Args, Deserialize, JsonSchema)]
pub(crate) struct CredentialOptions {
    /// Use this profile of the AWS config, even if the environment holds credentials.
    #[arg(long, global = true, env = "AUDITOR_PROFILE", value_name = "NAME")]
    #[arg(help_heading = "Credentials")]
    pub profile: Option<String>,
}

#[derive(Debug, Clone, Default, clap::Args, Deserialize, JsonSchema)]
#[command(next_help_heading = "Scan")]
pub(crate) struct ScanOptions {
    /// Scan every active account of the organization.
    #[arg(long, env = "AUDITOR_ORG")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub org: Option<bool>,
    /// Scan these accounts. Default: the caller's own.
    #[arg(long = "account", env = "AUDITOR_ACCOUNTS", value_name = "ID", value_delimiter = ',')]
    pub accounts: Option<Vec<AccountId>>,
    /// Scan these Regions. Default: each account's enabled ones.
    #[arg(long = "region", env = "AUDITOR_REGIONS", value_name = "REGION", value_delimiter = ',')]
    pub regions: Option<Vec<Region>>,
    /// Scan only these clusters, by name or ARN.
    #[arg(long = "cluster", env = "AUDITOR_CLUSTERS")]
    #[arg(value_name = "CLUSTER", value_delimiter = ',')]
    pub clusters: Option<Vec<String>>,
    /// The role to assume in each other account. Default: `EksAccessAuditor`.
    #[arg(long, env = "AUDITOR_ROLE_NAME", value_name = "NAME")]
    pub role_name: Option<String>,
    /// The external ID that the role's trust policy asks for.
    #[arg(long, env = "AUDITOR_EXTERNAL_ID", value_name = "ID")]
    pub external_id: Option<String>,
    /// Sources to leave unread. The rules that require them are skipped.
    #[arg(long, env = "AUDITOR_SKIP")]
    #[arg(value_parser = words::<OptionalSource>(), value_delimiter = ',')]
    pub skip: Option<Vec<OptionalSource>>,
    /// How to read a private endpoint: `try` it, `skip` it, or use the `relay` in its VPC. Default: `try`.
    #[arg(long, env = "AUDITOR_PRIVATE_ENDPOINTS", value_parser = words::<PrivateEndpoints>())]
    pub private_endpoints: Option<PrivateEndpoints>,
    /// Read each cluster through its context in this kubeconfig, if it has one.
    #[arg(long, env = "AUDITOR_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Read the cluster that this kubeconfig context leads to through it, with its credentials.
    #[arg(long, env = "AUDITOR_CONTEXT", value_name = "NAME")]
    pub context: Option<String>,
    /// Read who is behind Identity Center's roles, from the account that administers it.
    #[arg(long, env = "AUDITOR_IDENTITY_CENTER", value_name = "ACCOUNT")]
    pub identity_center: Option<AccountId>,
    /// Read sign-ins from the authenticator log, and report access unused for this long, such as `90d`.
    #[arg(long, env = "AUDITOR_UNUSED_AFTER", value_name = "PERIOD")]
    pub unused_after: Option<Period>,
    /// AWS calls in flight at once.
    #[arg(long, env = "AUDITOR_CONCURRENCY", value_name = "N")]
    pub concurrency: Option<NonZeroUsize>,
    /// EKS calls a second in each account and Region.
    #[arg(long, env = "AUDITOR_EKS_RATE", value_name = "N")]
    pub eks_rate: Option<NonZeroU32>,
    /// EKS calls allowed at once before that rate applies.
    #[arg(long, env = "AUDITOR_EKS_BURST", value_name = "N")]
    pub eks_burst: Option<NonZeroU32>,
}

falls_back!(ScanOptions: org, accounts, regions, clusters, role_name, external_id, skip,
    private_endpoints, kubeconfig, context, identity_center, unused_after, concurrency,
    eks_rate, eks_burst);

#[derive(Debug, Clone, Default, clap::Args, Deserialize, JsonSchema)]
#[command(next_help_heading = "Audit")]
pub(crate) struct AuditOptions {
    /// Where to keep state between scans: a folder or `s3://bucket/prefix`. Without it, every finding is new.
    #[arg(long, env = "AUDITOR_STATE", value_name = "PATH")]
    pub state: Option<Location>,
    /// Terraform, CloudFormation, CDK, Pulumi, eksctl or Kubernetes sources: files, folders or `s3://` prefixes.
    #[arg(long, env = "AUDITOR_DECLARED", value_name = "[CLUSTER=]PATH", value_delimiter = ',')]
    pub declared: Option<Vec<Bound>>,
    /// An exported aws-auth, to check when the cluster's own cannot be read.
    #[arg(long = "aws-auth-file", env = "AUDITOR_AWS_AUTH_FILES")]
    #[arg(value_name = "CLUSTER=FILE", value_delimiter = ',')]
    pub aws_auth_files: Option<Vec<Bound>>,
    /// Snapshots from other networks to merge in: files, folders or `s3://` prefixes.
    #[arg(long = "merge", env = "AUDITOR_SNAPSHOTS", value_name = "PATH", value_delimiter = ',')]
    pub snapshots: Option<Vec<Location>>,
    /// A merged reading this much older than the newest snapshot is a gap. Default: `24h`.
    #[arg(long, env = "AUDITOR_MAX_SNAPSHOT_AGE", value_name = "PERIOD")]
    pub max_snapshot_age: Option<Period>,
    /// Accounts outside the organization whose principals are expected.
    #[arg(long = "trusted-account", env = "AUDITOR_TRUSTED_ACCOUNTS")]
    #[arg(value_name = "ID", value_delimiter = ',')]
    pub trusted_accounts: Option<Vec<AccountId>>,
    /// Accept a change of medium severity or below after this long, such as `30d`. Default: never.
    #[arg(long, env = "AUDITOR_LAPSE_AFTER", value_name = "PERIOD")]
    pub lapse_after: Option<Period>,
    /// Store each scan's dated JSON, HTML and snapshot in this folder or `s3://` prefix.
    #[arg(long, env = "AUDITOR_REPORTS", value_name = "PATH")]
    pub reports: Option<Location>,
    /// Store them only this often, such as `1d`, and whenever a cluster, finding or gap has changed.
    #[arg(long, env = "AUDITOR_REPORT_EVERY", value_name = "PERIOD")]
    pub report_every: Option<Period>,
    /// The cluster tag that names a team, for the HTML report's totals and filter. Default: `team`.
    #[arg(long, env = "AUDITOR_TEAM_TAG", value_name = "KEY")]
    pub team_tag: Option<String>,
}

falls_back!(AuditOptions: state, declared, aws_auth_files, snapshots, max_snapshot_age,
    trusted_accounts, lapse_after, reports, report_every, team_tag);

#[derive(Debug, Clone, Default, clap::Args, Deserialize, JsonSchema)]
#[command(next_help_heading = "Alerts")]
pub(crate) struct AlertOptions {
    /// Publish every alert to this SNS topic, as JSON.
    #[arg(long, env = "AUDITOR_TOPIC_ARN", value_name = "ARN")]
    pub topic_arn: Option<String>,
    /// Publish readable text to this SNS topic.
    #[arg(long, env = "AUDITOR_EMAIL_TOPIC_ARN", value_name = "ARN")]
    pub email_topic_arn: Option<String>,
    /// Publish Amazon Q Developer notifications to this SNS topic.
    #[arg(long, env = "AUDITOR_CHAT_TOPIC_ARN", value_name = "ARN")]
    pub chat_topic_arn: Option<String>,
    /// Post to Slack: the ARN of a Secrets Manager secret that holds the webhook, or its URL.
    #[arg(long, env = "AUDITOR_SLACK_WEBHOOK", value_name = "ARN|URL")]
    pub slack_webhook: Option<Webhook>,
    /// Import findings into Security Hub.
    #[arg(long, env = "AUDITOR_SECURITY_HUB")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub security_hub: Option<bool>,
    /// The least severity published. Default: `medium`.
    #[arg(long, env = "AUDITOR_ALERT_ON", value_parser = words::<Severity>())]
    pub alert_on: Option<Severity>,
    /// Send every destination a summary this often. Default: `7d` for people, and never for
    /// programs.
    #[arg(long, env = "AUDITOR_SUMMARY_EVERY", value_name = "PERIOD")]
    pub summary_every: Option<Period>,
}

falls_back!(AlertOptions: topic_arn, email_topic_arn, chat_topic_arn, slack_webhook,
    security_hub, alert_on, summary_every);

#[derive(Debug, Clone, Default, clap::Args, Deserialize, JsonSchema)]
#[command(next_help_heading = "Shards")]
pub(crate) struct ShardOptions {
    /// Where the steps of a sharded scan keep their work: an `s3://` prefix.
    #[arg(long, env = "AUDITOR_SHARDS", value_name = "PATH")]
    pub shards: Option<Location>,
    /// Accounts in each shard. Default: 100.
    #[arg(long, env = "AUDITOR_SHARD_SIZE", value_name = "N")]
    pub shard_size: Option<NonZeroUsize>,
}

falls_back!(ShardOptions: shards, shard_size);
