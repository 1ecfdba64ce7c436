//! Spells the config's patterns as IAM patterns.
//!
//! The config ignores letter case and paths, and its `*` stays inside a name. IAM minds case and
//! paths, and its `*` also matches a slash. So each spelling is checked against the roles and users
//! that exist: it must match those that the config names, and no other.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use wildmatch::WildMatch;

use crate::access::{PrincipalPattern, Spelling};
use crate::model::{AccountId, Principal, PrincipalKind, Snapshot, WILDCARDS};
use crate::parse::iam_policy::trusted_services;
use crate::remediate::guardrails::principals::listed;

const BACKUP_SERVICE: &str = "backup.amazonaws.com";
const BACKUP_POLICY: &str = ":aws:policy/service-role/AWSBackupServiceRolePolicyForBackup";

/// Some roles or users, and the IAM patterns that match them.
#[derive(Default)]
pub(super) struct Exemption {
    pub arns: Vec<String>,
    /// Those that exist.
    pub members: Vec<Principal>,
    /// The principals outside the config that the plain spelling would have matched too.
    pub strangers: BTreeSet<String>,
}

impl Exemption {
    /// Spells one of the config's patterns. `all` holds every exempt pattern.
    pub(super) fn of(
        pattern: &PrincipalPattern,
        all: &[&PrincipalPattern],
        partition: &str,
        fleet: &Snapshot,
    ) -> Self {
        let Spelling { account, kind, path, name, .. } = pattern.spelling();
        let head = format!("arn:{partition}:iam::{account}:");
        let paths = match path {
            Some(path) => vec![path],
            // A name that starts with a star already matches under every path.
            None if name.starts_with('*') => vec![""],
            None => vec!["", "*/"],
        };
        // IAM would take `${` for the start of a policy variable.
        let resources = paths.iter().map(|path| format!("{kind}/{path}{name}").replace('$', "?"));
        let resources = resources.collect_vec();
        let members = listed(fleet, account, |arn| pattern.matches_arn(arn));
        let mut speller = Speller::new(fleet, |arn| all.iter().any(|it| it.matches_arn(arn)));
        let plain = resources.iter().map(|resource| format!("{head}{resource}"));
        let arns = plain.filter(|arn| speller.is_safe(arn)).collect();
        let strangers = speller.strangers.values().flatten().cloned().collect();
        let mut exemption = Self { arns, members, strangers };
        exemption.add_missing(&mut speller, |member| {
            let own = resource_of(member);
            let in_its_case = resources.iter().map(|resource| respell(resource, &own));
            in_its_case.chain([own.clone()]).map(|it| format!("{head}{it}")).collect()
        });
        exemption
    }

    /// Finds the roles with which AWS Backup makes backups. They create their own access entries,
    /// and an SCP binds them because they are not service-linked.
    pub(super) fn of_backup(
        accounts: &BTreeSet<AccountId>,
        is_exempt: impl Fn(&Principal) -> bool,
        fleet: &Snapshot,
    ) -> Self {
        let mut everywhere = BTreeMap::new();
        for account in fleet.accounts.values() {
            let read = account.iam.value().zip(account.identity_policies.value());
            let Some((iam, policies)) = read else { continue };
            let roles = iam.roles_with_policy(|trust| {
                trust.contains(BACKUP_SERVICE)
                    && trusted_services(trust)
                        .is_some_and(|all| all.iter().all(|name| name == BACKUP_SERVICE))
            });
            let makes_backups = |role: &Principal| {
                let mut attached = policies.of(role).into_iter().flat_map(|own| &own.managed);
                attached.any(|arn| arn.ends_with(BACKUP_POLICY))
            };
            let roles = roles.filter(|role| makes_backups(role) && !is_exempt(role));
            everywhere.extend(roles.map(|role| (role.to_string(), role)));
        }
        let members = everywhere.values().filter(|it| accounts.contains(&it.account));
        let mut exemption = Self { members: members.cloned().collect(), ..Self::default() };
        let mut speller = Speller::new(fleet, |arn| everywhere.contains_key(arn));
        exemption.add_missing(&mut speller, |role| {
            vec![format!("arn:{}:iam::*:{}", role.partition, resource_of(role))]
        });
        exemption
    }

    /// Covers each member that no ARN matches yet, with the first safe one of its `spellings`, or
    /// else with its own ARN.
    fn add_missing(
        &mut self,
        speller: &mut Speller<'_>,
        spellings: impl Fn(&Principal) -> Vec<String>,
    ) {
        let mut compiled = self.arns.iter().map(|arn| WildMatch::new(arn)).collect_vec();
        for member in &self.members {
            let own = member.to_string();
            if compiled.iter().any(|pattern| pattern.matches(&own)) {
                continue;
            }
            let mut all = spellings(member).into_iter();
            let found = all.find(|arn| WildMatch::new(arn).matches(&own) && speller.is_safe(arn));
            let arn = found.unwrap_or_else(|| literal(&own));
            compiled.push(WildMatch::new(&arn));
            self.arns.push(arn);
        }
    }

    /// Drops the spellings that no member needs, to save room.
    pub(super) fn shorten(&mut self) {
        let members = self.members.iter().map(ToString::to_string).collect_vec();
        self.arns.retain(|arn| {
            let pattern = WildMatch::new(arn);
            members.is_empty() || members.iter().any(|member| pattern.matches(member))
        });
    }
}

/// Finds whom an IAM pattern matches, apart from those that it is meant to.
struct Speller<'a> {
    fleet: &'a Snapshot,
    is_meant: Box<dyn Fn(&str) -> bool + 'a>,
    /// By pattern, because 300 accounts may each suggest the same one.
    strangers: BTreeMap<String, Vec<String>>,
}

impl<'a> Speller<'a> {
    fn new(fleet: &'a Snapshot, is_meant: impl Fn(&str) -> bool + 'a) -> Self {
        Self { fleet, is_meant: Box::new(is_meant), strangers: BTreeMap::new() }
    }

    fn is_safe(&mut self, arn: &str) -> bool {
        let strangers = self.strangers.entry(arn.to_owned()).or_insert_with(|| {
            let (pattern, account) = (WildMatch::new(arn), arn.split(':').nth(4).unwrap_or("*"));
            let is_stranger = |own: &str| pattern.matches(own) && !(self.is_meant)(own);
            listed(self.fleet, account, is_stranger).iter().map(ToString::to_string).collect()
        });
        strangers.is_empty()
    }
}

fn resource_of(who: &Principal) -> String {
    let kind = if who.kind == PrincipalKind::Role { "role" } else { "user" };
    literal(&format!("{kind}/{}{}", who.path, who.name))
}

/// A path may hold characters that mean something to IAM. `?` matches each, and little else.
fn literal(text: &str) -> String {
    text.replace(['*', '$'], "?")
}

/// Gives the fixed parts of a pattern the letter case that they have in `real`.
fn respell(pattern: &str, real: &str) -> String {
    let (lower, mut from, mut spelled) = (real.to_ascii_lowercase(), 0, String::new());
    for piece in pattern.split_inclusive(WILDCARDS) {
        let fixed = piece.trim_end_matches(WILDCARDS);
        let Some(at) = lower[from..].find(&fixed.to_ascii_lowercase()) else {
            return pattern.to_owned();
        };
        from += at + fixed.len();
        spelled.extend([&real[from - fixed.len()..from], &piece[fixed.len()..]]);
    }
    spelled
}
