//! One cluster of the month, with its logs and with what its Terraform code declares.

use jiff::Timestamp;

use crate::model::{Mode, Principal};
use crate::parse::log_event::{Write, Writer};
use crate::testing::logs::{self, Journal};
use crate::testing::rbac::role_binding;
use crate::testing::{Cluster, Entry, NodeGroup, Row, Subject, principal};

/// The field manager and the role of EKS's own writes.
const EKS: [&str; 2] = ["vpcLambda", "AWSServiceRoleForAmazonEKSNodegroup"];

pub(super) struct Site {
    pub cluster: Cluster,
    pub journal: Journal,
    /// The rows of `mapRoles` that every apply writes.
    pub declared: Vec<Row>,
    /// An event that takes several days has the cluster to itself until this day.
    pub busy_until: usize,
    pub now: Timestamp,
}

impl Site {
    pub(super) fn role(&self, name: &str) -> String {
        self.cluster.id.role(name)
    }

    /// Changes the cluster in a session of the role named `by`, and logs the writes.
    pub(super) fn write(&mut self, by: &str, change: impl FnOnce(Cluster) -> Cluster) {
        let old = self.cluster.clone();
        self.cluster = change(old.clone());
        self.now += jiff::SignedDuration::from_secs(1);
        if let Some(aws_auth) = &mut self.cluster.aws_auth
            && old.aws_auth.as_ref().is_none_or(|old| old.version != aws_auth.version)
        {
            aws_auth.written.insert(aws_auth.owners["mapRoles"].clone(), self.now);
        }
        let (role, session) = by.split_once('/').unwrap_or((by, "run"));
        let writer = Writer {
            name: format!("arn:aws:sts::{}:assumed-role/{role}/{session}", old.id.account),
            principal: Some(principal(&self.role(role))),
            is_eks: role == EKS[1],
        };
        self.journal.add_bindings(&old, &self.cluster, &writer, self.now);
        for target in logs::targets(&old, &self.cluster) {
            self.journal.add(Write { target, at: self.now, writer: writer.clone() }, self.now);
        }
    }

    /// Has Terraform write the declared rows, and no others.
    pub(super) fn apply(&mut self) {
        let text: String = self.declared.iter().map(Row::yaml).collect();
        if self.cluster.mode.uses_aws_auth() {
            self.write("terraform", |cluster| cluster.aws_auth_key("Terraform", "mapRoles", &text));
        }
    }

    /// Has Terraform map a role, with an entry if the mode allows it.
    pub(super) fn map(&mut self, mut row: Row, entry: Entry) {
        if self.cluster.mode == Mode::ConfigMap {
            row.arn = principal(&row.arn).as_caller().to_string();
            self.declared.push(row);
            self.apply();
        } else {
            let entry = entry.created(self.now);
            self.write("terraform", |cluster| cluster.entry(entry));
        }
    }

    pub(super) fn map_admin(&mut self, arn: &str) {
        self.map(Row::admin(arn), Entry::admin(arn));
    }

    pub(super) fn map_to_group(&mut self, arn: &str, group: &str) {
        self.map(Row::new(arn, group, &[group]), Entry::standard(arn).groups(&[group]));
    }

    pub(super) fn map_nodes(&mut self, arn: &str) {
        self.map(Row::node(arn), Entry::typed(arn, "EC2_LINUX"));
    }

    /// Has Terraform remove a role's row and entry.
    pub(super) fn unmap(&mut self, arn: &str) {
        let is_other =
            |row: &Row| row.arn.parse::<Principal>().unwrap().key() != principal(arn).key();
        self.declared.retain(is_other);
        self.apply();
        if self.cluster.entries.contains_key(arn) {
            self.write("terraform", |cluster| cluster.without_entry(arn));
        }
    }

    /// Creates a managed node group, whose role EKS maps.
    pub(super) fn add_node_group(&mut self, name: &str, role: &str) {
        self.cluster.node_groups.insert(name.to_owned(), NodeGroup::linux(role));
        self.map_as_eks(Row::node(role), Entry::typed(role, "EC2_LINUX"));
    }

    pub(super) fn add_fargate_profile(&mut self, name: &str, role: &str) {
        self.cluster.fargate_profiles.insert(name.to_owned(), role.to_owned());
        self.map_as_eks(Row::fargate(role), Entry::typed(role, "FARGATE_LINUX"));
    }

    fn map_as_eks(&mut self, row: Row, entry: Entry) {
        let entry = entry.created(self.now);
        self.write(EKS[1], |mut cluster| {
            if cluster.mode.uses_aws_auth() {
                cluster = cluster.row_by(EKS[0], row);
            }
            if cluster.mode.uses_entries() { cluster.entry(entry) } else { cluster }
        });
    }

    /// Deletes a managed node group. EKS removes its row, but may leave its entry behind.
    pub(super) fn delete_node_group(&mut self, name: &str, does_entry_stay: bool) {
        let role = self.cluster.node_groups.remove(name).unwrap().role;
        self.declared.retain(|row| row.arn != role);
        self.write(EKS[1], |mut cluster| {
            cluster.entries.retain(|arn, _| *arn != role || does_entry_stay);
            if cluster.mode.uses_aws_auth() { cluster.without_row(&role) } else { cluster }
        });
    }

    /// Creates a namespace with the bindings that every team's namespace has.
    pub(super) fn add_namespace(&mut self, name: &str) {
        for (group, role) in [("developers", "edit"), ("deployers", "admin")] {
            let binding = role_binding(name, group, "ClusterRole", role, Subject::Group(group));
            self.cluster.rbac.push(binding);
        }
    }
}
