//! Every path that is served, and what holds for all of them.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};

use super::connections::Ends;
use super::json::Problem;
use super::{Shared, api, metrics};

const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";
/// Path, media type and content.
const PAGE: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/page/page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("/page/api.js", SCRIPT, include_str!("page/api.js")),
    ("/page/chart.js", SCRIPT, include_str!("page/chart.js")),
    ("/page/controls.js", SCRIPT, include_str!("page/controls.js")),
    ("/page/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/page/graph.js", SCRIPT, include_str!("page/graph.js")),
    ("/page/lists.js", SCRIPT, include_str!("page/lists.js")),
    ("/page/main.js", SCRIPT, include_str!("page/main.js")),
    ("/page/plots.js", SCRIPT, include_str!("page/plots.js")),
];

pub fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/api/v1/status", get(api::status))
        .route("/api/v1/points", get(api::points))
        .route("/api/v1/values", get(api::values).post(api::write))
        .route("/api/v1/traces", get(api::traces))
        .route("/api/v1/graph", get(api::graph))
        .route("/api/v1/events", get(api::events))
        .route("/metrics", get(metrics::serve))
        .fallback(get(page))
        .layer(from_fn_with_state(Arc::clone(&shared), guard))
        .with_state(shared)
}

async fn page(uri: Uri) -> Result<Response, Problem> {
    let (_, media_type, content) =
        PAGE.iter().find(|(path, ..)| *path == uri.path()).ok_or_else(|| {
            let fix =
                "use /, /metrics, or /api/v1/ and status, points, values, traces, graph or events";
            Problem::new(StatusCode::NOT_FOUND, "there is no such path", fix)
        })?;
    Ok(([(CONTENT_TYPE, *media_type)], *content).into_response())
}

async fn guard(
    State(shared): State<Arc<Shared>>,
    Extension(ends): Extension<Ends>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match shared.access.admit(request.headers(), ends.local) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    for (name, value) in [
        (CACHE_CONTROL, "no-store"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
