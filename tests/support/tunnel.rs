//! What stands between a laptop and a private endpoint: a port forward, or an HTTP proxy.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::TcpStream;

use super::Fake;
use super::server::{self, lock};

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
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while target.is_none() && !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0
    {
    }
    lock(seen).push(head.clone());
    let address = target.as_deref().or(head.split(' ').nth(1)).unwrap_or_default();
    let address = address.parse::<SocketAddr>().ok().filter(|it| it.ip().is_loopback());
    let mut server = TcpStream::connect(address.ok_or(std::io::ErrorKind::InvalidInput)?).await?;
    if target.is_none() {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    }
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
