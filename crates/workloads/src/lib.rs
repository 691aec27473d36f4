//! Puts each kind of work on the engine and fills a result.
