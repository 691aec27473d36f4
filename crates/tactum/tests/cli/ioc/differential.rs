//! Base's tools print the same for `softIoc` and for us.

use std::path::PathBuf;
use std::process::Command;

use tactum_testkit::epics::need_base;
use tactum_testkit::samples;

use super::pair::{Pair, definitions};
use crate::support::{TACTUM, run};

fn sample(name: &str) -> Option<String> {
    let folder: PathBuf = samples("epics").filter(|_| need_base())?;
    Some(folder.join(name).display().to_string())
}

fn with_fields(records: &str, fields: &str) -> Vec<String> {
    let of = |record| fields.split(' ').map(move |field| format!("{record}.{field}"));
    records.split_whitespace().flat_map(of).collect()
}

#[test]
fn every_field_has_the_default_type_and_metadata_of_softioc() {
    if !need_base() {
        return;
    }
    let (mut database, mut channels) = (String::new(), Vec::new());
    let (mut numbers, mut menus) = (Vec::new(), Vec::new());
    for (kind, fields) in definitions() {
        database += &format!("record({kind}, {kind}) {{}} record({kind}, set_{kind}) {{");
        for (name, value) in [
            ("EGU", "mm"),
            ("PREC", "3"),
            ("HOPR", "9"),
            ("LOPR", "-8"),
            ("DRVH", "7"),
            ("HIHI", "6"),
            ("HHSV", "MAJOR"),
            ("ONST", "one"),
        ] {
            if fields.iter().any(|field| field.name == name) {
                database += &format!("field({name}, \"{value}\")");
            }
        }
        database += "}\n";
        // We have other drivers and conversions, and EPICS gives a seq's delays a range from 10 to 0.
        let is_alike =
            |name: &str| !["DTYP", "LINR", "PACT"].contains(&name) && !name.starts_with("DLY");
        for field in fields.iter().filter(|field| is_alike(&field.name)) {
            let channel = format!("set_{kind}.{}", field.name);
            match &*field.kind {
                "MENU" | "ENUM" => menus.push(channel),
                "STRING" | "INLINK" | "OUTLINK" | "FWDLINK" => {}
                _ => numbers.push(channel),
            }
        }
        // Without a routine, a sub of EPICS is active for ever.
        let names =
            fields.iter().map(|field| &*field.name).filter(|name| (kind, *name) != ("sub", "PACT"));
        channels.extend(names.chain(["RTYP"]).map(|name| format!("{kind}.{name}")));
    }
    let pair = Pair::of(&database);
    pair.same("caget", &channels);
    let is_fixed_here =
        |channel: &&String| channel.ends_with(".SNAM") || channel.ends_with(".LFLG");
    pair.same(
        "cainfo",
        &channels.iter().filter(|channel| !is_fixed_here(channel)).collect::<Vec<_>>(),
    );
    let set: Vec<_> = channels.iter().map(|channel| format!("set_{channel}")).collect();
    pair.same("caget -d DBR_STRING", &set);
    pair.same("caget -d DBR_CTRL_DOUBLE", &numbers);
    pair.same("caget -d DBR_CTRL_ENUM", &menus);
}

#[test]
fn the_captured_database() {
    let Some(file) = sample("captures/capture.db") else { return };
    let end = tempfile::NamedTempFile::with_suffix(".db").unwrap();
    std::fs::write(&end, "record(longout, end) {}").unwrap();
    let pair = Pair::start(&["-m", "P=", "-d", &file, "-d", end.path().to_str().unwrap()]);
    let records = "ai ao long mode str text lso wf big slow locked";
    pair.same("cainfo", &with_fields(records, "VAL DESC$ SCAN"));
    for kind in
        ["DBR_TIME_STRING", "DBR_CTRL_LONG", "DBR_GR_FLOAT", "DBR_STSACK_STRING", "DBR_CLASS_NAME"]
    {
        pair.same("caget -d", &[kind, "ai", "ao", "long", "mode", "wf", "slow"]);
    }
    for mask in ["v", "la"] {
        pair.same_updates(mask, &with_fields("ai", "VAL SEVR STAT"), || {
            ["22", "23.5", "70", "69", "67.9", "95"].iter().for_each(|value| pair.put("ai", value));
        });
    }
    pair.same_updates("vp", &with_fields("ao mode", "VAL"), || {
        for (channel, value) in [
            ("ao", "25"),
            ("ao.EGU", "kV"),
            ("ao.EGU", "kV"),
            ("mode", "Fault"),
            ("mode.ZRST", "Idle"),
            ("slow.A", "2"),
        ] {
            pair.put(channel, value);
        }
    });
    for (channel, value) in [
        ("locked", "1"),
        ("long", "x"),
        ("mode", "2"),
        ("ai.STAT", "1"),
        ("count.CALC", "1+"),
        ("str", &"s".repeat(50)),
    ] {
        pair.put(channel, value);
    }
    pair.same("caput -c -a", &["wf", "3", "1", "2.5", "3"]);
    pair.same("caput -c -S", &["lso.VAL$", &"long ".repeat(30)]);
    pair.same("caput -c -S", &["text", "some text"]);
    pair.same("caget -a", &with_fields(records, "VAL UDF"));
    pair.same("caget", &["lso.LEN", "wf.NORD", "slow.OUT", "slow.OUTV"]);
}

#[test]
fn the_small_cases() {
    let Some(file) = sample("captures/semantics.db") else { return };
    let pair = Pair::start(&["-d", &file]);
    let database = std::fs::read_to_string(&file).unwrap();
    let records: Vec<_> = database.lines().filter_map(|line| line.split('"').nth(1)).collect();
    let channels = with_fields(&records.join(" "), "VAL STAT SEVR UDF AMSG");
    pair.await_value("cp", "1");
    pair.same("caget", &channels);
    for line in std::fs::read_to_string(file.replace(".db", ".txt")).unwrap().lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            // What is read back depends on whether the pulse is over.
            ["put", "pulse", value] => pair.iocs.iter().for_each(|ioc| ioc.put("pulse", value)),
            ["put", channel, value] => pair.put(channel, value),
            [channel @ ("cp" | "pulse"), "=", value, ..] => pair.await_value(channel, value),
            _ => {}
        }
    }
    pair.await_value("cp", "4");
    pair.same("caget", &channels);
}

#[test]
fn databases_of_base_and_its_modules() {
    let Some(folder) = sample("db") else { return };
    let macros = "user=u,no=1,scan=Passive,DEV=d:,P=p:,N=n,PREC=2,PV=u:circle:step";
    let files =
        "base/circle base/dbExample2 iocStats/access std/genTweak std/userMbbos10".split(' ');
    let mut arguments = vec!["-m".to_owned(), macros.into()];
    arguments.extend(files.flat_map(|file| ["-d".into(), format!("{folder}/{file}.db")]));
    let pair = Pair::start(&arguments);
    for _ in 0..7 {
        pair.put("u:calc1.PROC", "1");
    }
    for (channel, value) in [
        ("d:ACCESS", "Offline"),
        ("p:ntwv", "400"),
        ("p:ntwf.PROC", "1"),
        ("p:userMbbo3.ONST", "up"),
        ("p:userMbboEnable", "1"),
        ("p:userMbbo3.OUT", "p:ntwv PP"),
        ("p:userMbbo3", "1"),
    ] {
        pair.put(channel, value);
    }
    let records = "u:calc1 u:ai1 d:ACCESS d:FBCK p:ntwv p:ntwf p:ntwr u:circle:step p:userMbbo1 p:userMbbo3 p:userMbboEnable";
    pair.same("caget -a", &with_fields(records, "VAL NAME DESC FLNK SDIS PINI"));
    // The circle goes round by itself, through a delay and a CA link.
    for ioc in &pair.iocs {
        ioc.put("u:circle:period", "0.01");
        let first = ioc.get("u:line:a");
        tactum_testkit::eventually("the circle turns", || ioc.get("u:line:b") != first);
    }
}

#[test]
fn links_scans_and_expressions_change_while_it_runs() {
    if !need_base() {
        return;
    }
    let pair = Pair::of(
        r#"record(calc, tick) { field(SCAN, ".1 second") field(CALC, 7) }
        record(calcout, c) { field(CALC, "A+1") field(OEVT, go) }
        record(ao, sink) {} record(stringout, code) { field(OUT, "c.CALC") }
        record(calc, heard) { field(SCAN, Event) field(EVNT, go) field(CALC, "VAL+1") }
        record(waveform, list) { field(FTVL, STRING) field(NELM, 4) field(INP, ["a", "b c"]) field(MPST, "On Change") }
        record(lsi, long) { field(SIZV, 80) field(INP, {const: "far more than the forty characters of a string"}) }
        record(seq, steps) { field(DLY0, 0.05) field(DOL0, 3) field(LNK0, "sink PP") field(DLY1, 0.05) field(DOL1, sink) field(LNK1, "c.A PP") }"#,
    );
    pair.await_value("tick", "7");
    for (channel, value) in [
        ("c.INPA", "tick"),
        ("c.OUT", "sink PP MS"),
        ("code", "A*3"),
        ("c.PROC", "1"),
        ("c.INPA", "5"),
        ("list.PROC", "1"),
        ("steps.PROC", "1"),
    ] {
        pair.put(channel, value);
    }
    pair.await_value("heard", "2");
    pair.same("caget", &["c", "sink", "c.OUT", "list", "list.HASH", "long.LEN"]);
    pair.same("caget -S", &["long.VAL$"]);
    // Each of these crosses from one thread to another.
    pair.iocs.iter().for_each(|ioc| ioc.put("c.OUT", "tick.B"));
    pair.iocs.iter().for_each(|ioc| ioc.put("c.INPA", "tick CP"));
    pair.await_value("tick.B", "21");
    pair.put("heard.CALC", "99");
    pair.put("heard.SCAN", ".2 second");
    pair.await_value("heard", "99");
}

#[test]
fn corners_that_random_databases_found() {
    if !need_base() {
        return;
    }
    let pair = Pair::of(
        r#"record(lso, unset) { field(OUT, "bits.B1") field(FLNK, list) }
        record(mbboDirect, bits) { field(B1, 1) }
        record(waveform, list) { field(INP, unset) field(FTVL, LONG) field(NELM, 3) }
        record(mbbo, mode) { field(ZRST, off) field(ONST, on) } record(compress, ring) {}
        record(stringout, word) { field(OUT, mode) field(FLNK, reader) }
        record(ai, reader) { field(INP, "refused PP") field(FLNK, raw) }
        record(longout, refused) { field(VAL, 4) field(OUT, "ring.SEVR") } record(ao, huge) { field(VAL, 5e9) }
        record(mbbi, raw) { field(DTYP, "Raw Soft Channel") field(INP, huge) field(FLNK, idle) }
        record(lsi, idle) { field(SIML, 1) field(FLNK, wide) }
        record(mbboDirect, wide) { field(OMSL, closed_loop) field(DOL, top) field(OUT, copy) }
        record(ao, top) { field(VAL, 3e9) } record(ao, copy) {}"#,
    );
    for (channel, value) in [("unset.PROC", "1"), ("ring.RES", "1"), ("word", "1.000")] {
        pair.put(channel, value);
    }
    let channels = "bits bits.B1 bits.NSEV list.NORD mode ring.STAT reader raw.RVAL idle.LEN copy";
    pair.same("caget", &channels.split(' ').collect::<Vec<_>>());
}

#[test]
fn substitution_gives_what_msi_gives() {
    let Some(folder) = sample("db") else { return };
    let scratch = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(scratch.path().join(name), text).unwrap();
    write("inner.template", "inner $(A) $(S)\n");
    write(
        "t.template",
        "# $(A) ${B} $(C=d$(A)) $(N$(A)=none) $(L,L=x$(A)) $(GONE) '$(A)' \"$(B)\" \\$(A) $(G)\nsubstitute \"S=s\"\ninclude \"inner.template\"\n",
    );
    write(
        "own.substitutions",
        "global { G=\"$(A)!\" }\nfile t.template { pattern { A, B } { 1, \"x, y\" } { 2 \"\\\"q\\\"\" }\n# two\n { 3 } }\nglobal { G=h }\nfile \"t.template\" { { A=4, B=\"\", N4=four } { A=5, C=c } }\n",
    );
    // The files of base and of modbus name their templates by the folders of their own builds.
    std::fs::create_dir_all(scratch.path().join("a/b")).unwrap();
    std::os::unix::fs::symlink(format!("{folder}/base"), scratch.path().join("a/b/db")).unwrap();
    std::os::unix::fs::symlink(format!("{folder}/modbus"), scratch.path().join("db")).unwrap();
    let modbus = std::fs::read_to_string(format!("{folder}/modbus/sim3.substitutions")).unwrap();
    write(
        "modbus.substitutions",
        &modbus
            .split("\nfile")
            .filter(|part| !part.contains("asynRecord"))
            .collect::<Vec<_>>()
            .join("\nfile"),
    );
    let (here, stats) = (scratch.path().display().to_string(), format!("{folder}/iocStats"));
    for (within, file) in [
        (here.clone(), "own.substitutions".to_owned()),
        (format!("{here}/a/b"), format!("{folder}/base/user.substitutions")),
        (format!("{here}/a/b"), format!("{here}/modbus.substitutions")),
        (stats, "iocAdminScanMon.substitutions".into()),
    ] {
        let theirs =
            run(Command::new("msi").current_dir(&within).args(["-M", "IOC=i", "-S", &file]))
                .expect_status(0);
        let ours = run(Command::new(TACTUM)
            .current_dir(&within)
            .args(["ioc", "--expand", "-m", "IOC=i", "-d", &file]));
        assert!(theirs.stdout.len() > 100);
        assert_eq!(ours.expect_status(0).stdout, theirs.stdout, "{file}");
    }
}
