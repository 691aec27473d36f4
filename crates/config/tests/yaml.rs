use proptest::prelude::*;
use tactum_config::{Diagnostics, Node, Source, Value, closest};
use tactum_core::Nanos;

fn root(text: &str) -> Node {
    Source::new("a.yaml", text).yaml().unwrap()
}

fn refusal(text: &str) -> String {
    Source::new("a.yaml", text).yaml().unwrap_err().to_string()
}

fn value(text: &str) -> Node {
    root(&format!("k: {text}\n")).entries(&mut Diagnostics::default())[0].node.clone()
}

#[test]
fn scalars_stay_as_written() {
    for text in ["012345", "44:44:44:44:44:44", "no", "1e3", "null"] {
        assert_eq!(value(text).text().unwrap(), text);
    }
    assert_eq!(value("|\r\n  µ\r\n").text().unwrap(), "µ\n");
}

#[test]
fn values_take_the_type_asked_for() {
    assert_eq!(value("010").integer(0..=99u8), Ok(10));
    assert_eq!(value("0x1f").integer(0..=99u8), Ok(31));
    assert_eq!(value("TRUE").boolean(), Ok(true));
    assert_eq!(value("0.25 ms").parse(), Ok(Nanos::from_micros(250)));
    assert_eq!(value("B").choice(&[("a", 1), ("b", 2)]), Ok(2));
    assert_eq!(["", "a", "[a, b]"].map(|text| value(text).items().len()), [0, 1, 2]);
}

#[test]
fn a_message_names_place_cause_and_fix() {
    let expected = "\
a.yaml:1:4: error: `k` must be a whole number from 0 to 7, but is `300`
   1 | k: 300
     |    ^^^
fix: write a number in that range, without unit or separators";
    assert_eq!(value("300").integer(0..=7u8).unwrap_err().to_string(), expected);
}

#[test]
fn unknown_repeated_and_missing_keys_are_reported_together() {
    let mut found = Diagnostics::default();
    let root = root("cycel: 1ms\ncpu: 1\ncpu: 2\n");
    let fields = root.fields(&["cycle", "cpu"], &mut found);
    assert!(found.keep(fields.require("cycle")).is_none());
    let shown = found.to_string();
    for part in
        ["did you mean `cycle`?", "a.yaml:3:1: error: `cpu` is given twice", "lacks `cycle`"]
    {
        assert!(shown.contains(part), "{shown}");
    }
    assert_eq!(closest("banana", ["cycle", "cpu"]), None);
}

#[test]
fn aliases_expand_within_limits() {
    let aliased = root("a: &x [1, 2]\nb: *x\n");
    assert_eq!(aliased.entries(&mut Diagnostics::default())[1].node.items().len(), 2);

    let level = |n: usize| format!("k{n}: &k{n} [{}]\n", format!("*k{},", n - 1).repeat(9));
    let bomb = "k0: &k0 x\n".to_owned() + &(1..30).map(level).collect::<String>();
    assert!(refusal(&bomb).contains("aliases expanded"));
    let link = |n: usize| format!("k{n}: &k{n} [*k{}]\n", n - 1);
    let chain = "k0: &k0 x\n".to_owned() + &(1..99).map(link).collect::<String>();
    assert!(refusal(&chain).contains("levels deep"));
    assert!(refusal(&"- ".repeat(100_000)).contains("levels deep"));
    assert!(refusal("a: &x [*x]").contains("itself"));
}

#[test]
fn what_is_not_one_yaml_document_is_refused() {
    assert!(refusal("a:\n\tb: 1\n").contains("not tabs"));
    assert!(refusal("```yaml\na: 1\n").contains("Markdown"));
    assert!(refusal("a: 1\nb:\u{a0}2\nc: 3\n").contains("no-break"));
    assert!(refusal("a: 1\n---\nb: 2\n").starts_with("a.yaml:3:1"));
    assert!(refusal("a: 1\n\0b: 2\n").starts_with("a.yaml:2:1"));
    let endless = Source::read("/dev/zero".as_ref()).err().unwrap();
    assert!(endless.cause.contains("larger than"));
    assert!(matches!(root("# nothing\n").value, Value::Empty));
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(2000))]

    #[test]
    fn any_text_gives_a_tree_or_a_printable_message(text in "[-a-cµ:,&*|>#'\"\\[\\]{}?!% \t\n\x1b]{0,40}") {
        let mut found = Diagnostics::default();
        if let Some(root) = found.keep(Source::new("a.yaml", &text).yaml()) {
            root.fields(&["a"], &mut found);
        }
        prop_assert!(!found.to_string().contains(|c: char| c.is_control() && c != '\n'));
    }

    #[test]
    fn a_secret_stays_hidden_however_its_line_is_damaged(
        before in "[:|>'\"\\[{&* \t\n]{0,4}",
        after in "[:'\"\\]} \t\nx]{0,3}",
    ) {
        let text = format!("a: 1\npassword{before}7654321{after}\nb: 2\n");
        let source = Source::new("a.yaml", &text).hiding(|line| line.contains("password"));
        let mut found = Diagnostics::default();
        if let Some(root) = found.keep(source.yaml()) {
            let fields = root.fields(&["a", "b", "password"], &mut found);
            found.keep(fields.require("password").and_then(Node::boolean));
        }
        let shown = format!("{found}{found:?}");
        prop_assert!(found.has_errors() && !shown.contains("7654321"), "{shown}");
    }
}
