//! gRPC reflection. It holds the whole schema in memory, so it is built only when somebody asks.

use std::convert::Infallible;
use std::sync::LazyLock;

use axum::Router;
use axum::extract::Request;
use redstone_common::Error;
use redstone_proto::V1_DESCRIPTORS;
use tonic::Status;
use tonic::service::Routes;
use tonic_reflection::server::Builder;
use tower::ServiceExt;

const PATHS: [&str; 2] = [
    "/grpc.reflection.v1.ServerReflection/{rpc}",
    "/grpc.reflection.v1alpha.ServerReflection/{rpc}",
];
/// A question only names a file or a symbol.
const QUESTION_BYTES: usize = 4096;

static SERVICES: LazyLock<Result<Router, Error>> = LazyLock::new(|| {
    let builder = || Builder::configure().register_encoded_file_descriptor_set(V1_DESCRIPTORS);
    let broken = |cause| Error::internal("describe the API", cause);
    let (v1, v1alpha) =
        (builder().build_v1().map_err(broken)?, builder().build_v1alpha().map_err(broken)?);
    let routes = Routes::new(v1.max_decoding_message_size(QUESTION_BYTES));
    Ok(routes.add_service(v1alpha.max_decoding_message_size(QUESTION_BYTES)).into_axum_router())
});

pub fn add_to(routes: Router) -> Router {
    let answer = tower::service_fn(async |request: Request| match &*SERVICES {
        Ok(services) => services.clone().oneshot(request).await,
        Err(error) => Ok::<_, Infallible>(Status::from(error.clone()).into_http()),
    });
    PATHS.iter().fold(routes, |routes, path| routes.route_service(path, answer))
}
