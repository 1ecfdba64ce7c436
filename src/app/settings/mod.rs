//! Resolves flags, environment variables and the config file into the settings of a run.

mod blanks;
mod file;
mod options;
mod value;

use std::num::NonZeroUsize;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::OnceCell;

pub(crate) use self::file::ConfigFile;
pub(crate) use self::options::{
    AlertOptions, AuditOptions, CredentialOptions, ScanOptions, ShardOptions,
};
pub(crate) use self::value::{Bound, words};
use crate::app::failure::Failure;
use crate::aws::publish;
use crate::aws::storage::{Location, Storage};
use crate::model::{
    AccountId, DEFAULT_CONCURRENCY, DEFAULT_EKS_BURST, DEFAULT_EKS_RATE, DEFAULT_ROLE_NAME,
    PrivateEndpoints, Scope, Severity, stable_id,
};
use crate::parse::text;
use crate::rules::offline::Standards;
use crate::rules::policy::Policy;
use crate::state::config::{Destination, Overrides, RouteOptions, Routing};
use crate::state::{Config, ScopeSource};

const DEFAULT_SHARD_SIZE: NonZeroUsize = NonZeroUsize::new(100).expect("100 is not zero");

#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct ConfigOption {
    /// A YAML file of settings, policies, mutes and routes: a path or an `s3://` URL.
    #[arg(long, env = "AUDITOR_CONFIG", value_name = "FILE")]
    config: Option<Location>,
    /// The file is read only once, because it may be a pipe.
    #[arg(skip)]
    file: Arc<OnceCell<ConfigFile>>,
}

/// The settings from flags and variables. A command uses the default for a group that it lacks.
#[derive(Debug, Clone, Default, clap::Args)]
pub(crate) struct SettingsArgs {
    #[command(flatten)]
    pub config: ConfigOption,
    #[command(flatten)]
    pub scan: ScanOptions,
    #[command(flatten)]
    pub audit: AuditOptions,
    #[command(flatten)]
    pub alerts: AlertOptions,
    #[arg(skip)]
    pub shards: ShardOptions,
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub scope: Scope,
    pub scope_source: ScopeSource,
    pub state: Option<Location>,
    pub declared: Vec<Bound>,
    pub aws_auth_files: Vec<(String, Location)>,
    pub snapshots: Vec<Location>,
    pub max_snapshot_age: SignedDuration,
    pub reports: Option<Location>,
    pub report_every: Option<SignedDuration>,
    pub team_tag: String,
    pub shards: Option<Location>,
    pub shard_size: NonZeroUsize,
    pub config: Config,
}

/// The part of the config that needs no scan and no state.
pub(crate) struct OfflineConfig {
    pub overrides: Overrides,
    policies: Vec<Policy>,
    trusted_accounts: Vec<AccountId>,
}

impl OfflineConfig {
    pub(crate) fn check<T>(&self, now: Timestamp, check: impl FnOnce(&Standards<'_>) -> T) -> T {
        let Self { overrides, policies, trusted_accounts } = self;
        let apply_overrides =
            &|finding: &mut _, cluster: &_| overrides.apply(finding, cluster, now);
        let is_trusted_writer = &|writer: &_| overrides.trusted_writers.has(writer);
        check(&Standards { policies, trusted_accounts, is_trusted_writer, apply_overrides })
    }
}

/// Adds the scanned accounts to a list of trusted accounts, so that they stay trusted in a rescan
/// that is narrowed to one of them. An empty list stays empty.
fn trusted_accounts(listed: Option<Vec<AccountId>>, scanned: &[AccountId]) -> Vec<AccountId> {
    listed.filter(|ids| !ids.is_empty()).map(|ids| [&ids, scanned].concat()).unwrap_or_default()
}

impl ConfigOption {
    async fn read(&self, storage: &Storage) -> Result<ConfigFile, Failure> {
        self.file.get_or_try_init(|| self.load(storage)).await.cloned()
    }

    async fn load(&self, storage: &Storage) -> Result<ConfigFile, Failure> {
        let Some(location) = &self.config else { return Ok(ConfigFile::default()) };
        let invalid = |problem: String| Failure::configuration(format!("{location}: {problem}"));
        let object = storage.require(location, ConfigFile::MAX_BYTES).await;
        let bytes = object.map_err(Failure::configuration)?.bytes;
        let text = text::decode(&bytes).map_err(|error| invalid(error.to_string()))?;
        let file = ConfigFile::parse(&text).map_err(invalid)?;
        if file.credentials.profile.as_ref().is_some_and(|name| !storage.default_to_profile(name)) {
            let problem = "a config in S3 cannot choose the profile that reads it; use --profile";
            return Err(invalid(problem.to_owned()));
        }
        Ok(file)
    }

    /// Reads the config for a command that checks a file or answers from a snapshot, and so sends
    /// no alerts.
    pub(crate) async fn offline(&self, storage: &Storage) -> Result<OfflineConfig, Failure> {
        let ConfigFile { scan, audit, overrides, policies, .. } = self.read(storage).await?;
        let scanned = scan.accounts.unwrap_or_default();
        let trusted_accounts = trusted_accounts(audit.trusted_accounts, &scanned);
        Ok(OfflineConfig { overrides, policies: policies.unwrap_or_default(), trusted_accounts })
    }

    /// Reads the config for a command that only opens the state.
    pub(crate) async fn state(
        &self,
        storage: &Storage,
    ) -> Result<(Option<Location>, Overrides), Failure> {
        let file = self.read(storage).await?;
        Ok((file.audit.state, file.overrides))
    }
}

impl SettingsArgs {
    pub(crate) async fn resolve(self, storage: &Storage) -> Result<Settings, Failure> {
        let file = self.config.read(storage).await?;
        self.with(file).map_err(Failure::configuration)
    }

    fn scope_source(&self) -> ScopeSource {
        let ScanOptions { org, accounts, regions, clusters, .. } = &self.scan;
        match (&self.config.config, org, accounts, regions, clusters) {
            (Some(file), None, None, None, None) => {
                ScopeSource::ConfigFile(stable_id(&[&file.absolute()]))
            }
            _ => ScopeSource::Command,
        }
    }

    /// A flag or variable overrides the same setting in the file.
    pub(crate) fn with(self, file: ConfigFile) -> Result<Settings, String> {
        let scope_source = self.scope_source();
        let scope = scope(self.scan.or(file.scan))?;
        let audit = self.audit.or(file.audit);
        let alerts = self.alerts.or(file.alerts);
        let shards = self.shards.or(file.shards);
        if audit.state.is_none() && alerts.summary_every.is_some() {
            return Err(
                "summary_every needs state, to record when the last summary was sent".to_owned()
            );
        }
        if audit.report_every.is_some() && audit.reports.is_some() && audit.state.is_none() {
            return Err(
                "report_every needs state, to record when the last report was stored".to_owned()
            );
        }
        let exported = |Bound { cluster, location }| match cluster {
            Some(cluster) => Ok((cluster, location)),
            None => Err(format!("an exported aws-auth names no cluster; write CLUSTER={location}")),
        };
        let trusted_accounts = trusted_accounts(audit.trusted_accounts, &scope.accounts);
        let state = audit.state.as_ref().map(Location::absolute);
        Ok(Settings {
            scope,
            scope_source,
            state: audit.state,
            declared: audit.declared.unwrap_or_default(),
            aws_auth_files: (audit.aws_auth_files.into_iter().flatten())
                .map(exported)
                .collect::<Result<_, _>>()?,
            snapshots: audit.snapshots.unwrap_or_default(),
            max_snapshot_age: audit
                .max_snapshot_age
                .map_or(SignedDuration::from_hours(24), |period| period.0),
            reports: audit.reports,
            report_every: audit.report_every.map(|period| period.0),
            team_tag: audit.team_tag.unwrap_or_else(|| "team".to_owned()),
            shards: shards.shards,
            shard_size: shards.shard_size.unwrap_or(DEFAULT_SHARD_SIZE),
            config: Config {
                trusted_accounts,
                lapse_after: audit.lapse_after.map(|period| period.0),
                summary_every: alerts.summary_every.map(|period| period.0),
                routing: routing(alerts, file.routes)?,
                overrides: file.overrides,
                policies: file.policies,
                state,
            },
        })
    }
}

fn scope(options: ScanOptions) -> Result<Scope, String> {
    let role_name = options.role_name.unwrap_or_else(|| DEFAULT_ROLE_NAME.to_owned());
    if format!("arn:aws:iam::000000000000:role/{role_name}")
        .parse::<crate::model::Principal>()
        .is_err()
        || role_name.starts_with("arn:")
    {
        return Err(format!(
            "{role_name:?} is not a role name; give NAME or PATH/NAME, not an ARN"
        ));
    }
    let clusters = options.clusters.into_iter().flatten();
    Ok(Scope {
        org: options.org.unwrap_or_default(),
        accounts: options.accounts.unwrap_or_default(),
        regions: options.regions.into_iter().flatten().map(|region| region.0).collect(),
        clusters: clusters.map(|name| name.trim().to_owned()).collect(),
        role_name,
        external_id: options.external_id,
        skip: options.skip.unwrap_or_default(),
        private_endpoints: options.private_endpoints.unwrap_or(PrivateEndpoints::Try),
        kubeconfig: options.kubeconfig,
        context: options.context,
        identity_center: options.identity_center,
        unused_after: options.unused_after.map(|period| period.0),
        concurrency: options.concurrency.unwrap_or(DEFAULT_CONCURRENCY),
        eks_rate: options.eks_rate.unwrap_or(DEFAULT_EKS_RATE),
        eks_burst: options.eks_burst.unwrap_or(DEFAULT_EKS_BURST),
    })
}

fn routing(alerts: AlertOptions, routes: RouteOptions) -> Result<Routing, String> {
    let built_in = [
        ("sns", alerts.topic_arn.map(Destination::Sns)),
        ("email", alerts.email_topic_arn.map(Destination::Email)),
        ("chat", alerts.chat_topic_arn.map(Destination::Chat)),
        ("slack", alerts.slack_webhook.map(Destination::Slack)),
        ("security-hub", (alerts.security_hub == Some(true)).then_some(Destination::SecurityHub)),
    ];
    let built_in = built_in.into_iter().filter_map(|(name, set)| Some((name, set?))).collect();
    let routing = Routing::new(built_in, routes, alerts.alert_on.unwrap_or(Severity::Medium))?;
    for (key, destination) in routing.destinations() {
        let name = Destination::name_in(key);
        publish::validate(destination)
            .map_err(|problem| format!("destination {name}: {problem}"))?;
    }
    Ok(routing)
}

/// Adjusts how a command and its subcommands read `AUDITOR_*` variables.
pub(crate) fn reading_variables(command: clap::Command) -> clap::Command {
    command.mut_subcommands(reading_variables).mut_args(|arg| {
        // CloudFormation passes an unset parameter as an empty variable.
        let is_empty =
            arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
        let arg = if is_empty { arg.env(None) } else { arg };
        // `--help` would otherwise print the Slack webhook, which is a secret.
        arg.hide_env_values(true)
    })
}
