//! Writes the answer of `who` as CSV. Whatever could not be seen also gets a row, so that someone
//! who reviews only the spreadsheet cannot miss it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::rc::Rc;

use itertools::Itertools;

use crate::access::graph::{Assumer, AssumerKind};
use crate::access::listing::AccessRow;
use crate::access::who::Answer;
use crate::access::{Decision, LastUse};
use crate::model::ClusterArn;
use crate::output::table::{self, Sheet};

/// The access that one person or pipeline has in one cluster at one level, through any number of
/// roles.
#[derive(Default)]
struct SignOff {
    status: String,
    has_it: Option<Decision>,
    /// Everyone behind a role shares the text of its rights.
    rights: BTreeSet<Rc<str>>,
    roles: BTreeSet<String>,
    via: BTreeSet<String>,
    conditions: BTreeSet<String>,
    /// The last sign-ins of this person or pipeline through those roles, and those of anyone.
    last_uses: [BTreeSet<LastUse>; 2],
}

impl Answer {
    /// Returns every row, each with a flag that is true if its access is indirect.
    fn all_rows(&self) -> impl Iterator<Item = (&AccessRow, bool)> {
        self.access
            .iter()
            .map(|row| (row, false))
            .chain(self.indirect.iter().map(|row| (row, true)))
    }

    /// Returns the cells for a cluster's organizational units and for its tags.
    fn label_cells(&self, cluster: &ClusterArn) -> [String; 2] {
        let Some(labels) = self.labels.get(cluster) else { return Default::default() };
        [labels.units.join(" "), labels.tags.iter().map(|tags| table::tags(&tags.known)).collect()]
    }

    /// Writes one row for each principal and cluster.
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
            let assumers = row.assumers().map(Assumer::label).join("; ");
            sheet.row([
                &row.cluster.to_string(),
                &row.principal,
                if is_indirect { "indirect" } else { row.level() },
                &row.via.to_string(),
                &row.grant.username,
                &row.grant.groups.iter().join("; "),
                &row.policies().join("; "),
                &row.all_reasons().join(" | "),
                &row.whole_escalation().decision().to_string(),
                &row.rights().to_string(),
                &assumers,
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

    /// Writes one row for each person or pipeline, cluster and level of access.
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
        for ((kind, who, cluster, level), sign_off) in self.sign_offs() {
            let [units, tags] = self.label_cells(cluster);
            let [own, of_roles] = sign_off.last_uses.each_ref().map(latest);
            sheet.row([
                &who,
                &kind.to_string(),
                &sign_off.status,
                &cluster.to_string(),
                level,
                &sign_off.has_it.unwrap_or(Decision::Unknown).to_string(),
                &list(&sign_off.rights),
                &list(&sign_off.roles),
                &list(&sign_off.via),
                &list(&sign_off.conditions),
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
            // The access is in doubt if the answer to `--can` is unknown, or if it is indirect
            // access of a role that the person must first assume.
            let is_sure = row.can != Some(Decision::Unknown)
                && !(row.visit.is_none() && is_indirect && row.is_assumed);
            let most = if is_sure { Decision::Yes } else { Decision::Unknown };
            for holder in row.holders() {
                let key =
                    (holder.kind, holder.name.to_owned(), &row.cluster, holder.row.review_level());
                let sign_off = all.entry(key).or_default();
                sign_off.has_it = sign_off.has_it.max(Some(holder.has_it().min(most)));
                sign_off
                    .rights
                    .extend(holder.row.review_rights(AccessRow::rights).into_iter().map(Rc::from));
                match row.administrators() {
                    [] => _ = sign_off.roles.insert(row.principal.clone()),
                    members => sign_off.roles.extend(members.iter().map(ToString::to_string)),
                }
                sign_off.conditions.extend(row.reasons.first().filter(|_| is_indirect).cloned());
                sign_off.last_uses[0].insert(holder.last_use);
                sign_off.last_uses[1].insert(row.last_use);
                if let Some(assumer) = holder.assumer {
                    sign_off.status =
                        assumer.status().map(|status| status.to_string()).unwrap_or_default();
                    sign_off
                        .via
                        .extend(Some(assumer.via().join(", then ")).filter(|via| !via.is_empty()));
                    sign_off.conditions.extend(assumer.conditions());
                }
            }
        }
        all
    }
}

fn list(all: &BTreeSet<impl std::fmt::Display>) -> String {
    all.iter().join(" | ")
}

/// Returns the latest sign-in through any of the roles. If there is none and the use of one role is
/// unknown, the result is unknown too.
fn latest(all: &BTreeSet<LastUse>) -> LastUse {
    match all.last() {
        Some(&at @ LastUse::At(_)) => at,
        Some(&none) if !all.contains(&LastUse::Unknown) => none,
        _ => LastUse::Unknown,
    }
}
