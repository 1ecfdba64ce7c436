//! A real kube-apiserver and etcd, standing in for a fake cluster's API server.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Port, find, tool};
use crate::support::{Api, Authority, AwsAuth, Cli, Cluster, ClusterId, Fake, Process};

const ADMIN_TOKEN: &str = "test-admin-token";

/// RBAC and the audit log are on. A `k8s-aws-v1` token gets the username and groups of its role's
/// entry or row in the fake cluster; access policies let nobody in. No controller runs, so the
/// aggregated roles (`view`, `edit`, `admin`) have no rules.
pub(crate) struct ApiServer {
    /// The path of a kubeconfig for a member of `system:masters`.
    pub(crate) kubeconfig: String,
    fake: Fake,
    url: String,
    folder: String,
    launcher: String,
    /// kube-apiserver, then etcd.
    processes: [Process; 2],
    _ports: [Port; 3],
}

impl ApiServer {
    /// The server starts with no aws-auth, whatever the fake cluster has.
    pub(crate) fn start(fake: &Fake, cluster: &ClusterId) -> Self {
        Self::start_with(fake, cluster, "env", "")
    }

    /// `launcher` is the words that start the servers, and each tool that talks to them. `flags`
    /// are added to those of kube-apiserver.
    pub(crate) fn start_with(
        fake: &Fake,
        cluster: &ClusterId,
        launcher: &str,
        flags: &str,
    ) -> Self {
        let tool = |command_line: &str| launched(fake, launcher, command_line);
        let ports = [(); 3].map(|()| Port::reserve());
        let [api, clients, peers] = &ports;
        let folder = format!("api-server-{}", api.number());
        let write = |name: &str, contents: &str| fake.write(&format!("{folder}/{name}"), contents);

        let [client_url, peer_url] =
            [clients, peers].map(|port| format!("http://{}", port.address));
        let etcd = format!(
            "etcd --data-dir {folder}/etcd --initial-cluster default={peer_url} \
             --listen-client-urls {client_url} --advertise-client-urls {client_url} \
             --listen-peer-urls {peer_url} --initial-advertise-peer-urls {peer_url}"
        );
        let etcd = tool(&etcd).spawn();
        etcd.wait_until(|| etcd.output().stderr.contains("ready to serve client requests"));

        let Authority { ca_pem, certificate, key } = Authority::generate();
        let ClusterId { account, region, name } = cluster;
        let webhook = format!("{}/token-review/{account}/{region}/{name}", fake.endpoint());
        write("webhook.json", &kubeconfig(&json!({"server": webhook}), &json!({})));
        write("audit.yaml", include_str!("audit-policy.yaml"));
        write("server.crt", &certificate.pem());
        write("server.key", &key.serialize_pem());
        write("tokens.csv", &format!("{ADMIN_TOKEN},admin,admin,system:masters\n"));
        let server = format!(
            "kube-apiserver --etcd-servers {client_url} --secure-port {} \
             --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
             --tls-cert-file {folder}/server.crt --tls-private-key-file {folder}/server.key \
             --service-cluster-ip-range 10.100.0.0/24 --service-account-issuer https://127.0.0.1 \
             --service-account-key-file {folder}/server.crt \
             --service-account-signing-key-file {folder}/server.key \
             --audit-policy-file {folder}/audit.yaml --audit-log-path {folder}/audit.log \
             --authorization-mode RBAC --token-auth-file {folder}/tokens.csv \
             --authentication-token-webhook-config-file {folder}/webhook.json \
             --authentication-token-webhook-version v1 --authentication-token-webhook-cache-ttl 0s \
             {flags}",
            api.number()
        );
        let server = tool(&server).spawn();

        let url = format!("https://{}", api.address);
        let target = json!({"server": url, "certificate-authority": write("ca.crt", &ca_pem)});
        let kubeconfig =
            write("kubeconfig.json", &kubeconfig(&target, &json!({"token": ADMIN_TOKEN})));
        for path in ["/readyz", "/api/v1/namespaces/kube-system"] {
            let get = format!("kubectl --kubeconfig {folder}/kubeconfig.json get --raw {path}");
            server.wait_until(|| tool(&get).run().code == Some(0));
        }
        fake.edit(cluster, |cluster| cluster.api(Api::External { url: url.clone(), ca_pem }));
        let (fake, launcher) = (fake.clone(), launcher.to_owned());
        Self { kubeconfig, fake, url, folder, launcher, processes: [server, etcd], _ports: ports }
    }

    /// As `tool`, with kubectl and OpenTofu's Kubernetes provider acting as this server's admin.
    pub(crate) fn tool(&self, command_line: &str) -> Cli {
        launched(&self.fake, &self.launcher, command_line)
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBE_CONFIG_PATH", &self.kubeconfig)
    }

    pub(crate) fn wait_until(&self, is_done: impl Fn() -> bool) {
        self.processes[0].wait_until(is_done);
    }

    /// Tokens that are signed in the same second are equal, and the server caches a token's groups.
    pub(crate) fn wait_for_a_new_token() {
        std::thread::sleep(Duration::from_secs(1));
    }

    /// Returns the HTTP status of a `GET` without credentials.
    pub(crate) fn anonymous_status(&self, path: &str) -> u16 {
        let (ca, url) = (format!("{}/ca.crt", self.folder), &self.url);
        let curl =
            format!("curl -s --noproxy * -o /dev/null -w %{{http_code}} --cacert {ca} {url}{path}");
        self.tool(&curl).run().exits(0).stdout.parse().expect("a status")
    }

    /// Runs the controller that fills in token Secrets, and no other.
    pub(crate) fn start_token_controller(&self) -> Process {
        let Self { kubeconfig, folder, .. } = self;
        let command = format!(
            "kube-controller-manager --kubeconfig {kubeconfig} --secure-port 0 --leader-elect=false \
             --controllers serviceaccount-token-controller \
             --service-account-private-key-file {folder}/server.key"
        );
        tool(&self.fake, &command).spawn()
    }

    /// Gives the fake cluster this server's aws-auth, for the authenticator, and its audit log.
    pub(crate) fn sync(&self, id: &ClusterId) {
        let get = "kubectl -n kube-system get configmap aws-auth --ignore-not-found -o \
                jsonpath={.data}";
        let data = serde_json::from_str(&self.tool(get).run().exits(0).stdout).ok();
        let log = self.fake.read(&format!("{}/audit.log", self.folder));
        // The last line may be half written.
        let events = log.lines().map_while(|line| serde_json::from_str(line).ok()).collect();
        let aws_auth = data.map(|data| AwsAuth { data, ..AwsAuth::default() });
        self.fake.edit(id, |cluster| Cluster { aws_auth, audit_log: Some(events), ..cluster });
    }

    /// Runs a kubectl command on these objects, and returns what it prints.
    pub(crate) fn kubectl(&self, command: &str, objects: &[Value]) -> String {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.tool(&format!("kubectl {command} -f -")).stdin(list.to_string()).run().exits(0).stdout
    }

    /// The status of a `SubjectAccessReview` of each spec.
    pub(crate) fn review(&self, specs: &[Value]) -> Vec<Value> {
        let review = |spec| json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
        let reviews: Vec<_> = specs.iter().map(review).collect();
        let answers = self.kubectl("create --validate=false -o json", &reviews);
        let answers = serde_json::Deserializer::from_str(&answers).into_iter::<Value>();
        let statuses: Vec<_> =
            answers.map(|answer| answer.expect("JSON")["status"].clone()).collect();
        assert_eq!(statuses.len(), specs.len());
        statuses
    }
}

fn launched(fake: &Fake, launcher: &str, command_line: &str) -> Cli {
    let (program, arguments) = command_line.split_once(' ').unwrap_or((command_line, ""));
    tool(fake, &format!("{launcher} '{}' {arguments}", find(program).display()))
}

fn kubeconfig(cluster: &Value, user: &Value) -> String {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    });
    config.to_string()
}
