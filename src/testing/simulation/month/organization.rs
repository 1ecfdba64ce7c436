//! The organization of the month: its accounts, people and clusters, and the faults that it has
//! from the start.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::incidents::Incident;
use super::site::Site;
use crate::model::{
    Assignment, ClusterArn, Directory, Group, Instance, LastSignIn, Mode, Person, PersonStatus,
    Reading, SignInLog, Snapshot,
};
use crate::testing::iam::Policies;
use crate::testing::logs::Journal;
use crate::testing::rbac::{cluster_role, cluster_role_binding, role_binding, rule};
use crate::testing::trust::{self, GITHUB};
use crate::testing::{
    Cluster, Dice, Entry, Fleet, HUB, NOW, REGION, Row, SSO_PATH, Subject, bind, days_ago,
    principal, role_in,
};

const ACCOUNTS: usize = 26;
pub(super) const CLUSTERS: usize = 54;
const TEAMS: [&str; 8] = ["ads", "data", "identity", "ml", "pay", "search", "shop", "web"];

type Event = Box<dyn FnOnce(&mut Organization)>;

pub(super) struct Organization {
    pub dice: Dice,
    pub scale: usize,
    pub day: usize,
    pub now: Timestamp,
    pub sites: Vec<Site>,
    iam: Fleet,
    /// The role of each permission set, by account and name.
    pub permission_sets: BTreeMap<(String, &'static str), String>,
    /// The members of the group that has each permission set in every account.
    pub groups: BTreeMap<&'static str, BTreeSet<String>>,
    /// The latest reading of Identity Center.
    directory: Option<Directory>,
    events: BTreeMap<usize, Vec<Event>>,
    pub incidents: Vec<Incident>,
    serial: usize,
}

pub(super) fn pipeline(repository: &str) -> Value {
    trust::subject(GITHUB, &format!("repo:example/{repository}:ref:refs/heads/main"))
}

impl Organization {
    pub(super) fn new(seed: u64, scale: usize) -> Self {
        let people = |kind: &str, count| (0..count).map(|it| format!("{kind}-{it}")).collect();
        let mut organization = Self {
            dice: Dice(seed),
            scale,
            day: 0,
            now: days_ago(200),
            sites: Vec::new(),
            iam: Fleet::new().org(),
            permission_sets: BTreeMap::new(),
            groups: [("Admins", people("admin", 4)), ("Developers", people("developer", 30))]
                .into(),
            directory: None,
            events: BTreeMap::new(),
            incidents: Vec::new(),
            serial: 0,
        };
        (0..ACCOUNTS * scale).for_each(|number| organization.add_account(&account(number)));
        (0..CLUSTERS * scale).for_each(|_| organization.add_cluster());
        organization.add_faults();
        organization
    }

    /// Returns a suffix that no other name has.
    pub(super) fn suffix(&mut self) -> String {
        self.serial += 1;
        format!("2026{:012}", self.serial)
    }

    pub(super) fn edit_iam(&mut self, change: impl FnOnce(Fleet) -> Fleet) {
        self.iam = change(std::mem::replace(&mut self.iam, Fleet::new()));
    }

    pub(super) fn create_role(&mut self, arn: &str, trusted: Value) {
        let created = self.now - SignedDuration::from_hours(1);
        self.edit_iam(|iam| iam.trusting(arn, &[trusted]).create_principal(arn, created));
    }

    fn add_account(&mut self, id: &str) {
        self.create_role(&role_in(id, "deployer"), pipeline("apps"));
        self.create_role(&role_in(id, "break-glass"), trust::allow(id));
        self.edit_iam(|iam| iam.permitting(&role_in(id, "terraform"), Policies::administrator()));
        self.create_role(&role_in(id, "terraform"), pipeline("infrastructure"));
        for set in ["Admins", "Developers"] {
            self.provision(id, set);
        }
    }

    /// Gives a permission set a new role in an account, and deletes the one that it had.
    pub(super) fn provision(&mut self, account: &str, set: &'static str) {
        let name = format!("{SSO_PATH}/AWSReservedSSO_{set}_{}", self.suffix());
        let arn = role_in(account, &name);
        if set == "Admins" {
            self.edit_iam(|iam| iam.permitting(&arn, Policies::administrator()));
        }
        let provider = format!("arn:aws:iam::{account}:saml-provider/AWSSSO_1_DO_NOT_DELETE");
        let trusted = serde_json::json!({
            "Effect": "Allow", "Principal": {"Federated": provider},
            "Action": "sts:AssumeRoleWithSAML",
        });
        self.create_role(&arn, trusted);
        if let Some(old) = self.permission_sets.insert((account.to_owned(), set), arn) {
            self.edit_iam(|iam| iam.delete_principal(&old));
        }
    }

    /// Creates a role for a cluster's nodes or pods, with a suffix as Terraform gives it.
    pub(super) fn create_node_role(&mut self, site: usize, kind: &str) -> String {
        let suffix = self.suffix();
        let id = &self.sites[site].cluster.id;
        let arn = id.role(&format!("{}-{kind}-{suffix}", id.name));
        self.create_role(&arn, trust::service("ec2.amazonaws.com"));
        arn
    }

    pub(super) fn add_cluster(&mut self) {
        let number = self.sites.len();
        let id = account(number % (ACCOUNTS * self.scale));
        let (team, env) = (TEAMS[number % 8], ["prod", "stage"][number / 8 % 2]);
        let mode = [Mode::ConfigMap, Mode::ApiAndConfigMap, Mode::Api][number % 3];
        let add_on = Subject::ServiceAccount("kube-system", "ingress");
        let mut cluster = Cluster::empty_in(&id, REGION, &format!("{team}-{env}-{number}"), mode)
            .created(self.now)
            .issuer(&format!("oidc.eks.{REGION}.amazonaws.com/id/{number:08}"))
            .tag("env", env)
            .audit_logging()
            .rbac(bind("viewers", "view"))
            .rbac(cluster_role("ingress", &[rule(&[""], &["services"], &["get", "list"])]))
            .rbac(cluster_role_binding("ingress", "ingress", add_on));
        cluster.conditions.sign_ins =
            Some(SignInLog::starting_at(self.now, Some(SignedDuration::from_hours(90 * 24))));
        let journal = Journal::default();
        self.sites.push(Site {
            cluster,
            journal,
            declared: Vec::new(),
            busy_until: 0,
            now: self.now,
        });

        let [nodes, karpenter, fargate] =
            ["workers", "karpenter", "fargate"].map(|kind| self.create_node_role(number, kind));
        let site = &mut self.sites[number];
        site.declared.extend([Row::node(&nodes), Row::fargate(&fargate)]);
        site.add_node_group("workers", &nodes);
        site.add_fargate_profile("system", &fargate);
        site.map_nodes(&karpenter);
        site.map_admin(&self.permission_sets[&(id.clone(), "Admins")]);
        site.map_admin(&role_in(&id, "terraform"));
        site.map_admin(&role_in(&id, "break-glass"));
        site.map_to_group(&self.permission_sets[&(id.clone(), "Developers")], "developers");
        site.map_to_group(&role_in(&id, "deployer"), "deployers");
        site.map_to_group(&role_in("999999999999", "vendor"), "viewers");
        site.add_namespace(team);
        // Some of the code writes a second key, so that `managedFields` always names Terraform.
        if mode.uses_aws_auth() && number % 4 < 2 {
            site.cluster = site.cluster.clone().written("Terraform", "mapAccounts", "2025-06-15");
        }
        site.apply();
    }

    /// Adds the faults that the first scan finds. All but the worst are in many clusters.
    fn add_faults(&mut self) {
        let legacy = self.sites[29].role("legacy-deploy");
        self.create_role(&legacy, trust::issuer(GITHUB));
        self.sites[29].map_admin(&legacy);
        for number in 0..self.sites.len() {
            let id = self.sites[number].cluster.id.clone();
            let (migrate, retired) = (id.role("db-migrate"), id.role("old-workers"));
            self.create_role(&migrate, pipeline("database"));
            self.edit_iam(|iam| iam.delete_principal(&retired));
            let site = &mut self.sites[number];
            if number % 5 == 0 {
                let user = format!("arn:aws:iam::{}:user/jenkins", id.account);
                site.cluster = match site.cluster.mode {
                    Mode::ConfigMap => {
                        site.cluster.clone().row_by("kubectl-edit", Row::admin(&user))
                    }
                    _ => site.cluster.clone().entry(Entry::admin(&user)),
                };
            }
            if number % 7 == 0 {
                let group = Subject::Group("migrations");
                site.map_to_group(&migrate, "migrations");
                site.cluster.rbac.push(role_binding(
                    "kube-system",
                    "db",
                    "ClusterRole",
                    "edit",
                    group,
                ));
            }
            if number % 9 == 0 {
                site.declared.push(Row::node(&retired));
            }
            if number % 6 == 1 {
                site.declared.push(Row::admin(&id.role("deployer")));
            }
            site.apply();
        }
    }

    pub(super) fn on_day(&mut self, day: usize, event: impl FnOnce(&mut Self) + 'static) {
        self.events.entry(day).or_default().push(Box::new(event));
    }

    pub(super) fn after_days(&mut self, days: usize, event: impl FnOnce(&mut Self) + 'static) {
        self.on_day(self.day + days, event);
    }

    /// Picks a cluster that no other event is using, and keeps it for some days.
    pub(super) fn take_site(&mut self, days: usize, suits: impl Fn(&Site) -> bool) -> usize {
        let is_free = |site: &Site| site.busy_until < self.day && suits(site);
        let free: Vec<_> = (0..self.sites.len()).filter(|it| is_free(&self.sites[*it])).collect();
        let number = self.dice.pick(&free);
        self.sites[number].busy_until = self.day + days;
        number
    }

    /// Runs the next day's events, which happen an hour before its scan.
    pub(super) fn live_a_day(&mut self) {
        self.day += 1;
        self.now = NOW + SignedDuration::from_hours(24 * i64::try_from(self.day).unwrap() - 1);
        self.sites.iter_mut().for_each(|site| site.now = self.now);
        for event in self.events.remove(&self.day).unwrap_or_default() {
            event(self);
        }
        for number in 0..self.sites.len() {
            let id = self.sites[number].cluster.id.clone();
            let people = ["Admins", "Developers"]
                .map(|set| &self.permission_sets[&(id.account.clone(), set)]);
            let pipelines = ["terraform", "deployer", "db-migrate"].map(|name| id.role(name));
            for arn in people.map(String::clone).into_iter().chain(pipelines) {
                self.sign_in(number, &arn, None);
            }
        }
        self.now += SignedDuration::from_hours(1);
        for site in &mut self.sites {
            site.cluster.conditions.sign_ins.as_mut().unwrap().to = self.now;
        }
        let mut directory = self.read_directory();
        self.directory.iter().for_each(|earlier| directory.compare_with(earlier));
        self.directory = Some(directory);
    }

    /// Logs a sign-in, if the cluster maps the role.
    pub(super) fn sign_in(&mut self, site: usize, arn: &str, session: Option<&str>) {
        let cluster = &mut self.sites[site].cluster;
        let caller = principal(arn).as_caller();
        if cluster.principals().any(|mapped| mapped.ends_with(&caller.name)) {
            let mut sign_in = LastSignIn::new(caller, self.now, "someone", &[]);
            sign_in.sessions.extend(session.map(str::to_owned));
            sign_in.add_to(&mut cluster.conditions.sign_ins.as_mut().unwrap().callers);
        }
    }

    fn read_directory(&self) -> Directory {
        let mut directory = Directory::new(Instance {
            account: HUB.parse().unwrap(),
            region: REGION.to_owned(),
            arn: "arn:aws:sso:::instance/ssoins-1".to_owned(),
            identity_store: "d-1".to_owned(),
        });
        for (set, members) in &self.groups {
            let group = Group { name: set.to_lowercase(), members: members.clone() };
            directory.groups.insert((*set).to_owned(), group);
            for name in members {
                let person = Person { name: name.clone(), status: Some(PersonStatus::Enabled) };
                directory.users.insert(name.clone(), person);
            }
        }
        for ((_, set), arn) in &self.permission_sets {
            let value = Assignment {
                permission_set_arn: format!("arn:aws:sso:::permissionSet/ssoins-1/ps-{set}"),
                users: BTreeSet::new(),
                groups: [(*set).to_owned()].into(),
            };
            directory.roles.insert(principal(arn).key(), Reading::Read { at: self.now, value });
        }
        directory
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let directory = Reading::Read { at: self.now, value: self.directory.clone().unwrap() };
        let fleet = self.iam.clone().at(self.now).with_directory(directory);
        fleet.snapshot(self.sites.iter().map(|site| &site.cluster))
    }

    pub(super) fn journal(&self, arn: &ClusterArn) -> &Journal {
        &self.sites.iter().find(|site| site.cluster.id.name == arn.name).unwrap().journal
    }
}

fn account(number: usize) -> String {
    (300_000_000_000 + number).to_string()
}
