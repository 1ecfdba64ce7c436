//! Finds and starts the programs that `.ci/install-tools` installed.
//!
//! ```ignore
//! let fake = Fake::start();
//! tool(&fake, "cfn-lint entries.yaml").run().exits(0);     // runs in the fake's temp folder
//!
//! let prod = fake.add(Cluster::healthy("prod", Mode::Dual));
//! let server = ApiServer::start(&fake, &prod);
//! server.tool("kubectl apply -f -").stdin(manifest).run().exits(0);
//!
//! let moto = Moto::start(&fake);
//! let topic = moto.aws("sns create-topic --name alerts")["TopicArn"].clone();
//! fake.cli("scan").env("AWS_ENDPOINT_URL_SNS", moto.endpoint());
//! ```

mod api_server;
mod dice;
mod moto;
mod network;

use std::env;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::PathBuf;

use tokio::net::TcpSocket;

pub(crate) use api_server::ApiServer;
pub(crate) use dice::Dice;
pub(crate) use moto::Moto;
pub(crate) use network::Network;

use crate::support::{Cli, Fake, repo_path};

fn tools_folder() -> PathBuf {
    env::var_os("AUDITOR_TEST_TOOLS").map_or_else(|| repo_path(".tools").into(), PathBuf::from)
}

fn search_path() -> Vec<PathBuf> {
    let installed = ["conda/bin", "python/bin"].map(|folder| tools_folder().join(folder));
    installed
        .into_iter()
        .chain(env::split_paths(&env::var_os("PATH").unwrap_or_default()))
        .chain(["/usr/sbin".into()])
        .collect()
}

/// Fails the test if the program is missing.
pub(crate) fn find(program: &str) -> PathBuf {
    let mut candidates = search_path().into_iter().map(|folder| folder.join(program));
    candidates
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{program} is missing: run .ci/install-tools"))
}

/// A command line whose AWS calls go to the fake, and whose `tofu` uses the installed providers.
pub(crate) fn tool(fake: &Fake, command_line: &str) -> Cli {
    let (program, arguments) = command_line.split_once(' ').unwrap_or((command_line, ""));
    fake.program(find(program), arguments)
        .env("PATH", env::join_paths(search_path()).expect("folders that fit in PATH"))
        .env("TF_CLI_CONFIG_FILE", tools_folder().join("tofurc"))
        .env("TF_IN_AUTOMATION", "1")
        .env("TF_INPUT", "0")
        .env("CHECKPOINT_DISABLE", "1")
        // A tool that ignores the endpoint then knocks at the fake instead of leaving loopback.
        .env("HTTPS_PROXY", fake.endpoint())
        .env("NO_PROXY", "127.0.0.1,localhost")
}

/// A loopback port for a server that cannot pick its own.
/// While the socket lives, Linux lets the server bind the port and gives it to nobody else.
pub(crate) struct Port {
    pub(crate) address: SocketAddr,
    _reservation: TcpSocket,
}

impl Port {
    pub(crate) fn reserve() -> Self {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.set_reuseaddr(true).expect("a socket option");
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).expect("a free loopback port");
        Self { address: socket.local_addr().expect("a bound address"), _reservation: socket }
    }

    pub(crate) fn number(&self) -> u16 {
        self.address.port()
    }

    pub(crate) fn is_listening(&self) -> bool {
        TcpStream::connect(self.address).is_ok()
    }
}
