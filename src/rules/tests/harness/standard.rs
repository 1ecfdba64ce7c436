//! Defines the four tests that every rule has. Each first checks that the rule's example fires, so
//! a rule that never fires fails all four.

use std::collections::BTreeSet;

use super::{Case, Outcome};
use crate::model::Source;
use crate::model::report::Report;
use crate::rules::Rule;
use crate::testing::{Cluster, NOW, report};

/// Defines `RULE` and the four tests, from two functions of the calling file:
///
/// - `example() -> Case` raises the finding, with every source read.
/// - `near_miss(Cluster) -> Cluster` is a small change to the example that ends the finding.
///
/// `requires` lists the sources that the example needs in order to raise the finding. If any other
/// source is unread, the example must still raise the same finding. Leave `Cluster` out of the
/// list, unless the example is a plan that needs it.
macro_rules! rule_tests {
    ($id:literal, requires: [$($source:ident),*]) => {
        const RULE: &str = $id;

        const STANDARD: super::harness::standard::Standard = super::harness::standard::Standard {
            rule: RULE,
            module: module_path!(),
            example,
            near_miss,
            requires: &[$(crate::model::Source::$source),*],
        };

        inventory::submit!(STANDARD);

        #[test]
        fn the_example_fires() {
            STANDARD.fires();
        }

        #[test]
        fn the_near_miss_does_not_fire() {
            STANDARD.check_near_miss();
        }

        #[test]
        fn an_unread_source_is_a_gap_and_resolves_nothing() {
            STANDARD.check_unread();
        }

        #[test]
        fn the_finding_is_as_pinned() {
            STANDARD.check_pinned();
        }
    };
}

pub(crate) use rule_tests;

pub(crate) struct Standard {
    pub rule: &'static str,
    pub module: &'static str,
    pub example: fn() -> Case,
    pub near_miss: fn(Cluster) -> Cluster,
    pub requires: &'static [Source],
}

inventory::collect!(Standard);

/// Every source that a rule can name.
const SOURCES: [Source; 15] = [
    Source::Organization,
    Source::Cluster,
    Source::AccessEntries,
    Source::AwsAuth,
    Source::NodeGroups,
    Source::FargateProfiles,
    Source::Capabilities,
    Source::Rbac,
    Source::OidcProviders,
    Source::PodIdentities,
    Source::Iam,
    Source::IdentityPolicies,
    Source::SignIns,
    Source::Declared,
    Source::Plan,
];

impl Standard {
    pub(crate) fn fires(&self) -> Outcome {
        let outcome = (self.example)().run();
        outcome.finding(self.rule);
        assert!(outcome.report.gaps.is_empty(), "the example has a gap\n{outcome}");
        outcome
    }

    pub(crate) fn check_near_miss(&self) {
        self.fires();
        let outcome = (self.example)().with(self.near_miss).run();
        assert!(outcome.report.gaps.is_empty(), "a gap may be hiding the finding\n{outcome}");
        assert!(outcome.findings_of(self.rule).is_empty(), "{outcome}");
    }

    pub(crate) fn check_unread(&self) {
        let example = (self.example)();
        let fired = self.fires();
        let id = &fired.finding(self.rule)["id"];
        let raised = fired.raised.iter().find(|raised| *id == raised.finding.id);
        let mut required = BTreeSet::new();
        for source in SOURCES {
            let Some(case) = example.without(source) else { continue };
            let outcome = case.run();
            let ids: Vec<_> =
                outcome.findings_of(self.rule).iter().map(|finding| &finding["id"]).collect();
            if !ids.is_empty() {
                assert_eq!(ids, [id], "without {source}\n{outcome}");
                continue;
            }
            required.insert(source);
            // Leaving `--declared` out is not a gap. `check-plan` may report an unread source as a
            // gap of the plan.
            let is_reported = outcome.has_gap(source) || outcome.has_gap(Source::Plan);
            assert!(is_reported || source == Source::Declared, "without {source}\n{outcome}");
            let resolves = raised.is_some_and(|raised| case.could_resolve(raised));
            assert!(!resolves, "the finding would be resolved while {source} is unread");
        }
        // No rule runs on a cluster that was not described, but a plan can still be checked.
        let description = raised.map(|_| &Source::Cluster);
        assert_eq!(required, self.requires.iter().chain(description).copied().collect());
    }

    pub(crate) fn check_pinned(&self) {
        let mut findings = self.fires().report.findings;
        findings.retain(|finding| finding.rule == self.rule);
        let text = report::text(&Report { findings, ..Report::empty(NOW) });
        let (finding, _totals) = text.trim_end().rsplit_once('\n').unwrap();
        insta::with_settings!({
            snapshot_path => "../snapshots",
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, {
            insta::assert_snapshot!(self.rule, finding);
        });
    }
}

#[test]
fn every_rule_has_the_four_tests_in_a_file_of_its_name() {
    for rule in Rule::all() {
        let file = rule.id.replace('-', "_");
        let tests = inventory::iter::<Standard>.into_iter().find(|tests| tests.rule == rule.id);
        let module = tests.and_then(|tests| tests.module.rsplit("::").next());
        assert_eq!(module, Some(&*file), "call `rule_tests!` in src/rules/tests/{file}.rs");
        for source in rule.needs.iter().chain(rule.uses) {
            assert!(SOURCES.contains(source), "no test leaves {source} unread");
        }
    }
}
