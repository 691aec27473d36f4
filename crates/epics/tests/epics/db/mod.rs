//! Databases in virtual time. The comparisons with `softIoc` are tests of the command.

mod calc;
mod files;
mod running;

use tactum_core::{Instant, Nanos};
use tactum_epics::ca::ClientConfig;
use tactum_epics::db::{Database, Findings, Loaded, Loader, Moment, NoPlant, Scanner};
use tactum_testkit::epics::Site;

fn load(text: &str) -> Result<Loaded, Findings> {
    let mut loader = Loader::default();
    loader.load_text("test.db", text, "");
    loader.finish(&mut NoPlant, false)
}

fn at(now: Instant) -> Moment {
    Moment { now, wall: Instant(1_700_000_000_000_000_000 + now.0) }
}

struct Running {
    database: Database,
    scanners: Vec<Scanner>,
    now: Instant,
    _site: Site,
}

impl Running {
    fn of(text: &str) -> Self {
        Self::start(
            load(text).unwrap_or_else(|found| panic!("{}{:?}", found.diagnostics, found.lacks)),
        )
    }

    fn start(loaded: Loaded) -> Self {
        let site = Site::new();
        let client = ClientConfig::from_variables(&|name| site.variable(name)).unwrap();
        let (database, scanners) = loaded.start(client, at(Instant(0)), &mut NoPlant).unwrap();
        Self { database, scanners, now: Instant(0), _site: site }
    }

    /// In steps of a millisecond.
    fn advance(&mut self, millis: i64) {
        for _ in 0..millis {
            self.now = self.now + Nanos::from_millis(1);
            for scanner in &mut self.scanners {
                if scanner.period().is_some_and(|period| self.now.0 % period.0 == 0) {
                    scanner.scan(at(self.now), &mut NoPlant);
                }
                scanner.serve(at(self.now), &mut NoPlant);
            }
        }
    }

    fn put(&mut self, channel: &str, value: &str) {
        assert!(self.database.put(channel, value), "{channel}");
        self.advance(1);
    }

    fn get(&self, channel: &str) -> String {
        self.database.get(channel).unwrap_or_else(|| panic!("cannot read {channel}"))
    }
}
