//! What a process printed, and questions about the JSON report in it.
//! The tests of pure code include this file too.

use std::fmt;
use std::sync::OnceLock;

use serde_json::Value;

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) struct Output {
    /// Absent if the process was killed, or still runs.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    json: OnceLock<Value>,
}

impl Output {
    pub(super) fn new(code: Option<i32>, stdout: String, stderr: String) -> Self {
        Self { code, stdout, stderr, json: OnceLock::new() }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, part: &str) -> Self {
        assert!(self.stdout.contains(part), "stdout lacks {part:?}\n{self}");
        self
    }

    #[track_caller]
    pub(crate) fn complains(self, part: &str) -> Self {
        assert!(self.stderr.contains(part), "stderr lacks {part:?}\n{self}");
        self
    }

    #[track_caller]
    pub(crate) fn never_mentions(self, part: &str) -> Self {
        assert!(
            !self.stdout.contains(part) && !self.stderr.contains(part),
            "{part:?} is in\n{self}"
        );
        self
    }

    pub(crate) fn json(&self) -> &Value {
        self.json.get_or_init(|| {
            serde_json::from_str(&self.stdout)
                .unwrap_or_else(|error| panic!("stdout is not JSON: {error}\n{self}"))
        })
    }

    /// A list of the report. A missing one fails, so that it never passes for an empty one.
    #[track_caller]
    pub(crate) fn list(&self, name: &str) -> &[Value] {
        assert!(self.json()[name].is_array(), "the report has no {name}\n{self}");
        items(&self.json()[name])
    }

    pub(crate) fn findings(&self, rule: &str) -> Vec<&Value> {
        self.list("findings").iter().filter(|finding| finding["rule"] == rule).collect()
    }

    /// The only finding of a rule.
    #[track_caller]
    pub(crate) fn finding(&self, rule: &str) -> &Value {
        let findings = self.findings(rule);
        assert_eq!(findings.len(), 1, "findings of {rule}\n{self}");
        findings[0]
    }

    /// The rule of each new or open finding, sorted.
    pub(crate) fn rules(&self) -> Vec<&str> {
        self.rules_except(&[])
    }

    /// As `rules`, for the findings that a healthy cluster must not have.
    pub(crate) fn rules_above_low(&self) -> Vec<&str> {
        self.rules_except(&["info", "low"])
    }

    fn rules_except(&self, severities: &[&str]) -> Vec<&str> {
        let mut rules: Vec<_> = (self.list("findings").iter())
            .filter(|finding| matches!(text(&finding["status"]), "new" | "open"))
            .filter(|finding| !severities.contains(&text(&finding["severity"])))
            .map(|finding| text(&finding["rule"]))
            .collect();
        rules.sort_unstable();
        rules
    }

    pub(crate) fn gaps(&self) -> &[Value] {
        self.list("gaps")
    }

    /// The only gap.
    #[track_caller]
    pub(crate) fn gap(&self) -> &Value {
        assert_eq!(self.gaps().len(), 1, "gaps\n{self}");
        &self.gaps()[0]
    }

    /// The only cluster with this name or ARN.
    #[track_caller]
    pub(crate) fn cluster(&self, name: &str) -> &Value {
        let is_named = |arn: &str| arn == name || arn.rsplit('/').next() == Some(name);
        let clusters: Vec<_> = self
            .list("clusters")
            .iter()
            .filter(|cluster| is_named(text(&cluster["arn"])))
            .collect();
        assert_eq!(clusters.len(), 1, "clusters named {name}\n{self}");
        clusters[0]
    }

    #[track_caller]
    pub(crate) fn verdict(&self, cluster: &str) -> &str {
        self.cluster(cluster)["migration"]["verdict"].as_str().expect("a verdict")
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "exit code {:?}\n--- stdout\n{}\n--- stderr\n{}",
            self.code, self.stdout, self.stderr
        )
    }
}
