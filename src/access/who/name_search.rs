//! Matches the text of `--principal` against each way to spell a principal, in any case. This finds
//! more than a pattern in the config does, because a question exempts nobody.

use crate::model::{Principal, TextPattern};

#[derive(Debug, Clone)]
pub(super) struct NameSearch {
    pattern: TextPattern,
    spellings: &'static [Spelling],
}

/// One way to write a principal. The examples are for the role `deploy` with the path `/ci/`.
#[derive(Debug, Clone, Copy)]
enum Spelling {
    /// `arn:aws:iam::111122223333:role/ci/deploy`
    Arn,
    /// `arn:aws:iam::111122223333:role/deploy`. A user keeps its path.
    CallerArn,
    /// `role/deploy`
    Short,
    /// `deploy`
    Name,
    /// The name of the permission set, which only an Identity Center role has.
    PermissionSet,
}

impl Spelling {
    /// Spells the principal in lower case.
    fn of(self, who: &Principal) -> Option<String> {
        let mut text = match self {
            Self::Arn => who.to_string(),
            Self::CallerArn => who.as_caller().to_string(),
            Self::Short => who.short(),
            Self::Name => who.name.clone(),
            Self::PermissionSet => who.permission_set()?.to_owned(),
        };
        text.make_ascii_lowercase();
        Some(text)
    }
}

impl NameSearch {
    /// Matches this principal alone, whatever a role's path.
    pub(super) fn exactly(principal: &Principal) -> Self {
        let pattern = TextPattern::literal(principal.key().as_str());
        Self { pattern, spellings: &[Spelling::CallerArn] }
    }

    pub(super) fn of_any_spelling(text: &str) -> Self {
        use Spelling::{Arn, CallerArn, Name, PermissionSet, Short};
        let pattern = TextPattern::in_any_case(text);
        Self { pattern, spellings: &[Name, PermissionSet, Short, Arn, CallerArn] }
    }

    /// Matches the principals whose name or permission set contains the text.
    pub(super) fn of_part_of_name(text: &str) -> Self {
        let pattern = TextPattern::in_any_case(&format!("*{text}*"));
        Self { pattern, spellings: &[Spelling::Name, Spelling::PermissionSet] }
    }

    pub(super) fn matches(&self, who: &Principal) -> bool {
        let mut spellings = self.spellings.iter().filter_map(|spelling| spelling.of(who));
        spellings.any(|text| self.pattern.matches(&text))
    }

    /// Matches text that is not a principal's ARN, such as a person's name.
    pub(super) fn matches_text(&self, text: &str) -> bool {
        self.pattern.matches(text)
    }
}
