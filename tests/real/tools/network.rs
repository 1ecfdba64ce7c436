//! A network namespace with nothing but its own loopback, standing in for a VPC with no way out.

use std::net::SocketAddr;
use std::path::Path;

use super::{find, tool};
use crate::support::{Fake, Process};

pub(crate) struct Network {
    fake: Fake,
    holder: Process,
}

impl Network {
    pub(crate) fn start(fake: &Fake) -> Self {
        let script = "ip link set lo up && echo up && exec sleep infinity";
        let holder = tool(fake, "unshare --net --map-root-user sh -c").arg(script).spawn();
        holder.wait_until(|| holder.output().stdout.contains("up"));
        Self { fake: fake.clone(), holder }
    }

    /// The words that make a command run inside.
    pub(crate) fn enter(&self) -> String {
        let (nsenter, holder) = (find("nsenter"), self.holder.id());
        format!("{} --target {holder} --user --net --preserve-credentials", nsenter.display())
    }

    /// Makes one outside port answer inside too, as Lambda does its Runtime API. Nothing leads in.
    pub(crate) fn admit(&self, address: SocketAddr) -> [Process; 2] {
        let (fake, port) = (&self.fake, address.port());
        let outside =
            tool(fake, &format!("socat UNIX-LISTEN:{port}.sock,fork TCP:{address}")).spawn();
        outside.wait_until(|| Path::new(&fake.path(&format!("{port}.sock"))).exists());
        let listen = format!("socat -d -d TCP-LISTEN:{port},bind=127.0.0.1,fork UNIX:{port}.sock");
        let inside = tool(fake, &format!("{} {listen}", self.enter())).spawn();
        inside.wait_until(|| inside.output().stderr.contains("listening on"));
        [outside, inside]
    }
}
