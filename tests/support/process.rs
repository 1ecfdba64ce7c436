//! A child process that cannot outlive its test or block on a full pipe.

use std::io::Write;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::NamedTempFile;

use super::output::Output;
use super::server::lock;

/// Turns a hang into a failure. It is far too long to test speed with.
const TIMEOUT: Duration = Duration::from_mins(10);

pub(crate) struct Process {
    child: Mutex<Child>,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command, stdin: Vec<u8>) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        let spawned = command
            .stdin(Stdio::piped())
            .stdout(stdout.reopen().expect("a file for stdout"))
            .stderr(stderr.reopen().expect("a file for stderr"))
            .spawn();
        let mut child = spawned.unwrap_or_else(|error| {
            panic!("cannot start {}: {error}", command.get_program().display())
        });
        let mut pipe = child.stdin.take().expect("a pipe to stdin");
        // A program may exit without reading all of its input.
        thread::spawn(move || pipe.write_all(&stdin).ok());
        Self { child: Mutex::new(child), stdout, stderr }
    }

    pub(crate) fn run(command: &mut Command) -> Output {
        Self::spawn(command, Vec::new()).wait()
    }

    pub(crate) fn id(&self) -> u32 {
        lock(&self.child).id()
    }

    pub(crate) fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.child).try_wait().expect("a child of this process")
    }

    /// What the process has printed so far.
    pub(crate) fn output(&self) -> Output {
        let code = self.exit_status().and_then(|status| status.code());
        let read =
            |file| String::from_utf8_lossy(&fs::read(file).expect("the output")).into_owned();
        Output::new(code, read(&self.stdout), read(&self.stderr))
    }

    pub(crate) fn wait(&self) -> Output {
        self.poll(Duration::from_millis(5), || self.exit_status().is_some());
        self.output()
    }

    /// Waits for a server to come up.
    pub(crate) fn wait_until(&self, is_ready: impl Fn() -> bool) {
        self.poll(Duration::from_millis(250), || {
            assert!(self.exit_status().is_none(), "the server ended\n{}", self.output());
            is_ready()
        });
    }

    fn poll(&self, interval: Duration, is_done: impl Fn() -> bool) {
        let start = Instant::now();
        while !is_done() {
            assert!(start.elapsed() < TIMEOUT, "waited too long\n{}", self.output());
            thread::sleep(interval);
        }
    }

    pub(crate) fn kill(&self) {
        let mut child = lock(&self.child);
        child.kill().and_then(|()| child.wait()).expect("a child of this process");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
