//! Seeded random databases and expressions, in `softIoc` and in ours. `$TACTUM_IOC_SEEDS`, as in
//! `100..200`, asks for more than the usual few.

use std::ops::Range;

use tactum_testkit::epics::need_base;

use super::pair::{Field, Pair, definitions};

const CLUSTER: usize = 5;
const ROUNDS: usize = 3;
/// These bring in time, drivers or the user's code, or stop every write. The messages of EPICS 7.0.9
/// outlast their alarms.
const LEFT_ALONE: &str = "SCAN SSCN DTYP TSE TSEL TPRO EVNT OEVT ASG DISP PRIO ODLY SDLY AFTC SNAM INAM \
    SUBL LFLG NAME ACKT AMSG NAMSG";

struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    fn word(&mut self, words: &str) -> String {
        self.pick(&words.split(' ').collect::<Vec<_>>()).to_string()
    }

    fn expression(&mut self, depth: usize) -> String {
        let inner = |dice: &mut Self| dice.expression(depth - 1);
        match if depth == 0 { 0 } else { self.below(12) } {
            0 | 1 => self.word(
                "A B C d L VAL 0 1 2 3 7 .5 2.5 1e3 0xFF 0xFFFFFFF0 33 3e9 PI D2R R2D inf NaN",
            ),
            2 => format!("({})", inner(self)),
            3 => format!("{}{}", self.word("- ! ~ NOT\t ABS\t"), inner(self)),
            4 => {
                let names = "ABS SQR SQRT EXP LN LOGE LOG CEIL FLOOR NINT SIN COS TAN ASIN ACOS ATAN SINH \
                    COSH TANH ISINF isnan max FINITE";
                format!("{}({})", self.word(names), inner(self))
            }
            5 => format!(
                "{}({},{})",
                self.word("MIN MAX ATAN2 FMOD ISNAN FINITE"),
                inner(self),
                inner(self)
            ),
            // The lowest integer modulo -1 kills softIoc.
            7 => format!("{}%{}", inner(self), self.word("0 3 2.5 7")),
            6 => format!("{}?{}:{}", inner(self), inner(self), inner(self)),
            _ => {
                let operators = "+ - * / ** ^ < <= > >= = == != # && || & | << >> >>> \tAND\t \tOR\t \tXOR\t + - *";
                format!("{}{}{}", inner(self), self.word(operators), inner(self))
            }
        }
    }

    fn calculation(&mut self, depth: usize) -> String {
        let stores = if self.one_in(6) {
            format!("{}:={};", self.word("A B L"), self.expression(1))
        } else {
            String::new()
        };
        let text = (stores + &self.expression(depth)).replace('\t', " ");
        if text.len() < 80 { text } else { self.calculation(depth) }
    }
}

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(asked) = std::env::var("TACTUM_IOC_SEEDS") else { return usual };
    let (first, end) = asked.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_expressions_give_what_softioc_gives() {
    if !need_base() {
        return;
    }
    for seed in seeds(0..1) {
        let (mut dice, mut database, mut channels) = (Dice(seed), String::new(), Vec::new());
        for number in 0..2000 {
            let expression = dice.calculation(3);
            let inputs = ["A", "B", "C", "D", "VAL"].map(|input| {
                format!("field({input},\"{}\")", dice.word("0 1 -1 2.5 -7.9 40 5e9 -3e9"))
            });
            database += &format!(
                "record(calc,c{number}){{field(PINI,YES) field(CALC,\"{expression}\") {}}}\n",
                inputs.join(" ")
            );
            channels.extend(["CALC", "VAL", "A", "SEVR"].map(|field| format!("c{number}.{field}")));
        }
        let pair = Pair { context: format!("seed {seed}"), ..Pair::of(&database) };
        // The two may be linked with different mathematical libraries.
        pair.same("caget -g 11", &channels);
    }
}

type Types = [(&'static str, Vec<Field>)];

fn is_number(field: &Field) -> bool {
    ["DOUBLE", "LONG", "ULONG", "SHORT", "USHORT", "INT64"].contains(&&*field.kind)
}

/// What links and clients may write without bringing in time or shifting by more than a word.
fn is_harmless(kind: &str, field: &Field) -> bool {
    let name = &*field.name;
    !(LEFT_ALONE.split(' ').any(|alone| alone == name)
        || name.starts_with("DLY")
        || (kind, name) == ("bo", "HIGH"))
}

fn target(dice: &mut Dice, cluster: &[(String, &(&str, Vec<Field>))], is_written: bool) -> String {
    let (name, (kind, fields)) = dice.pick(cluster);
    let is_common = |field: &&Field| {
        "A B HIHI RVAL SELN DISA PROC OVAL SEVR B1 VALA DO1 RES"
            .split(' ')
            .any(|it| it == field.name)
    };
    let others: Vec<_> =
        fields.iter().filter(is_common).filter(|field| is_harmless(kind, field)).collect();
    // When it writes into a compress record's ring, EPICS applies the offset to the source instead
    // and copies whatever memory lies there.
    if dice.one_in(3) || is_written && *kind == "compress" {
        format!("{name}.{}", dice.pick(&others).name)
    } else {
        name.clone()
    }
}

fn setting(
    dice: &mut Dice,
    field: &Field,
    cluster: &[(String, &(&str, Vec<Field>))],
) -> Option<String> {
    let (name, kind) = (&*field.name, &*field.kind);
    let is_rare =
        matches!(name, "SDIS" | "SIML" | "SIMM" | "DISA" | "DISV" | "UDF" | "PINI" | "PHAS");
    let is_vital = matches!(
        name,
        "INP"
            | "OUT"
            | "DOL"
            | "FLNK"
            | "CALC"
            | "OCAL"
            | "INPA"
            | "FTVL"
            | "NELM"
            | "NSAM"
            | "SIOL"
    );
    let is_left_out =
        if is_vital { dice.one_in(4) } else { !dice.one_in(if is_rare { 12 } else { 4 }) };
    if is_left_out && name != "NSAM" {
        return None;
    }
    Some(match (name, kind) {
        ("CALC" | "OCAL", _) => dice.calculation(1),
        // Some record types of EPICS ask whether it is 1, and others whether it is not 0.
        ("UDF", _) => dice.word("0 1"),
        ("NOBT", _) => dice.word("0 1 2 3 9"),
        // Over a link, EPICS reads rubbish from a LIFO buffer of one element.
        ("NSAM", _) => dice.word("2 3 4"),
        ("LINR" | "PINI", _) => dice.pick(&field.choices[..3]).clone(),
        (_, "MENU") if name.starts_with("FT") && name.len() <= 4 && field.choices.len() == 12 => {
            dice.word("DOUBLE LONG SHORT FLOAT ULONG INT64 USHORT")
        }
        (_, "MENU") => dice.pick(&field.choices).clone(),
        (_, "FWDLINK") => dice.pick(cluster).0.clone(),
        (_, "INLINK") if dice.one_in(4) => dice.word("0 1 2 5"),
        (_, "INLINK" | "OUTLINK") => {
            format!(
                "{} {} {}",
                target(dice, cluster, kind == "OUTLINK"),
                dice.word("NPP NPP PP"),
                dice.word("NMS NMS MS MSS MSI")
            )
        }
        (_, "STRING") => dice.word("1 2 on 3.5"),
        (_, "DOUBLE") => dice.word("0 1 2 3 5 -1 -4 0.5 2.25 10"),
        (_, "LONG" | "INT64" | "SHORT") => dice.word("0 1 2 3 5 -1 9"),
        (_, "NOACCESS") => return None,
        _ => dice.word("0 1 1 2 3 4"),
    })
}

struct Random {
    database: String,
    fields: Vec<String>,
    numbers: Vec<String>,
    writable: Vec<String>,
    /// These are not zero while a sequence runs.
    activity: Vec<String>,
}

/// Small clusters of records with links among them. `round0`, `round1`, … write into every cluster.
fn generate(dice: &mut Dice, types: &Types, clusters: usize) -> Random {
    let mut random = Random {
        database: "record(longout,end){}\n".into(),
        fields: vec![],
        numbers: vec![],
        writable: vec![],
        activity: vec!["end.PACT".into()],
    };
    // A sub without a routine never ends its processing in EPICS.
    let types: Vec<_> = types.iter().filter(|(kind, _)| *kind != "sub").collect();
    for number in 0..clusters {
        let mut cluster: Vec<_> =
            (0..CLUSTER).map(|at| (format!("r{number}_{at}"), *dice.pick(&types))).collect();
        // The order of two sequences depends on the threads of softIoc, and they may never end.
        let mut sequences = 0;
        cluster.retain(|(_, (kind, _))| {
            sequences += usize::from(*kind == "seq");
            *kind != "seq" || sequences == 1
        });
        for (name, (kind, fields)) in &cluster {
            random.database += &format!("record({kind},{name}){{");
            if ["ai", "ao", "bi", "bo"].contains(kind) | kind.starts_with("mbb") && dice.one_in(2) {
                random.database += "field(DTYP,\"Raw Soft Channel\") ";
            }
            if *kind == "seq" {
                random.activity.extend(["RPRO", "PACT"].map(|field| format!("{name}.{field}")));
            }
            for field in fields {
                let channel = format!("{name}.{}", field.name);
                if is_harmless(kind, field) && field.is_setting {
                    // EPICS makes an empty long string of a number, and we its digits.
                    let is_number = |value: &String| value.parse::<f64>().is_ok();
                    let is_lost = |value: &String| {
                        kind.starts_with("ls") && field.kind == "INLINK" && is_number(value)
                    };
                    let value = setting(dice, field, &cluster).filter(|value| !is_lost(value));
                    random
                        .database
                        .extend(value.map(|value| format!("field({},\"{value}\") ", field.name)));
                }
                if field.name == "VAL" && (is_number(field) || field.kind == "ENUM") {
                    // The updates of an mbbo carry no value in EPICS, and so may merge.
                    random.numbers.extend((*kind != "mbbo").then(|| channel.clone()));
                    random.writable.extend((*kind != "sel").then(|| channel.clone()));
                }
                let is_far_array = *kind == "aSub"
                    && field.name.ends_with(|last| ('C'..='U').contains(&last))
                    && field.name != "VAL";
                if !field.kind.ends_with("LINK")
                    && !is_far_array
                    && !LEFT_ALONE.split(' ').any(|alone| alone == field.name)
                {
                    random.fields.push(channel);
                }
            }
            random.database += "}\n";
        }
        for round in 0..ROUNDS {
            let name = if number == 0 {
                format!("round{round}")
            } else {
                format!("round{round}_{number}")
            };
            let next = if number + 1 < clusters {
                format!("round{round}_{}", number + 1)
            } else {
                String::new()
            };
            let outputs = ["A", "B"].map(|output| {
                format!("field(OUT{output},\"{} PP\")", target(dice, &cluster, true))
            });
            let value = dice.word("0 1 2 3 4.5 6 -2 11");
            random.database += &format!(
                "record(dfanout,{name}){{field(VAL,\"{value}\") {} field(FLNK,\"{next}\")}}\n",
                outputs.join(" ")
            );
        }
    }
    random
}

#[test]
fn random_databases_behave_as_in_softioc() {
    if !need_base() {
        return;
    }
    let types = definitions();
    for seed in seeds(0..3) {
        let mut dice = Dice(seed);
        let random = generate(&mut dice, &types, 20);
        let kept =
            std::env::temp_dir().join(format!("tactum-{}-seed-{seed}.db", std::process::id()));
        std::fs::write(&kept, &random.database).unwrap();
        let mut pair = Pair { context: kept.display().to_string(), ..Pair::of(&random.database) };
        pair.same("caget -g 11", &random.fields);
        pair.context += ", once processed";
        // So few that the queue of softIoc drops no update.
        let watched = &random.numbers[..12];
        pair.same_updates(["va", "l", "v"][seed as usize % 3], watched, || {
            for round in 0..ROUNDS {
                for channel in [format!("round{round}.PROC"), dice.pick(&random.writable).clone()] {
                    let value = dice.word("0 1");
                    // Without completion, which EPICS never reports if the write reaches a compress
                    // record that is still gathering.
                    pair.run("caput", &[channel, value]);
                    pair.await_rest(&random.activity);
                }
                pair.same("caget -g 11", &random.fields);
            }
        });
        std::fs::remove_file(kept).unwrap();
    }
}
