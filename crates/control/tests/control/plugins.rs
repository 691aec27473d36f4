//! Blocks and devices in C.

use std::path::Path;
use std::process::Command;

use tactum_control::{Bench, Mode, Problem, Registry, Shape, plugin};
use tactum_testkit::{need_program, workspace};

/// Compiles `source`, and adds its types to the built-in ones.
fn load(source: &str, folder: &Path) -> Result<Registry, Problem> {
    std::fs::write(folder.join("plugin.c"), source).unwrap();
    let mut gcc = Command::new("gcc");
    gcc.args(
        "-std=c99 -pedantic -Wall -Wextra -Werror -shared -fPIC -o plugin.so plugin.c -I"
            .split(' '),
    );
    assert!(gcc.arg(workspace().join("include")).current_dir(folder).status().unwrap().success());
    let mut registry = Registry::basic();
    plugin::load(&folder.join("plugin.so"), &mut registry).map(|()| registry)
}

fn example(name: &str) -> String {
    std::fs::read_to_string(workspace().join("examples/plugins").join(name)).unwrap()
}

fn bench(registry: &Registry, entries: &str) -> Result<Bench, Problem> {
    Bench::new(registry, 0.001, &[("x", Shape::NUMBER)], entries)
}

#[test]
fn the_example_block_runs_and_is_tuned_like_a_built_in_one() {
    if !need_program("gcc") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let registry = load(&example("backlash.c"), folder.path()).unwrap();
    let refusal = bench(&registry, "gear: { type: backlash, input: x, widht: 2 }").err().unwrap();
    assert!(refusal.cause().contains("did you mean `width`"), "{refusal}");

    let mut bench = bench(&registry, "gear: { type: backlash, input: x, width: 2 }").unwrap();
    let found = [0.5, 3.0, f64::NAN, 1.5, 0.0].map(|x| {
        bench.set("x", x);
        assert_eq!(crate::allocations(|| bench.step()), 0);
        bench.get("gear")
    });
    assert_eq!(found, [Some(0.0), Some(2.0), None, Some(2.0), Some(1.0)]);
    assert!(bench.tune("gear.width", &[-1.0]).is_err());
    bench.tune("gear.width", &[0.0]).unwrap();
    bench.step();
    assert_eq!(bench.get("gear"), Some(0.0));
}

#[test]
fn the_example_device_gets_its_safe_value_and_says_why_it_fails() {
    if !need_program("gcc") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let registry = load(&example("card.c"), folder.path()).unwrap();
    let card = |path: &Path| {
        bench(&registry, &format!("io: {{ type: card, level: 4, options: {path:?} }}"))
    };
    let register = folder.path().join("level");
    let mut bench = card(&register).unwrap();
    for (mode, level) in [(Mode::Armed, 4.0_f64), (Mode::Fault, -1.0)] {
        bench.set_mode(mode);
        bench.step();
        assert_eq!(std::fs::read(&register).unwrap(), level.to_ne_bytes());
    }
    assert!(card(folder.path()).err().unwrap().cause().contains("Is a directory"));
}

#[test]
fn generated_code_closes_a_loop_once_and_may_refuse_or_fail() {
    const MODEL: &str = r#"#include <tactum.h>
        static double count;
        static int check(tactum_call *c) { c->message = "too steep"; return c->parameters[0] > 5; }
        static int output(tactum_call *c) { c->outputs[0] = count; c->outputs[1] = c->time; return count > 6 ? 17 : 0; }
        static int update(tactum_call *c) { count = c->inputs[0] + c->parameters[0]; return 0; }
        static const tactum_type types[] = {{ .name = "model",
            .flags = TACTUM_NO_FEEDTHROUGH | TACTUM_ONE_INSTANCE,
            .inputs = (const tactum_signal[]){{.name = "u"}, {0}},
            .outputs = (const tactum_signal[]){{.name = "y", .length = 2}, {0}},
            .parameters = (const tactum_parameter[]){{.name = "rise", .preset = 3}, {0}},
            .check = check, .step = output, .update = update }};
        TACTUM_PLUGIN(types);"#;
    if !need_program("gcc") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let registry = load(MODEL, folder.path()).unwrap();
    let mut once = bench(&registry, "m: { type: model, u: m.y.0 }").unwrap();
    assert_eq!(once.tune("m.rise", &[6.0]).unwrap_err().cause(), "too steep");
    (0..3).for_each(|_| once.step());
    assert_eq!((once.get_all("m.y"), once.fault()), (&[6.0, 0.002][..], None));
    once.step();
    assert!(once.fault().is_some() && once.get("m.y").is_none());
    let twice = bench(&registry, "m: { type: model, u: 1 }\nn: { type: model, u: 1 }");
    assert!(twice.err().unwrap().cause().contains("only one `model`"));
}

#[test]
fn a_library_that_cannot_be_used_is_explained() {
    if !need_program("gcc") {
        return;
    }
    let changed = |from, to| example("backlash.c").replace(from, to);
    for (source, said) in [
        ("int unrelated;".into(), "has no symbol `tactum_plugin`"),
        ("const unsigned tactum_plugin = 2;".into(), "made for interface 2, but this tactum has 1"),
        ("int absent(void); int f(void) { return absent(); }".into(), "undefined symbol: absent"),
        (changed(".step =", ".update ="), "has no function `step`"),
        (changed("\"backlash\"", "\"gain\""), "has the name of another type"),
        (changed("\"width\"", "\"input\""), "cannot use the name `input`"),
        (changed("NAN,", "101,"), "presets `width` outside its range"),
    ] {
        let refusal = load(&source, tempfile::tempdir().unwrap().path()).err().expect(said);
        assert!(refusal.cause().contains(said), "{refusal}");
    }
    for (file, said) in [("absent.so", "there is no file"), ("README.md", "invalid ELF header")] {
        let refusal = plugin::load(&workspace().join(file), &mut Registry::basic()).unwrap_err();
        assert!(refusal.cause().contains(said), "{refusal}");
    }
}
