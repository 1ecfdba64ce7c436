//! Decides whether any request that the caller may choose is allowed.
//!
//! It tries values for each key that the caller sets. A yes always rests on one whole request. A no
//! is given only if the values that were tried stand for all others.

use itertools::Itertools;

use super::action::Action;
use super::caller::Caller;
use super::condition::KeyValue;
use super::context::Context;
use super::pattern::{ANY_NAME, Comparison, instance_of, is_exact};
use super::request::{Given, Request};
use super::variable::{self, any_value, has_variable};
use super::verdict::Verdict;
use crate::access::permissions::Decision;
use crate::parse::iam_policy::Condition;

/// The most requests that are tried for one question. After that, the answer is unknown.
const MOST_TRIES: usize = 200;

impl Caller {
    pub(in crate::access) fn allows(&self, request: &Request<'_>) -> Verdict {
        let context = Context { caller: self, request, chosen: &[], has_session_tags: false };
        let verdict = context.search(&mut { MOST_TRIES });
        let tests_tags = || self.policies().any(|policy| policy.document.tests_principal_tags);
        if verdict.is_no() && self.may_have_session_tags && tests_tags() {
            return Context { has_session_tags: true, ..context }.search(&mut { MOST_TRIES });
        }
        verdict
    }

    /// Lists the patterns with which the caller's policies compare the action's resource.
    pub(in crate::access) fn resource_patterns(&self, action: Action) -> Vec<String> {
        self.own_patterns(self.statements(action).flat_map(|statement| &statement.resources))
    }

    /// Lists the patterns with which the caller's policies compare one of the action's keys.
    pub(in crate::access) fn key_patterns(&self, action: Action, key: &str) -> Vec<String> {
        self.own_patterns(self.conditions_on(action, key).flat_map(|condition| &condition.values))
    }

    /// Fills in the variables that are the same in every request, and puts `*` for the others.
    fn own_patterns<'t>(&self, written: impl Iterator<Item = &'t String>) -> Vec<String> {
        let fill_in = |text| {
            variable::replace(text, |variable| {
                match self.value_of(&variable.key.to_lowercase(), false) {
                    KeyValue::Like(value) => Some(value),
                    _ => Some("*".to_owned()),
                }
            })
        };
        written.map(|text| fill_in(text).into_owned()).unique().collect()
    }

    fn conditions_on(&self, action: Action, key: &str) -> impl Iterator<Item = &Condition> {
        let conditions = self.statements(action).flat_map(|statement| &statement.conditions);
        conditions.filter(move |condition| condition.has_key(key))
    }
}

impl Context<'_> {
    fn search(&self, tries: &mut usize) -> Verdict {
        let outcome = self.evaluate();
        let Some(key) = outcome.open_choice else { return outcome.verdict };
        let (values, mut stand_for_all) = self.values_to_try(&key);
        let tried = values.into_iter().map_while(|value| {
            let left = tries.checked_sub(1);
            stand_for_all &= left.is_some();
            *tries = left?;
            let chosen = [self.chosen, &[(key.clone(), value)]].concat();
            Some(Context { chosen: &chosen, ..*self }.search(tries))
        });
        let best = Verdict::best(tried);
        let is_proved = best.decision != Decision::No || stand_for_all;
        if is_proved { best } else { outcome.verdict }
    }

    /// Also returns whether every other value is judged like one of these.
    fn values_to_try(&self, key: &str) -> (Vec<KeyValue>, bool) {
        let conditions: Vec<_> =
            self.caller.conditions_on(self.request.action, key).sorted().dedup().collect();
        let on_value = || conditions.iter().filter(|condition| condition.operator != "Null");
        let written = || on_value().flat_map(|condition| &condition.values);
        let filled: Vec<_> = written().filter_map(|value| self.fill_in(value)).unique().collect();
        let patterns: Vec<_> = filled.iter().map(|value| any_value(value)).collect();
        let texts = patterns.iter().map(|pattern| instance_of(pattern));
        let texts = texts.chain([ANY_NAME.to_owned()]);
        let given = self.given(key);
        let values = if let Given::ListChoice(needed) = &given {
            let added = texts.clone().map(|text| vec![text]).chain([texts.collect()]);
            let lists =
                [Vec::new()].into_iter().chain(added).map(|more| [&needed[..], &more].concat());
            lists
                .map(|it| if it.is_empty() { KeyValue::Absent } else { KeyValue::List(it) })
                .collect()
        } else {
            [KeyValue::Absent].into_iter().chain(texts.map(KeyValue::Like)).collect()
        };

        let compares_text = on_value().all(|condition| condition.comparison().is_some())
            && !filled.iter().any(|value| has_variable(value));
        // Two patterns may share texts that none of the instances is, and so may two lists.
        let is_plain = given == Given::Choice
            && patterns.iter().filter(|pattern| !is_exact(pattern)).count() <= 1
            && on_value().all(|it| it.comparison() != Some(Comparison::EqualsIgnoreCase));
        (values, compares_text && (is_plain || on_value().count() <= 1))
    }
}
