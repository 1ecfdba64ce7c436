//! Serves HTTP, and takes each call through the log, the faults and its handler.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use futures::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Handle;

use super::api_servers::ApiServers;
use super::aws::lambda;
use super::call::{Call, Context, Routed};
use super::fake::Fake;
use super::fault::{Fault, Hook, When};
use super::wire::{Reply, Request};
use super::world::World;
use super::{aws, kubernetes, slack};

pub(crate) type Response = http::Response<UnsyncBoxBody<Bytes, io::Error>>;

pub(crate) struct Shared {
    pub runtime: Handle,
    pub address: SocketAddr,
    pub folder: PathBuf,
    pub world: Mutex<World>,
    pub api_servers: Mutex<ApiServers>,
    /// By ARN.
    pub functions: Mutex<BTreeMap<String, Weak<lambda::Function>>>,
    pub calls: Mutex<Vec<Call>>,
    pub faults: Mutex<Vec<(When, Fault)>>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("the fake panicked earlier")
}

/// A loopback port that refuses connections until it is passed to [`listen`].
pub(crate) fn bind() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().expect("a socket");
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).expect("a free loopback port");
    let address = socket.local_addr().expect("a bound address");
    (socket, address)
}

pub(crate) fn listen<F>(
    runtime: &Handle,
    socket: TcpSocket,
    connected: impl Fn(TcpStream) -> F + Send + 'static,
) where
    F: Future<Output = ()> + Send + 'static,
{
    let _entered = runtime.enter();
    let listener = socket.listen(4096).expect("a listener");
    runtime.spawn(async move {
        loop {
            let (stream, _) = listener.accept().await.expect("a file descriptor for a connection");
            // Fails only if the peer has already gone.
            stream.set_nodelay(true).ok();
            tokio::spawn(connected(stream));
        }
    });
}

pub(crate) async fn serve<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    answer: impl Fn(Request) -> F,
) where
    F: Future<Output = io::Result<Response>>,
{
    let service = hyper::service::service_fn(|request: http::Request<Incoming>| async {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        answer(Request::new(head, body)).await
    });
    // Clients that time out or are killed end their connections with errors.
    hyper::server::conn::http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .await
        .ok();
}

impl Shared {
    pub(crate) async fn serve_aws(self: Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let answer = move |request| {
            let routed = aws::route(&request)
                .or_else(|| kubernetes::route_token_review(&request))
                .unwrap_or_else(|| slack::route(&request));
            self.clone().answer(routed, request)
        };
        serve(stream, answer).await;
    }

    pub(crate) async fn answer(
        self: Arc<Self>,
        routed: Routed,
        request: Request,
    ) -> io::Result<Response> {
        let Routed { call, protocol, handler } = routed;
        let latency = self.record(&call);
        let faults: Vec<Fault> = lock(&self.faults)
            .iter_mut()
            .filter_map(|(when, fault)| when.picks(&call).then(|| fault.clone()))
            .collect();
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        for fault in &faults {
            match fault {
                Fault::Before(hook) => self.run(hook, &call).await?,
                Fault::Delay(delay) => tokio::time::sleep(*delay).await,
                Fault::Hang => std::future::pending().await,
                _ => {}
            }
        }
        let answer = match faults.iter().find_map(|fault| fault.refusal(&call, protocol)) {
            Some(refusal) => Err(refusal),
            None if let Some(reply) = lambda::invoke(&self, &call, &request).await => Ok(reply),
            None => handler(&mut Context {
                world: &mut lock(&self.world),
                call: &call,
                request: &request,
                shared: &self,
            }),
        };
        let mut reply = answer.unwrap_or_else(|refusal| refusal.encode(protocol));
        for fault in &faults {
            match fault {
                Fault::After(hook) => self.run(hook, &call).await?,
                Fault::Garbage => reply.body = Bytes::from_static(b"\xff\x00<{ not a reply"),
                Fault::Reply(status, body) => {
                    reply = Reply::new("application/json", *body).status(*status);
                }
                Fault::Redirect(to) => reply = reply.status(307).header("location", to.clone()),
                Fault::CutShort => return cut_short(reply),
                _ => {}
            }
        }
        respond(reply)
    }

    /// Logs the call, and returns how long it should take.
    pub(crate) fn record(&self, call: &Call) -> Duration {
        let world = lock(&self.world);
        if world.log_calls {
            lock(&self.calls).push(call.clone());
        }
        world.latency
    }

    async fn run(self: &Arc<Self>, hook: &Hook, call: &Call) -> io::Result<()> {
        let (hook, fake, call) = (hook.clone(), Fake::borrowed(self), call.clone());
        Ok(tokio::task::spawn_blocking(move || hook(&fake, &call)).await?)
    }
}

pub(crate) fn respond(reply: Reply) -> io::Result<Response> {
    let mut response = http::Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    let body = Full::new(reply.body).map_err(io::Error::other);
    response.body(body.boxed_unsync()).map_err(io::Error::other)
}

fn cut_short(reply: Reply) -> io::Result<Response> {
    let length = reply.body.len();
    if length == 0 {
        return Err(io::ErrorKind::ConnectionAborted.into());
    }
    let half = Ok(Frame::data(reply.body.slice(..length / 2)));
    let failure = async {
        // Lets the first half reach the socket.
        tokio::time::sleep(Duration::from_millis(5)).await;
        Err(io::ErrorKind::ConnectionAborted.into())
    };
    let body = StreamBody::new(stream::iter([half]).chain(stream::once(failure)));
    Ok(respond(reply.header("content-length", length.to_string()))?.map(|_| body.boxed_unsync()))
}
