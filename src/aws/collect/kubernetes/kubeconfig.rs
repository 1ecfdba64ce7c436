//! Sets up connections as kubectl does, from a kubeconfig's contexts and from `HTTPS_PROXY`.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use hyper_util::client::proxy::matcher::Matcher;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError, NamedContext};
use tokio::sync::Semaphore;

use super::https::{Https, Server};
use super::target::Target;
use crate::model::{Cause, ClusterArn, Scope, Unread};

/// Limits how many credential plugins run at once. Each is a process, such as the AWS CLI.
static CREDENTIAL_PLUGINS: Semaphore = Semaphore::const_new(4);

/// The kubeconfig contexts that the settings allow. The chosen or current context comes first.
#[derive(Default)]
pub(in crate::aws::collect) struct Contexts {
    all: Vec<Context>,
    /// Describes the contexts in messages. It is `None` if the settings name neither a kubeconfig
    /// nor a context.
    given_as: Option<String>,
}

pub(in crate::aws::collect) struct Context {
    pub(super) name: String,
    cluster_name: String,
    config: kube::Config,
    /// Whether this is the chosen context and the scan is limited to one cluster.
    is_for_only_cluster: bool,
    is_used: AtomicBool,
}

impl Contexts {
    pub(in crate::aws::collect) async fn load(scope: &Scope) -> Result<Self, Unread> {
        let (file, given_as) = match (&scope.kubeconfig, &scope.context) {
            (None, None) => return Ok(Self::default()),
            (Some(path), None) => {
                (Kubeconfig::read_from(path), format!("every context of {}", path.display()))
            }
            (path, Some(name)) => (
                path.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from),
                format!("the context {name}"),
            ),
        };
        let file = file.map_err(|error| unusable("the kubeconfig", &error))?;
        let chosen = scope.context.as_ref().or(file.current_context.as_ref());
        let is_offered = |context: &&NamedContext| {
            scope.context.as_ref().is_none_or(|name| *name == context.name)
        };
        let mut all = Vec::new();
        for context in file.contexts.iter().filter(is_offered) {
            let is_chosen = Some(&context.name) == chosen;
            match Context::load(&file, context, is_chosen && scope.clusters.len() == 1).await {
                Ok(context) if is_chosen => all.insert(0, context),
                Ok(context) => all.push(context),
                Err(why) if scope.context.is_some() => return Err(why),
                Err(why) => tracing::warn!("{}", why.cause),
            }
        }
        if let Some(name) = scope.context.as_ref().filter(|_| all.is_empty()) {
            let cause = format!("the kubeconfig has no context named {name}");
            return Err(Unread::new(
                Cause::Failed,
                cause,
                "`kubectl config get-contexts` lists them.",
            ));
        }
        Ok(Self { all, given_as: Some(given_as) })
    }

    /// Returns the context that claims to lead to this cluster. TLS later proves whether it does.
    pub(in crate::aws::collect) fn find(&self, target: Target<'_>) -> Option<&Context> {
        let chosen = self.all.first()?;
        let server = target.server().ok()?;
        let named = self.all.iter().find(|context| context.points_to(target.arn, &server));
        // A tunnel's context that skips TLS checks has no CA, so nothing in it says where it leads.
        let may_lead_here = chosen.is_for_only_cluster && chosen.config.root_cert.is_none();
        let found = named.or(may_lead_here.then_some(chosen))?;
        found.is_used.store(true, Ordering::Relaxed);
        Some(found)
    }

    /// Fails if the settings offer contexts and the scan used none of them. Call this after a scan.
    pub(in crate::aws::collect) fn check_used(&self) -> Result<(), Unread> {
        let is_used = self.all.iter().any(|context| context.is_used.load(Ordering::Relaxed));
        let Some(given_as) = self.given_as.as_ref().filter(|_| !is_used) else { return Ok(()) };
        Err(Unread::new(
            Cause::Failed,
            format!(
                "{given_as} is for another cluster: its endpoint and CA match none of the \
                 scanned clusters"
            ),
            "Choose the cluster's own context, or the --profile, --account and --region of the \
             context's cluster. For a context with no CA, name the cluster with --cluster.",
        ))
    }
}

impl Context {
    async fn load(
        file: &Kubeconfig,
        named: &NamedContext,
        is_for_only_cluster: bool,
    ) -> Result<Self, Unread> {
        let context = named.context.clone().unwrap_or_default();
        let cluster = file.clusters.iter().find(|cluster| cluster.name == context.cluster);
        let user = file.auth_infos.iter().find(|user| Some(&user.name) == context.user.as_ref());
        let own = Kubeconfig {
            clusters: cluster.into_iter().cloned().collect(),
            auth_infos: user.into_iter().cloned().collect(),
            contexts: vec![named.clone()],
            ..Kubeconfig::default()
        };
        let name = named.name.clone();
        let options = KubeConfigOptions { context: Some(name.clone()), ..Default::default() };
        let config = kube::Config::from_custom_kubeconfig(own, &options).await;
        let mut config =
            config.map_err(|error| unusable(&format!("the context {name}"), &error))?;
        if cluster.and_then(|entry| entry.cluster.as_ref()?.proxy_url.as_ref()).is_none() {
            // kubectl never applies HTTPS_PROXY to a tunnel on this machine.
            let url = &config.cluster_url;
            config.proxy_url = proxy_for(url).filter(|_| !url.host().is_some_and(is_loopback));
        }
        let is_used = AtomicBool::new(false);
        Ok(Self { name, cluster_name: context.cluster, config, is_for_only_cluster, is_used })
    }

    /// Whether the context has the cluster's address, TLS name, CA or ARN.
    fn points_to(&self, arn: &ClusterArn, server: &Server) -> bool {
        let kube::Config { cluster_url, tls_server_name, root_cert, .. } = &self.config;
        let tls_name = tls_server_name.as_deref().zip(server.url.host());
        cluster_url.authority() == server.url.authority()
            || tls_name.is_some_and(|(name, host)| name.eq_ignore_ascii_case(host))
            || root_cert.iter().flatten().any(|root| server.roots.contains(root))
            || self.cluster_name == arn.to_string()
    }

    /// Builds a client with the context's own address, proxy and credentials.
    pub(super) async fn connect(&self, server: Server) -> Result<Https, Unread> {
        let name = &self.name;
        if self.config.cluster_url.scheme_str() != Some("https") {
            return Err(Unread::new(
                Cause::Unreachable,
                format!(
                    "the context {name} does not use TLS, so it cannot prove which cluster it is"
                ),
                "Forward the endpoint's port 443 instead of running `kubectl proxy`.",
            ));
        }
        let config = self.config.clone();
        let _slot = CREDENTIAL_PLUGINS.acquire().await;
        let connected = tokio::task::spawn_blocking(|| Https::new(config, server)).await;
        // The error is dropped, because it would quote the plugin's output, which may be a token.
        connected.ok().and_then(Result::ok).ok_or_else(|| {
            Unread::new(
                Cause::Denied,
                format!("the credentials or the proxy of the context {name} do not work"),
                "See what `kubectl auth whoami` says with that context.",
            )
        })
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

/// Returns the value of `HTTPS_PROXY`. As in kubectl and the AWS SDK, the scheme is optional.
pub(in crate::aws::collect) fn https_proxy() -> Option<http::Uri> {
    let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let value = set("HTTPS_PROXY").or_else(|| set("https_proxy"))?;
    if value.contains("://") { value } else { format!("http://{value}") }.parse().ok()
}

/// Returns the proxy to use for `url`. The same library reads `NO_PROXY` here and in the AWS SDK.
pub(super) fn proxy_for(url: &http::Uri) -> Option<http::Uri> {
    https_proxy().filter(|_| Matcher::from_env().intercept(url).is_some())
}

fn unusable(what: &str, error: &KubeconfigError) -> Unread {
    let problem = match error {
        // The parser's message would quote the file, which holds tokens and keys.
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|at| format!(" at line {}", at.line()));
            format!("it is not a valid kubeconfig{}", line.unwrap_or_default())
        }
        other => other.to_string(),
    };
    let cause = format!("{what} cannot be used: {problem}");
    Unread::new(Cause::Failed, cause, "Check it with `kubectl config view`.")
}
