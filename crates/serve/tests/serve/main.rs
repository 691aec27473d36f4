mod api;
mod export;
mod limits;
mod page;
mod plant;
