//! Other tools' output and `result.json`, and all that is made of them.

use tactum_report::terminal::{self, Style};
use tactum_results::compare::{Tolerance, compare};
use tactum_results::fleet::Fleet;
use tactum_results::import::Options;
use tactum_results::store::Collection;
use tactum_results::{ResultFile, store};

use crate::Seeds;
use crate::fields::edited;
use crate::input::{Folder, accepted, assert_printable};
use crate::seeds::texts;

/// What is imported must be a result that loads.
pub fn import(input: &[u8]) -> bool {
    let Some(result) = imported(input) else { return false };
    let stored = Folder::new();
    let path = stored.write("result.json", store::to_json(&result).as_bytes());
    store::load(&path).unwrap_or_else(|error| panic!("{error}"));
    assert_printable(&terminal::result(&result, PLAIN));
    true
}

pub(crate) fn imported(input: &[u8]) -> Option<ResultFile> {
    let folder = Folder::new();
    let read = tactum_results::import::import(&folder.write("out.txt", input), &Options::default());
    let mut result = accepted(read)?;
    result.conclude();
    Some(result)
}

pub(crate) fn own_logs() -> Vec<Vec<u8>> {
    texts(&[
        "# Histogram\n000000 000000\t000001\n000001 000003\t000002\n# Total: 000000003 000000003\n\
         # Min Latencies: 00001 00000\n# Avg Latencies: 00003 00000\n# Max Latencies: 00009 00001\n\
         # Histogram Overflows: 00001 00000\n# Histogram Overflow at cycle number:\n\
         # Thread 0: 00002\n# Thread 1:\n",
        "T: 0 ( 1234) P:80 I:1000 C:  10000 Min:      2 Act:    3 Avg:    4 Max:      19\n",
        "       0:       0:       5\n       0:       1:       7\n",
    ])
}

pub fn import_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let endings = ["txt", "hist", "json", "log"];
    let whole_lines = |mut start: Vec<u8>| {
        start.truncate(start.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        start
    };
    let logs = seeds.beginnings(&["rtc-testbench"], &endings, 8000).into_iter().map(whole_lines);
    [own_logs(), seeds.files(&["cyclictest"], &endings), logs.collect()].concat()
}

const PLAIN: Style = Style { colour: false, width: 100 };

pub fn result(input: &[u8]) -> bool {
    loaded(input).map(|result| show(result, input)).is_some()
}

fn loaded(json: &[u8]) -> Option<ResultFile> {
    accepted(store::load(&Folder::new().write("result.json", json)))
}

/// Each input is shown in only one way, since drawing takes far longer than reading.
const VIEWS: u8 = 8;

fn view_for(input: &[u8]) -> u8 {
    input.iter().fold(0, |sum, byte| (sum + byte % VIEWS) % VIEWS)
}

pub(crate) fn show(mut result: ResultFile, input: &[u8]) {
    let mut other = result.clone();
    other.runs.reverse();
    other.runs.iter_mut().zip(&result.runs).for_each(|(run, was)| run.load = was.load.clone());
    let comparison = || compare(("a", &result), ("b", &other), &Tolerance::default());
    match view_for(input) {
        0 => assert_printable(&terminal::result(&result, PLAIN)),
        1 => assert_printable(&terminal::comparison(&comparison(), PLAIN)),
        2 => _ = tactum_report::comparison_html(&comparison(), &result, &other),
        3 => _ = tactum_report::html(&[result]),
        4 => _ = tactum_report::html(&[result, other]),
        5 => _ = tactum_report::junit(&[result, other]),
        6 => {
            let both = [result, other];
            _ = (tactum_report::csv(&both), tactum_report::histogram_csv(&both));
        }
        _ => {
            result.conclude();
            assert_printable(&terminal::result(&result, PLAIN));
        }
    }
}

pub fn result_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let own = own_logs().into_iter().filter_map(|it| imported(&it));
    let own = own.map(|result| store::to_json(&result).into_bytes());
    own.chain(seeds.files(&["results"], &["json"])).chain([edited(&[], 0)]).collect()
}

pub fn result_fields(input: &[u8]) -> bool {
    loaded(&edited(input, 0)).map(|result| show(result, input)).is_some()
}

pub fn field_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    // No host gets these changes.
    (0..VIEWS).map(|view| vec![0, 0, view, 255]).chain([(0..64).collect()]).collect()
}

/// The results of four hosts that differ as the input says, and a host's excuse.
pub fn fleet(input: &[u8]) -> bool {
    let folder = Folder::new();
    (0..4).for_each(|host| _ = folder.write(&format!("{host}/result.json"), &edited(input, host)));
    folder.write("absent/no-result.txt", input);
    let read = accepted(Collection::read(&[folder.path().into()], store::load));
    let Some(collection) = read else { return false };
    let fleet = Fleet::of(&collection);
    match view_for(input) % 3 {
        0 => assert_printable(&terminal::fleet(&fleet, PLAIN)),
        1 => _ = tactum_report::fleet_html(&fleet),
        _ => _ = tactum_report::fleet_junit(&collection),
    }
    fleet.ranking.len() == 4
}
