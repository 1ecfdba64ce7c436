//! Runs the Lambda binary behind the Lambda Runtime API.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::fake::Fake;
use super::output::Output;
use super::process::Process;
use super::server;
use super::wire::{Reply, Request};

const FUNCTION: &str = "eks-access-auditor";

/// One execution environment. It stays warm between invocations.
pub(crate) struct Lambda {
    pub process: Process,
    fake: Fake,
    events: UnboundedSender<Reply>,
    outcomes: mpsc::Receiver<Outcome>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Outcome {
    Response(Value),
    /// Holds `errorType` and `errorMessage`.
    Error(Value),
    InitError(Value),
    /// The deadline passed, so the process was killed.
    TimedOut,
    Exited,
}

impl Outcome {
    /// What `Invoke` answers.
    pub(super) fn into_reply(self) -> Reply {
        let json = |body: Value| Reply::new("application/json", body.to_string());
        let failed = |error| json(error).header("x-amz-function-error", "Unhandled");
        match self {
            Self::Response(response) => json(response),
            Self::Error(error) | Self::InitError(error) => failed(error),
            Self::TimedOut | Self::Exited => {
                failed(serde_json::json!({"errorType": "Sandbox.Timedout"}))
            }
        }
        .header("x-amzn-requestid", super::builders::UUID)
    }
}

pub(crate) struct Invocation {
    pub outcome: Outcome,
    /// Everything that the process printed since it started.
    pub output: Output,
}

impl Fake {
    pub(crate) fn lambda(&self, environment: &[(&str, &str)]) -> Lambda {
        self.lambda_by(environment, |_| String::new())
    }

    /// `launcher` is given the Runtime API's address, and returns the words to start the binary with.
    pub(crate) fn lambda_by(
        &self,
        environment: &[(&str, &str)],
        launcher: impl FnOnce(std::net::SocketAddr) -> String,
    ) -> Lambda {
        let (events, queue) = unbounded_channel();
        let (report, outcomes) = mpsc::channel();
        let api = Arc::new(RuntimeApi { queue: Mutex::new(queue), report });
        let (socket, address) = server::bind();
        server::listen(&self.shared.runtime, socket, move |stream| {
            let api = api.clone();
            server::serve(stream, move |request| api.clone().answer(request))
        });

        let program = std::env::var_os("AUDITOR_TEST_LAMBDA")
            .unwrap_or_else(|| env!("CARGO_BIN_EXE_eks-access-auditor-lambda").into());
        let mut command = self.command("/bin/sh");
        command
            // Lambda's own limit on file descriptors.
            .args(["-c", &format!(r#"ulimit -n 1024 && exec {} "$0""#, launcher(address))])
            .arg(program)
            .env("AWS_LAMBDA_RUNTIME_API", address.to_string())
            .env("AWS_LAMBDA_FUNCTION_NAME", FUNCTION)
            .env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "1024")
            .env("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST")
            .envs(environment.iter().copied());
        let process = Process::spawn(&mut command, Vec::new());
        Lambda { process, fake: self.clone(), events, outcomes }
    }
}

impl Lambda {
    pub(crate) fn invoke(&self, payload: &Value) -> Invocation {
        self.invoke_within(Duration::from_mins(15), payload)
    }

    pub(crate) fn invoke_within(&self, timeout: Duration, payload: &Value) -> Invocation {
        let now = Timestamp::now();
        let deadline = now + timeout;
        let function = self.fake.hub_arn("lambda", &format!("function:{FUNCTION}"));
        let event = Reply::new("application/json", payload.to_string())
            .header("lambda-runtime-aws-request-id", format!("request-{}", now.as_nanosecond()))
            .header("lambda-runtime-deadline-ms", deadline.as_millisecond().to_string())
            .header("lambda-runtime-invoked-function-arn", function);
        assert!(self.events.send(event).is_ok(), "the Runtime API has stopped");
        let outcome = loop {
            let has_exited = self.process.exit_status().is_some();
            if let Ok(outcome) = self.outcomes.recv_timeout(Duration::from_millis(10)) {
                break outcome;
            } else if has_exited {
                break Outcome::Exited;
            } else if Timestamp::now() > deadline {
                self.process.kill();
                break Outcome::TimedOut;
            }
        };
        Invocation { outcome, output: self.process.output() }
    }
}

impl Invocation {
    #[track_caller]
    pub(crate) fn response(&self) -> Value {
        match &self.outcome {
            Outcome::Response(response) => response.clone(),
            other => panic!("expected a response, got {other:?}\n{}", self.output),
        }
    }

    #[track_caller]
    pub(crate) fn error(&self) -> Value {
        match &self.outcome {
            Outcome::Error(error) | Outcome::InitError(error) => error.clone(),
            other => panic!("expected an error, got {other:?}\n{}", self.output),
        }
    }

    /// The lines of both streams that are JSON: structured logs and embedded metrics.
    pub(crate) fn log_events(&self) -> Vec<Value> {
        let lines = self.output.stdout.lines().chain(self.output.stderr.lines());
        lines.filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

struct RuntimeApi {
    queue: Mutex<UnboundedReceiver<Reply>>,
    report: mpsc::Sender<Outcome>,
}

impl RuntimeApi {
    async fn answer(self: Arc<Self>, request: Request) -> std::io::Result<server::Response> {
        const MAX_RESPONSE_BYTES: usize = 6 << 20;
        let empty = |status| server::respond(Reply::new("application/json", "{}").status(status));
        let outcome = match request.segments().as_slice() {
            [.., "invocation", "next"] => {
                return self
                    .queue
                    .lock()
                    .await
                    .recv()
                    .await
                    .map_or_else(|| empty(500), server::respond);
            }
            [.., "response"] if request.body.len() > MAX_RESPONSE_BYTES => {
                Outcome::Error(serde_json::json!({"errorType": "Function.ResponseSizeTooLarge"}))
            }
            [.., "response"] => Outcome::Response(request.json()),
            [.., "init", "error"] => Outcome::InitError(request.json()),
            [.., "error"] => Outcome::Error(request.json()),
            _ => return empty(404),
        };
        self.report.send(outcome).map_err(std::io::Error::other)?;
        empty(202)
    }
}

impl Fake {
    /// Serves Lambda's `Invoke` on a loopback port, with a cold start for each call.
    /// `runs` decides whether a payload reaches the function or fails as if it had timed out.
    pub(crate) fn lambda_service(
        &self,
        environment: Vec<(&'static str, String)>,
        runs: impl Fn(&Value) -> bool + Send + Sync + 'static,
    ) -> u16 {
        let fake = self.clone();
        let invoke = Arc::new(move |payload: &Value| {
            let environment: Vec<_> =
                environment.iter().map(|(name, value)| (*name, &**value)).collect();
            let outcome = if runs(payload) {
                fake.lambda(&environment).invoke(payload).outcome
            } else {
                Outcome::TimedOut
            };
            outcome.into_reply()
        });
        let (socket, address) = server::bind();
        server::listen(&self.shared.runtime, socket, move |stream| {
            let invoke = invoke.clone();
            server::serve(stream, move |request| {
                let invoke = invoke.clone();
                async move {
                    server::respond(
                        tokio::task::spawn_blocking(move || invoke(&request.json())).await?,
                    )
                }
            })
        });
        address.port()
    }

    /// The bodies that a topic of JSON messages accepted since it was last asked.
    pub(crate) fn take_events(&self, topic: &str) -> Vec<Value> {
        let body =
            |message: super::Message| serde_json::from_str(&message.body).expect("a JSON message");
        self.take_published(topic).into_iter().map(body).collect()
    }
}
