//! Builds the JSON from which the page's script filters and counts, and draws who has access.
//! `script/data.js` reads it. Its lists are in the same order as the items in the markup.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::io::{self, Write};

use itertools::Itertools;
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter};

use super::gaps::{CauseGroup, Line};
use crate::model::report::{ClusterSummary, Compliance, Report, Stage};
use crate::model::roster::{Name, Party, Personal, Privilege, RosterRow, SignIn, Way};
use crate::model::text_safety::printable;
use crate::model::{
    AccountId, CisHolder, CisItem, ClusterArn, Finding, Principal, Severity, Status,
};
use crate::output::causes::RankedCause;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Data<'a> {
    team_tag: &'a str,
    unit_names: BTreeMap<&'a String, &'a String>,
    accounts: BTreeMap<AccountId, Account<'a>>,
    clusters: Vec<Cluster<'a>>,
    findings: Vec<FindingFacts<'a>>,
    causes: Vec<Cause>,
    gaps: Vec<GapGroup<'a>>,
    #[serde(flatten)]
    tables: Tables<'a>,
}

#[derive(Serialize)]
struct Account<'a> {
    name: Option<&'a str>,
    units: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cluster<'a> {
    account: AccountId,
    region: &'a str,
    name: &'a str,
    tags: Option<&'a BTreeMap<String, String>>,
    team: Option<&'a str>,
    stage: Stage,
    policies: Vec<(&'a str, Compliance)>,
    /// The positions in the table of reasons why the roster may be incomplete.
    unseen: Vec<usize>,
    rows: Vec<Row<'a>>,
    /// Each holder for the CIS items, with the positions of its items and of its possible items.
    cis: Vec<(&'a str, usize, usize)>,
}

/// The principal, its members, the positions of its privilege and last use, and its parties. The
/// items that a large fleet has most of are tuples, which take less room than objects.
type Row<'a> = (&'a str, &'a [String], usize, usize, Vec<PartyFacts>);

/// The positions of the names and the way, what is usual, and the exceptions.
type PartyFacts = (usize, usize, PersonalFacts, Vec<(usize, PersonalFacts)>);

/// The positions of the privilege and the last use.
type PersonalFacts = (usize, usize);

/// The position of the cluster, and the account. Either may be unknown.
type Place = (Option<usize>, Option<AccountId>);

/// The place, severity, rule, status, a number that is lower for more urgent findings, the position
/// of the cause, and that of the principal's row in the cluster's roster.
type FindingFacts<'a> = (Place, Severity, &'a str, Status, usize, Option<usize>, Option<usize>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cause {
    id: String,
    title: String,
    /// The position of the most urgent finding.
    lead: usize,
    is_guess: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GapGroup<'a> {
    is_essential: bool,
    is_accepted: bool,
    /// The place, the Region and the number of gaps of each line.
    lines: Vec<(Place, Option<&'a str>, usize)>,
}

/// The values that many clusters have in common.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Tables<'a> {
    names: Table<&'a str, &'a [Name]>,
    ways: Table<&'a Way>,
    privileges: Table<&'a Privilege>,
    last_uses: Table<SignIn>,
    unseen: Table<&'a str>,
    cis_items: Table<String, &'a [CisItem]>,
}

#[derive(Serialize)]
#[serde(transparent, bound = "V: Serialize")]
struct Table<K, V = K> {
    #[serde(skip)]
    positions: HashMap<K, usize>,
    values: Vec<V>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { positions: HashMap::new(), values: Vec::new() }
    }
}

impl<K: Hash + Eq, V> Table<K, V> {
    /// Returns the position of the value with this key, and adds the value if it is new.
    fn position_by(&mut self, key: K, value: V) -> usize {
        *self.positions.entry(key).or_insert_with(|| {
            self.values.push(value);
            self.values.len() - 1
        })
    }
}

impl<K: Hash + Eq + Copy> Table<K> {
    fn position(&mut self, value: K) -> usize {
        self.position_by(value, value)
    }
}

impl<'a> Tables<'a> {
    fn cluster(&mut self, cluster: &'a ClusterSummary, team_tag: &str) -> Cluster<'a> {
        let roster = &cluster.roster;
        Cluster {
            account: cluster.arn.account,
            region: &cluster.arn.region,
            name: &cluster.arn.name,
            tags: cluster.tags.as_ref(),
            team: cluster.team(team_tag),
            stage: cluster.migration.stage,
            policies: cluster.policies.iter().map(|it| (&*it.policy, it.result)).collect(),
            unseen: roster.missing.iter().map(|why| self.unseen.position(why)).collect(),
            rows: roster.rows.iter().map(|row| self.row(row)).collect(),
            cis: cluster.cis.holders.iter().map(|it| self.cis_holder(it, &cluster.arn)).collect(),
        }
    }

    fn cis_holder(&mut self, holder: &'a CisHolder, home: &ClusterArn) -> (&'a str, usize, usize) {
        let [items, possible] = [&holder.items, &holder.possible_items]
            .map(|items| self.cis_items.position_by(items.iter().join(" "), items));
        (local_name(&holder.principal, home), items, possible)
    }

    fn row(&mut self, row: &'a RosterRow) -> Row<'a> {
        let parties = row.parties.iter().map(|party| self.party(party, row)).collect();
        let privilege = self.privileges.position(&row.privilege);
        (&row.principal, &row.members, privilege, self.last_uses.position(row.last_use), parties)
    }

    fn party(&mut self, party: &'a Party, row: &'a RosterRow) -> PartyFacts {
        let mut facts = |personal: &'a Personal| {
            let privilege = personal.privilege.as_deref().unwrap_or(&row.privilege);
            (self.privileges.position(privilege), self.last_uses.position(personal.last_use))
        };
        let usual = facts(&party.usual);
        let exceptions = party.exceptions.iter().map(|(at, own)| (*at, facts(own))).collect();
        let names = self.names.position_by(&party.names.id, &party.names);
        (names, self.ways.position(&party.way), usual, exceptions)
    }
}

impl<'a> Data<'a> {
    pub(super) fn new(
        report: &'a Report,
        clusters: &[&'a ClusterSummary],
        findings: &[&'a Finding],
        causes: &[RankedCause<'a>],
        gaps: &[CauseGroup<'a>],
    ) -> Self {
        let positions: BTreeMap<_, _> = clusters.iter().map(|it| &it.arn).zip(0_usize..).collect();
        let position = |arn: Option<&ClusterArn>| positions.get(arn?).copied();
        // A cause refers to the same findings, so their addresses identify them.
        let address = std::ptr::from_ref::<Finding>;
        let cause_of: HashMap<_, _> = (causes.iter().enumerate())
            .flat_map(|(at, cause)| cause.findings.iter().map(move |it| (address(it), at)))
            .collect();
        let finding_at: HashMap<_, _> = findings.iter().map(|it| address(it)).zip(0..).collect();
        let ranks = findings.chunk_by(|a, b| a.rank() == b.rank()).enumerate();
        let ranked = ranks.flat_map(|(rank, alike)| alike.iter().map(move |it| (rank, *it)));
        let facts = ranked.map(|(rank, it)| {
            let cluster = position(it.cluster.as_ref());
            let place = (cluster, it.cluster.as_ref().map(|arn| arn.account));
            let row = cluster.and_then(|at| row_of(it, clusters[at]));
            let cause = cause_of.get(&address(it)).copied();
            (place, it.severity, &*it.rule, it.status, rank, cause, row)
        });
        let cause = |cause: &RankedCause<'_>| Cause {
            id: cause_address(cause),
            title: cause.title(),
            lead: finding_at[&address(cause.lead)],
            is_guess: cause.lead.is_guess(),
        };
        let line = |line: &Line<'a>| {
            let gap = line.gaps[0];
            ((position(gap.cluster.as_ref()), gap.account), gap.region.as_deref(), line.gaps.len())
        };
        let gap_group = |group: &CauseGroup<'a>| GapGroup {
            is_essential: group.worst.essential,
            is_accepted: group.worst.accepted.is_some(),
            lines: group.lines.iter().map(line).collect(),
        };
        let accounts = (report.accounts.iter())
            .map(|(id, it)| (*id, Account { name: it.name.as_deref(), units: &it.units }));
        let units = report.accounts.values().flat_map(|account| &account.units);
        let mut tables = Tables::default();
        Self {
            team_tag: &report.team_tag,
            // A team's report must not name the units of other teams.
            unit_names: units.filter_map(|id| report.unit_names.get_key_value(id)).collect(),
            accounts: accounts.collect(),
            clusters: clusters.iter().map(|it| tables.cluster(it, &report.team_tag)).collect(),
            findings: facts.collect(),
            causes: causes.iter().map(cause).collect(),
            gaps: gaps.iter().map(gap_group).collect(),
            tables,
        }
    }

    /// Returns JSON that is safe inside a `script` element.
    pub(super) fn to_json(&self) -> io::Result<String> {
        let mut json = Vec::new();
        self.serialize(&mut serde_json::Serializer::with_formatter(&mut json, SpelledOut))?;
        String::from_utf8(json).map_err(io::Error::other)
    }
}

/// Returns the name of a cause in the page's address. The guesses and the known findings of a cause
/// are ranked apart under the same ID, and so need names of their own.
fn cause_address(cause: &RankedCause<'_>) -> String {
    let guess = if cause.lead.is_guess() { "-guess" } else { "" };
    let known = if cause.lead.is_active() { "" } else { "-known" };
    format!("{}{guess}{known}", cause.id)
}

/// Leaves the account out of the ARN of a principal in the cluster's own account.
pub(super) fn local_name<'a>(principal: &'a str, home: &ClusterArn) -> &'a str {
    let account = format!("arn:{}:iam::{}:", home.partition, home.account);
    principal.strip_prefix(&account).unwrap_or(principal)
}

/// Returns the position of the finding's principal in the cluster's roster.
fn row_of(finding: &Finding, cluster: &ClusterSummary) -> Option<usize> {
    let (name, key) = (finding.principal.as_ref()?, finding.principal_key());
    let Some(key) = key else {
        return cluster.roster.rows.iter().position(|row| row.identity == *name);
    };
    // The search for the name comes first, because a cluster may have thousands of rows to parse.
    let last_part = name.rsplit('/').next()?;
    cluster.roster.rows.iter().position(|row| {
        row.identity.rsplit('/').next().is_some_and(|it| it.eq_ignore_ascii_case(last_part))
            && row.identity.parse::<Principal>().is_ok_and(|it| it.key() == key)
    })
}

/// Writes each string as [`printable`] shows it, and escapes the characters of markup.
struct SpelledOut;

impl Formatter for SpelledOut {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        printable(text).chars().try_for_each(|character| match character {
            '<' | '>' | '&' | '\\' => write!(out, "\\u{:04x}", u32::from(character)),
            _ => out.write_all(character.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }

    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        let control = match escape {
            CharEscape::Backspace => '\u{8}',
            CharEscape::FormFeed => '\u{c}',
            CharEscape::LineFeed => '\n',
            CharEscape::CarriageReturn => '\r',
            CharEscape::Tab => '\t',
            CharEscape::AsciiControl(byte) => byte.into(),
            other => return CompactFormatter.write_char_escape(out, other),
        };
        self.write_string_fragment(out, control.encode_utf8(&mut [0; 4]))
    }
}
