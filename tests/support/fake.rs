//! The handle that a test holds.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::aws::credentials::Identity;
use super::aws::sns::Message;
use super::builders::{Cluster, ClusterId, partition};
use super::call::Call;
use super::fault::{Fault, When};
use super::server::{self, Shared, lock};
use super::world::World;
use super::{CALLER_ROLE, HUB, REGION, slack};

#[derive(Clone)]
pub(crate) struct Fake {
    pub(super) shared: Arc<Shared>,
    /// Absent in the copy that a hook gets, since the runtime must not own itself.
    owner: Option<Arc<Owner>>,
}

struct Owner {
    runtime: Option<Runtime>,
    folder: TempDir,
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Fake {
    pub(crate) fn start() -> Self {
        Self::start_in(REGION)
    }

    /// The Region also decides the partition.
    pub(crate) fn start_in(region: &str) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.expect("a runtime");
        let folder = TempDir::new().expect("a temporary folder");
        let (socket, address) = server::bind();
        let shared = Arc::new(Shared {
            runtime: runtime.handle().clone(),
            address,
            folder: folder.path().to_owned(),
            world: Mutex::new(World::new(region)),
            api_servers: Mutex::default(),
            functions: Mutex::default(),
            calls: Mutex::default(),
            faults: Mutex::default(),
        });
        let served = shared.clone();
        server::listen(runtime.handle(), socket, move |stream| served.clone().serve_aws(stream));
        Self { shared, owner: Some(Arc::new(Owner { runtime: Some(runtime), folder })) }
    }

    pub(super) fn borrowed(shared: &Arc<Shared>) -> Self {
        Self { shared: shared.clone(), owner: None }
    }

    pub(crate) fn endpoint(&self) -> String {
        format!("http://{}", self.shared.address)
    }

    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.shared.world)
    }

    /// Adds a cluster, or replaces the one with its ARN.
    pub(crate) fn add(&self, cluster: Cluster) -> ClusterId {
        self.world().add(cluster)
    }

    pub(crate) fn edit(&self, id: &ClusterId, change: impl FnOnce(Cluster) -> Cluster) {
        self.add(change(self.cluster(id)));
    }

    pub(crate) fn remove(&self, id: &ClusterId) {
        self.world().account(&id.account).region(&id.region).clusters.remove(&id.name);
    }

    /// A copy of the cluster as it is now.
    pub(crate) fn cluster(&self, id: &ClusterId) -> Cluster {
        self.world().cluster(id).expect("a cluster that was added").clone()
    }

    /// Records an event made by `trail_event`.
    pub(crate) fn trail(&self, id: &ClusterId, event: Value) {
        self.world().account(&id.account).region(&id.region).trail.push(event);
    }

    /// Creates a topic and returns its ARN. A name that ends in `.fifo` makes a FIFO topic.
    pub(crate) fn topic(&self, name: &str) -> String {
        let arn = self.hub_arn("sns", name);
        self.world().topics.entry(arn.clone()).or_default();
        arn
    }

    /// What the topic accepted since this was last called.
    pub(crate) fn take_published(&self, topic: &str) -> Vec<Message> {
        std::mem::take(&mut self.world().topics.get_mut(topic).expect("a known topic").messages)
    }

    /// Creates a Slack channel and returns the URL of its webhook.
    pub(crate) fn slack_webhook(&self, channel: &str) -> String {
        self.world().slack.entry(channel.to_owned()).or_default();
        format!("{}/services/T0FAKE/{channel}/{}", self.endpoint(), slack::WEBHOOK_SECRET)
    }

    /// What the channel accepted since this was last called.
    pub(crate) fn take_slack(&self, channel: &str) -> Vec<Value> {
        std::mem::take(self.world().slack.get_mut(channel).expect("a known channel"))
    }

    /// Creates a secret and returns its ARN.
    pub(crate) fn secret(&self, name: &str, value: &str) -> String {
        let arn = self.hub_arn("secretsmanager", &format!("secret:{name}-AbCdEf"));
        self.world().secrets.insert(arn.clone(), value.to_owned());
        arn
    }

    /// Creates a bucket and returns its `s3://` URL. `world().bucket(name)` holds the objects.
    pub(crate) fn bucket(&self, name: &str) -> String {
        self.world().bucket(name);
        format!("s3://{name}")
    }

    pub(super) fn hub_arn(&self, service: &str, resource: &str) -> String {
        let region = &self.world().home_region;
        format!("arn:{}:{service}:{region}:{HUB}:{resource}", partition(region))
    }

    /// Faults that pick the same call all apply, in the order they were injected.
    pub(crate) fn inject(&self, when: When, fault: Fault) {
        lock(&self.shared.faults).push((when, fault));
    }

    pub(crate) fn heal(&self) {
        lock(&self.shared.faults).clear();
    }

    pub(crate) fn calls(&self) -> Vec<Call> {
        lock(&self.shared.calls).clone()
    }

    /// The calls since this was last called.
    pub(crate) fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut lock(&self.shared.calls))
    }

    pub(crate) fn count(&self, mut when: When) -> usize {
        lock(&self.shared.calls).iter().filter(|call| when.picks(call)).count()
    }

    /// A path in the temporary folder, which is the binaries' home and working folder.
    pub(crate) fn path(&self, name: &str) -> String {
        self.shared.folder.join(name).display().to_string()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.shared.folder.join(name);
        fs::create_dir_all(path.parent().expect("a parent folder")).expect("a writable folder");
        fs::write(path, contents).expect("a writable file");
        self.path(name)
    }

    /// Gives the home folder an AWS profile with these credentials.
    pub(crate) fn profile(&self, name: &str, identity: &Identity) {
        let keys = identity
            .environment()
            .map(|(key, value)| format!("{} = {value}\n", key.to_lowercase()));
        self.write(".aws/credentials", format!("[{name}]\n{}", keys.concat()));
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Any program, with an environment that leads to this fake and nowhere else.
    pub(crate) fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let region = self.world().home_region.clone();
        let mut command = Command::new(program);
        command
            .current_dir(&self.shared.folder)
            .env_clear()
            .env("HOME", &self.shared.folder)
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_ENDPOINT_URL", self.endpoint())
            .env("AWS_REGION", &region)
            .env("AWS_DEFAULT_REGION", &region)
            .envs(Identity::new(HUB, CALLER_ROLE).environment());
        command
    }
}
