//! A managed node group.

use jiff::Timestamp;

#[derive(Clone)]
pub(crate) struct NodeGroup {
    pub role: String,
    pub ami_type: &'static str,
    pub status: &'static str,
    /// The code and message of each health issue.
    pub issues: Vec<(&'static str, String)>,
    /// `None` means that the node group is as old as its cluster.
    pub created: Option<Timestamp>,
}

impl NodeGroup {
    pub(crate) fn linux(role: &str) -> Self {
        Self {
            role: role.to_owned(),
            ami_type: "AL2023_x86_64_STANDARD",
            status: "ACTIVE",
            issues: Vec::new(),
            created: None,
        }
    }

    pub(crate) fn windows(role: &str) -> Self {
        Self::linux(role).ami_type("WINDOWS_CORE_2022_x86_64")
    }

    pub(crate) fn ami_type(self, ami_type: &'static str) -> Self {
        Self { ami_type, ..self }
    }

    pub(crate) fn status(self, status: &'static str) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn created(self, at: Timestamp) -> Self {
        Self { created: Some(at), ..self }
    }

    pub(crate) fn degraded(mut self, code: &'static str, message: &str) -> Self {
        self.issues.push((code, message.to_owned()));
        self.status("DEGRADED")
    }
}
