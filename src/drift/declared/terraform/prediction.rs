//! Fills in the values that a plan marks as known only after apply, where they follow from another
//! planned resource: the ARN of a new role, the name of a new cluster, the text of a policy.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use itertools::Itertools;

use super::accounts::Accounts;
use super::address::{Address, module_of};
use super::candidates::Candidates;
use super::configuration::{Block, Configuration, DEFAULTED, references};
use super::policy_document;
use super::raw::Values;
use super::references::References;
use super::resource_change::ResourceChange;
use super::wanted::{Wanted, attributes};
use crate::access::iam::statements_that_matter;
use crate::drift::declared::error::FileError;
use crate::drift::declared::fields::text;
use crate::drift::declared::{ClusterHint, Home};
use crate::model::stable_id;
use crate::parse::iam_policy::trusted_services;

/// The services through which instances, Fargate pods and hybrid nodes get their role.
pub(super) const NODE_SERVICES: [&str; 4] = ["ec2.", "eks-fargate-pods.", "ssm.", "rolesanywhere."];

/// No real value passes through this many resources.
const MAX_DEPTH: usize = 16;

/// Which of the resources that an attribute may refer to are meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pool {
    Fitting(Wanted),
    /// Only the roles that suit the attribute's use.
    Suitable(Wanted),
    /// Those that may give an entry's groups or username.
    Names,
}

/// For each list of candidates, those that some resource chooses from it.
type Choices = HashMap<Vec<usize>, BTreeSet<usize>>;

/// Each `usize` is a position in `changes`.
pub(super) struct Predictor<'a> {
    pub changes: &'a [ResourceChange<'a>],
    pub references: References<'a>,
    pub accounts: Accounts<'a>,
    predicted: RefCell<HashMap<usize, Rc<Values>>>,
    /// The instances of a block share their candidates, which keeps a large `for_each` linear.
    candidates: RefCell<HashMap<(String, Pool), Rc<Candidates>>>,
    choices: RefCell<HashMap<(String, Wanted), Rc<Choices>>>,
    depth: Cell<usize>,
}

impl<'a> Predictor<'a> {
    pub(super) fn new(
        changes: &'a [ResourceChange<'a>],
        configuration: &'a Configuration<'a>,
    ) -> Self {
        let references = References::new(changes, configuration);
        let accounts = Accounts::new(changes, configuration);
        let (predicted, candidates, choices, depth) = Default::default();
        Self { changes, references, accounts, predicted, candidates, choices, depth }
    }

    /// Returns the cluster that the resource's Kubernetes or Helm provider connects to.
    pub(super) fn cluster_of_provider(&self, position: usize) -> Option<ClusterHint> {
        let address = &self.changes[position].address;
        let sources = self.references.of_provider(address).resources;
        let clusters = sources.into_iter().filter(|at| self.is(*at, "aws_eks_cluster"));
        let Ok(cluster) = clusters.exactly_one() else {
            return self.references.configuration.provider(address)?.cluster();
        };
        let values = self.after(cluster).ok()?;
        let [name, region, arn] = ["name", "region", "arn"].map(|it| text(&values.known[it]));
        Some(ClusterHint::new(name, region, arn.as_deref()))
    }

    /// Returns the attributes that a new entry leaves to EKS, which a plan marks as unknown too. A
    /// module passes null for them in a variable, so they count unless that variable has something
    /// unknown in it besides roles and clusters.
    pub(super) fn defaulted(&self, position: usize) -> BTreeSet<&'static str> {
        let block = self.references.configuration.block(&self.changes[position].address);
        let expressions = block.map(Block::expressions).unwrap_or_default();
        let is_input = |name: &&str| {
            ["var.", "each.", "local.", "count."].iter().any(|start| name.starts_with(start))
        };
        let is_defaulted = |field: &&str| {
            references(&expressions[*field]).iter().all(is_input)
                && self.candidates(position, &format!("/{field}"), Pool::Names).members.is_empty()
        };
        DEFAULTED.into_iter().filter(is_defaulted).collect()
    }

    /// Returns the resource's values after the apply.
    pub(super) fn after(&self, position: usize) -> Result<Rc<Values>, FileError> {
        if let Some(known) = self.predicted.borrow().get(&position) {
            return Ok(Rc::clone(known));
        }
        let change = &self.changes[position];
        let mut values = change.after()?;
        self.fill_own(change, &mut values);
        // A circle of references ends at what is known so far.
        self.predicted.borrow_mut().insert(position, Rc::new(values.clone()));
        for (pointer, wanted) in attributes(&change.type_name, &values.known) {
            if values.is_unknown(&pointer) {
                let found = self.resolve(position, &pointer, wanted);
                found.into_iter().for_each(|found| values.fill(&pointer, found.into()));
            } else {
                self.fill_list(position, &pointer, &pointer, wanted, &mut values);
            }
        }
        if change.type_name == "aws_iam_policy_document" && values.is_unknown("/json") {
            for pointer in policy_document::lists_of_principals(&values.known) {
                self.fill_list(position, "/statement", &pointer, Wanted::PrincipalArn, &mut values);
            }
            if let Some(document) = policy_document::render(&values) {
                values.fill("/json", document.into());
            }
        }
        let values = Rc::new(values);
        self.predicted.borrow_mut().insert(position, Rc::clone(&values));
        Ok(values)
    }

    /// Gives a new resource of IAM its name, and a role, user or policy its ARN.
    fn fill_own(&self, change: &ResourceChange<'_>, values: &mut Values) {
        let kind = change.type_name.strip_prefix("aws_iam_");
        let Some(kind) = kind.filter(|_| change.does("create")) else { return };
        let block = self.references.configuration.block(&change.address);
        let prefix = text(&values.known["name_prefix"]);
        // A name that comes from another resource may be one that a policy or a row lists.
        let is_predictable = !values.is_unknown("/name")
            || kind == "policy"
            || prefix.is_some()
            || block.is_none_or(|block| block.expressions()["name"].is_null());
        if values.is_unknown("/name") {
            let id: String = stable_id(&[&change.address]).chars().take(6).collect();
            values.fill("/name", format!("{}planned-{id}", prefix.unwrap_or_default()).into());
        }
        if matches!(kind, "role" | "user" | "policy") && is_predictable && values.is_unknown("/arn")
        {
            let path = values.known["path"].as_str().unwrap_or("/");
            let name = values.known["name"].as_str().unwrap_or_default();
            let arn = format!("{}{kind}{path}{name}", self.accounts.home_of(change));
            values.fill("/arn", arn.into());
        }
    }

    /// Fills the unknown items of a list, if the expression at `written` refers to just as many
    /// resources.
    fn fill_list(&self, at: usize, written: &str, list: &str, wanted: Wanted, values: &mut Values) {
        let items = values.unknown_items(list);
        if items.is_empty() {
            return;
        }
        let sources = self.references.of_attribute(&self.changes[at].address, written).resources;
        let sources = sources.into_iter().filter(|it| wanted.may_come_from(&self.changes[*it]));
        let found: Option<Vec<_>> = sources.map(|source| self.value(source, wanted)).collect();
        let found = found.filter(|found| found.len() == items.len()).unwrap_or_default();
        for (item, found) in items.iter().zip(found) {
            values.fill(item, found.into());
        }
    }

    fn resolve(&self, position: usize, pointer: &str, wanted: Wanted) -> Option<String> {
        let fitting = self.candidates(position, pointer, Pool::Fitting(wanted));
        let source = (self.choose(position, pointer, wanted))
            .filter(|chosen| !self.may_hide_another(position, pointer, wanted, *chosen))
            .or_else(|| self.any_harmless(&fitting, wanted))?;
        let depth = Some(self.depth.get()).filter(|depth| *depth < MAX_DEPTH)?;
        self.depth.set(depth + 1);
        let found = match wanted.carried_by(&self.changes[source]) {
            Some(pointer) if self.is(source, "aws_eks_access_entry") => {
                self.after(source).ok().and_then(|entry| text(entry.known.pointer(pointer)?))
            }
            Some(pointer) => self.resolve(source, pointer, wanted),
            None => self.value(source, wanted),
        };
        self.depth.set(depth);
        found
    }

    fn choose(&self, position: usize, pointer: &str, wanted: Wanted) -> Option<usize> {
        [Pool::Fitting(wanted), Pool::Suitable(wanted)].into_iter().find_map(|pool| {
            self.candidates(position, pointer, pool).choose(&self.changes[position].address)
        })
    }

    /// A name can mislead. The choice is not trusted if it leaves over a policy that bears on
    /// access, or a role that other people can assume than the chosen one.
    fn may_hide_another(&self, user: usize, pointer: &str, wanted: Wanted, chosen: usize) -> bool {
        let all = self.candidates(user, pointer, Pool::Fitting(wanted));
        if all.members.len() == 1 || !matches!(wanted, Wanted::PolicyArn | Wanted::PrincipalArn) {
            return false;
        }
        let unchosen = all.unchosen.get_or_init(|| {
            let choices = self.choices(&self.changes[user].type_name, pointer, wanted);
            let taken = choices.get(&all.members);
            let is_left = |at: &usize| taken.is_none_or(|taken| !taken.contains(at));
            all.members.iter().copied().filter(is_left).collect()
        });
        let trust = |at: usize| text(&self.after(at).ok()?.known["assume_role_policy"]);
        unchosen.iter().any(|&other| match &*self.changes[other].type_name {
            "aws_iam_policy" => !self.is_harmless(other),
            "aws_iam_role" => trust(other).is_none_or(|policy| {
                trusted_services(&policy).is_none() && Some(policy) != trust(chosen)
            }),
            _ => false,
        })
    }

    /// Returns what the resources of a type choose for an attribute.
    fn choices(&self, type_name: &str, pointer: &str, wanted: Wanted) -> Rc<Choices> {
        let key = (format!("{type_name}{pointer}"), wanted);
        if let Some(known) = self.choices.borrow().get(&key) {
            return Rc::clone(known);
        }
        let users = self.changes.iter().positions(|change| {
            change.type_name == type_name && change.after().is_ok_and(|it| it.is_unknown(pointer))
        });
        let mut all = Choices::new();
        let with_pool = users.map(|at| (self.candidates(at, pointer, Pool::Fitting(wanted)), at));
        for users in with_pool.into_group_map_by(|(pool, _)| Rc::as_ptr(pool)).into_values() {
            let chosen = users.iter().filter_map(|(_, at)| self.choose(*at, pointer, wanted));
            all.entry(users[0].0.members.clone()).or_default().extend(chosen);
        }
        let all = Rc::new(all);
        self.choices.borrow_mut().insert(key, Rc::clone(&all));
        all
    }

    fn is_harmless(&self, policy: usize) -> bool {
        let document = self.after(policy).ok().and_then(|it| text(&it.known["policy"]));
        document.is_some_and(|document| statements_that_matter(&document).is_none())
    }

    /// It does not matter which policy is meant if none of them bears on access.
    fn any_harmless(&self, candidates: &Candidates, wanted: Wanted) -> Option<usize> {
        let are_harmless = || candidates.members.iter().all(|at| self.is_harmless(*at));
        let first = candidates.members.first().copied();
        first.filter(|_| wanted == Wanted::PolicyArn && are_harmless())
    }

    fn candidates(&self, position: usize, pointer: &str, pool: Pool) -> Rc<Candidates> {
        let address = &self.changes[position].address;
        let Address { calls, block, .. } = Address::parse(address);
        let key = (format!("{} {block}{pointer}", module_of(&calls)), pool);
        if let Some(known) = self.candidates.borrow().get(&key) {
            return Rc::clone(known);
        }
        let members = match pool {
            Pool::Fitting(wanted) => self.fitting(position, pointer, wanted),
            Pool::Suitable(wanted) => {
                self.suitable(self.fitting(position, pointer, wanted), position, wanted)
            }
            Pool::Names => {
                let may_give_name = |at: &usize| {
                    let source = &self.changes[*at];
                    let starts = ["aws_", "kubernetes_", "time_"];
                    source.is_pending() && !starts.iter().any(|it| source.type_name.starts_with(it))
                };
                let sources = self.references.of_attribute(address, pointer).resources;
                sources.into_iter().filter(may_give_name).collect()
            }
        };
        let name_of = |at: usize| text(&self.changes[at].after().ok()?.known["name"]);
        let found = Rc::new(Candidates::new(members, self.changes, name_of));
        self.candidates.borrow_mut().insert(key, Rc::clone(&found));
        found
    }

    fn fitting(&self, position: usize, pointer: &str, wanted: Wanted) -> Vec<usize> {
        let user = &self.changes[position];
        let sources = self.references.of_attribute(&user.address, pointer);
        // A function may build a policy from a document and from statements that the plan omits.
        if wanted == Wanted::Document && (sources.is_partial || sources.is_combined) {
            return Vec::new();
        }
        let referred = || sources.resources.iter().copied();
        let anywhere = || (0..self.changes.len()).filter(|_| sources.is_partial);
        let may_give = |at: &usize| wanted.may_come_from(&self.changes[*at]);
        let carries = |at: &usize| wanted.carried_by(&self.changes[*at]).is_some();
        // A module makes an entry and its associations from one item of a local.
        let is_own_entry = |at: &usize| {
            let entry = &self.changes[*at];
            user.type_name == "aws_eks_access_policy_association"
                && entry.type_name == "aws_eks_access_entry"
                && entry.module_address == user.module_address
                && entry.after().is_ok_and(|values| values.is_unknown(pointer))
        };
        let choices: [&dyn Fn() -> Vec<usize>; 4] = [
            &|| {
                anywhere().filter(|_| wanted == Wanted::PrincipalArn).filter(is_own_entry).collect()
            },
            &|| referred().filter(may_give).collect(),
            &|| referred().filter(carries).collect(),
            // A local may hold any resource.
            &|| anywhere().filter(may_give).collect(),
        ];
        choices.iter().map(|choice| choice()).find(|all| !all.is_empty()).unwrap_or_default()
    }

    /// Narrows roles to those for nodes, or to those for neither nodes nor EKS. The role of Auto
    /// Mode's nodes is made in the cluster's module.
    fn suitable(&self, mut all: Vec<usize>, user: usize, wanted: Wanted) -> Vec<usize> {
        let trusts = |at: &usize, starts: &[&str]| {
            let role = self.after(*at).ok();
            let services =
                role.and_then(|it| trusted_services(it.known["assume_role_policy"].as_str()?));
            let is_listed = |name: &String| starts.iter().any(|start| name.starts_with(start));
            services.is_some_and(|all| all.iter().any(is_listed))
        };
        let (module, user) = (self.module_of(user), &self.changes[user].type_name);
        all.retain(|at| match wanted {
            Wanted::NodeRoleArn => {
                trusts(at, &NODE_SERVICES)
                    && (user != "aws_eks_cluster" || self.module_of(*at) == module)
            }
            Wanted::PrincipalArn => !trusts(at, &NODE_SERVICES) && !trusts(at, &["eks."]),
            _ => true,
        });
        all
    }

    fn module_of(&self, position: usize) -> &str {
        self.changes[position].module_address.as_deref().unwrap_or_default()
    }

    fn is(&self, position: usize, type_name: &str) -> bool {
        self.changes[position].type_name == type_name
    }

    fn value(&self, source: usize, wanted: Wanted) -> Option<String> {
        let values = &self.after(source).ok()?.known;
        match wanted {
            Wanted::Document if self.is(source, "aws_iam_policy_document") => text(&values["json"]),
            Wanted::ClusterName => text(&values["name"]),
            Wanted::Document => None,
            _ if self.changes[source].mode == "data" => None,
            Wanted::Name(_) => text(&values["name"]),
            Wanted::ObjectName => text(&values["metadata"][0]["name"]),
            Wanted::PolicyArn => text(&values["arn"]),
            Wanted::PrincipalArn | Wanted::NodeRoleArn => {
                text(&values["arn"]).filter(|arn| Home::of_arn(arn) != Some(Home::elsewhere()))
            }
        }
    }
}
