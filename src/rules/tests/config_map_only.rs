//! Tests the rule `config-map-only`.

use super::*;

rule_tests!("config-map-only", requires: []);

fn example() -> Case {
    config_map("prod").case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.mode(Mode::ApiAndConfigMap)
}

#[test]
fn the_fix_gives_the_command_that_turns_entries_on() {
    check([config_map("old")
        .has(RULE, "medium")
        .says("hidden admin")
        .fix("--name old --access-config authenticationMode=API_AND_CONFIG_MAP")
        .without("migration-unfinished")
        .without("inert-aws-auth")]);
}
