//! A fake AWS, Kubernetes, Slack and Lambda service on loopback, and ways to run the binaries
//! against it. Each test starts its own.
//!
//! ```ignore
//! let fake = Fake::start();
//! let prod = fake.add(Cluster::healthy("prod", Mode::Dual).row(Row::admin(&role("Ops"))));
//! fake.cli("scan --state state").json().exits(0);          // runs in the fake's temp folder
//!
//! fake.edit(&prod, |cluster| cluster.entry(Entry::viewer(&role("Ops"))));
//! fake.inject(When::operation("ListNodegroups").times(1), Fault::Throttled);
//! let topic = fake.topic("alerts");
//! let scan = fake.cli(&format!("scan --state state --topic-arn {topic}")).json().exits(1);
//! assert_eq!(scan.finding("dual-conflict")["principal"], role("Ops"));
//! assert_eq!(fake.take_published(&topic).len(), 1);
//!
//! let summary = fake.lambda(&[("AUDITOR_ORG", "true")]).invoke(&json!({})).response();
//! ```
//!
//! - **A cluster** (`builders/`). The unit tests use the same builders.
//! - **The world** (`world/`). The caller is [`CALLER_ROLE`] in [`HUB`], the management account,
//!   in [`REGION`]. Adding a cluster creates its account, enables its Region and creates the IAM
//!   principals it names in known accounts. `fake.world()` locks everything else for editing
//!   (accounts, IAM, paging, latency, buckets): do not hold it while a binary runs.
//! - **A broken cluster.** `Cluster::api` (401, wrong CA, hanging, refused), `forbid` (403) and
//!   `vanishing` (listed, then 404). Any valid token from the cluster's own account gets in.
//! - **A broken call** (`fault.rs`). `fake.inject(When, Fault)` lasts until `fake.heal()`.
//!   `Cli::run_killed` kills the process just before or after a call takes effect.
//! - **What happened.** `fake.calls()` has each call with its IAM action and resource.
//!   `take_published`, `take_slack` and `world().security_hub` have what was delivered.
//! - **Who did it.** `Cluster::audited` logs an aws-auth write; `fake.trail` a CloudTrail event.
//! - **Who is behind a role.** `world().trust` sets a trust policy, `world().directory` has Identity
//!   Center, and `Cluster::signed_in` logs a sign-in.
//! - **A private cluster.** `fake.relay` deploys a relay; `port_forward` and `proxy` are other ways in.
//! - **No AWS needed?** `cli("lint -").stdin(text).run()`.
//!
//! `AUDITOR_TEST_CLI` and `AUDITOR_TEST_LAMBDA` point the tests at other builds of the binaries.

#![allow(dead_code, unused_imports, reason = "two test binaries and a benchmark each use a part")]

mod api_servers;
mod aws;
mod builders;
mod call;
mod cli;
pub(crate) mod docs;
mod fake;
mod fault;
pub(crate) mod iam_simulate;
mod issuer;
mod kubernetes;
mod lambda;
mod output;
mod process;
mod server;
mod slack;
mod suite;
pub(crate) mod terraform;
mod token;
pub(crate) mod trust;
mod tunnel;
mod wire;
mod world;

pub(crate) use api_servers::Authority;
pub(crate) use aws::cloudtrail::{eventbridge_event, trail_event};
pub(crate) use aws::credentials::{Identity, SECRET_KEY, SESSION_TOKEN};
pub(crate) use aws::sns::Message;
pub(crate) use builders::policies;
pub(crate) use builders::{
    AwsAuth, Cluster, ClusterId, Entry, HUB, MEMBER, NodeGroup, REGION, Row, Subject, days_ago,
    rbac, repo_path, role, role_in, time, user,
};
pub(crate) use call::Call;
pub(crate) use cli::{Cli, Kill, cli};
pub(crate) use fake::Fake;
pub(crate) use fault::{Fault, When};
pub(crate) use issuer::Issuer;
pub(crate) use lambda::{Invocation, Lambda, Outcome};
pub(crate) use output::Output;
pub(crate) use process::Process;
pub(crate) use slack::{WEBHOOK_SECRET, slack_text};
pub(crate) use suite::{Api, LogGroup, Mode};
pub(crate) use token::token_of;
pub(crate) use world::{Account, World};

pub(crate) const CALLER_ROLE: &str = "AuditorHub";
