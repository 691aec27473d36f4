//! The blocks that compute what each class of GAM does.

use tactum_config::Diagnostic;

use super::application::{Gam, Signal};
use super::draft::{list, one_or_list};
use super::tree::Item;
use super::wiring::{Wiring, constant};
use super::{advice, formula, waveforms};
use crate::blocks::design::matrix::{Matrix, STABLE_RADIUS};
use crate::blocks::design::poles::instability;

pub type Converted = Result<(), Diagnostic>;

/// One that cannot be converted is listed, and its outputs hold their defaults. Each function
/// below therefore fails, if at all, before it writes an output.
pub fn convert(index: usize, wiring: &mut Wiring) {
    wiring.gam = index;
    let gam = wiring.current();
    if wiring.schedule.gams[index].1.is_empty() {
        let cause = format!("`{}` runs in no state, and is left out", gam.path);
        wiring.remarks.push(gam.item.place.warning(cause, "list it in a thread, if it is needed"));
        return gam.item.settle();
    }
    if let Err(Diagnostic { place, cause, fix, .. }) = try_convert(gam, wiring) {
        let cause = format!("{cause}, so the outputs of `{}` are constants for now", gam.path);
        wiring.remarks.push(place.warning(cause, fix));
        gam.outputs.iter().for_each(|output| wiring.write(output, constant(output)));
        gam.item.settle();
    }
}

fn try_convert(gam: &Gam, wiring: &mut Wiring) -> Converted {
    if let Some(signal) =
        gam.inputs.iter().chain(&gam.outputs).find(|signal| signal.scalar.is_none())
    {
        let cause = format!("`{}` has no numeric type", signal.item.name);
        return Err(signal.item.place.error(cause, "split a structure into its members"));
    }
    if let Some(output) = gam.outputs.iter().find(|output| output.length() != output.elements) {
        let fix = "build the array from a list of signals";
        return Err(output.item.place.error("an output has `Ranges` or `Samples`", fix));
    }
    if gam.item.peek("ResetInEachState") == Some("0") || wiring.schedule.states.len() == 1 {
        gam.item.pass_over(&["ResetInEachState"]);
    }
    match gam.item.class() {
        "IOGAM" => copy(gam, wiring),
        "ConstantGAM" => {
            gam.outputs.iter().for_each(|output| wiring.write(output, constant(output)));
            Ok(())
        }
        "ConversionGAM" => conversion(gam, wiring),
        "FixedGAMExample1" => gains(gam, "Gain", wiring),
        "VariableGAMExample1" => gains(gam, "Gains", wiring),
        "PIDGAM" => pid(gam, wiring),
        "FilterGAM" => filter(gam, wiring),
        "SSMGAM" => state_space(gam, wiring),
        "MuxGAM" => multiplexer(gam, wiring),
        "StatisticsGAM" => statistics(gam, wiring),
        "HistogramGAM" => histogram(gam, wiring),
        "MathExpressionGAM" => formula::convert(gam, wiring),
        "WaveformSin" | "WaveformChirp" | "WaveformPointsDef" => waveforms::convert(gam, wiring),
        class => Err(gam.item.place.error(format!("{class} has no counterpart"), advice(class))),
    }
}

pub fn expect(gam: &Gam, holds: bool, what: &str) -> Converted {
    let cause = format!("{} is converted only with {what}", gam.item.class());
    holds.then_some(()).ok_or_else(|| gam.item.place.error(cause, "write its blocks by hand"))
}

fn read_all(signals: &[Signal], wiring: &mut Wiring) -> Result<Vec<String>, Diagnostic> {
    signals.iter().map(|signal| wiring.read(signal)).collect()
}

/// Each input, with the output at the same position.
fn pairs<'a>(
    gam: &'a Gam<'a>,
    wiring: &mut Wiring,
) -> Result<Vec<(String, &'a Signal<'a>)>, Diagnostic> {
    expect(gam, gam.inputs.len() == gam.outputs.len(), "an output for each input")?;
    Ok(read_all(&gam.inputs, wiring)?.into_iter().zip(&gam.outputs).collect())
}

/// IOGAM copies bytes, wherever one signal ends and the next begins.
fn copy(gam: &Gam, wiring: &mut Wiring) -> Converted {
    let types = |signals: &[Signal]| {
        let mut runs: Vec<_> =
            signals.iter().map(|signal| (signal.scalar, signal.length())).collect();
        runs.dedup_by(|next, run| {
            next.0 == run.0 && {
                run.1 += next.1;
                true
            }
        });
        runs
    };
    expect(gam, types(&gam.inputs) == types(&gam.outputs), "the same types on both sides")?;
    let lengths = |signals: &[Signal]| signals.iter().map(Signal::length).collect::<Vec<_>>();
    if lengths(&gam.inputs) == lengths(&gam.outputs) {
        for (input, output) in pairs(gam, wiring)? {
            match wiring.can_record_directly(output) && !input.contains(['[', '.']) {
                true => wiring.record(output, input),
                false => wiring.write(output, format!("type: copy, input: {input}")),
            }
        }
        return Ok(());
    }
    let mut elements = Vec::new();
    for input in &gam.inputs {
        let terms = wiring.terms(input)?;
        match &terms[..] {
            [whole] if input.length() > 1 => {
                elements.extend((0..input.length()).map(|at| format!("{whole}.{at}")))
            }
            _ => elements.extend(terms),
        }
    }
    let mut rest = elements.into_iter();
    for output in &gam.outputs {
        let taken: Vec<_> = rest.by_ref().take(output.length()).collect();
        wiring.write(output, format!("type: copy, input: {}", one_or_list(&taken)));
    }
    Ok(())
}

/// It changes the type first, and scales then.
fn conversion(gam: &Gam, wiring: &mut Wiring) -> Converted {
    let line = |output: &Signal| {
        Ok((output.item.number_or("Gain", 1.0)?, output.item.number_or("Offset", 0.0)?))
    };
    let lines = gam.outputs.iter().map(line).collect::<Result<Vec<_>, Diagnostic>>()?;
    for (((mut input, output), (gain, offset)), from) in
        pairs(gam, wiring)?.into_iter().zip(lines).zip(&gam.inputs)
    {
        let is_whole =
            |signal: &Signal| signal.scalar.is_some_and(|it| it.integer_range().is_some());
        let scales = (gain, offset) != (1.0, 0.0);
        if scales && is_whole(output) && !is_whole(from) {
            let keys = format!("type: convert, input: {input}, as: i64, rounding: toward-zero");
            input = wiring.helper(&format!("{}_whole", from.key.1), keys);
        }
        let line = if scales { format!(", gain: {gain}, offset: {offset}") } else { String::new() };
        wiring.write_cast(output, &input, &line);
    }
    Ok(())
}

/// The GAMs of MARTe2's tutorial.
fn gains(gam: &Gam, key: &str, wiring: &mut Wiring) -> Converted {
    let gains = gam.item.require(key)?.numbers()?;
    expect(
        gam,
        gam.inputs.len() == 1 && gains.len() == gam.outputs.len(),
        "a gain for each output",
    )?;
    let input = wiring.read(&gam.inputs[0])?;
    for (output, gain) in gam.outputs.iter().zip(gains) {
        wiring.write_cast(output, &input, &format!(", gain: {gain}"));
    }
    Ok(())
}

fn pid(gam: &Gam, wiring: &mut Wiring) -> Converted {
    let fits = (1..=2).contains(&gam.inputs.len()) && gam.outputs.len() == 1;
    expect(gam, fits, "one or two inputs and one output")?;
    let (item, sample_time) = (gam.item, gam.item.require("SampleTime")?);
    let stretch = sample_time.number()? / wiring.period();
    expect(gam, stretch > 0.0, "a positive `SampleTime`")?;
    let stretch = if (stretch - 1.0).abs() < 1e-9 { 1.0 } else { stretch };
    if stretch != 1.0 {
        let remark =
            "`SampleTime` is not the cycle time, so `ki` and `kd` are scaled to act the same";
        wiring.remarks.push(sample_time.place.note(remark));
    }
    let (kp, ki, kd) =
        (item.number_or("Kp", 0.0)?, item.number_or("Ki", 0.0)?, item.number_or("Kd", 0.0)?);
    let limits = [
        item.number_or("MinOutput", f64::NEG_INFINITY)?,
        item.number_or("MaxOutput", f64::INFINITY)?,
    ];
    let inputs = read_all(&gam.inputs, wiring)?;
    let measured =
        inputs.get(1).map_or(String::new(), |measured| format!(", measured: {measured}"));
    let mut keys =
        format!("type: pid, setpoint: {}{measured}, kp: {kp}, ki: {}", inputs[0], ki * stretch);
    if kd != 0.0 {
        keys += &format!(
            ", kd: {}, derivative_filter: 0, derivative_weight: 1, start: zero",
            kd / stretch
        );
    }
    if limits.iter().any(|limit| limit.is_finite()) {
        keys += &format!(", limits: {}", list(limits));
        let remark = "at a limit, PIDGAM throws its integral away, while `pid` holds it";
        wiring.remarks.extend((ki != 0.0).then(|| item.place.note(remark)));
    }
    wiring.write_number(&gam.outputs[0], keys);
    Ok(())
}

/// The key that lets it run as it did.
fn allowance(is_unstable: bool, item: &Item, wiring: &mut Wiring) -> &'static str {
    wiring.remarks.extend(is_unstable.then(|| item.place.note("this is unstable")));
    if is_unstable { ", unstable: true" } else { "" }
}

fn filter(gam: &Gam, wiring: &mut Wiring) -> Converted {
    let (b, a) = (gam.item.require("Num")?.numbers()?, gam.item.require("Den")?.numbers()?);
    expect(
        gam,
        a[0] == 1.0 && a.len() <= 65,
        "a `Den` that begins with 1, of at most the 64th order",
    )?;
    // To FilterGAM, an array is one signal at successive times.
    expect(gam, gam.inputs.iter().all(|input| input.length() == 1), "one sample a cycle")?;
    let unstable = allowance(instability(&a).is_some(), gam.item, wiring);
    for (input, output) in pairs(gam, wiring)? {
        let keys = match a.len() {
            1 => format!("type: fir, input: {input}, taps: {}", list(&b)),
            _ => format!("type: iir, input: {input}, b: {}, a: {}{unstable}", list(&b), list(&a)),
        };
        wiring.write_number(output, keys);
    }
    Ok(())
}

fn state_space(gam: &Gam, wiring: &mut Wiring) -> Converted {
    let rows = |key| gam.item.require(key)?.rows();
    let (a, b, c) = (rows("StateMatrix")?, rows("InputMatrix")?, rows("OutputMatrix")?);
    let d = gam.item.get("FeedthroughMatrix").map(Item::rows).transpose()?;
    let is_square = a.len() <= 128 && a.iter().all(|row| row.len() == a.len());
    expect(gam, is_square, "a square `StateMatrix` of at most 128 rows")?;
    expect(gam, gam.outputs.len() <= c.len() + a.len(), "its outputs and its states as outputs")?;
    gam.item.pass_over(&["SampleFrequency"]);
    let radius = Matrix::from_fn(a.len(), a.len(), |row, column| a[row][column]).spectral_radius();
    let unstable = allowance(radius > STABLE_RADIUS, gam.item, wiring);
    let input = one_or_list(&read_all(&gam.inputs, wiring)?);
    let matrices = [("a", Some(&a)), ("b", Some(&b)), ("c", Some(&c)), ("d", d.as_ref())];
    let matrices = matrices.map(|(key, rows)| {
        rows.map_or(String::new(), |rows| format!(", {key}: {}", list(rows.iter().map(list))))
    });
    let keys = format!(
        "type: state-space, input: {input}, domain: discrete{}{unstable}",
        matrices.concat()
    );
    let name = wiring.helper(&gam.path, keys);
    let outputs = (0..c.len()).map(|at| format!("{name}.{at}"));
    let states = (0..a.len()).map(|at| format!("{name}.state.{at}"));
    for (output, element) in gam.outputs.iter().zip(outputs.chain(states)) {
        wiring.write_cast(output, &element, "");
    }
    Ok(())
}

fn multiplexer(gam: &Gam, wiring: &mut Wiring) -> Converted {
    let count = gam.outputs.len();
    let fits = gam.inputs.len() > count && gam.inputs[..count].iter().all(|it| it.length() == 1);
    expect(gam, fits, "a scalar selector for each output")?;
    let inputs = read_all(&gam.inputs, wiring)?;
    for (output, select) in gam.outputs.iter().zip(&inputs) {
        wiring.write(
            output,
            format!("type: selector, inputs: {}, select: {select}", list(&inputs[count..])),
        );
    }
    Ok(())
}

fn statistics(gam: &Gam, wiring: &mut Wiring) -> Converted {
    expect(
        gam,
        gam.inputs.len() == 1 && gam.outputs.len() <= 4,
        "one input and up to four outputs",
    )?;
    let mut window = gam.item.number_or("WindowSize", 1024.0)?;
    if gam.inputs[0].scalar.is_some_and(|scalar| scalar.integer_range().is_some()) {
        window = window.log2().floor().exp2();
    }
    let input = wiring.read(&gam.inputs[0])?;
    let name = wiring.helper(
        &gam.path,
        format!("type: statistics, input: {input}, cycles: {window}, zeros: true"),
    );
    for (output, figure) in gam.outputs.iter().zip(["mean", "deviation", "min", "max"]) {
        wiring.write_cast(output, &format!("{name}.{figure}"), "");
    }
    Ok(())
}

fn histogram(gam: &Gam, wiring: &mut Wiring) -> Converted {
    expect(gam, gam.outputs.iter().all(|output| output.elements > 2), "at least three bins")?;
    let range = |input: &Signal| {
        Ok([input.item.require("MinLim")?.number()?, input.item.require("MaxLim")?.number()?])
    };
    let ranges = gam.inputs.iter().map(range).collect::<Result<Vec<_>, Diagnostic>>()?;
    for ((input, output), range) in pairs(gam, wiring)?.into_iter().zip(ranges) {
        let keys = format!(
            "type: histogram, input: {input}, range: {}, bins: {}",
            list(range),
            output.elements - 2
        );
        let name = wiring.helper(&format!("{}_bins", output.key.1), keys);
        wiring.write_cast(output, &format!("[{name}.below, {name}, {name}.above]"), "");
    }
    Ok(())
}
