//! The access review: the sign-off sheet, and the comparisons of `diff`.

mod changes;
mod comparison;
mod decisions;
mod evidence;
mod holding;
mod likeness;
mod names;
mod row_id;
mod sheet;
mod signed;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use comparison::Comparison;
pub(crate) use sheet::{Form, SheetScope, write_sheet};
pub(crate) use signed::SignedSheet;
