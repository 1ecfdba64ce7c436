//! Writes the report as one self-contained HTML page.
//!
//! The long lists are inside `noscript` elements. A browser without JavaScript shows them whole.
//! Any other reads them as plain text, which is fast, and the script parses only the items that it
//! shows. The script filters, counts and draws who has access from the JSON of `data.rs`.

mod data;
mod gaps;
#[cfg(test)]
mod tests;
mod trend;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{self, Write};

use askama::Template;
use askama::filters::{Escaper, Html};
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use sha2::{Digest, Sha256};
use strum::VariantArray;

use self::data::Data;
use self::gaps::CauseGroup;
use super::grouping::{ByCluster, active_first, by_cluster};
use super::{RuleDoc, excerpt, wording};
use crate::model::report::{
    Blocker, ClusterSummary, Compliance, PolicySummary, Report, Stage, Trend,
};
use crate::model::roster::{AdminLevel, NameList, Party, Personal, Usable};
use crate::model::text_safety::printable;
use crate::model::{
    CisItem, ClusterArn, Control, ControlArea, Finding, Framework, Severity, named_units,
};
use crate::output::causes::{self, RankedCause};

const STYLE: &str = include_str!("report.css");
/// `.ci/check-js` joins the same files in the same order.
const SCRIPT: &str = concat!(
    include_str!("script/address.js"),
    include_str!("script/data.js"),
    include_str!("script/elements.js"),
    include_str!("script/findings.js"),
    include_str!("script/clusters.js"),
    include_str!("script/holders.js"),
    include_str!("script/access.js"),
    include_str!("script/controls.js"),
    include_str!("script/filters.js"),
    include_str!("script/page.js"),
);

/// Without the script, a longer list of names is written once, and each row links to it.
const MOST_NAMES_IN_A_ROW: usize = 5;

/// What the report shows for each area of controls, with the view and the filter that list it.
const EVIDENCE: [(ControlArea, &str, &str, &str); 5] = [
    (ControlArea::LeastPrivilege, "Who has which access", "people", ""),
    (ControlArea::Admins, "Who is admin, or can become admin", "people", "level=any-admin"),
    (ControlArea::UnusedAccess, "Access with no sign-in seen", "people", "use=none-since"),
    (ControlArea::Changes, "Findings about changes of access, and their authors", "findings", ""),
    (ControlArea::AccessEntries, "The migration to access entries", "clusters", ""),
];

/// The name and the label of each menu that filters the holders for the CIS items.
const CIS_MENUS: [(&str, &str); 2] = [("holds", "Holds"), ("may-hold", "May hold")];

pub(super) fn write(report: &Report, rules: &[RuleDoc], out: &mut dyn Write) -> io::Result<()> {
    let fired: BTreeSet<_> = report.findings.iter().map(|finding| finding.rule.as_str()).collect();
    let rules = rules.iter().filter(|rule| fired.contains(rule.id)).collect();
    let mut clusters: Vec<_> = report.clusters.iter().collect();
    clusters.sort_by_key(|cluster| {
        let stage = cluster.migration.stage;
        (stage != Stage::NeedsDecision, Reverse(stage))
    });
    let findings: Vec<_> = active_first(report).collect();
    let (ranked, gaps) = (causes::rank(report.open()), gaps::by_cause(report));
    let json = Data::new(report, &clusters, &findings, &ranked, &gaps).to_json()?;
    let groups = by_cluster(report);
    Page { report, fired, rules, groups, clusters, findings, ranked, gaps, json }.write_into(out)
}

#[derive(Template)]
#[template(path = "page.html", config = "src/output/report/html/askama.toml")]
struct Page<'a> {
    report: &'a Report,
    /// The IDs of the rules that have a finding in this report.
    fired: BTreeSet<&'a str>,
    rules: Vec<&'a RuleDoc>,
    groups: ByCluster<'a>,
    /// Those that need a decision come first, and those that are migrated last.
    clusters: Vec<&'a ClusterSummary>,
    findings: Vec<&'a Finding>,
    ranked: Vec<RankedCause<'a>>,
    gaps: Vec<CauseGroup<'a>>,
    json: String,
}

impl Page<'_> {
    /// Returns a policy that lets the page use its own style sheet and script, and load nothing
    /// else.
    fn content_security_policy() -> String {
        let [style, script] =
            [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
        format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
             base-uri 'none'; form-action 'none'"
        )
    }

    /// Names a cluster's Region and account, which tell it from other clusters of the same name.
    fn place(&self, arn: &ClusterArn) -> String {
        let name = self.report.accounts.get(&arn.account).and_then(|it| it.name.as_deref());
        format!("{}, {}", arn.region, wording::named_account(arn.account, name))
    }

    fn units(&self, cluster: &ClusterSummary) -> String {
        named_units(&cluster.organizational_units, Some(&self.report.unit_names)).join(", ")
    }

    /// Says how many open findings and gaps the cluster has.
    fn tally(&self, cluster: &ClusterSummary) -> String {
        let group = self.groups.get(&Some(&cluster.arn));
        let (findings, gaps) = group.map_or((0, 0), |group| (group.open().count(), group.gaps));
        match (findings, gaps) {
            (_, 0) => wording::count(findings, "finding"),
            (0, _) => wording::count(gaps, "gap"),
            _ => {
                format!("{}, {}", wording::count(findings, "finding"), wording::count(gaps, "gap"))
            }
        }
    }

    fn clusters_of_notes(&self) -> BTreeMap<&String, &ClusterArn> {
        let all = self.report.cluster_notes.iter();
        all.flat_map(|(arn, notes)| notes.iter().map(move |note| (note, arn))).collect()
    }

    fn controls(area: ControlArea) -> String {
        Control::list(&Control::of(&[area]))
    }

    fn items(items: &[CisItem]) -> String {
        if items == CisItem::VARIANTS { "all".to_owned() } else { items.iter().join(", ") }
    }

    fn results(policy: &PolicySummary) -> [(Compliance, usize); 3] {
        [
            (Compliance::Pass, policy.pass),
            (Compliance::Fail, policy.fail),
            (Compliance::Unknown, policy.unknown),
        ]
    }

    fn decisions(cluster: &ClusterSummary) -> Vec<&Blocker> {
        cluster.migration.blockers.iter().filter(|blocker| blocker.needs_decision).collect()
    }

    /// Returns each list of names that is too long for a row.
    fn long_lists(&self) -> Vec<&NameList> {
        let rows = self.clusters.iter().flat_map(|cluster| &cluster.roster.rows);
        let lists = rows.flat_map(|row| &row.parties).map(|party| &party.names);
        let long = lists.filter(|names| names.len() > MOST_NAMES_IN_A_ROW);
        long.map(|names| (&names.id, names)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Returns the holders that a row names without the script: all of a short list, and the
    /// exceptions of a long one.
    fn named(party: &Party) -> Vec<(&str, &Personal)> {
        let exceptions: BTreeMap<_, _> =
            party.exceptions.iter().map(|(at, it)| (*at, it)).collect();
        let usual = (party.names.len() <= MOST_NAMES_IN_A_ROW).then_some(&party.usual);
        let all = party.names.iter().enumerate();
        all.filter_map(|(at, it)| Some((&*it.name, exceptions.get(&at).copied().or(usual)?)))
            .collect()
    }
}

/// Escapes every value in the templates, so that no value can bypass `printable`.
#[derive(Clone, Copy)]
struct Printable;

impl Escaper for Printable {
    fn write_escaped_str<W: fmt::Write>(&self, dest: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(dest, &printable(text))
    }
}
