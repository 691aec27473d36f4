mod captures;
mod properties;
mod references;
