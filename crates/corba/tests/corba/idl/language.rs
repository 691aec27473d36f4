//! What the compiler makes of IDL, and what it says about faults.

use std::fs;

use tactum_corba::idl::{Body, Constant, Settings, Specification};

fn compile(text: &str) -> Specification {
    Specification::from_text("t.idl", text).unwrap_or_else(|error| panic!("{error}"))
}

fn repository_ids(specification: &Specification) -> Vec<&str> {
    let is_type = |id: &_| !matches!(specification[*id].body, Body::Module);
    specification.ids().filter(is_type).map(|id| &*specification[id].repository_id).collect()
}

#[test]
fn constants_and_macros_are_worked_out() {
    use Constant::{Char, Float, Integer, Text};
    for (text, value) in [
        ("const long X = 1 + 2 * 3 << 1 | 010 ^ 0x1;", Integer(15)),
        ("const unsigned short X = ~1;", Integer(65_534)),
        ("const long A = -7; module M { const long A = 2; const long X = ::A % A; };", Integer(-1)),
        ("const double X = 1 / 4. + 1e-1;", Float(0.35)),
        (r"const char X = '\101';", Char('A')),
        (
            "#define S(a) #a\n#define J(a, b) a ## b\nconst string J(X, 1) = S(a  \"b\") \"c\";",
            Text("a \"b\"c".into()),
        ),
        ("#define A B\n#define B A\nconst long A = \\\n 1 /* x\n */ + 1;", Integer(2)),
        ("#define F(x) x + x\nconst long X = F(\nF(2));", Integer(8)),
        (
            "#if 0\n don't\n#if 1/0\n#endif\n#elif defined(Y) || !defined Z && (2 > 1 ? 1 : 0)\nconst long X = 1;\n#else\n#error\n#endif",
            Integer(1),
        ),
        (
            "interface A { const long K = 1; }; interface B : A { const long K = 2; }; interface C : B, A { const long X = K; };",
            Integer(2),
        ),
    ] {
        let specification = compile(text);
        let last = &specification[specification.ids().last().unwrap()];
        assert!(
            matches!(&last.body, Body::Constant(_, found) if *found == value),
            "{text}: {last:?}"
        );
    }
}

#[test]
fn repository_ids_follow_pragmas_scopes_and_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("in")).unwrap();
    fs::write(
        folder.path().join("in/b.idl"),
        b"#pragma once\r\n// \xa9\r\ntypedef long Plain;\r\n#pragma prefix \"b\"\r\n\x1a",
    )
    .unwrap();
    let text = r#"#pragma prefix "a.org"
        #include <b.idl>
        #include "in\b.idl"
        module M {
          typedef long _T1;
          module N {
        #pragma prefix PREFIX
            typedef long T2;
          };
          typedef long T3, T4;
        #pragma version T3 2.4
        #pragma ID M::T4 "DCE:4"
        #pragma somebody else's
        };
        module P { typeprefix P "p.org"; interface I; interface J {}; typeid J "IDL:J:9.0"; };"#;
    fs::write(folder.path().join("a.idl"), text).unwrap();
    let settings =
        Settings { folders: vec![folder.path().join("in")], macros: vec![r#"PREFIX="n""#.into()] };
    let specification = Specification::read(&[folder.path().join("a.idl")], &settings).unwrap();
    assert_eq!(
        repository_ids(&specification).join(" "),
        "IDL:Plain:1.0 IDL:a.org/M/T1:1.0 IDL:n/T2:1.0 IDL:a.org/M/T3:2.4 DCE:4 IDL:p.org/P/I:1.0 IDL:J:9.0"
    );

    fs::write(folder.path().join("a.idl"), "#include \"a.idl\"").unwrap();
    let endless = Specification::read(&[folder.path().join("a.idl")], &settings).unwrap_err();
    assert!(endless.cause.contains("include each other"), "{endless}");
}

#[test]
fn a_fault_is_named_with_its_place_and_fix() {
    for (text, place, words) in [
        ("struct S { long a\n long b; };", "1:17", "add a `;` after this"),
        ("struct Sample {};\ntypedef Smaple T;", "2:9", "did you mean `Sample`"),
        ("struct S { int a; };", "1:12", "write `long`"),
        ("module M {\nstruct S { long a, a; };", "2:20", "declared twice"),
        ("module M {\nstruct S {};", "1:10", "never closed"),
        ("struct S { S inner[2]; };", "1:14", "sequence<S>"),
        ("struct S;", "1:8", "never defined"),
        ("interface I { void f(long a); };", "1:22", "`in`, `out` or `inout`"),
        ("interface I { void f(in long out); };", "1:30", "`_out`"),
        ("interface I { oneway long f(); };", "1:27", "remove `oneway`"),
        ("interface A; interface B : A {};", "1:28", "define the base first"),
        ("interface A { void f(); }; interface B : A { void f(); };", "1:51", "declared twice"),
        (
            "interface A { enum T {X}; }; interface B { enum T {Y}; }; interface C : A, B { T f(); };",
            "1:80",
            "`A::T` or `B::T`",
        ),
        ("const octet X = 256;", "1:17", "from 0 to 255"),
        ("const long X = 1 / 0;", "1:18", "divides by zero"),
        ("const long X = 09;", "1:16", "octal"),
        ("union U switch (long) { case 1: long a; case 1: long b; };", "1:41", "declared twice"),
        ("union U switch (float) { case 1: long a; };", "1:17", "cannot be switched"),
        ("typedef long A[0];", "1:16", "cannot be 0"),
        ("struct S { @key long a; };", "1:12", "IDL 4"),
        ("typedef long Größe;", "1:14", "ASCII"),
        ("\n/* open", "2:1", "never ends"),
        ("#ifdef X\n", "1:2", "#endif"),
        ("#include \"none.idl\"", "1:10", "-I"),
    ] {
        let message = Specification::from_text("t.idl", text).expect_err(text).to_string();
        let is_placed = message.starts_with(&format!("t.idl:{place}: error"));
        assert!(is_placed && message.contains(words), "{message}");
    }
}

#[test]
fn a_file_that_declares_nothing_gets_a_warning() {
    assert!(compile("// Empty.").warnings.to_string().contains("nothing is declared"));
}

#[test]
fn what_nests_or_multiplies_without_end_is_refused() {
    let chain = |line: fn(usize) -> String| (1..200).map(line).collect::<String>();
    let doubling: String = (1..40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
    for (text, words) in [
        ("module M {".repeat(5000), "nested more than"),
        ("struct S { ".repeat(5000), "nested more than"),
        (format!("typedef {}", "sequence<".repeat(5000)), "nested more than"),
        (format!("typedef long A{};", "[1]".repeat(5000)), "nested more than"),
        (format!("const long X = {}", "-(".repeat(5000)), "nested more than"),
        (format!("#define F(x) x\n{}1{}", "F(".repeat(500), ")".repeat(500)), "nested more than"),
        (
            format!("typedef long T0;{}", chain(|n| format!("typedef T{} T{n};", n - 1))),
            "nested more than",
        ),
        (
            format!(
                "interface I0 {{}};{}",
                chain(|n| format!("interface I{n} : I{} {{}};", n - 1))
            ),
            "over 128",
        ),
        (format!("#define M0 {}\n{doubling}M39", "x ".repeat(1000)), "million tokens"),
    ] {
        let error = Specification::from_text("t.idl", &text).unwrap_err();
        assert!(error.cause.contains(words), "{error}");
    }
}
