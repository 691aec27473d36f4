//! The three classes of WaveformGAM.

use tactum_config::Diagnostic;

use super::application::Gam;
use super::draft::list;
use super::gams::{Converted, expect};
use super::tree::Item;
use super::wiring::Wiring;

pub fn convert(gam: &Gam, wiring: &mut Wiring) -> Converted {
    let is_scalar = gam.inputs.iter().chain(&gam.outputs).all(|signal| signal.length() == 1);
    expect(gam, gam.inputs.len() == 1 && is_scalar, "one input and one sample a cycle")?;
    let (kind, keys) = shape(gam.item, wiring.period())?;
    let times = |key| gam.item.get(key).map_or(Ok(Vec::new()), Item::numbers);
    let (starts, stops) = (times("StartTriggerTime")?, times("StopTriggerTime")?);
    let micros = wiring.read(&gam.inputs[0])?;
    let seconds = format!("type: expression, expression: {micros} / 1e6");
    let time = wiring.helper(&format!("{}_seconds", gam.path), seconds);
    let mut wave = wiring.helper(&gam.path, format!("type: {kind}, time: {time}, {keys}"));
    let spans = starts.iter().enumerate().map(|(index, start)| match stops.get(index) {
        Some(stop) => format!("{time} >= {start} && {time} < {stop}"),
        None => format!("{time} >= {start}"),
    });
    let is_on = spans.collect::<Vec<_>>().join(" || ");
    if !is_on.is_empty() {
        let keys = format!("type: expression, expression: \"{is_on} ? {wave} : 0\"");
        wave = wiring.helper(&format!("{}_gated", gam.path), keys);
    }
    let remark = format!("`{}` gives 0 in its first cycle in MARTe2, but its value here", gam.path);
    wiring.remarks.push(gam.item.place.note(remark));
    gam.outputs.iter().for_each(|output| wiring.write_cast(output, &wave, ""));
    Ok(())
}

/// The type of block, and its parameters.
fn shape(item: &Item, period: f64) -> Result<(&'static str, String), Diagnostic> {
    let number = |key| item.require(key)?.number();
    if item.class() == "WaveformPointsDef" {
        let (mut times, mut values) =
            (item.require("Times")?.numbers()?, item.require("Points")?.numbers()?);
        // It begins again one cycle after its last point.
        times.push(((times[times.len() - 1] + period) * 1e9).round() / 1e9);
        values.push(values[0]);
        return Ok((
            "points",
            format!("times: {}, values: {}, then: repeat", list(times), list(values)),
        ));
    }
    let (offset, degrees) =
        (item.number_or("Offset", 0.0)?, item.number_or("Phase", 0.0)?.to_degrees());
    let levels = format!("amplitude: {}, offset: {offset}, phase: {degrees}", number("Amplitude")?);
    if item.class() == "WaveformSin" {
        return Ok(("sine", format!("frequency: {}, {levels}", number("Frequency")?)));
    }
    let (from, to, duration) =
        (number("Frequency1")?, number("Frequency2")?, number("ChirpDuration")?);
    Ok(("chirp", format!("from: {from}, to: {to}, duration: {duration}, then: continue, {levels}")))
}
