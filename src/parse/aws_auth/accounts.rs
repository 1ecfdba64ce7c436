//! Reads `mapAccounts`. Go decodes its items into strings without interpreting them, so
//! `012345678901` keeps its leading zero.

use super::AccountRow;
use super::problem::Mistake;
use super::spelling::{excerpt, quote};
use crate::parse::yaml::{Node, Type};

const FIX: &str = "Write each account as a quoted 12-digit ID: `- \"111122223333\"`.";

pub(super) fn load(items: &[Node], mistakes: &mut Vec<Mistake>) -> Vec<AccountRow> {
    let mut accounts = Vec::new();
    for item in items {
        let span = item.span();
        let Some(scalar) = item.scalar() else {
            let message = format!("An item is {}, not an account ID, and is dropped.", item.kind());
            mistakes.push(Mistake::new(span, "dropped-item", message, FIX).losing_rows());
            continue;
        };
        if scalar.resolved == Type::Mistagged {
            let message = "An item does not fit its tag, so it and all later items are dropped.";
            mistakes.push(Mistake::new(span, "mistagged-item", message, FIX).losing_rows());
            // Go has already allocated the list at its full length, so the other items stay empty.
            accounts.resize(items.len(), AccountRow { account: String::new(), span });
            break;
        }
        let account = if item.is_null() { "" } else { scalar.text.as_str() };
        let mut report = |tag: &str, what: &str| {
            let message = format!("{} {what}.", quote(account));
            mistakes.push(Mistake::new(span, format!("{tag}:{}", excerpt(account)), message, FIX));
        };
        if account.is_empty() {
            mistakes.push(Mistake::new(span, "empty-item", "An item is empty.", "Remove it."));
        } else if account.len() != 12 || !account.bytes().all(|byte| byte.is_ascii_digit()) {
            report("not-an-account", "is not a 12-digit account ID, so it matches nobody");
        } else if item.as_str().is_none() {
            report("unquoted-account", "loads, but other tools take it for a number");
        }
        accounts.push(AccountRow { account: account.to_owned(), span });
    }
    accounts
}
