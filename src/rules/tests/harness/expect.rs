//! Describes what the rules must find in a case, and checks that they do.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Case, Outcome};
use crate::rules::Rule;
use crate::testing::{Cluster, Fleet};

/// The case must have exactly the expected gaps and findings. Two kinds of extra finding are
/// tolerated: those of severity low or info, and `config-map-only`. Neither is tolerated if the
/// expectation names its rule.
pub(crate) struct Expectation {
    case: Case,
    findings: Vec<Expected>,
    absent: Vec<&'static str>,
    gaps: BTreeSet<String>,
}

/// What one finding must have in the JSON report.
#[derive(Debug, Default)]
struct Expected {
    rule: &'static str,
    equal: Vec<(&'static str, String)>,
    containing: Vec<(&'static str, String)>,
    sources: Vec<&'static str>,
}

impl Case {
    pub(crate) fn stays_quiet(self) -> Expectation {
        Expectation { case: self, findings: Vec::new(), absent: Vec::new(), gaps: BTreeSet::new() }
    }

    pub(crate) fn has(self, rule: &str, severity: &str) -> Expectation {
        self.stays_quiet().and(rule, severity)
    }
}

impl Cluster {
    pub(crate) fn stays_quiet(self) -> Expectation {
        self.case().stays_quiet()
    }

    pub(crate) fn has(self, rule: &str, severity: &str) -> Expectation {
        self.case().has(rule, severity)
    }
}

impl Expectation {
    /// Expects one more finding, which the calls that follow describe.
    pub(crate) fn and(mut self, rule: &str, severity: &str) -> Self {
        self.findings.push(Expected { rule: Rule::named(rule).unwrap().id, ..Expected::default() });
        self.equal("severity", severity)
    }

    pub(crate) fn about(self, principal: &str) -> Self {
        self.equal("principal", principal)
    }

    pub(crate) fn confidence(self, confidence: &str) -> Self {
        self.equal("confidence", confidence)
    }

    /// Expects these words in the finding's summary.
    pub(crate) fn says(self, words: &str) -> Self {
        self.containing("summary", words)
    }

    pub(crate) fn fix(self, words: &str) -> Self {
        self.containing("fix", words)
    }

    /// Expects these words in the finding's evidence.
    pub(crate) fn shows(self, words: &str) -> Self {
        self.containing("evidence", words)
    }

    /// Expects evidence from each of these sources.
    pub(crate) fn cites(mut self, sources: &[&'static str]) -> Self {
        self.last().sources.extend(sources);
        self
    }

    /// Expects no finding of this rule, not even a low one.
    pub(crate) fn without(mut self, rule: &str) -> Self {
        self.absent.push(Rule::named(rule).unwrap().id);
        self
    }

    pub(crate) fn gap(mut self, source: &str) -> Self {
        self.gaps.insert(source.to_owned());
        self
    }

    fn equal(mut self, field: &'static str, text: &str) -> Self {
        self.last().equal.push((field, text.to_owned()));
        self
    }

    fn containing(mut self, field: &'static str, text: &str) -> Self {
        self.last().containing.push((field, text.to_owned()));
        self
    }

    fn last(&mut self) -> &mut Expected {
        self.findings.last_mut().expect("a finding to describe")
    }

    fn failures(&self, outcome: &Outcome) -> Vec<String> {
        let mut findings: Vec<_> = outcome.findings().iter().collect();
        let mut failures = Vec::new();
        for expected in &self.findings {
            match findings.iter().position(|finding| expected.matches(finding)) {
                Some(index) => _ = findings.remove(index),
                None => failures.push(format!("lacks {expected:?}")),
            }
        }
        for finding in findings {
            let rule = text(&finding["rule"]);
            let is_named = self.findings.iter().any(|expected| expected.rule == rule);
            let is_low = matches!(text(&finding["severity"]), "info" | "low");
            if is_named || self.absent.contains(&rule) || !(is_low || rule == "config-map-only") {
                failures.push(format!("has {finding}"));
            }
        }
        let gaps = outcome.report.gaps.iter().map(|gap| gap.source.to_string()).collect();
        if self.gaps != gaps {
            failures.push(format!("has the gaps {gaps:?}, not {:?}", self.gaps));
        }
        failures.iter().map(|failure| format!("{} {failure}", self.case.cluster.id.name)).collect()
    }
}

impl Expected {
    fn matches(&self, finding: &Value) -> bool {
        let evidence = finding["evidence"].as_array().unwrap();
        let contains = |(field, words): &(&str, String)| match *field {
            "evidence" => evidence.iter().any(|piece| text(&piece["text"]).contains(words)),
            _ => text(&finding[field]).contains(words),
        };
        finding["rule"] == self.rule
            && self.equal.iter().all(|(field, value)| finding[field] == *value)
            && self.containing.iter().all(contains)
            && self
                .sources
                .iter()
                .all(|source| evidence.iter().any(|piece| piece["source"] == *source))
            && !evidence.is_empty()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Runs every rule on each case, and reports all the failures at once.
#[track_caller]
pub(crate) fn check(cases: impl IntoIterator<Item = Expectation>) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    let mut failures = Vec::new();
    for expectation in cases {
        let outcome = expectation.case.run();
        failures.extend(expectation.failures(&outcome));
        outcomes.push(outcome);
    }
    assert!(!outcomes.is_empty(), "no case to check");
    assert!(failures.is_empty(), "\n{}\n", failures.join("\n"));
    outcomes
}

#[track_caller]
pub(crate) fn check_in(fleet: &Fleet, cases: impl IntoIterator<Item = Expectation>) {
    check(
        cases
            .into_iter()
            .map(|expected| Expectation { case: expected.case.in_fleet(fleet), ..expected }),
    );
}

#[test]
fn a_wrong_expectation_fails() {
    use crate::model::Source;
    use crate::testing::{Row, dual, role, user};

    let cluster = || dual("prod").row(Row::admin(&user("sam")));
    let right = || cluster().has("iam-user-admin", "medium");
    check([right()]);
    for (index, wrong) in vec![
        cluster().stays_quiet(),
        cluster().has("iam-user-admin", "high"),
        cluster().unread(Source::Rbac).has("iam-user-admin", "medium"),
        right().and("iam-user-admin", "medium"),
        right().about(&role("Admin")),
        right().confidence("low"),
        right().says("absent"),
        right().fix("absent"),
        right().shows("absent"),
        right().cites(&["iam"]),
        right().without("migration-unfinished"),
        right().gap("rbac"),
    ]
    .into_iter()
    .enumerate()
    {
        assert!(!wrong.failures(&wrong.case.run()).is_empty(), "case {index}");
    }
}
