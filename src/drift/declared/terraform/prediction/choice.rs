//! Decides which planned resource an unknown value refers to.

use std::rc::Rc;

use itertools::Itertools;

use super::{NODE_SERVICES, Predictor};
use crate::access::iam::statements_that_matter;
use crate::drift::declared::fields::text;
use crate::drift::declared::terraform::address::{Address, module_of};
use crate::drift::declared::terraform::candidates::{Candidates, Choices, Pool};
use crate::drift::declared::terraform::wanted::Wanted;
use crate::parse::iam_policy::trusted_services;

impl Predictor<'_> {
    /// Returns the resource from which the attribute at `pointer` gets its value.
    pub(super) fn source_of(
        &self,
        position: usize,
        pointer: &str,
        wanted: Wanted,
    ) -> Option<usize> {
        let fitting = self.candidates(position, pointer, Pool::Fitting(wanted));
        (self.choose(position, pointer, wanted))
            .filter(|chosen| !self.may_hide_another(position, pointer, wanted, *chosen))
            .or_else(|| self.any_harmless(&fitting, wanted))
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

    pub(super) fn candidates(&self, position: usize, pointer: &str, pool: Pool) -> Rc<Candidates> {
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
}
