//! What stands between a client and an endpoint: a port forward, or an HTTP proxy.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::TcpStream;

use super::server::{self, lock};
use super::{Authority, Fake};

const CONNECTED: &[u8] = b"HTTP/1.1 200 OK\r\n\r\n";

pub(crate) struct Tunnel {
    pub address: SocketAddr,
    /// For each connection, what the client sent before it was connected.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    pub(crate) fn requests(&self) -> Vec<String> {
        lock(&self.requests).clone()
    }
}

impl Fake {
    /// Forwards every connection to the host and port of `url`.
    pub(crate) fn port_forward(&self, url: &str) -> Tunnel {
        self.tunnel(Some(url.trim_start_matches("https://").to_owned()))
    }

    /// Takes `CONNECT`, to loopback only.
    pub(crate) fn proxy(&self) -> Tunnel {
        self.tunnel(None)
    }

    /// Takes `CONNECT` to any host, and answers as that host itself, over TLS. A new connection
    /// costs two more latencies, for its handshakes.
    pub(crate) fn proxy_as_aws(&self, authority: &Authority) -> Tunnel {
        let ((socket, address), requests) = (server::bind(), Arc::<Mutex<Vec<_>>>::default());
        let (seen, acceptor) = (Arc::clone(&requests), authority.acceptor());
        let (shared, latency) = (Arc::clone(&self.shared), self.world().latency);
        server::listen(&self.shared.runtime, socket, move |client| {
            let (shared, seen, acceptor) =
                (Arc::clone(&shared), Arc::clone(&seen), acceptor.clone());
            let serve = async move {
                let mut client = BufReader::new(client);
                let head = read_head(&mut client).await?;
                lock(&seen).push(head);
                tokio::time::sleep(latency * 2).await;
                client.write_all(CONNECTED).await?;
                shared.serve_aws(acceptor.accept(client).await?).await;
                std::io::Result::Ok(())
            };
            async move { _ = serve.await }
        });
        Tunnel { address, requests }
    }

    fn tunnel(&self, target: Option<String>) -> Tunnel {
        let ((socket, address), requests) = (server::bind(), Arc::<Mutex<Vec<_>>>::default());
        let seen = Arc::clone(&requests);
        server::listen(&self.shared.runtime, socket, move |client| {
            let (target, seen) = (target.clone(), Arc::clone(&seen));
            async move { _ = connect(client, target, &seen).await }
        });
        Tunnel { address, requests }
    }
}

async fn connect(
    client: TcpStream,
    target: Option<String>,
    seen: &Mutex<Vec<String>>,
) -> std::io::Result<()> {
    let mut client = BufReader::new(client);
    let head = if target.is_none() { read_head(&mut client).await? } else { String::new() };
    lock(seen).push(head.clone());
    let address = target.as_deref().or(head.split(' ').nth(1)).unwrap_or_default();
    let address = address.parse::<SocketAddr>().ok().filter(|address| address.ip().is_loopback());
    let mut server = TcpStream::connect(address.ok_or(std::io::ErrorKind::InvalidInput)?).await?;
    if target.is_none() {
        client.write_all(CONNECTED).await?;
    }
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn read_head(client: &mut BufReader<TcpStream>) -> std::io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    Ok(head)
}
