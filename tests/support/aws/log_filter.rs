//! The filter patterns of CloudWatch Logs: JSON patterns, and plain terms that must all occur,
//! or with a `-`, must not.

use serde_json::Value;
use wildmatch::WildMatch;

pub(super) enum Filter {
    Terms(Vec<String>),
    Any(Vec<Filter>),
    All(Vec<Filter>),
    /// `pointer` is the selector as a JSON pointer.
    Test {
        pointer: String,
        operator: &'static str,
        operand: String,
    },
}

const BINARY: [&str; 6] = ["!=", "<=", ">=", "=", "<", ">"];
const UNARY: [&str; 4] = ["NOT EXISTS", "IS NULL", "IS TRUE", "IS FALSE"];

impl Filter {
    pub(super) fn parse(pattern: &str) -> Option<Self> {
        let mut parser = Parser(pattern);
        if pattern.len() > 1024 {
            None
        } else if parser.eat("{") {
            parser.any().filter(|_| parser.eat("}") && parser.0.trim().is_empty())
        } else {
            shlex::split(pattern).map(Self::Terms)
        }
    }

    pub(super) fn matches(&self, event: &Value) -> bool {
        match self {
            Self::Terms(terms) => {
                let line = line_of(event);
                terms.iter().all(|term| {
                    term.strip_prefix('-')
                        .map_or(line.contains(term), |excluded| !line.contains(excluded))
                })
            }
            Self::Any(filters) => filters.iter().any(|filter| filter.matches(event)),
            Self::All(filters) => filters.iter().all(|filter| filter.matches(event)),
            Self::Test { pointer, operator, operand } => {
                match (event.pointer(pointer), *operator) {
                    (None, "NOT EXISTS")
                    | (Some(Value::Null), "IS NULL")
                    | (Some(Value::Bool(true)), "IS TRUE")
                    | (Some(Value::Bool(false)), "IS FALSE") => true,
                    (Some(Value::String(text)), "=" | "!=") => {
                        WildMatch::new(operand).matches(text) == (*operator == "=")
                    }
                    (Some(Value::Number(number)), _) => {
                        let order = operand
                            .parse()
                            .ok()
                            .and_then(|operand: f64| number.as_f64()?.partial_cmp(&operand));
                        order.is_some_and(|order| match *operator {
                            "=" => order.is_eq(),
                            "!=" => order.is_ne(),
                            "<" => order.is_lt(),
                            "<=" => order.is_le(),
                            ">" => order.is_gt(),
                            _ => order.is_ge(),
                        })
                    }
                    // A missing field matches nothing else, not even `!=`.
                    _ => false,
                }
            }
        }
    }
}

/// A line that is not JSON is held as a string.
pub(super) fn line_of(event: &Value) -> String {
    event.as_str().map_or_else(|| event.to_string(), str::to_owned)
}

struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn word(&mut self, punctuation: &str) -> Option<&'a str> {
        let text = self.0.trim_start();
        let word;
        (word, self.0) =
            text.split_at(text.find(|c: char| !c.is_alphanumeric() && !punctuation.contains(c))?);
        Some(word).filter(|word| !word.is_empty())
    }

    fn separated(
        &mut self,
        separator: &str,
        item: fn(&mut Self) -> Option<Filter>,
    ) -> Option<Vec<Filter>> {
        let mut items = vec![item(self)?];
        while self.eat(separator) {
            items.push(item(self)?);
        }
        Some(items)
    }

    fn any(&mut self) -> Option<Filter> {
        self.separated("||", |parser| parser.separated("&&", Self::test).map(Filter::All))
            .map(Filter::Any)
    }

    fn test(&mut self) -> Option<Filter> {
        if self.eat("(") {
            return self.any().filter(|_| self.eat(")"));
        }
        let pointer =
            self.word("$._-[]")?.strip_prefix('$')?.replace(['.', '['], "/").replace(']', "");
        let operator = BINARY.into_iter().chain(UNARY).find(|operator| self.eat(operator))?;
        let operand = if UNARY.contains(&operator) {
            ""
        } else if self.eat("\"") {
            let quoted;
            (quoted, self.0) = self.0.split_once('"')?;
            quoted
        } else {
            self.word("._-*")?
        };
        Some(Filter::Test { pointer, operator, operand: operand.to_owned() })
    }
}
