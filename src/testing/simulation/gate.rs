//! Checks that `check-plan` reports exactly the findings that a scan would gain from the same
//! change. Each world is built twice: as the snapshot of a scan, and as Terraform's resources.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::dice::Dice;
use super::seeds;
use crate::access::Graph;
use crate::drift::changes::Logs;
use crate::drift::declared::Document;
use crate::model::{Finding, Mode, Severity, Snapshot};
use crate::rules::offline::{Standards, plan_check};
use crate::state::config::{Overrides, RouteOptions, Routing};
use crate::state::{ClusterState, Config, Readings, evaluate};
use crate::testing::iam::{Policies, document, forbid, permit};
use crate::testing::rbac::{cluster_role, cluster_role_binding, role_binding, rule};
use crate::testing::terraform::{Resource, plan, referring, rows, unknown};
use crate::testing::trust::{GITHUB, allow, pods, service, subject};
use crate::testing::{
    Cluster, Entry, Fleet, HUB, NOW, Row, Subject, api, days_ago, policies, report, role, text,
};

const NAMES: [&str; 5] = ["Admin", "Dev", "Ops", "Ci", "Job"];
const GROUPS: [&str; 3] = ["dev", "ops", "system:authenticated"];
const SHARED: &str = "arn:aws:iam::111111111111:policy/shared";
const POLICY: &str = "{id: admins, access: admin, only: ['arn:aws:iam::*:role/Admin']}";

#[derive(Clone, Default)]
struct Role {
    trusted: Vec<Value>,
    own: Vec<Value>,
    has_shared_policy: bool,
    is_new: bool,
}

/// An entry's groups, and the middle of its policy's name with that policy's namespaces.
type Grant = (Vec<&'static str>, Option<(&'static str, &'static [&'static str])>);

#[derive(Clone)]
struct World {
    mode: Mode,
    roles: BTreeMap<&'static str, Role>,
    shared_policy: Vec<Value>,
    rows: BTreeMap<&'static str, &'static str>,
    entries: BTreeMap<&'static str, Grant>,
    own_role: Vec<Value>,
    bindings: BTreeMap<usize, Value>,
    /// The role that Pod Identity gives to the service account `shop/web`.
    pod_role: Option<&'static str>,
}

fn statement(dice: &mut Dice) -> Value {
    match dice.below(7) {
        0 => permit("eks:CreateAccessEntry eks:AssociateAccessPolicy", "*"),
        1 => permit("sts:AssumeRole", "*"),
        2 => permit("iam:UpdateAssumeRolePolicy", &role(dice.pick(&NAMES))),
        3 => permit("*", "*"),
        4 => forbid("eks:* sts:*", "*"),
        _ => permit("s3:GetObject", "*"),
    }
}

fn rules(dice: &mut Dice) -> Vec<Value> {
    vec![match dice.below(5) {
        0 => rule(&["*"], &["*"], &["*"]),
        1 => rule(&[""], &["configmaps"], &["update"]),
        2 => rule(&[""], &["groups", "users"], &["impersonate"]),
        3 => rule(&[""], &["pods"], &["create"]),
        _ => rule(&[""], &["pods"], &["get"]),
    }]
}

impl World {
    fn generate(dice: &mut Dice) -> Self {
        let mut world = Self {
            mode: dice.pick(&[Mode::ConfigMap, Mode::ApiAndConfigMap, Mode::Api]),
            roles: NAMES.map(|name| (name, Role::default())).into(),
            shared_policy: vec![statement(dice)],
            rows: [("Admin", "system:masters")].into(),
            entries: [("Admin", (Vec::new(), Some(("ClusterAdmin", &[][..]))))].into(),
            own_role: rules(dice),
            bindings: BTreeMap::new(),
            pod_role: None,
        };
        for role in world.roles.values_mut() {
            role.trusted = vec![subject(GITHUB, "repo:acme/infra:ref:refs/heads/main")];
        }
        (0..dice.below(14)).for_each(|_| world.edit(dice));
        world.roles.values_mut().for_each(|role| role.is_new = false);
        world
    }

    fn edit(&mut self, dice: &mut Dice) {
        let name = dice.pick(&NAMES);
        let trusted = match dice.below(8) {
            0 => allow("*"),
            1 => allow(HUB),
            2 => subject(GITHUB, dice.pick(&["repo:*", "repo:acme/web:*"])),
            3 => pods(),
            4 => service("lambda.amazonaws.com"),
            // A role that a trust policy names is never deleted, since IAM would rewrite the
            // policy.
            _ => allow(&role("Ci")),
        };
        let Some(own) = self.roles.get_mut(name) else {
            self.roles
                .insert(name, Role { trusted: vec![trusted], is_new: true, ..Role::default() });
            return;
        };
        match dice.below(13) {
            0 => own.trusted = vec![trusted],
            1 => own.trusted.push(trusted),
            2 => own.own = Vec::from_iter((dice.below(4) > 0).then(|| statement(dice))),
            3 => own.has_shared_policy ^= true,
            4 => self.shared_policy = vec![statement(dice)],
            5 if name != "Ci" && self.pod_role != Some(name) => _ = self.roles.remove(name),
            6 => _ = self.rows.insert(name, dice.pick(&["system:masters", "dev", "ops"])),
            7 => _ = (self.rows.remove(name), self.entries.remove(name)),
            8 => {
                let scopes: [&[&str]; 3] = [&[], &["kube-system"], &["shop"]];
                let policy = (dice.pick(&["ClusterAdmin", "Edit", "View"]), dice.pick(&scopes));
                let groups = GROUPS[..dice.below(3)].to_vec();
                self.entries.insert(name, (groups, (dice.below(3) > 0).then_some(policy)));
            }
            9 => self.own_role = rules(dice),
            10 => self.pod_role = Some(name),
            _ => self.edit_binding(dice),
        }
    }

    fn edit_binding(&mut self, dice: &mut Dice) {
        let number = dice.below(3);
        let name = &format!("binding-{number}");
        let web = Subject::ServiceAccount("shop", "web");
        let subject = [Subject::Group(dice.pick(&GROUPS)), web][dice.below(5) / 4];
        let bound = dice.pick(&["cluster-admin", "own", "own"]);
        let binding = match dice.pick(&["", "-", "kube-system", "shop"]) {
            "-" => return drop(self.bindings.remove(&number)),
            "" => cluster_role_binding(name, bound, subject),
            namespace => role_binding(namespace, name, "ClusterRole", bound, subject),
        };
        self.bindings.insert(number, binding);
    }

    fn rows(&self) -> Vec<Row> {
        let people = self.rows.iter().map(|(name, group)| Row::new(&role(name), name, &[group]));
        people.chain([Row::node(&role("Nodes"))]).collect()
    }

    fn entries(&self) -> impl Iterator<Item = (&&str, &Grant)> {
        self.entries.iter().filter(|_| self.mode.uses_entries())
    }

    /// `earlier` is the world whose entries are older than any new role.
    fn snapshot(&self, earlier: &Self) -> Snapshot {
        let mut prod = Cluster::empty("prod", self.mode)
            .aws_auth_key("Terraform", "mapRoles", &rows(&self.rows()))
            .rbac(cluster_role("own", &self.own_role));
        prod.rbac.extend(self.bindings.values().cloned());
        for (name, (groups, policy)) in self.entries() {
            let mut entry = Entry::standard(&role(name)).groups(groups);
            if let Some((policy, namespaces)) = policy {
                entry = entry.policy(&format!("AmazonEKS{policy}Policy"), namespaces);
            }
            let is_new = !earlier.entries().any(|(old, _)| old == name);
            prod = prod.entry(if is_new { entry.created(days_ago(1)) } else { entry });
        }
        if let Some(name) = self.pod_role {
            prod = prod.pod_identity(
                json!({"namespace": "shop", "serviceAccount": "web", "roleArn": role(name)}),
            );
        }
        let mut fleet =
            NAMES.iter().fold(Fleet::new(), |all, name| all.delete_principal(&role(name)));
        for (name, own) in &self.roles {
            let mut policies =
                if own.own.is_empty() { Policies::default() } else { Policies::of(&own.own) };
            if own.has_shared_policy {
                policies = policies.managed(SHARED, &self.shared_policy);
            }
            fleet = fleet.trusting(&role(name), &own.trusted).permitting(&role(name), policies);
            if own.is_new {
                fleet = fleet.create_principal(&role(name), days_ago(2));
            }
        }
        // The plan says nothing of this cluster, which has the same admin role.
        fleet.snapshot([&prod, &api("other").entry(Entry::viewer(&role("Ops")))])
    }

    /// Returns each resource, with the name of the role that it refers to.
    fn resources(&self) -> BTreeMap<String, (Resource, &'static str)> {
        let holders = self.roles.values().filter(|role| role.has_shared_policy).count();
        let shared = json!({"arn": SHARED, "policy": document(&self.shared_policy), "attachment_count": holders});
        let mut all = vec![
            (Resource::cluster(&api("prod").arn(), self.mode), ""),
            (Resource::map_roles(&self.rows()), ""),
            (Resource::rbac(&cluster_role("own", &self.own_role)), ""),
            (Resource::new("aws_iam_policy", shared), ""),
        ];
        all.extend(self.bindings.values().map(|binding| (Resource::rbac(binding), "")));
        for (&name, own) in &self.roles {
            all.push((Resource::role(&role(name), &own.trusted), name));
            all.extend(
                (!own.own.is_empty()).then(|| (Resource::role_policy(name, &own.own), name)),
            );
            all.extend(own.has_shared_policy.then(|| (Resource::attachment(name, SHARED), name)));
        }
        for (&name, (groups, policy)) in self.entries.iter().filter(|_| self.mode.uses_entries()) {
            all.push((
                Resource::entry("prod", &role(name)).with("kubernetes_groups", json!(groups)),
                name,
            ));
            all.extend(
                policy.map(|(it, scope)| (Resource::policy("prod", &role(name), it, scope), name)),
            );
        }
        all.extend(self.pod_role.map(|name| {
            let values = json!({
                "cluster_name": "prod", "namespace": "shop", "service_account": "web", "role_arn": role(name),
            });
            (Resource::new("aws_eks_pod_identity_association", values), name)
        }));
        all.into_iter().map(|listed| (listed.0.address(), listed)).collect()
    }

    fn plan_to(&self, after: &Self) -> Value {
        let (old, new) = (self.resources(), after.resources());
        let gone = old.iter().filter(|(address, _)| !new.contains_key(*address));
        let changes = new.iter().map(|(address, (resource, name))| {
            let has_new_role = after.roles.get(name).is_some_and(|role| role.is_new);
            let is_in_iam = address.starts_with("aws_iam_");
            let change = match old.get(address).map(|(old, _)| old) {
                None => resource.created(),
                Some(old) if has_new_role && is_in_iam => old.replaced_by(resource),
                Some(old) if old == resource => return resource.kept(),
                Some(old) if address.contains("association") => old.replaced_by(resource),
                Some(old) => return old.updated_to(resource),
            };
            let (field, attribute) = match text(&change["type"]) {
                _ if !has_new_role => return change,
                "aws_iam_role" => return unknown(change, "arn"),
                "aws_eks_pod_identity_association" => ("role_arn", "arn"),
                _ if is_in_iam => ("role", "id"),
                _ => ("principal_arn", "arn"),
            };
            referring(change, field, &format!("aws_iam_role.{name}.{attribute}"))
        });
        plan(
            &changes.chain(gone.map(|(_, (resource, _))| resource.destroyed())).collect::<Vec<_>>(),
        )
    }
}

fn by_id(findings: impl IntoIterator<Item = Finding>) -> BTreeMap<String, (Severity, String)> {
    let describe = |it: Finding| (it.id, (it.severity, format!("{} {:?}", it.rule, it.principal)));
    findings.into_iter().map(describe).collect()
}

/// Returns the findings of a scan that has no state.
fn scan(fleet: &Snapshot) -> BTreeMap<String, (Severity, String)> {
    let config = Config {
        overrides: Overrides::default(),
        policies: Some(policies(&[POLICY])),
        routing: Routing::new(Vec::new(), RouteOptions::default(), Severity::Medium).unwrap(),
        trusted_accounts: Vec::new(),
        lapse_after: None,
        summary_every: None,
        state: None,
    };
    let (graph, logs) = (&Graph::new(fleet), &Logs::default());
    by_id(fleet.clusters.iter().flat_map(|cluster| {
        let readings =
            Readings { graph, cluster: Ok(cluster), declared: None, logs, fleet_causes: None };
        evaluate(ClusterState::new(cluster.arn.clone()), readings, &config, NOW).1.findings
    }))
}

#[test]
fn the_gate_reports_exactly_what_a_scan_would_gain() {
    let mut rules_seen = BTreeSet::new();
    for seed in seeds(250) {
        let dice = &mut Dice(seed);
        let before = World::generate(dice);
        let mut after = before.clone();
        (0..=dice.below(5)).for_each(|_| after.edit(dice));
        if before.mode == Mode::ApiAndConfigMap && dice.below(6) == 0 {
            after.mode = Mode::Api;
        }

        let snapshot = before.snapshot(&before);
        let old = scan(&snapshot);
        let mut expected = scan(&after.snapshot(&before));
        expected.retain(|id, (severity, _)| old.get(id).is_none_or(|(was, _)| was < severity));

        let plan = before.plan_to(&after).to_string();
        let document = Document::parse("plan.json", plan.as_bytes()).unwrap();
        let standards = Standards { policies: &policies(&[POLICY]), ..Standards::NONE };
        let checked = plan_check::check(&document, Some(&snapshot), None, &standards, NOW).unwrap();
        let shown = report::text(&checked);
        rules_seen.extend(checked.findings.iter().map(|finding| finding.rule.clone()));
        let found = by_id(checked.findings.into_iter().filter(|it| !it.rule.starts_with("plan-")));
        assert_eq!(found, expected, "seed {seed}\n{shown}\n{plan}");
    }
    // A generator that gained nothing would agree with any gate.
    for rule in [
        "can-become-admin",
        "can-grant-access",
        "can-rewrite-aws-auth",
        "dual-conflict",
        "no-admin-left",
        "policy-violation",
        "principal-deleted",
        "role-open-to-outsiders",
    ] {
        assert!(rules_seen.contains(rule), "no plan raised {rule}");
    }
}
