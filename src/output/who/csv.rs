//! Writes the answer of `who` as CSV. Whatever could not be seen also gets a row, so that someone
//! who reviews only the spreadsheet cannot miss it.

use std::io::{self, Write};

use itertools::Itertools;

use crate::access::graph::Assumer;
use crate::access::listing::AccessRow;
use crate::access::who::Answer;
use crate::model::ClusterArn;
use crate::output::table::{self, Sheet};

impl Answer {
    /// Returns every row, each with a flag that is true if its access is indirect.
    pub(in crate::output) fn all_rows(&self) -> impl Iterator<Item = (&AccessRow, bool)> {
        self.access
            .iter()
            .map(|row| (row, false))
            .chain(self.indirect.iter().map(|row| (row, true)))
    }

    /// Returns the cells for a cluster's organizational units and for its tags.
    pub(in crate::output) fn label_cells(&self, cluster: &ClusterArn) -> [String; 2] {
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
}
