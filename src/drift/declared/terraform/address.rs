//! Takes Terraform's addresses and references apart.

/// One name of an address, with the instance key that follows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Step<'a> {
    pub name: &'a str,
    /// The key without its quotes.
    pub key: Option<&'a str>,
    /// The text up to the end of this step.
    pub so_far: &'a str,
}

/// Splits an address such as `module.a["x.y"].b.c[0]` at the dots outside its keys.
pub(super) fn steps(address: &str) -> Vec<Step<'_>> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_separator = |character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character == '.' && !is_quoted
    };
    let mut end = 0;
    let step = |part| {
        end += str::len(part) + 1;
        let (name, key) =
            part.split_once('[').map_or((part, None), |(name, key)| (name, Some(key)));
        let key = key.map(|key| key.trim_end_matches(']').trim_matches('"'));
        Step { name, key, so_far: address.get(..end - 1).unwrap_or_default() }
    };
    address.split(is_separator).map(step).collect()
}

/// The address of one instance of a resource.
pub(super) struct Address<'a> {
    /// The module calls that lead to the resource, outermost first.
    pub calls: Vec<Step<'a>>,
    /// The block's address within its module, such as `data.aws_iam_role.admin`.
    pub block: String,
    pub last: Option<Step<'a>>,
}

impl<'a> Address<'a> {
    pub(super) fn parse(address: &'a str) -> Self {
        let all = steps(address);
        let mut rest = &all[..];
        let mut calls = Vec::new();
        while let [Step { name: "module", .. }, call, inner @ ..] = rest {
            calls.push(*call);
            rest = inner;
        }
        let block = rest.iter().map(|step| step.name).collect::<Vec<_>>().join(".");
        Self { calls, block, last: rest.last().copied() }
    }
}

/// Returns the address of the module instance that these calls lead to.
pub(super) fn module_of<'a>(calls: &[Step<'a>]) -> &'a str {
    calls.last().map_or("", |call| call.so_far)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_may_hold_dots_brackets_and_quotes() {
        let address = Address::parse(r#"module.a["x.\"]y"].module.b.data.t.n["p.q"]"#);
        assert_eq!(module_of(&address.calls), r#"module.a["x.\"]y"].module.b"#);
        assert_eq!((&*address.block, address.last.unwrap().key), ("data.t.n", Some("p.q")));
    }
}
