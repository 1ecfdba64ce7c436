//! Checks, over random fleets, that `who --admin`, the rules, a policy on admins and the roster
//! name the same identities, and that those are the ones whom a naive model finds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::dice::Dice;
use crate::access::who::{Question, answer};
use crate::access::{Entrance, Graph};
use crate::drift::changes::Logs;
use crate::model::roster::AdminLevel;
use crate::model::{Selection, Severity, Snapshot};
use crate::output::summary::ClusterReport;
use crate::state::config::{Overrides, RouteOptions, Routing};
use crate::state::{ClusterState, Config, Readings, evaluate};
use crate::testing::iam::{Policies, permit};
use crate::testing::rbac::{cluster_role, cluster_role_binding, role_binding, rule};
use crate::testing::trust::{Statement, allow, service, subject};
use crate::testing::{Cluster, Entry, Fleet, HUB, NOW, Subject, policies, role};

const CLUSTERS: [&str; 2] = ["east", "west"];
const NAMESPACES: [&str; 3] = ["team-a", "team-b", "shop"];
const ROLES: [&str; 6] = ["ci-1", "ci-2", "dev", "ops", "qa", "root"];
const OIDC_GROUP: &str = "corp:staff";
const ANONYMOUS: &str = "system:anonymous";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Grant {
    View,
    /// The holder can run pods in this namespace.
    Edit(&'static str),
    /// The holder can create Flux's Kustomizations.
    Flux,
    Admin,
}

/// Whom a role trusts.
#[derive(Debug, Clone, Copy)]
enum Trust {
    Role(&'static str),
    /// The roles whose names start with `ci-`, in any account.
    Pattern,
    WholeAccount,
    /// Those roles of the account whose own policies allow it.
    AccountRoot,
    /// The service account `deployer` of a cluster, in the namespaces that start with this text.
    Irsa(&'static str, &'static str),
    PodIdentity(&'static str, &'static str),
}

/// What an identity policy allows a role.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Permission {
    Assume(&'static str),
    EditTrustPolicy(&'static str),
    /// Every action of EKS on this cluster and its entries.
    Manage(&'static str),
}

#[derive(Debug, Default)]
struct World {
    /// The grant of each identity in each cluster.
    grants: BTreeMap<(&'static str, &'static str), Grant>,
    trusts: Vec<(&'static str, Trust)>,
    permissions: Vec<(&'static str, Permission)>,
    /// The clusters and namespaces whose service account `deployer` is admin.
    strong: BTreeSet<(&'static str, &'static str)>,
    with_flux: BTreeSet<&'static str>,
}

fn issuer(cluster: &str) -> String {
    format!("oidc.eks.us-east-1.amazonaws.com/id/{cluster}")
}

impl Permission {
    fn statements(self) -> Vec<Value> {
        match self {
            Self::Assume(name) => vec![permit("sts:*", &role(name))],
            Self::EditTrustPolicy(name) => vec![permit("iam:UpdateAssumeRolePolicy", &role(name))],
            Self::Manage(name) => [format!("cluster/{name}"), format!("access-entry/{name}/*")]
                .map(|resource| permit("eks:*", &format!("arn:aws:eks:*:*:{resource}")))
                .into(),
        }
    }
}

impl World {
    fn random(dice: &mut Dice) -> Self {
        let mut world = Self::default();
        for cluster in CLUSTERS {
            for who in ROLES.into_iter().chain([OIDC_GROUP, ANONYMOUS]) {
                let edit = Some(Grant::Edit(dice.pick(&NAMESPACES)));
                let others = [Grant::View, Grant::Flux, Grant::Admin].map(Some);
                let grant =
                    dice.pick(&[None, None, None, edit, edit, others[0], others[1], others[2]]);
                world.grants.extend(grant.map(|grant| ((cluster, who), grant)));
            }
            world.strong.extend((dice.below(3) == 0).then(|| (cluster, dice.pick(&NAMESPACES))));
            world.with_flux.extend((dice.below(2) == 0).then_some(cluster));
        }
        for _ in 0..dice.below(7) {
            let (cluster, namespace) = (dice.pick(&CLUSTERS), dice.pick(&NAMESPACES));
            let choices = [
                Trust::Role(dice.pick(&ROLES)),
                Trust::Role(dice.pick(&ROLES)),
                Trust::Pattern,
                Trust::WholeAccount,
                Trust::AccountRoot,
                Trust::AccountRoot,
                Trust::Irsa(cluster, namespace),
                Trust::Irsa(cluster, "team-"),
                Trust::PodIdentity(cluster, namespace),
            ];
            world.trusts.push((dice.pick(&ROLES), dice.pick(&choices)));
        }
        for _ in 0..dice.below(4) {
            let trusting = world.trusts.first().map_or("root", |(role, _)| role);
            let choices = [
                Permission::Assume(trusting),
                Permission::Assume(dice.pick(&ROLES)),
                Permission::EditTrustPolicy(dice.pick(&ROLES)),
                Permission::Manage(dice.pick(&CLUSTERS)),
            ];
            world.permissions.push((dice.pick(&ROLES), dice.pick(&choices)));
        }
        world
    }

    /// Whether the identity can become admin of the cluster, by trying every step until none adds
    /// a role.
    fn reaches_admin(&self, who: &'static str, target: &str) -> bool {
        let mut held = BTreeSet::from([who]);
        loop {
            let grants = |cluster: &'static str| {
                held.iter().filter_map(move |who| self.grants.get(&(cluster, *who)))
            };
            let may = |wanted| {
                self.permissions.iter().any(|(who, own)| held.contains(who) && *own == wanted)
            };
            let is_admin = |cluster| {
                may(Permission::Manage(cluster))
                    || grants(cluster).any(|grant| match grant {
                        Grant::View => false,
                        Grant::Edit(namespace) => self.strong.contains(&(cluster, namespace)),
                        Grant::Flux => self.with_flux.contains(cluster),
                        Grant::Admin => true,
                    })
            };
            let runs_pods = |cluster, start: &str| {
                is_admin(cluster)
                    || grants(cluster)
                        .any(|it| matches!(it, Grant::Edit(own) if own.starts_with(start)))
            };
            let roles = || held.iter().filter(|who| ROLES.contains(who));
            let gained = self.trusts.iter().find(|(role, trust)| {
                !held.contains(role)
                    && match *trust {
                        Trust::Role(caller) => held.contains(caller),
                        Trust::Pattern => roles().any(|who| who.starts_with("ci-")),
                        Trust::WholeAccount => roles().next().is_some(),
                        Trust::AccountRoot => may(Permission::Assume(role)),
                        Trust::Irsa(cluster, start) | Trust::PodIdentity(cluster, start) => {
                            runs_pods(cluster, start)
                        }
                    }
            });
            let is_taken_over = |role: &&'static str| {
                !held.contains(role) && may(Permission::EditTrustPolicy(role))
            };
            match gained.map(|(role, _)| *role).or_else(|| ROLES.into_iter().find(is_taken_over)) {
                Some(role) => _ = held.insert(role),
                None => return CLUSTERS.into_iter().any(|it| it == target && is_admin(it)),
            }
        }
    }

    /// Lists who is, or can become, admin. A role with no grant anywhere is only behind other
    /// roles, and so is a role that needs no pod to get into a cluster that does not map it.
    fn must_name(&self, cluster: &str) -> BTreeSet<String> {
        let local = self.grants.keys().filter(|(own, _)| *own == cluster).map(|(_, who)| *who);
        let managers = self
            .permissions
            .iter()
            .filter(|(_, own)| matches!(own, Permission::Manage(it) if *it == cluster));
        let local = local.chain(managers.map(|(who, _)| *who));
        local.filter(|who| self.reaches_admin(who, cluster)).map(str::to_owned).collect()
    }

    fn may_name(&self, cluster: &str) -> BTreeSet<String> {
        let all = self.grants.keys().map(|(_, who)| *who);
        let all = all.chain(self.permissions.iter().map(|(who, _)| *who));
        all.filter(|who| self.reaches_admin(who, cluster)).map(str::to_owned).collect()
    }

    fn cluster(&self, name: &'static str) -> Cluster {
        let provider = json!({"groupsClaim": "groups", "groupsPrefix": "corp:"});
        let flux = [rule(&["kustomize.toolkit.fluxcd.io"], &["kustomizations"], &["create"])];
        let mut cluster = Cluster::empty(name, crate::model::Mode::Api)
            .version("1.31")
            .issuer(&issuer(name))
            .oidc_provider(provider)
            .rbac(cluster_role("flux", &flux));
        for (&(_, who), grant) in self.grants.iter().filter(|((own, _), _)| *own == name) {
            let subject = if who == ANONYMOUS { Subject::User(who) } else { Subject::Group(who) };
            if ROLES.contains(&who) {
                cluster = cluster.entry(Entry::standard(&role(who)).groups(&[who]));
            }
            cluster = cluster.rbac(match grant {
                Grant::View => cluster_role_binding(who, "view", subject),
                Grant::Edit(namespace) => {
                    role_binding(namespace, who, "ClusterRole", "edit", subject)
                }
                Grant::Flux => role_binding("shop", who, "ClusterRole", "flux", subject),
                Grant::Admin => cluster_role_binding(who, "cluster-admin", subject),
            });
        }
        let strong =
            self.strong.iter().filter(|(own, _)| *own == name).map(|it| (it.1, "deployer"));
        let flux = self.with_flux.get(name).map(|_| ("flux-system", "kustomize-controller"));
        for (namespace, account) in strong.chain(flux) {
            let subject = Subject::ServiceAccount(namespace, account);
            cluster = cluster.rbac(cluster_role_binding(account, "cluster-admin", subject));
        }
        for (number, (who, trust)) in self.trusts.iter().enumerate() {
            if let Trust::PodIdentity(own, namespace) = trust
                && *own == name
            {
                let account = format!("app-{number}");
                let pods = json!({"namespace": namespace, "serviceAccount": account, "roleArn": role(who)});
                cluster = cluster.pod_identity(pods);
            }
        }
        cluster
    }

    fn snapshot(&self) -> Snapshot {
        let statement = |trust: Trust| -> Value {
            let mut statement = match trust {
                Trust::Role(caller) => allow(&role(caller)),
                Trust::Pattern => {
                    allow("*").when("ArnLike", "aws:PrincipalArn", "arn:aws:iam::*:role/ci-*")
                }
                Trust::WholeAccount => allow("*").when("StringEquals", "aws:PrincipalAccount", HUB),
                Trust::AccountRoot => allow(HUB),
                Trust::Irsa(cluster, start) => {
                    let namespace = if start.ends_with('-') { &format!("{start}*") } else { start };
                    subject(
                        &issuer(cluster),
                        &format!("system:serviceaccount:{namespace}:deployer"),
                    )
                }
                Trust::PodIdentity(..) => service("pods.eks.amazonaws.com"),
            };
            statement["Action"] = json!("sts:*");
            statement
        };
        let fleet = ROLES.into_iter().fold(Fleet::new(), |fleet, who| {
            let own = self.trusts.iter().filter(|(role, _)| *role == who);
            let trust: Vec<_> = own.map(|(_, trust)| statement(*trust)).collect();
            let own = self.permissions.iter().filter(|(role, _)| *role == who);
            let own: Vec<_> = own.flat_map(|(_, permission)| permission.statements()).collect();
            fleet.trusting(&role(who), &trust).permitting(&role(who), Policies::of(&own))
        });
        fleet.snapshot(&CLUSTERS.map(|name| self.cluster(name)))
    }
}

fn name(principal: &str) -> String {
    principal.rsplit(['/', ' ']).next().unwrap().to_owned()
}

#[test]
fn every_list_of_admins_names_the_same_identities() {
    let config = Config {
        overrides: Overrides::default(),
        policies: Some(policies(&["{id: admins, access: admin, only: []}"])),
        routing: Routing::new(Vec::new(), RouteOptions::default(), Severity::Medium).unwrap(),
        trusted_accounts: Vec::new(),
        lapse_after: None,
        summary_every: None,
        state: None,
    };
    let (mut routes, mut visitors, mut grantors) = (0, 0, 0);
    for seed in super::seeds(150) {
        let world = World::random(&mut Dice(seed));
        let fleet = &world.snapshot();
        let question = Question { admins_only: true, ..Question::default() };
        let answer = answer(&question, &Selection::default().select(fleet).unwrap(), fleet);
        let graph = &Graph::new(fleet);
        for cluster in &fleet.clusters {
            let of_who = |rows: &[crate::access::listing::AccessRow]| -> BTreeSet<_> {
                let own = rows.iter().filter(|row| row.cluster == cluster.arn);
                own.map(|row| name(&row.principal)).collect()
            };
            let (admins, indirect) = (of_who(&answer.access), of_who(&answer.indirect));
            let all = &admins | &indirect;

            let readings = Readings {
                fleet_causes: None,
                graph,
                cluster: Ok(cluster),
                declared: None,
                logs: &Logs::default(),
            };
            let (_, evaluation) =
                evaluate(ClusterState::new(cluster.arn.clone()), readings, &config, NOW);
            let report = ClusterReport::new(evaluation, graph, &config, true);
            let of_rule = |rule: &str| -> BTreeSet<_> {
                let findings = report.findings.iter().filter(|finding| finding.rule == rule);
                findings.map(|finding| name(finding.principal.as_ref().unwrap())).collect()
            };
            let roster = &report.summary.as_ref().unwrap().0.roster.rows;
            let of_roster = |level| -> BTreeSet<_> {
                let rows = roster.iter().filter(|row| row.privilege.admin == Some(level));
                rows.map(|row| name(&row.principal)).collect()
            };

            let context = format!("seed {seed}, cluster {}: {world:?}", cluster.arn.name);
            // `anonymous-access` speaks for an anonymous user that the cluster itself binds.
            let by_other_rule =
                &(&of_rule("anonymous-access") & &indirect) | &of_rule("can-grant-access");
            grantors += of_rule("can-grant-access").len();
            // An unmapped role whose route begins by assuming another is reported through that one.
            let mut behind_others = answer.indirect.clone();
            behind_others.retain(|row| {
                let first = row.escalation.route().map(|route| &route.steps[0].action);
                row.via == Entrance::IamPermission
                    && first.is_some_and(|it| it.starts_with("assume"))
            });
            let by_other_rule = &by_other_rule | &of_who(&behind_others);
            assert_eq!(&of_rule("can-become-admin") | &by_other_rule, indirect, "{context}");
            assert_eq!(of_rule("policy-violation"), all, "{context}");
            assert_eq!(of_roster(AdminLevel::Admin), admins, "{context}");
            assert_eq!(of_roster(AdminLevel::CanBecomeAdmin), indirect, "{context}");
            let (least, most) =
                (world.must_name(&cluster.arn.name), world.may_name(&cluster.arn.name));
            assert!(all.is_superset(&least) && all.is_subset(&most), "{context}: {all:?} {most:?}");
            routes += indirect.len();
            visitors += all.difference(&least).count();
        }
    }
    assert!(routes > 100 && visitors > 20, "only {routes} routes and {visitors} visitors");
    assert!(grantors > 20, "only {grantors} can grant access");
}
