//! The HTTP face, on TCP. Anyone may reach it, so it serves only the health check.

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use redstone_common::{Code, Error, Result};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::service::Service;

pub async fn serve(tcp: TcpListener, service: Service, shutdown: CancellationToken) -> Result<()> {
    let router = Router::new().route("/api/health", get(health)).fallback(not_found);
    let serving = axum::serve(tcp, router.with_state(service)).into_future();
    let served = shutdown.run_until_cancelled(serving).await.unwrap_or(Ok(()));
    served.map_err(|cause| Error::io("serve HTTP", cause))
}

async fn health(State(service): State<Service>) -> Json<Value> {
    Json(json!({"status": "ok", "isolated": service.is_isolated()}))
}

async fn not_found() -> (StatusCode, Json<Value>) {
    let error = json!({"code": Code::NotFound.as_str(), "message": "there is no such route"});
    (StatusCode::NOT_FOUND, Json(json!({ "error": error })))
}
