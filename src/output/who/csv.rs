//! The answer of `who` for a spreadsheet. What is unseen gets rows too, so that a review of the
//! sheet alone cannot miss it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use crate::access::listing::AccessRow;
use crate::access::trust::{Assumer, AssumerKind};
use crate::access::who::Answer;
use crate::access::{Decision, LastUse};
use crate::model::{ClusterArn, PrincipalKind};
use crate::output::table::{self, Sheet};

/// What one person or pipeline has in one cluster at one level, through however many roles.
#[derive(Default)]
struct SignOff {
    status: String,
    has_it: Option<Decision>,
    rights: BTreeSet<String>,
    roles: BTreeSet<String>,
    via: BTreeSet<String>,
    conditions: BTreeSet<String>,
    last_uses: Vec<[LastUse; 2]>,
}

impl Answer {
    /// Each row, with whether it is one of `indirect`.
    fn all_rows(&self) -> impl Iterator<Item = (&AccessRow, bool)> {
        self.access
            .iter()
            .map(|row| (row, false))
            .chain(self.indirect.iter().map(|row| (row, true)))
    }

    /// The units, then the tags.
    fn label_cells(&self, cluster: &ClusterArn) -> [String; 2] {
        let Some(labels) = self.labels.get(cluster) else { return Default::default() };
        [labels.units.join(" "), labels.tags.iter().map(|it| table::tags(&it.known)).collect()]
    }

    /// A row for each principal and cluster.
    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut sheet = Sheet::new(
            out,
            [
                "cluster",
                "principal",
                "access",
                "via",
                "username",
                "groups",
                "policies",
                "reasons",
                "can_become_admin",
                "rights",
                "assumable_by",
                "last_use",
                "can",
                "organizational_units",
                "tags",
            ],
        )?;
        for (row, is_indirect) in self.all_rows() {
            let [units, tags] = self.label_cells(&row.cluster);
            let assumers: Vec<_> = row.assumers().map(|it| it.kind.label(&it.name)).collect();
            sheet.row([
                &row.cluster.to_string(),
                &row.principal,
                if is_indirect { "indirect" } else { row.level() },
                &row.source(),
                &row.grant.username,
                &joined(&row.grant.groups, "; "),
                &row.policies().join("; "),
                &row.all_reasons().join(" | "),
                &row.escalation.decision().to_string(),
                &row.rights.to_string(),
                &assumers.join("; "),
                &row.last_use.to_string(),
                &row.can.map(|can| can.to_string()).unwrap_or_default(),
                &units,
                &tags,
            ])?;
        }
        for (place, what) in super::unseen(&self.not_covered, &self.gaps) {
            sheet
                .row([&place, "", "not seen", "", "", "", "", &what, "", "", "", "", "", "", ""])?;
        }
        sheet.finish()
    }

    /// A row for each person or pipeline, cluster and level of access.
    pub(crate) fn write_sign_off(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut sheet = Sheet::new(
            out,
            [
                "who",
                "kind",
                "status",
                "cluster",
                "level",
                "has_it",
                "rights",
                "roles",
                "via",
                "conditions",
                "last_use",
                "last_use_of_roles",
                "organizational_units",
                "tags",
            ],
        )?;
        let list = |all: &BTreeSet<String>| joined(all, " | ");
        for ((kind, who, cluster, level), it) in self.sign_offs() {
            let [units, tags] = self.label_cells(cluster);
            let [own, of_roles] =
                [0, 1].map(|which| latest(&it.last_uses.iter().map(|it| it[which]).collect()));
            sheet.row([
                &who,
                &kind.to_string(),
                &it.status,
                &cluster.to_string(),
                level,
                &it.has_it.unwrap_or(Decision::Unknown).to_string(),
                &list(&it.rights),
                &list(&it.roles),
                &list(&it.via),
                &list(&it.conditions),
                &own.to_string(),
                &of_roles.to_string(),
                &units,
                &tags,
            ])?;
        }
        for (place, what) in super::unseen(&self.not_covered, &self.gaps) {
            sheet.row([
                "", "", "", &place, "not seen", "unknown", "", "", "", &what, "", "", "", "",
            ])?;
        }
        sheet.finish()
    }

    fn sign_offs(&self) -> BTreeMap<(AssumerKind, String, &ClusterArn, &'static str), SignOff> {
        let mut all = BTreeMap::<_, SignOff>::new();
        for (row, is_indirect) in self.all_rows().filter(|(row, _)| row.works) {
            // Only an indirect row that is assumed may not be theirs at all.
            let is_sure = !(is_indirect && row.is_assumed) && row.can != Some(Decision::Unknown);
            let most = if is_sure { Decision::Yes } else { Decision::Unknown };
            let mut add = |kind, name: &str, assumer: Option<&Assumer>, last_use| {
                let it = all
                    .entry((kind, name.to_owned(), &row.cluster, row.review_level()))
                    .or_default();
                it.has_it = it.has_it.max(Some(assumer.map_or(most, |it| it.can_assume.min(most))));
                it.rights.extend(row.review_rights());
                it.roles.insert(row.principal.clone());
                it.conditions.extend(row.reasons.first().filter(|_| is_indirect).cloned());
                it.last_uses.push([last_use, row.last_use]);
                if let Some(assumer) = assumer {
                    it.status = assumer.status.map(|it| it.to_string()).unwrap_or_default();
                    it.via.extend((!assumer.via.is_empty()).then(|| assumer.via.join(", then ")));
                    it.conditions.extend(assumer.conditions.iter().cloned());
                }
            };
            for (assumer, last_use) in row.last_assumers() {
                add(assumer.kind, &assumer.name, Some(assumer), *last_use);
            }
            if row.assumable_by.is_empty() {
                let kind = match row.identity.as_ref().map(|it| it.kind) {
                    None => AssumerKind::Account,
                    Some(PrincipalKind::Role) => AssumerKind::Role,
                    Some(_) => AssumerKind::User,
                };
                add(kind, &row.principal, None, row.last_use);
            }
        }
        all
    }
}

fn joined(all: &BTreeSet<String>, separator: &str) -> String {
    all.iter().map(String::as_str).collect::<Vec<_>>().join(separator)
}

/// No sign-in is seen only if none is through any of the roles.
fn latest(all: &BTreeSet<LastUse>) -> LastUse {
    match all.last() {
        Some(&at @ LastUse::At(_)) => at,
        Some(&none) if !all.contains(&LastUse::Unknown) => none,
        _ => LastUse::Unknown,
    }
}
