//! Loads the three data keys of aws-auth, and collects their problems.

use std::collections::{BTreeMap, BTreeSet};

use super::data::{check_size, is_blank};
use super::problem::Mistake;
use super::spelling::quote;
use super::{AccountRow, DataKey, Loss, Problem, Row, accounts, cause, lost, rows};
use crate::parse::yaml::{self, Node, OverLimit, Span, SyntaxError};

/// The rows that the authenticator loads, in file order and with duplicates kept.
#[derive(Debug, Clone, Default)]
pub(crate) struct AwsAuth {
    pub roles: Vec<Row>,
    pub users: Vec<Row>,
    pub accounts: Vec<AccountRow>,
    pub problems: Vec<Problem>,
}

impl AwsAuth {
    pub(crate) fn parse(data: &BTreeMap<String, String>) -> Result<Self, OverLimit> {
        check_size(data)?;
        let mut auth = Self::default();
        for key in DataKey::ALL {
            if let Some(text) = data.get(key.as_str()).filter(|text| !is_blank(text)) {
                auth.load(key, text)?;
            }
        }
        for (name, text) in data.iter().filter(|(_, text)| !is_blank(text)) {
            if DataKey::ALL.iter().all(|key| key.as_str() != name) {
                auth.problems.push(auth.unknown_data_key(name, text));
            }
            auth.find_lost_rows(name, text);
        }
        Ok(auth)
    }

    pub(crate) fn parse_key(key: &str, text: &str) -> Result<Self, OverLimit> {
        Self::parse(&[(key.to_owned(), text.to_owned())].into())
    }

    /// Yields the roles and then the users, which is the order in which the authenticator searches.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &Row> {
        self.roles.iter().chain(&self.users)
    }

    fn load(&mut self, key: DataKey, text: &str) -> Result<(), OverLimit> {
        let mut mistakes = Vec::new();
        let outcome = match yaml::first_document(text) {
            Err(yaml::Error::OverLimit(limit)) => return Err(limit),
            Err(yaml::Error::Syntax(error)) => Err(error),
            Ok(document) => {
                let root = document.root.filter(|root| !root.is_null());
                let outcome = root.map_or(Ok(()), |root| self.load_root(key, &root, &mut mistakes));
                mistakes.extend(document.ignored.map(|span| cause::ignored_text(text, span)));
                outcome
            }
        };
        if let Err(error) = outcome {
            mistakes = vec![cause::syntax_error(key, text, &error)];
        }
        let is_empty = match key {
            DataKey::Roles => self.roles.is_empty(),
            DataKey::Users => self.users.is_empty(),
            DataKey::Accounts => self.accounts.iter().all(|row| row.account.is_empty()),
        };
        if is_empty && let Some(first) = mistakes.iter().position(|mistake| mistake.loses_rows) {
            let mut mistake = mistakes.swap_remove(first);
            mistake.message = format!("Nothing in {key} loads. {}", mistake.message);
            self.problems.push(mistake.into_problem(Loss::WholeKey, key.as_str()));
        } else {
            let mut seen = BTreeSet::new();
            mistakes.retain(|mistake| seen.insert((mistake.arn.clone(), mistake.tag.clone())));
            self.problems.extend(mistakes.into_iter().map(|mistake| {
                let loss = if mistake.loses_rows { Loss::Rows } else { Loss::Part };
                mistake.into_problem(loss, key.as_str())
            }));
        }
        Ok(())
    }

    /// Guesses at the rows of a key that are written but do not load.
    fn unloaded_rows(&self, name: &str, text: &str) -> Vec<Row> {
        let loaded: BTreeSet<_> = self.rows().map(|row| row.arn.to_lowercase()).collect();
        let is_users = DataKey::resembling(name) == Some(DataKey::Users.as_str());
        let mut rows =
            lost::guess_rows(if is_users { DataKey::Users } else { DataKey::Roles }, text);
        rows.retain(|row| !loaded.contains(&row.arn.to_lowercase()));
        rows
    }

    /// Attaches each row that does not load to the nearest problem that could be the cause.
    fn find_lost_rows(&mut self, name: &str, text: &str) {
        let causes = self.problems.iter().enumerate();
        let causes = causes.filter(|(_, problem)| problem.data_key == name && problem.hides_rows());
        let by_line: BTreeMap<_, _> =
            causes.map(|(index, problem)| (problem.span.line, index)).collect();
        if by_line.is_empty() {
            return;
        }
        for row in self.unloaded_rows(name, text) {
            let line = row.span.line;
            let around =
                by_line.range(..=line).next_back().into_iter().chain(by_line.range(line..).next());
            if let Some((_, &index)) = around.min_by_key(|(at, _)| at.abs_diff(line)) {
                self.problems[index].lost.push(row);
            }
        }
    }

    fn unknown_data_key(&self, name: &str, text: &str) -> Problem {
        let meant = DataKey::resembling(name);
        let has_accounts = meant == Some(DataKey::Accounts.as_str())
            && text.contains(|c: char| c.is_ascii_digit());
        let (loss, fix) = match meant {
            Some(meant) => {
                (Loss::WholeKey, format!("Move its rows to `{meant}`, spelt exactly so."))
            }
            None => (
                Loss::Rows,
                "Remove it, or move its rows to `mapRoles`, `mapUsers` or `mapAccounts`.".into(),
            ),
        };
        let has_rows = has_accounts || !self.unloaded_rows(name, text).is_empty();
        let message =
            format!("The data key {} is never read, so nothing in it loads.", quote(name));
        let mistake = Mistake::new(Span::START, "unknown-data-key", message, fix);
        mistake.into_problem(if has_rows { loss } else { Loss::Part }, name)
    }

    fn load_root(
        &mut self,
        key: DataKey,
        root: &Node,
        mistakes: &mut Vec<Mistake>,
    ) -> Result<(), SyntaxError> {
        // Accounts are decoded straight from YAML; the other two keys pass through JSON.
        if key != DataKey::Accounts {
            yaml::check_convertible(root)?;
        }
        match (root.list(), key) {
            (None, _) => mistakes.push(cause::not_a_list(key, root)),
            (Some(items), DataKey::Roles) => self.roles = rows::load(key, items, mistakes),
            (Some(items), DataKey::Users) => self.users = rows::load(key, items, mistakes),
            (Some(items), DataKey::Accounts) => self.accounts = accounts::load(items, mistakes),
        }
        Ok(())
    }
}
