//! `libyaml-safer` has no error codes, so our YAML reader matches its error text.

use libyaml_safer::{Error, Parser};

fn parse_error(yaml: &str) -> Error {
    let (mut parser, mut bytes) = (Parser::new(), yaml.as_bytes());
    parser.set_input_string(&mut bytes);
    parser.find_map(Result::err).unwrap_or_else(|| panic!("{yaml:?} is valid"))
}

#[test]
fn the_yaml_parser_reports_the_errors_that_we_match() {
    for (yaml, problem) in [
        ("a: @b\n", "found character that cannot start any token"),
        ("[a:, b]\n", "found unexpected ':'"),
        ("\"\\'\"\n", "found unknown escape character"),
        ("\"\\ud83e\\udd80\"\n", "found invalid Unicode character escape code"),
        ("a: b\nc\nd: e\n", "could not find expected ':'"),
        ("a: 'b\n", "found unexpected end of stream"),
    ] {
        assert_eq!(parse_error(yaml).problem(), problem, "{yaml:?}");
    }
    assert_eq!(parse_error("![a b\n").context(), Some("while scanning a tag"));
}
