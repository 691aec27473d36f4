use proptest::prelude::*;

use super::*;

const FILE: &str = r#"
# Who may do what.
UAG(operators) { ann, "b b" }
UAG(nobody)
HAG(consoles) { Console1, 127.0.0.9 }
ASG(DEFAULT) {
    RULE(1, READ)
    RULE(0, WRITE, TRAPWRITE) { UAG(operators, nobody) HAG(consoles) }
}
ASG(locked) {
    INPA(permit)
    RULE(1, WRITE) { UAG(nobody) }
    RULE(1, WRITE) { CALC("A = 1") }
}
"#;

fn parse(text: &str) -> Result<AccessRules, Diagnostics> {
    AccessRules::parse(&Source::new("site.acf", text))
}

fn rights(group: &str, level: u8, [user, host, address]: [&str; 3], permit: Option<f64>) -> u32 {
    let rules = parse(FILE).unwrap();
    let group = &rules.groups[rules.group_of(group).unwrap()];
    let active: Vec<_> =
        group.rules.iter().map(|rule| rule.is_active([permit; calc::INPUTS])).collect();
    let client = Identity { user: user.into(), host: host.into(), address: address.parse().ok() };
    group.rights(&active, level, &client).bits()
}

#[test]
fn writing_needs_the_user_the_host_and_the_level() {
    assert_eq!(rights("", 0, ["b b", "console1", ""], None), 3);
    assert_eq!(rights("unknown", 0, ["ann", "x", "127.0.0.9"], None), 3);
    assert_eq!(rights("", 1, ["ann", "console1", ""], None), 1);
    assert_eq!(rights("", 0, ["Ann", "console1", ""], None), 1);
    assert_eq!(rights("", 0, ["ann", "127.0.0.9", "127.0.0.1"], None), 1);
}

#[test]
fn a_condition_on_a_bad_input_grants_nothing() {
    let with = |permit| rights("locked", 1, ["ann", "", ""], permit);
    assert_eq!([Some(1.0), Some(0.0), None].map(with), [3, 0, 0]);
}

#[test]
fn mistakes_are_named_with_their_place() {
    for (from, to, words) in [
        ("UAG(operators,", "UAG(operatrs,", &["site.acf:8:37", "did you mean `operators`?"][..]),
        ("RULE(1, READ)", "RULE(1, read)", &["site.acf:7:13", "did you mean `READ`?"]),
        ("ASG(locked)", "ASG(DEFAULT)", &["site.acf:10:5", "defined twice", "site.acf:6:5"]),
        ("A = 1", "A = ", &["site.acf:13:27", "operand"]),
        ("INPA(permit)", "INPA(\"$(P)permit\")", &["site.acf:11:10", "macro"]),
        ("ann,", "ann", &["site.acf:3:22", "expected `,` or `}`"]),
        (FILE, "# nothing", &["no ASG"]),
    ] {
        let error = parse(&FILE.replace(from, to)).unwrap_err().to_string();
        assert!(words.iter().all(|word| error.contains(word)), "{error}");
    }
    assert!(parse("ASG(other)").unwrap().warnings().to_string().contains("ASG(DEFAULT)"));
}

#[test]
fn line_ends_and_a_byte_order_mark_do_not_matter() {
    let saved = [b"\xef\xbb\xbf", FILE.replace('\n', "\r\n").as_bytes()].concat();
    let rules = AccessRules::parse(&Source::decode("site.acf", &saved).unwrap()).unwrap();
    assert_eq!(format!("{rules:?}"), format!("{:?}", parse(FILE).unwrap()));
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(1000))]
    #[test]
    fn a_damaged_file_is_read_or_refused(at in 0..FILE.len(), cut in 0..30_usize, with in r#"[(){},"\\#$é\n A0]{0,4}"#) {
        let text = format!("{}{with}{}", &FILE[..at], FILE.get(at + cut..).unwrap_or_default());
        if let Err(found) = parse(&text) {
            prop_assert!(found.to_string().starts_with("site.acf") && found.to_string().contains("\nfix: "));
        }
    }

    #[test]
    fn the_rights_are_the_most_that_a_matching_rule_grants(
        rules in proptest::collection::vec((0..2_u8, 0..3_usize, proptest::option::of(0..3_u8)), 0..6),
        (level, user) in (0..2_u8, 0..3_u8),
    ) {
        let mut text = "UAG(g0){u0} UAG(g1){u1} UAG(g2){u2} ASG(DEFAULT){".to_owned();
        for (level, access, only) in &rules {
            text += &format!("RULE({level},{})", ["NONE", "READ", "WRITE"][*access]);
            text.extend(only.map(|group| format!("{{UAG(g{group})}}")));
        }
        let matching = rules.iter().filter(|rule| level <= rule.0 && rule.2.is_none_or(|only| only == user));
        let client = Identity { user: format!("u{user}"), ..Identity::default() };
        let granted = parse(&(text + "}")).unwrap().groups[0].rights(&[true; 6], level, &client);
        prop_assert_eq!(granted.bits(), matching.map(|rule| [0, 1, 3][rule.1]).max().unwrap_or(0));
    }
}
