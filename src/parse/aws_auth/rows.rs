//! Reads the items of `mapRoles` and `mapUsers` as Go's `encoding/json` fills a struct. Names
//! ignore case, unknown names are skipped, and a value of the wrong type leaves its field alone.

use super::problem::{Mistake, NO_USERNAME};
use super::spelling::{excerpt, nearest, quote};
use super::{DataKey, Row};
use crate::parse::yaml::{MapEntry, Node};

/// A row reports at most this many mistakes, because more would tell the user nothing new.
const MAX_MISTAKES_PER_ROW: usize = 8;

pub(super) fn load(key: DataKey, items: &[Node], mistakes: &mut Vec<Mistake>) -> Vec<Row> {
    let mut rows = Vec::new();
    for item in items {
        let decoded = Decoded::new(key, item);
        let Some((arn, node)) = decoded.arn.filter(|(arn, _)| !arn.is_empty() && !decoded.has_sso)
        else {
            mistakes.push(decoded.dropped(item));
            continue;
        };
        let row = Row {
            key,
            arn: arn.to_owned(),
            username: decoded.username.to_owned(),
            groups: decoded.groups.iter().map(|&group| group.to_owned()).collect(),
            span: node.span(),
            lines: item.start.line..=item.end.line,
        };
        // Report a missing username only if the row has no other mistake, which would be its likely
        // cause.
        let unnamed = no_username(&row).filter(|_| decoded.mistakes.is_empty());
        let in_fields = decoded.mistakes.into_iter().map(|(_, mistake)| mistake);
        let found = in_fields.chain(misplaced(&row)).chain(unnamed);
        mistakes.extend(found.map(|mistake| Mistake { arn: Some(row.arn.clone()), ..mistake }));
        rows.push(row);
    }
    rows
}

/// What a mistake in an item has to do with the item's `rolearn` or `userarn`.
#[derive(Clone, Copy)]
enum ArnFault {
    Repeated,
    WrongType,
    /// A field that the authenticator does not know, which may be where the ARN was written.
    UnknownField {
        /// The name ends with that of the ARN field, as `-rolearn` does.
        has_arn_suffix: bool,
        /// The name looks like a misspelling of `username`, `groups` or a data key.
        resembles_other_name: bool,
    },
    Unrelated,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    Likely,
    Possible,
}

impl ArnFault {
    /// How well this fault explains why an item has no ARN, if it can explain that at all.
    /// `holds_arn` says whether any value of the item looks like an ARN.
    fn likelihood(self, holds_arn: bool) -> Option<Likelihood> {
        match self {
            Self::Unrelated => None,
            Self::UnknownField { has_arn_suffix: false, .. } if !holds_arn => None,
            Self::Repeated | Self::UnknownField { resembles_other_name: false, .. } => {
                Some(Likelihood::Likely)
            }
            Self::WrongType | Self::UnknownField { .. } => Some(Likelihood::Possible),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum NameKind {
    Username,
    Group,
}

/// The fields of one item, and the mistakes found in them.
struct Decoded<'a> {
    key: DataKey,
    arn: Option<(&'a str, &'a Node)>,
    username: &'a str,
    groups: Vec<&'a str>,
    has_sso: bool,
    mistakes: Vec<(ArnFault, Mistake)>,
}

impl<'a> Decoded<'a> {
    fn new(key: DataKey, item: &'a Node) -> Self {
        let mut decoded = Self {
            key,
            arn: None,
            username: "",
            groups: Vec::new(),
            has_sso: false,
            mistakes: Vec::new(),
        };
        for (entry, _) in item.repeats() {
            let fault = decoded.fault_in(&entry.name(), ArnFault::Repeated);
            decoded.report_as(fault, repeated_field(key, entry));
        }
        for (name, entry) in item.fields() {
            decoded.field(&name, entry);
        }
        decoded
    }

    /// Returns `fault` if `field` is the ARN field.
    fn fault_in(&self, field: &str, fault: ArnFault) -> ArnFault {
        if field == self.key.arn_field() { fault } else { ArnFault::Unrelated }
    }

    fn report(&mut self, mistake: Mistake) {
        self.report_as(ArnFault::Unrelated, mistake);
    }

    fn report_as(&mut self, fault: ArnFault, mistake: Mistake) {
        if self.mistakes.len() < MAX_MISTAKES_PER_ROW
            && self.mistakes.iter().all(|(_, old)| old.tag != mistake.tag)
        {
            self.mistakes.push((fault, mistake));
        }
    }

    fn field(&mut self, name: &str, entry: &'a MapEntry) {
        // Unicode folds the long s to `s`, and so does Go.
        let folded = name.to_ascii_lowercase().replace('ſ', "s");
        let value = &entry.value;
        match folded.as_str() {
            field if field == self.key.arn_field() => {
                self.arn = self.string(field, value).map(|arn| (arn, value)).or(self.arn);
            }
            "username" => {
                self.username = self.string("username", value).unwrap_or(self.username);
                self.check_name(NameKind::Username, self.username, value);
            }
            "groups" => self.set_groups(value),
            "sso" if self.key == DataKey::Roles => self.has_sso = !value.is_null(),
            // Only the authenticator's file backends use `userid`.
            "userid" => {}
            _ => {
                let (fault, mistake) = unknown_field(self.key, name, entry);
                return self.report_as(fault, mistake);
            }
        }
        if folded != name {
            let message = format!(
                "{} is not in lower case. The open-source authenticator accepts that, but EKS is \
                 reported to have refused it.",
                quote(name)
            );
            let fix = format!("Write `{folded}`, once.");
            self.report(Mistake::new(entry.key.span(), format!("field-case:{name}"), message, fix));
        }
    }

    fn string(&mut self, field: &str, value: &'a Node) -> Option<&'a str> {
        if value.as_str().is_none() && !value.is_null() {
            let (shown, fix) = match value.scalar() {
                Some(scalar) => (quote(&scalar.text), "Put the value in quotes."),
                None => ("the value".into(), "Write one string, quoted if it has brackets."),
            };
            let kind = value.kind();
            let message = format!("In `{field}`, YAML reads {shown} as {kind}, so it is lost.");
            let mistake = Mistake::new(value.span(), format!("wrong-type:{field}"), message, fix);
            self.report_as(self.fault_in(field, ArnFault::WrongType), mistake);
        }
        value.as_str()
    }

    fn set_groups(&mut self, value: &'a Node) {
        let Some(items) = value.list() else {
            if value.is_null() {
                self.groups.clear();
            } else {
                self.report(groups_not_a_list(value));
            }
            return;
        };
        // If another spelling of `groups` came first, Go overwrites that list item by item.
        self.groups.resize(items.len(), "");
        for (index, item) in items.iter().enumerate() {
            if item.is_null() || item.as_str() == Some("") {
                let message = "An item of `groups` is empty.";
                self.report(Mistake::new(item.span(), "empty-group", message, "Remove it."));
            }
            if let Some(group) = self.string("groups", item) {
                self.groups[index] = group;
                self.check_name(NameKind::Group, group, item);
            }
        }
    }

    /// Looks for a name that loads, but is probably not the one that was meant.
    fn check_name(&mut self, kind: NameKind, name: &str, node: &Node) {
        // Commas are normal in a directory name such as `CN=ops,DC=example`.
        let has_comma = kind == NameKind::Group && name.contains(',') && !name.contains('=');
        let is_placeholder = name.contains("${") || (name.starts_with('<') && name.ends_with('>'));
        let (tag, problem, fix) = if has_comma || name.contains(" - ") {
            ("joined", "is one name, not several", "Give each group a `- ` line, equally indented.")
        } else if is_placeholder {
            ("placeholder", "is a placeholder, and loads as written", "Fill in the real name.")
        } else if name.trim() != name || name.starts_with(['“', '‘']) {
            ("padded", "keeps the blanks or curly quotes around it", "Remove them.")
        } else {
            return;
        };
        let message = format!("The {kind} {} {problem}.", quote(name));
        self.report(Mistake::new(
            node.span(),
            format!("{tag}-{kind}:{}", excerpt(name)),
            message,
            fix,
        ));
    }

    /// Explains why the authenticator drops this item.
    fn dropped(self, item: &Node) -> Mistake {
        let field = self.key.arn_field();
        if item.is_null() {
            return Mistake::new(
                item.span(),
                "empty-item",
                "An item is empty.",
                "Remove its dash.",
            );
        }
        let values = item.map().unwrap_or_default().iter().map(|entry| &entry.value);
        let arn = values
            .chain([item])
            .filter_map(Node::as_str)
            .filter(|text| text.contains("arn:"))
            .min();
        let name = arn.unwrap_or(self.username);
        let subject = match name {
            "" => "An item".to_owned(),
            name => format!("The item for {}", quote(name)),
        };
        let rate =
            |(fault, mistake): (ArnFault, _)| Some((fault.likelihood(arn.is_some())?, mistake));
        let cause =
            self.mistakes.into_iter().filter_map(rate).min_by_key(|(likelihood, _)| *likelihood);
        let (span, reason, fix) = if item.map().is_none() {
            let reason = format!("it is {}, not a set of fields.", item.kind());
            (item.span(), reason, format!("Write `- {field}: ARN`, with a space after the colon."))
        } else if self.has_sso {
            let reason = "`sso` cannot be combined with `rolearn`, and alone it needs a feature \
                          that is off by default.";
            let fix = "Remove `sso`, and give the role's ARN without its path as `rolearn`.";
            (item.span(), reason.into(), fix.into())
        } else if let Some((_, cause)) = cause {
            (cause.span, format!("it has no `{field}`. {}", cause.message), cause.fix)
        } else {
            let fix = format!("Add `{field}`, or remove the dash if this continues another item.");
            (item.span(), format!("it has no `{field}`."), fix)
        };
        let tag = format!("dropped-item:{}", excerpt(name));
        Mistake::new(span, tag, format!("{subject} is dropped: {reason}"), fix).losing_rows()
    }
}

fn repeated_field(key: DataKey, entry: &MapEntry) -> Mistake {
    let name = entry.name();
    let fix = if name == key.arn_field() {
        "Keep one. If a new item starts here, put a dash before it."
    } else {
        "Keep one."
    };
    let message = format!("{} is repeated in one item, and only the last counts.", quote(&name));
    let tag = format!("repeated-field:{}", excerpt(&name));
    Mistake {
        loses_rows: name == key.arn_field(),
        ..Mistake::new(entry.key.span(), tag, message, fix)
    }
}

fn unknown_field(key: DataKey, name: &str, entry: &MapEntry) -> (ArnFault, Mistake) {
    let field = key.arn_field();
    let other = if key == DataKey::Roles { DataKey::Users } else { DataKey::Roles };
    let (fix, resembles_other_name) = if name.eq_ignore_ascii_case(other.arn_field()) {
        (format!("Move the item to `{other}`, or write `{field}`."), false)
    } else if let Some(meant) = nearest(name, &[field, "username", "groups"]) {
        (format!("Write `{meant}`."), meant != field)
    } else if let Some(meant) = DataKey::resembling(name) {
        (format!("Indent `{meant}` less, so that it is a key of `data`."), true)
    } else {
        (format!("Remove it. An item has `{field}`, `username` and `groups`."), false)
    };
    let message = format!("{} is not a field of {key}, so its value is ignored.", quote(name));
    let tag = format!("unknown-field:{}", excerpt(name));
    let fault =
        ArnFault::UnknownField { has_arn_suffix: name.ends_with(field), resembles_other_name };
    (fault, Mistake::new(entry.key.span(), tag, message, fix))
}

fn groups_not_a_list(value: &Node) -> Mistake {
    let fix = if value.as_str().is_some_and(|text| text.starts_with('-')) {
        "Put a space after each dash."
    } else {
        "Write each group on a line of its own, after `- `."
    };
    let message = format!("`groups` is {}, not a list, so its groups are lost.", value.kind());
    Mistake::new(value.span(), "wrong-type:groups", message, fix)
}

/// The failures that the message mentions are reported in aws/aws-cdk#5263.
fn no_username(row: &Row) -> Option<Mistake> {
    let message = "The row has no `username`. Requests that the API server passes on, such as \
                   those of `kubectl top`, are reported to fail without one.";
    let fix = "Add `username`. For a role, end it with `:{{SessionName}}`.";
    row.username.is_empty().then(|| Mistake::new(row.span, NO_USERNAME, message, fix))
}

/// Reports a role that is listed under `mapUsers`, or a user under `mapRoles`.
fn misplaced(row: &Row) -> Option<Mistake> {
    let (kind, _) = row.arn.splitn(6, ':').nth(5)?.split_once('/')?;
    let expected = match kind {
        "role" => DataKey::Roles,
        "user" => DataKey::Users,
        _ => return None,
    };
    (expected != row.key).then(|| {
        let message = format!(
            "A {kind} is listed under {}. The authenticator does not check the kind, but other \
             tools do.",
            row.key
        );
        let fix = format!("Move the item to `{expected}`, with `{}`.", expected.arn_field());
        Mistake::new(row.span, "misplaced", message, fix)
    })
}
