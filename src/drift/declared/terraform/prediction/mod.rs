//! Fills in the values that a plan marks as known only after apply, where they follow from another
//! planned resource: the ARN of a new role, the name of a new cluster, the text of a policy.

mod choice;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use itertools::Itertools;

use super::accounts::Accounts;
use super::candidates::{Candidates, Choices, Pool};
use super::configuration::{Block, Configuration, DEFAULTED, references};
use super::policy_document;
use super::raw::Values;
use super::references::References;
use super::resource_change::ResourceChange;
use super::wanted::{Wanted, attributes};
use crate::drift::declared::error::FileError;
use crate::drift::declared::fields::text;
use crate::drift::declared::{ClusterHint, Home};
use crate::model::stable_id;

/// The services through which instances, Fargate pods and hybrid nodes get their role.
pub(super) const NODE_SERVICES: [&str; 4] = ["ec2.", "eks-fargate-pods.", "ssm.", "rolesanywhere."];

/// No real value passes through this many resources.
const MAX_DEPTH: usize = 16;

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
                if let Some(found) = self.resolve(position, &pointer, wanted) {
                    values.fill(&pointer, found.into());
                }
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
        let source = self.source_of(position, pointer, wanted)?;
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
