//! Chooses among the resources that an unknown value may refer to.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use super::address::Address;
use super::resource_change::ResourceChange;
use super::wanted::Wanted;

/// Which of the resources that an attribute may refer to are meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Pool {
    Fitting(Wanted),
    /// Only the roles that suit the attribute's use.
    Suitable(Wanted),
    /// Those that may give an entry's groups or username.
    Names,
}

/// For each list of candidates, those that some resource chooses from it.
pub(super) type Choices = HashMap<Vec<usize>, BTreeSet<usize>>;

/// Some resources, of which an unknown value refers to one. A plan does not show which item of a
/// map or a list has which reference, so names have to tell.
pub(super) struct Candidates {
    pub members: Vec<usize>,
    /// The members that no resource with the same candidates chooses.
    pub unchosen: OnceCell<Vec<usize>>,
    by_label: HashMap<String, BTreeSet<usize>>,
}

impl Candidates {
    /// `name_of` returns a resource's name in AWS or Kubernetes.
    pub(super) fn new(
        members: Vec<usize>,
        changes: &[ResourceChange<'_>],
        name_of: impl Fn(usize) -> Option<String>,
    ) -> Self {
        let addresses: Vec<_> =
            members.iter().map(|member| Address::parse(&changes[*member].address)).collect();
        let is_one_block = addresses.iter().all(|it| it.block == addresses[0].block);
        let mut by_label = HashMap::<_, BTreeSet<_>>::new();
        for (member, address) in members.iter().zip(&addresses) {
            let steps = address.calls.iter().chain(&address.last);
            let own = name_of(*member);
            let names = steps.flat_map(|step| [Some(step.name), step.key]).chain([own.as_deref()]);
            // The number of an instance tells nothing about a resource of another block.
            let names = names.flatten().filter(|name| is_one_block || name.parse::<u32>().is_err());
            for name in names {
                by_label.entry(words(name).join(" ")).or_default().insert(*member);
            }
        }
        Self { members, unchosen: OnceCell::new(), by_label }
    }

    /// Chooses the only candidate, or the only one whose name begins a key in the address of the
    /// resource that refers to it.
    pub(super) fn choose(&self, address: &str) -> Option<usize> {
        if let [only] = self.members[..] {
            return Some(only);
        }
        let Address { calls, last, .. } = Address::parse(address);
        let keys = last.iter().chain(calls.iter().rev()).filter_map(|step| step.key);
        let (numbers, keys): (Vec<_>, Vec<_>) = keys.partition(|key| key.parse::<u32>().is_ok());
        let mut left: Option<BTreeSet<usize>> = None;
        for key in keys.into_iter().chain(numbers).chain(last.map(|step| step.name)) {
            let words = words(key);
            let labelled = (1..=words.len()).rev().filter_map(|length| {
                let all = self.by_label.get(&words[..length].join(" "))?;
                Some(left.as_ref().map_or_else(|| all.clone(), |left| left & all))
            });
            left = { labelled }.find(|matching| !matching.is_empty()).or(left);
            if let Some(only) = left.as_ref().filter(|left| left.len() == 1) {
                return only.first().copied();
            }
        }
        None
    }
}

/// Splits a name into words, without those that any role or entry may have in its name.
fn words(name: &str) -> Vec<String> {
    const COMMON: [&str; 9] = ["", "this", "main", "default", "aws", "eks", "iam", "role", "user"];
    let all = name.split(|character: char| !character.is_alphanumeric()).map(str::to_lowercase);
    all.filter(|word| !COMMON.contains(&word.as_str())).collect()
}
