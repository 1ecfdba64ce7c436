//! Follows an expression through variables, outputs and `for_each` to the resources that it uses.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::address::{Address, Step, module_of, steps};
use super::configuration::{Configuration, references};
use super::raw::{Raw, scalar};
use super::resource_change::ResourceChange;

/// Real code nests far less deeply than this.
const MAX_DEPTH: usize = 64;

/// The key of an instance, if it has one, and its position in the plan's changes.
type Instance<'a> = (Option<&'a str>, usize);

pub(super) struct References<'a> {
    pub configuration: &'a Configuration<'a>,
    /// The instances of each block, by the address of its module's instance and then its own.
    instances: HashMap<(&'a str, String), Vec<Instance<'a>>>,
    /// The instances of each module call, by the address of the calling module and the call's name.
    modules: HashMap<(&'a str, &'a str), BTreeMap<&'a str, Step<'a>>>,
}

#[derive(Default)]
pub(super) struct Sources {
    /// These are positions in the plan's changes.
    pub resources: BTreeSet<usize>,
    /// Whether the value may also come through something that a plan leaves out, such as a local.
    pub is_partial: bool,
    /// Whether an expression on the way uses a variable together with something else.
    pub is_combined: bool,
    followed: HashSet<String>,
}

/// The place in which an expression is written.
#[derive(Clone, Copy)]
struct Scope<'s, 'a> {
    calls: &'s [Step<'a>],
    for_each: Raw<'a>,
    depth: usize,
}

impl<'a> References<'a> {
    pub(super) fn new(
        changes: &'a [ResourceChange<'a>],
        configuration: &'a Configuration<'a>,
    ) -> Self {
        let mut all = Self { configuration, instances: HashMap::new(), modules: HashMap::new() };
        for (position, change) in changes.iter().enumerate() {
            let Address { calls, block, last } = Address::parse(&change.address);
            for (depth, call) in calls.iter().enumerate() {
                let instances = all.modules.entry((module_of(&calls[..depth]), call.name));
                instances.or_default().insert(call.so_far, *call);
            }
            let instances = all.instances.entry((module_of(&calls), block)).or_default();
            instances.push((last.and_then(|last| last.key), position));
        }
        all
    }

    /// Finds the sources of the attribute at a JSON pointer in a resource.
    pub(super) fn of_attribute(&self, address: &'a str, pointer: &str) -> Sources {
        let Some(block) = self.configuration.block(address) else { return Sources::default() };
        let expressions = block.expressions();
        let mut expression = &expressions;
        for part in pointer.split('/').skip(1) {
            let inner = part.parse().map_or(expression.get(part), |at: usize| expression.get(at));
            match inner {
                Some(inner) => expression = inner,
                None if expression.get("references").is_some() => break,
                // The attribute is unset, or in a dynamic block.
                None => return Sources { is_partial: true, ..Sources::default() },
            }
        }
        let calls = &Address::parse(address).calls;
        let mut found = Sources::default();
        let scope = Scope { calls, for_each: block.for_each_expression, depth: 0 };
        self.follow(expression, scope, &mut found);
        found
    }

    /// Finds the sources of the configuration of a resource's provider.
    pub(super) fn of_provider(&self, address: &'a str) -> Sources {
        let mut found = Sources::default();
        if let Some(provider) = self.configuration.provider(address) {
            let calls = &Address::parse(&provider.module_address).calls;
            let expressions = scalar(provider.expressions).unwrap_or_default();
            self.follow(&expressions, Scope { calls, for_each: None, depth: 0 }, &mut found);
        }
        found
    }

    fn follow(&self, expression: &Value, scope: Scope<'_, 'a>, found: &mut Sources) {
        let scope = Scope { depth: scope.depth + 1, ..scope };
        let module = module_of(scope.calls);
        found.is_partial |= scope.depth > MAX_DEPTH;
        let all = references(expression);
        found.is_combined |= all.len() > 1 && all.iter().any(|it| it.starts_with("var."));
        for reference in all.into_iter().filter(|_| scope.depth <= MAX_DEPTH) {
            let is_new = found.followed.insert(format!("{module} {reference}"));
            match steps(reference)[..] {
                [Step { name: "each", .. }, Step { name: "value", .. }, ..] => {
                    let all = scalar(scope.for_each).unwrap_or_default();
                    self.follow(&all, Scope { for_each: None, ..scope }, found);
                }
                _ if !is_new => {}
                [Step { name: "var", .. }, variable, ..] => {
                    self.follow_inputs(|name| name == variable.name, scope, found);
                }
                // A local such as `merged_access_entries` is made from the input in its name.
                [Step { name: "local", .. }, local, ..] => {
                    found.is_partial = true;
                    self.follow_inputs(|name| local.name.contains(name), scope, found);
                }
                [Step { name: "module", .. }, call, ref rest @ ..] => {
                    self.follow_outputs(call, rest.first(), scope, found);
                }
                [Step { name: "data", .. }, kind, name, ..] => {
                    self.add(module, format!("data.{}.{}", kind.name, name.name), name.key, found);
                }
                [kind, name, ..] => {
                    self.add(module, format!("{}.{}", kind.name, name.name), name.key, found);
                }
                _ => {}
            }
        }
    }

    fn add(&self, module: &'a str, block: String, key: Option<&str>, found: &mut Sources) {
        let instances = self.instances.get(&(module, block)).into_iter().flatten();
        let chosen = instances.filter(|(own, _)| key.is_none() || *own == key);
        found.resources.extend(chosen.map(|(_, position)| position));
    }

    fn follow_inputs(
        &self,
        is_wanted: impl Fn(&str) -> bool,
        scope: Scope<'_, 'a>,
        found: &mut Sources,
    ) {
        let Some((last, calls)) = scope.calls.split_last() else { return };
        let caller = self.configuration.module(calls);
        let Some(call) = caller.and_then(|it| it.calls.get(last.name)) else { return };
        let scope = Scope { calls, for_each: call.for_each_expression, ..scope };
        let inputs = call.expressions();
        for (_, input) in inputs.as_object().into_iter().flatten().filter(|(it, _)| is_wanted(it)) {
            self.follow(input, scope, found);
        }
    }

    /// Without `output`, the reference is to all the module's outputs.
    fn follow_outputs(
        &self,
        call: Step<'_>,
        output: Option<&Step<'_>>,
        scope: Scope<'_, 'a>,
        found: &mut Sources,
    ) {
        let instances = self.modules.get(&(module_of(scope.calls), call.name));
        let instances = instances.into_iter().flat_map(BTreeMap::values);
        for instance in instances.filter(|it| call.key.is_none() || it.key == call.key) {
            let calls = &[scope.calls, &[*instance]].concat();
            let outputs = self.configuration.module(calls).into_iter().flat_map(|it| &it.outputs);
            for (_, raw) in outputs.filter(|(name, _)| output.is_none_or(|it| it.name == *name)) {
                let scope = Scope { calls, for_each: None, ..scope };
                self.follow(&scalar(*raw).unwrap_or_default(), scope, found);
            }
        }
    }
}
