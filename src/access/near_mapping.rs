//! Finds the rows and entries that were written for a role or user, but do not apply to it.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::mapping::{caller_of, load_aws_auth};
use super::{Access, Existence, Grant, PrincipalAccess};
use crate::model::{AccountId, Cluster, Mode, Principal, Snapshot};
use crate::parse::aws_auth::{AwsAuth, Loss, Problem};

pub(super) struct NearMapping<'a> {
    /// The ARN as it is written.
    pub arn: String,
    /// The principal that the ARN names, if it can be read.
    named: Option<Principal>,
    pub flaw: Flaw<'a>,
}

pub(super) enum Flaw<'a> {
    /// No caller can have the row's ARN.
    NeverMatches,
    DoesNotLoad(&'a Problem),
    /// `API` mode ignores the row that has this grant.
    IgnoredRow(Grant),
    /// `CONFIG_MAP` mode ignores the entry.
    IgnoredEntry,
    /// The entry belongs to an earlier role or user of the same name.
    Stale,
    /// The mapping names a role or user that IAM does not have, or may not have.
    Gone(&'a PrincipalAccess),
}

impl<'a> NearMapping<'a> {
    fn new(arn: &str, flaw: Flaw<'a>) -> Self {
        Self { arn: arn.to_owned(), named: Principal::of_caller(arn.trim()), flaw }
    }

    pub(super) fn all(cluster: &'a Cluster, access: &'a Access) -> Vec<Self> {
        let mut all = Vec::new();
        // The last row is the one that would apply.
        let rows: Vec<_> = access.aws_auth.iter().flat_map(AwsAuth::rows).collect();
        for row in rows.into_iter().rev() {
            let has_wrong_path = |caller: &Principal| {
                access.get(&caller.key()).is_some_and(|who| who.true_user_arn().is_some())
            };
            if access.mode == Mode::Api {
                all.push(Self::new(&row.arn, Flaw::IgnoredRow(row.into())));
            } else if caller_of(row)
                .is_none_or(|caller| access.is_out_of_reach(&caller) || has_wrong_path(&caller))
            {
                all.push(Self::new(&row.arn, Flaw::NeverMatches));
            }
        }
        for problem in access.hidden_rows() {
            let arns = lost_arns(problem, cluster);
            all.extend(arns.map(|arn| Self::new(arn, Flaw::DoesNotLoad(problem))));
        }
        if access.mode == Mode::ConfigMap {
            let entries = cluster.entries.items().unwrap_or_default().iter();
            all.extend(entries.map(|it| Self::new(&it.principal.to_string(), Flaw::IgnoredEntry)));
        }
        let stale = access.principals().filter(|who| who.entry_is_stale());
        all.extend(stale.map(|who| Self::new(&who.principal.to_string(), Flaw::Stale)));
        let gone = access.principals().filter(|who| match who.existence {
            Existence::Deleted => who.row.is_some() || who.entry.is_some(),
            Existence::Unknown => who.principal.permission_set().is_some(),
            Existence::Exists(_) | Existence::Undecided => false,
        });
        all.extend(gone.map(|who| Self::new(&who.principal.to_string(), Flaw::Gone(who))));
        all
    }

    /// Returns the account that the ARN names, if it can be read.
    pub(super) fn account(&self) -> Option<AccountId> {
        self.named.as_ref().map(|named| named.account)
    }

    /// Whether the mapping was written for `who`, or for the role that Identity Center had before
    /// it. An ARN that cannot be read is taken to mean the cluster's account, if it names no other.
    pub(super) fn is_for(&self, who: &Principal, cluster: &Cluster) -> bool {
        let is_name = |name: &str| name.eq_ignore_ascii_case(&who.name);
        match (&self.named, &self.flaw) {
            (Some(named), _) if (named.account, named.kind) != (who.account, who.kind) => false,
            (Some(named), Flaw::Gone(_)) => {
                let sets = named.permission_set().zip(who.permission_set());
                !is_name(&named.name)
                    && sets.is_some_and(|(old, new)| old.eq_ignore_ascii_case(new))
            }
            (Some(named), _) => is_name(&named.name),
            (None, _) => {
                self.arn.split('/').any(|part| is_name(part.trim()))
                    && (who.account == cluster.arn.account
                        || self.arn.contains(&who.account.to_string()))
            }
        }
    }

    /// Whether the mapping names nobody in IAM, and is a slip of the keyboard away from `who`.
    pub(super) fn is_misspelling_of(&self, who: &Principal) -> bool {
        let Flaw::Gone(mapped) = self.flaw else { return false };
        let [written, meant] = [&mapped.principal, who].map(|it| it.name.to_ascii_lowercase());
        let most_slips = if meant.len() < 8 { 1 } else { 2 };
        mapped.existence == Existence::Deleted
            && mapped.principal.account == who.account
            && mapped.principal.key() != who.key()
            && strsim::damerau_levenshtein(&written, &meant) <= most_slips
    }
}

/// Lists the ARNs of the rows that a problem keeps from loading. If nothing in its key loads, that
/// is every ARN in the text.
fn lost_arns<'a>(problem: &'a Problem, cluster: &'a Cluster) -> impl Iterator<Item = &'a str> {
    let text = cluster.aws_auth.value().and_then(|map| map.data.get(&problem.data_key));
    let lines =
        text.filter(|_| problem.loss == Loss::WholeKey).into_iter().flat_map(|it| it.lines());
    let words = lines
        .filter(|line| !line.trim_start().starts_with('#'))
        .flat_map(|line| line.split([' ', '\t', '"', '\'', ',', '}']));
    let arns = words.filter(|word| word.starts_with("arn:"));
    problem.lost.iter().map(|row| &*row.arn).chain(arns).unique()
}

/// Lists the roles in IAM for which some cluster has a row or an entry, whether or not it works. A
/// mapping for an Identity Center role stands for the present role of its permission set.
pub(super) fn meant_roles(fleet: &Snapshot) -> Vec<Principal> {
    let mut written = BTreeSet::new();
    for cluster in &fleet.clusters {
        let aws_auth = load_aws_auth(cluster).unwrap_or_default();
        let lost = aws_auth.problems.iter().flat_map(|problem| lost_arns(problem, cluster));
        let arns = aws_auth.rows().map(|row| row.arn.trim()).chain(lost);
        written.extend(arns.filter_map(Principal::of_caller));
        let entries = cluster.entries.items().unwrap_or_default();
        written.extend(entries.iter().map(|entry| entry.principal.clone()));
    }
    let in_iam = |named: &Principal| {
        let iam = fleet.accounts.get(&named.account)?.iam.value()?;
        let successor = || {
            let set = named.permission_set()?;
            let mut roles = iam.roles_starting_with("AWSReservedSSO_");
            roles.find(|it| it.arn.permission_set().is_some_and(|it| it.eq_ignore_ascii_case(set)))
        };
        Some(iam.by_name(named).or_else(successor)?.arn)
    };
    written.iter().filter_map(in_iam).unique().collect()
}
