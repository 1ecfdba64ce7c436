//! The TLS listeners of the Kubernetes API servers, each started when EKS first describes it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::aws::credentials::Identity;
use super::builders::{Cluster, ClusterId};
use super::call::Call;
use super::kubernetes;
use super::server::{self, Shared, lock};
use super::suite::Api;

/// A new CA, and a certificate that it signed.
pub(crate) struct Authority {
    pub ca_pem: String,
    pub certificate: rcgen::Certificate,
    pub key: KeyPair,
}

impl Authority {
    pub(crate) fn generate() -> Self {
        Self::for_hosts(vec!["127.0.0.1".to_owned()])
    }

    pub(crate) fn for_hosts(hosts: Vec<String>) -> Self {
        Self::try_generate(hosts).expect("a certificate")
    }

    fn try_generate(hosts: Vec<String>) -> Result<Self, rcgen::Error> {
        let mut ca = CertificateParams::default();
        ca.distinguished_name.push(DnType::CommonName, "kubernetes");
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let mut server = CertificateParams::new(hosts)?;
        // Every CA here has the same name, so OpenSSL needs this to pick one from a bundle.
        server.use_authority_key_identifier_extension = true;
        let certificate = server.signed_by(&key, &ca)?;
        Ok(Self { ca_pem: ca.pem(), certificate, key })
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        let key = PrivatePkcs8KeyDer::from(self.key.serialize_der());
        let mut config =
            ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
                .with_safe_default_protocol_versions()
                .expect("TLS versions that the provider supports")
                .with_no_client_auth()
                .with_single_cert(vec![self.certificate.der().clone()], key.into())
                .expect("a key that fits its certificate");
        // Resumed sessions would make clusters that share a listener cheaper than real ones.
        config.send_tls13_tickets = 0;
        Arc::new(config).into()
    }
}

static OTHER_CA: LazyLock<String> = LazyLock::new(|| Authority::generate().ca_pem);

#[derive(Default)]
pub(crate) struct ApiServers {
    /// `None` is the listener that clusters share.
    listeners: BTreeMap<Option<ClusterId>, (SocketAddr, String)>,
    closed_port: Option<(TcpSocket, SocketAddr)>,
}

/// The URL and the CA bundle that `DescribeCluster` gives.
pub(crate) fn endpoint(shared: &Arc<Shared>, cluster: &Cluster, share: bool) -> (String, String) {
    let mut servers = lock(&shared.api_servers);
    let owner = (!share || cluster.conditions.api == Api::Hanging).then(|| cluster.id.clone());
    let ClusterId { account, region, name } = &cluster.id;
    let prefix =
        if owner.is_some() { String::new() } else { format!("/{account}/{region}/{name}") };
    let (address, ca) =
        servers.listeners.entry(owner).or_insert_with_key(|owner| start(shared, owner.clone()));
    let (url, ca) = (format!("https://{address}{prefix}"), ca.clone());
    match &cluster.conditions.api {
        Api::Healthy | Api::Unauthorized | Api::Hanging => (url, ca),
        Api::WrongCa => (url, OTHER_CA.clone()),
        Api::RotatingCa => (url, OTHER_CA.clone() + &ca),
        Api::Refused => {
            (format!("https://{}", servers.closed_port.get_or_insert_with(server::bind).1), ca)
        }
        Api::External { url, ca_pem } => (url.clone(), ca_pem.clone()),
    }
}

fn start(shared: &Arc<Shared>, owner: Option<ClusterId>) -> (SocketAddr, String) {
    let authority = Authority::generate();
    let (acceptor, served) = (authority.acceptor(), shared.clone());
    let (socket, address) = server::bind();
    server::listen(&shared.runtime, socket, move |stream| {
        connection(served.clone(), acceptor.clone(), owner.clone(), stream)
    });
    (address, authority.ca_pem)
}

async fn connection(
    shared: Arc<Shared>,
    acceptor: TlsAcceptor,
    owner: Option<ClusterId>,
    mut stream: TcpStream,
) {
    let hangs = |id: &&ClusterId| {
        lock(&shared.world)
            .cluster(id)
            .is_some_and(|cluster| cluster.conditions.api == Api::Hanging)
    };
    if let Some(id) = owner.as_ref().filter(hangs) {
        let call = Call::new("kubernetes", Identity::default(), &id.region);
        shared.record(&Call {
            operation: "connect".into(),
            cluster: Some(id.name.clone()),
            ..call
        });
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok();
    } else if let Ok(stream) = acceptor.accept(stream).await {
        server::serve(stream, move |mut request| {
            let id = owner.clone().unwrap_or_else(|| {
                let prefix: Vec<_> = request.path.drain(..3).collect();
                ClusterId::new(&prefix[0], &prefix[1], &prefix[2])
            });
            let routed = kubernetes::route(&shared, &id, &request);
            shared.clone().answer(routed, request)
        })
        .await;
    }
}
