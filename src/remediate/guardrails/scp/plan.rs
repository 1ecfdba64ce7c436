//! Chooses whom the SCP exempts, and refuses one that would lock everybody out.

use std::collections::BTreeSet;

use itertools::Itertools;
use wildmatch::WildMatch;

use super::document::{self, MAX_CHARACTERS};
use super::effect::Effect;
use super::exempt::Exemption;
use super::scope::Scope;
use crate::access::{PrincipalPattern, Spelling};
use crate::model::text_safety::{count, some_of};
use crate::model::{AccountId, Principal};
use crate::remediate::guardrails::{Guardrail, Known};

const LIMITS: [&str; 4] = [
    "An SCP cannot guard aws-auth or RBAC, or stop a sign-in. For aws-auth, use --emit \
     admission-policy.",
    "It binds neither the management account nor service-linked roles, and it removes no access \
     that exists.",
    "Whoever can assume an exempt role, or pass it to a service, is exempt too. `who --principal` \
     lists who is behind a role.",
    "The creator of a new cluster still becomes its admin. EKS still maps the role of a new node \
     group or Fargate profile, and EMR on EKS still creates its entry.",
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "this SCP would exempt nobody, so nobody could change access; list your pipelines in \
         trusted_writers and your break-glass roles in emergency_roles, and give --config"
    )]
    NoPatterns,
    #[error(
        "this SCP would exempt nobody, because no role or user in the accounts that it binds \
         matches trusted_writers or emergency_roles ({0}); correct them, or create the roles first"
    )]
    NoMatches(String),
    #[error(
        "the SCP needs {0} characters, and Organizations allows {MAX_CHARACTERS}; write `*` for \
         the account in trusted_writers and emergency_roles, or print one SCP for each --ou"
    )]
    TooLong(usize),
}

type Spelled<'a> = (&'a PrincipalPattern, Exemption);

pub(crate) fn plan(scope: &Scope<'_>, known: Known<'_>) -> Result<Guardrail, Refusal> {
    let (fleet, config) = (known.fleet(), known.config);
    let patterns = config.trusted_writers.patterns().chain(config.emergency_roles.patterns());
    let patterns = patterns.unique_by(|pattern| pattern.as_written()).collect_vec();
    if patterns.is_empty() {
        return Err(Refusal::NoPatterns);
    }
    let is_exempt = |who: &Principal| patterns.iter().any(|pattern| pattern.matches(who));
    let mut spelled: Vec<Spelled<'_>> = (patterns.iter())
        .filter(|pattern| is_needed(pattern, scope, known))
        .map(|pattern| (*pattern, Exemption::of(pattern, &patterns, scope.partition, fleet)))
        .collect();
    let mut guardrail = Guardrail { gaps: scope.gaps.clone(), ..Guardrail::default() };
    if !check_accounts(&spelled, scope, known, &mut guardrail) {
        let written = patterns.iter().map(|pattern| pattern.as_written().to_owned());
        return Err(Refusal::NoMatches(some_of(&written.collect_vec())));
    }
    let backup = Exemption::of_backup(&scope.accounts, is_exempt, fleet);
    let write = |spelled: &[Spelled<'_>]| {
        let exempt = spelled.iter().flat_map(|(_, exemption)| &exemption.arns);
        let exempt = exempt.map(String::as_str).unique().collect_vec();
        let backup = backup.arns.iter().map(String::as_str).collect_vec();
        document::write(&exempt, &backup, scope.partition)
    };
    guardrail.document = write(&spelled).or_else(|_| {
        guardrail.warnings.push(
            "To fit the size limit, the SCP exempts a name under a path, or without one, only if \
             such a role exists today."
                .to_owned(),
        );
        for (_, exemption) in &mut spelled {
            exemption.shorten();
        }
        write(&spelled).map_err(Refusal::TooLong)
    })?;

    guardrail.summary = summary(scope, guardrail.document.len());
    for (pattern, exemption) in &spelled {
        describe(pattern, exemption, &mut guardrail);
    }
    if !backup.members.is_empty() {
        guardrail.exempt.push(format!(
            "AWS Backup may create entries and give them its policy for backups, as {}. A restore \
             works only with a role in trusted_writers.",
            some_of(&backup.arns)
        ));
    }
    let scps = fleet.control_policies.as_ref().and_then(|scps| scps.value());
    if scps.is_some_and(|scps| !scps.are_enabled) {
        guardrail.warnings.push("The organization has SCPs turned off. Enable them first.".into());
    }
    warn_of_routine(scope, &mut guardrail);
    let effect = Effect { scope, known, is_exempt: &is_exempt, backup_roles: &backup.members };
    effect.add_past(&mut guardrail);
    effect.add_present(&mut guardrail);
    guardrail.limits = LIMITS.map(str::to_owned).into();
    Ok(guardrail)
}

/// Leaves out a pattern for another partition, or for one account that the user did not select.
fn is_needed(pattern: &PrincipalPattern, scope: &Scope<'_>, known: Known<'_>) -> bool {
    let Spelling { partition, account, .. } = pattern.spelling();
    let is_left_out = account.parse().is_ok_and(|id: AccountId| {
        known.fleet().accounts.contains_key(&id) && !scope.accounts.contains(&id)
    });
    !is_left_out && WildMatch::new_case_insensitive(partition).matches(scope.partition)
}

/// Returns false if nobody would be exempt. Warns of each account where that is so, or may be.
fn check_accounts(
    spelled: &[Spelled<'_>],
    scope: &Scope<'_>,
    known: Known<'_>,
    guardrail: &mut Guardrail,
) -> bool {
    let members = spelled.iter().flat_map(|(_, exemption)| &exemption.members);
    let covered: BTreeSet<_> = members.map(|member| member.account).collect();
    let accounts = &known.fleet().accounts;
    let is_unread = |id: &AccountId| accounts.get(id).is_none_or(|it| it.iam.value().is_none());
    let may_be_covered = |id: &AccountId| {
        let is_named = |(pattern, _): &Spelled<'_>| pattern.overlaps_account(&scope.anyone_in(*id));
        covered.contains(id) || (is_unread(id) && spelled.iter().any(is_named))
    };
    let bound = scope.accounts.iter().copied().filter(|id| scope.binds(*id)).collect_vec();
    let with_clusters: BTreeSet<_> = scope.clusters.iter().map(|it| it.arn.account).collect();
    let bare = bound.iter().filter(|id| with_clusters.contains(id) && !may_be_covered(id));
    let bare = bare.map(ToString::to_string).collect_vec();
    if !bare.is_empty() {
        guardrail.warnings.push(format!(
            "Nobody is exempt in {} with clusters, so nobody there could repair access or create \
             an exempt role: {}.",
            count(bare.len(), "account"),
            some_of(&bare)
        ));
    }
    let unread = bound.iter().filter(|id| is_unread(id)).map(ToString::to_string).collect_vec();
    if !unread.is_empty() {
        guardrail.is_incomplete = true;
        guardrail.warnings.push(format!(
            "IAM was not read in {}, so the SCP may exempt nobody there, or the wrong roles: {}.",
            count(unread.len(), "account"),
            some_of(&unread)
        ));
    }
    let lacks_policies = |id: &AccountId| !known.graph.policies.has_read(*id);
    let without_policies = bound.iter().copied().filter(lacks_policies).count();
    if without_policies > 0 {
        guardrail.is_incomplete = true;
        guardrail.unseen.push(format!(
            "The IAM policies of {} were not read, so it is unknown whom the SCP restrains there, \
             and who can get round it.",
            count(without_policies, "account")
        ));
    }
    let has_arns = spelled.iter().any(|(_, exemption)| !exemption.arns.is_empty());
    // A fleet of one account is often the management account, and its user may want a preview.
    let judged = if bound.is_empty() { scope.accounts.iter().copied().collect() } else { bound };
    has_arns && judged.iter().any(may_be_covered)
}

fn summary(scope: &Scope<'_>, characters: usize) -> String {
    let only = if scope.is_whole_fleet { "" } else { " Attach it to no other account." };
    format!(
        "This SCP is for {} with {}, and has {characters} of the {MAX_CHARACTERS} characters \
         allowed.{only} Nothing has been applied.",
        count(scope.accounts.len(), "account"),
        count(scope.clusters.len(), "cluster"),
    )
}

fn describe(pattern: &PrincipalPattern, exemption: &Exemption, guardrail: &mut Guardrail) {
    let (written, Exemption { members, strangers, arns }) = (pattern.as_written(), exemption);
    match members.as_slice() {
        [] if arns.is_empty() => guardrail.warnings.push(format!(
            "{written} matches no role or user that was read, and the SCP leaves it out."
        )),
        [] => guardrail.warnings.push(format!(
            "{written} matches no role or user that was read. The SCP exempts and reserves it in \
             exactly that letter case."
        )),
        [only] => guardrail.exempt.push(format!("{written} matches {only}.")),
        _ => guardrail.exempt.push(format!(
            "{written} matches {} in {}.",
            count(members.len(), pattern.spelling().kind),
            count(members.iter().map(|member| member.account).dedup().count(), "account")
        )),
    }
    if !strangers.is_empty() {
        guardrail.warnings.push(format!(
            "In IAM, {written} would also match {}. So the SCP spells out today's matches, and \
             you must print it again for a new one.",
            some_of(&strangers.iter().cloned().collect_vec())
        ));
    }
}

/// Names the ordinary work that the SCP stops, and the clusters that it does not reach.
fn warn_of_routine(scope: &Scope<'_>, guardrail: &mut Guardrail) {
    guardrail.warnings.extend([
        "Code that creates a cluster must set its authentication mode, because the API's default \
         is CONFIG_MAP.",
        "Only an exempt role can create or edit an exempt role. Create one in each new account \
         before the SCP applies there.",
    ].map(str::to_owned));
    let unbound = scope.clusters.iter().filter(|it| !scope.binds(it.arn.account));
    let unbound = unbound.map(|cluster| cluster.arn.short()).collect_vec();
    if !unbound.is_empty() {
        guardrail.remaining.push(format!(
            "The SCP does nothing for the clusters of the management account: {}.",
            some_of(&unbound)
        ));
    }
    if scope.management.is_none() {
        guardrail.unseen.push(
            "The organization's SCPs were not read, so every account counts as a member that has \
             no other SCP. Scan with --org."
                .to_owned(),
        );
    }
}
