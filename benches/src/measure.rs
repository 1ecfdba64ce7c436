//! What a run cost, and the table that shows it.

use std::ffi::OsStr;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{Fake, Lambda, Output};

/// Linux counts CPU time in hundredths of a second on every architecture.
const TICKS_A_SECOND: f64 = 100.0;

#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Peak resident memory, in millions of bytes.
    pub megabytes: f64,
    /// The most that were seen open. They are counted for the Lambda only.
    pub descriptors: Option<usize>,
}

impl Cost {
    pub(crate) fn worst(self, other: Self) -> Self {
        Self {
            seconds: self.seconds.max(other.seconds),
            cpu_seconds: self.cpu_seconds.max(other.cpu_seconds),
            megabytes: self.megabytes.max(other.megabytes),
            descriptors: self.descriptors.max(other.descriptors),
        }
    }
}

/// Runs a program with Lambda's 1,024 descriptors, and with at most `cap` MiB of heap and stacks.
pub(crate) fn program(
    fake: &Fake,
    program: impl AsRef<OsStr>,
    arguments: &str,
    cap: u64,
) -> (Cost, Output) {
    let limits = format!("--nofile=1024 --data={} --core=0", cap << 20);
    let timed = fake.program("/usr/bin/prlimit", &format!("{limits} /usr/bin/time -qo cost -f"));
    let mut command = timed.arg("%e %U %S %M").arg(program);
    for argument in arguments.split_whitespace() {
        command = command.arg(argument);
    }
    let output = command.run();
    let figures: Vec<_> = fake.read("cost").split_whitespace().map(number).collect();
    let [seconds, user, system, kibibytes] = figures[..] else { panic!("GNU time is needed") };
    let megabytes = megabytes(kibibytes);
    (Cost { seconds, cpu_seconds: user + system, megabytes, descriptors: None }, output)
}

/// One invocation, and its answer. The memory is the peak since the process started.
pub(crate) fn invocation(lambda: &Lambda, event: &Value) -> (Cost, Value) {
    let process = format!("/proc/{}", lambda.process.id());
    let (cpu_before, began, done) = (cpu_seconds(&process), Instant::now(), AtomicBool::new(false));
    let (seconds, invocation, descriptors) = thread::scope(|scope| {
        let counter = scope.spawn(|| {
            let mut most = 0;
            while !done.load(Ordering::Relaxed) {
                most = most.max(fs::read_dir(format!("{process}/fd")).map_or(0, Iterator::count));
                thread::sleep(Duration::from_millis(100));
            }
            most
        });
        let invocation = lambda.invoke(event);
        done.store(true, Ordering::Relaxed);
        (began.elapsed().as_secs_f64(), invocation, counter.join().ok())
    });
    let answer = invocation.response();
    let status = read(&format!("{process}/status"));
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    let megabytes = megabytes(number(peak.unwrap_or_default()));
    let cpu_seconds = cpu_seconds(&process) - cpu_before;
    (Cost { seconds, cpu_seconds, megabytes, descriptors }, answer)
}

fn cpu_seconds(process: &str) -> f64 {
    let stat = read(&format!("{process}/stat"));
    let (_, after_name) = stat.rsplit_once(')').expect("the layout of /proc/PID/stat");
    after_name.split_whitespace().skip(11).take(2).map(number).sum::<f64>() / TICKS_A_SECOND
}

fn megabytes(kibibytes: f64) -> f64 {
    kibibytes * 1024.0 / 1e6
}

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn number(text: &str) -> f64 {
    text.parse().unwrap_or_else(|_| panic!("{text:?} is no number"))
}

/// Prints Markdown as the figures come in.
pub(crate) struct Table {
    pub missed: usize,
}

impl Table {
    pub(crate) fn start(name: &str) -> Self {
        let load = read("/proc/loadavg");
        println!("\n## {name} (load average {})\n", load.split(' ').next().unwrap_or_default());
        println!("| Run | Seconds | CPU seconds | Peak MB | Descriptors |");
        println!("| --- | ---: | ---: | ---: | ---: |");
        Self { missed: 0 }
    }

    pub(crate) fn row(name: &str, cost: Cost) {
        let Cost { seconds, cpu_seconds, megabytes, descriptors } = cost;
        let descriptors = descriptors.map(|count| count.to_string()).unwrap_or_default();
        println!("| {name} | {seconds:.2} | {cpu_seconds:.2} | {megabytes:.0} | {descriptors} |");
    }

    pub(crate) fn row_within(&mut self, name: &str, cost: Cost, seconds: f64, megabytes: f64) {
        Self::row(name, cost);
        self.target(cost.seconds <= seconds, &format!("within {seconds} s"));
        self.target(cost.megabytes <= megabytes, &format!("within {megabytes} MB"));
    }

    pub(crate) fn note(text: &str) {
        println!("| {text} |");
    }

    /// A miss makes the benchmark exit with 1.
    pub(crate) fn target(&mut self, is_met: bool, target: &str) {
        if !is_met {
            self.missed += 1;
            Self::note(&format!("**MISSED:** {target}"));
        }
    }
}
