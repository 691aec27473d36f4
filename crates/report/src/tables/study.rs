//! Published figures beside measured ones.

use tactum_core::units::{grouped, three_digits};
use tactum_results::{Study, StudyTable};

use super::{Table, cell, known};

pub fn title(study: &Study) -> String {
    format!("Study {}, after {}", study.name, study.source)
}

pub fn figures(source: &StudyTable) -> Table {
    let columns = Vec::from_iter(source.columns.iter().map(String::as_str));
    let table = Table::default().text(&[""]);
    let mut table = match columns.len() {
        1 => table.numbers(&["published", "this machine"]),
        _ => table.numbers_under("published", &columns).numbers_under("this machine", &columns),
    };
    let figure = |value: f64| match value as u64 {
        whole if whole as f64 == value => grouped(whole),
        _ => three_digits(value),
    };
    for row in &source.rows {
        let cells = [&row.published, &row.measured].into_iter().flat_map(|values| {
            (0..columns.len())
                .map(move |column| known(values.get(column).copied().flatten().map(figure)))
        });
        table.row([cell(&row.name)].into_iter().chain(cells));
    }
    if source.rows.iter().all(|row| row.published.is_empty()) { table.pruned() } else { table }
}
