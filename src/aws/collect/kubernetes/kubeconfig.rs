//! Connections that are set up as kubectl's are: by a kubeconfig's contexts, and by `HTTPS_PROXY`.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use hyper_util::client::proxy::matcher::Matcher;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError, NamedContext};
use tokio::sync::Semaphore;

use super::Target;
use super::https::{Https, Server};
use crate::model::{Cause, ClusterArn, Scope, Unread};

/// Each is a process such as the AWS CLI.
static CREDENTIAL_PLUGINS: Semaphore = Semaphore::const_new(4);

/// The contexts that the settings offer, the current one first.
#[derive(Default)]
pub(in crate::aws::collect) struct Contexts {
    all: Vec<Context>,
    /// How the settings name them. `None` if they name no kubeconfig and no context.
    given_as: Option<String>,
}

pub(in crate::aws::collect) struct Context {
    pub(super) name: String,
    cluster_name: String,
    config: kube::Config,
    /// It is the chosen context, and the scan is of one cluster.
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
        let is_offered = |it: &&NamedContext| scope.context.as_ref().is_none_or(|n| *n == it.name);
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

    /// The context that claims to lead to this cluster. TLS then settles whether it does.
    pub(in crate::aws::collect) fn find(&self, target: Target<'_>) -> Option<&Context> {
        let (chosen, server) = (self.all.first()?, target.server().ok()?);
        let named = self.all.iter().find(|context| context.names(target.arn, &server));
        // A tunnel that is set up to skip TLS checks says nothing about where it leads.
        let may_lead_here = chosen.is_for_only_cluster && chosen.config.root_cert.is_none();
        let found = named.or(may_lead_here.then_some(chosen))?;
        found.is_used.store(true, Ordering::Relaxed);
        Some(found)
    }

    /// After a scan: an error if the settings offer contexts, and none was for any of its clusters.
    pub(in crate::aws::collect) fn check_used(&self) -> Result<(), Unread> {
        let is_used = self.all.iter().any(|context| context.is_used.load(Ordering::Relaxed));
        let Some(given_as) = self.given_as.as_ref().filter(|_| !is_used) else { return Ok(()) };
        Err(Unread::new(
            Cause::Failed,
            format!(
                "{given_as} is for another cluster than those scanned, going by its endpoint and CA"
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
        let cluster = file.clusters.iter().find(|it| it.name == context.cluster);
        let user = file.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());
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
        if cluster.and_then(|it| it.cluster.as_ref()?.proxy_url.as_ref()).is_none() {
            // kubectl never applies HTTPS_PROXY to a tunnel on this machine.
            let url = &config.cluster_url;
            config.proxy_url = proxy_for(url).filter(|_| !url.host().is_some_and(is_loopback));
        }
        let is_used = AtomicBool::new(false);
        Ok(Self { name, cluster_name: context.cluster, config, is_for_only_cluster, is_used })
    }

    fn names(&self, arn: &ClusterArn, server: &Server) -> bool {
        let kube::Config { cluster_url, tls_server_name, root_cert, .. } = &self.config;
        let tls_name = tls_server_name.as_deref().zip(server.url.host());
        cluster_url.authority() == server.url.authority()
            || tls_name.is_some_and(|(name, host)| name.eq_ignore_ascii_case(host))
            || root_cert.iter().flatten().any(|root| server.roots.contains(root))
            || self.cluster_name == arn.to_string()
    }

    /// With the context's own address, proxy and credentials.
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
        let (config, _slot) = (self.config.clone(), CREDENTIAL_PLUGINS.acquire().await);
        let connected = tokio::task::spawn_blocking(|| Https::new(config, server)).await;
        // The error would quote the plugin's output, which may be a token.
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

/// The value of `HTTPS_PROXY`, which kubectl and the AWS SDK also take without a scheme.
pub(in crate::aws::collect) fn https_proxy() -> Option<http::Uri> {
    let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let value = set("HTTPS_PROXY").or_else(|| set("https_proxy"))?;
    if value.contains("://") { value } else { format!("http://{value}") }.parse().ok()
}

/// `NO_PROXY` is read by the code that reads it for the AWS SDK.
pub(super) fn proxy_for(url: &http::Uri) -> Option<http::Uri> {
    https_proxy().filter(|_| Matcher::from_env().intercept(url).is_some())
}

fn unusable(what: &str, error: &KubeconfigError) -> Unread {
    let problem = match error {
        // The parser would quote the file, which holds tokens and keys.
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|at| format!(" at line {}", at.line()));
            format!("it is not a valid kubeconfig{}", line.unwrap_or_default())
        }
        other => other.to_string(),
    };
    let cause = format!("{what} cannot be used: {problem}");
    Unread::new(Cause::Failed, cause, "Check it with `kubectl config view`.")
}
