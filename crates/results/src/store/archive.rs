//! Finished runs wait on disk, so that a command's memory does not grow with their number.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use tactum_core::units::counted;

use super::{OutDir, json};
use crate::{ResultFile, Run, Summary, Verdict};

/// The file has it only for a moment, so even a killed command leaves nothing.
const PASSING_NAME: &str = ".tactum-runs";

/// A command's finished runs, and the checkpoints that are made of them.
pub struct Archive {
    out: Arc<OutDir>,
    /// The text of the first runs, as it stands in a result.
    file: Option<File>,
    /// What lies beyond this in the file is the rest of a write that failed.
    length: u64,
    /// The later ones, for which the disk has had no room yet.
    waiting: Vec<Run>,
    count: u64,
    /// It alone decides a checkpoint's verdict.
    worst_miss: Option<Run>,
}

impl Archive {
    pub fn new(out: Arc<OutDir>) -> Self {
        Self { out, file: None, length: 0, waiting: Vec::new(), count: 0, worst_miss: None }
    }

    /// Adds `finished`, even if it then fails, and writes `result.json`: `result` with all finished
    /// runs before its own. Of a summary that would need those there is only the headline, and
    /// [`load`](super::load) derives the rest.
    pub fn checkpoint(&mut self, finished: Vec<Run>, mut result: ResultFile) -> io::Result<()> {
        self.add(finished);
        self.put_away()?;
        result.unfinished = true;
        self.conclude(&mut result);
        let Some(file) = &self.file else { return self.out.write_result(&result).map(drop) };
        let mut earlier = start_of(file, self.length)?;
        self.out.replace_result(|out| json::write_after(out, &mut earlier, result)).map(drop)
    }

    /// In the order in which they came.
    pub fn into_runs(self) -> io::Result<Vec<Run>> {
        let Some(file) = &self.file else { return Ok(self.waiting) };
        let list = b"[".chain(start_of(file, self.length)?).chain(&b"]"[..]);
        let mut runs: Vec<Run> = serde_json::from_reader(BufReader::new(list))?;
        runs.extend(self.waiting);
        Ok(runs)
    }

    fn add(&mut self, runs: Vec<Run>) {
        let excess = |run: &Run| {
            let missed = run.checks.iter().filter(|check| !check.passed);
            missed.map(|check| check.excess()).max_by(f64::total_cmp)
        };
        for run in &runs {
            if excess(run) > self.worst_miss.as_ref().and_then(excess) {
                self.worst_miss = Some(run.clone());
            }
        }
        self.count += runs.len() as u64;
        self.waiting.extend(runs);
    }

    fn put_away(&mut self) -> io::Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(nameless_file(&self.out)?),
        };
        self.length = append(file, self.length, &self.waiting)?;
        self.waiting = Vec::new();
        Ok(())
    }

    fn conclude(&self, result: &mut ResultFile) {
        if self.count == 0 {
            return result.conclude();
        }
        let runs = self.worst_miss.iter().chain(&result.runs).cloned().collect();
        let mut decisive = ResultFile { runs, unfinished: true, ..ResultFile::default() };
        decisive.conclude();
        let headline = match decisive.verdict {
            Verdict::Fail => decisive.summary.headline,
            Verdict::Pass | Verdict::Measured => {
                format!("The command was cut short after {}.", counted(self.count, "run"))
            }
        };
        result.verdict = decisive.verdict;
        result.summary = Summary { headline, ..Summary::default() };
    }
}

fn nameless_file(out: &OutDir) -> io::Result<File> {
    let path = out.path().join(PASSING_NAME);
    let _ = fs::remove_file(&path);
    let file = File::options().read(true).write(true).create_new(true).open(&path)?;
    fs::remove_file(&path)?;
    Ok(file)
}

/// Returns the new length.
fn append(mut file: &File, length: u64, runs: &[Run]) -> io::Result<u64> {
    file.seek(SeekFrom::Start(length))?;
    let mut out = BufWriter::new(file);
    json::write_runs(&mut out, runs, length > 0)?;
    out.flush()?;
    // Some file systems say only now that they are full.
    file.sync_data()?;
    file.stream_position()
}

fn start_of(mut file: &File, length: u64) -> io::Result<impl Read> {
    file.rewind()?;
    Ok(file.take(length))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{RESULT_NAME, load, to_json};
    use crate::{Check, FORMAT, Host, Status};

    fn run(number: i64, lateness: i64) -> Run {
        Run {
            id: format!("run-{number}"),
            cycles: 1_000,
            cpu_percent: Some(0.1 * number as f64),
            checks: vec![Check::at_most("worst lateness", 100, Some(lateness), "ns")],
            ..Run::default()
        }
    }

    fn result(runs: &[Run]) -> ResultFile {
        ResultFile {
            format: FORMAT,
            unfinished: true,
            command: vec!["\n  \"runs\": []".into()],
            hosts: [(String::new(), Host::default())].into(),
            runs: runs.to_vec(),
            ..ResultFile::default()
        }
    }

    fn archive() -> (tempfile::TempDir, Archive) {
        let folder = tempfile::tempdir().unwrap();
        let out = OutDir::create(Some(folder.path()), false).unwrap();
        (folder, Archive::new(Arc::new(out)))
    }

    #[test]
    fn a_checkpoint_reads_as_if_all_runs_had_been_in_memory() {
        let (folder, mut archive) = archive();
        let runs =
            Vec::from_iter((0..).zip([50, 60, 70, 300, 900, 900, 200]).map(|(n, ns)| run(n, ns)));
        // How many runs have finished, and how many are going.
        let mut given = 0;
        for (finished, going) in [(0, 1), (1, 0), (1, 1), (3, 1), (4, 0), (4, 2), (7, 0)] {
            let going = &runs[finished..finished + going];
            archive.checkpoint(runs[given..finished].to_vec(), result(going)).unwrap();
            given = finished;
            assert!(archive.waiting.is_empty());

            let mut whole = result(&runs[..finished + going.len()]);
            whole.conclude();
            assert_eq!(load(folder.path()).unwrap(), whole);
            let text = fs::read_to_string(folder.path().join(RESULT_NAME)).unwrap();
            let stored: ResultFile = serde_json::from_str(&text).unwrap();
            assert_eq!((stored.verdict, to_json(&stored)), (whole.verdict, text));
            if whole.verdict == Verdict::Fail {
                assert_eq!(stored.summary.headline, whole.summary.headline);
            }
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        }
        assert_eq!(archive.into_runs().unwrap(), runs);
    }

    #[test]
    fn runs_that_find_no_room_wait_and_none_is_lost() {
        let runs = [run(0, 1), run(1, 1), Run { status: Status::Skipped, ..run(2, 1) }];
        for room_comes_back in [true, false] {
            let (folder, mut archive) = archive();
            archive.checkpoint(runs[..1].to_vec(), result(&[])).unwrap();
            let mut file = archive.file.replace(File::create("/dev/full").unwrap()).unwrap();
            let refusal = archive.checkpoint(runs[1..2].to_vec(), result(&[])).unwrap_err();
            assert_eq!(refusal.kind(), io::ErrorKind::StorageFull);
            assert_eq!(load(folder.path()).unwrap().runs, runs[..1]);

            // As a disk leaves it that filled within the write.
            file.write_all(&[b'x'; 10_000]).unwrap();
            archive.file = Some(file);
            if room_comes_back {
                archive.checkpoint(runs[2..].to_vec(), result(&[])).unwrap();
                assert_eq!(load(folder.path()).unwrap().runs, runs);
            }
            assert_eq!(archive.into_runs().unwrap(), runs[..if room_comes_back { 3 } else { 2 }]);
        }
    }
}
