//! The gRPC face: each RPC of `redstone.v1` is the API's method of the same name.

mod app_owner;
mod preview_owner;
mod reflection;

use std::convert::identity;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use redstone_common::error::CODE_TRAILER;
use redstone_common::{Code, Error, Result, rpc};
use redstone_proto::v1;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

pub use self::preview_owner::internal;
use crate::access::{Caller, bearer};
use crate::accounts::credentials::Kind;
use crate::api::Api;
use crate::service::Service;
use crate::streams::Events;
use crate::tasks::images;

#[derive(Clone)]
struct Grpc(Api);

pub fn public(service: &Service) -> Routes {
    let routes = services(Grpc(Api { service: service.clone().into() })).into_axum_router();
    reflection::add_to(routes).layer(axum::middleware::map_response(with_our_code)).into()
}

/// tonic answers by itself when a request cannot reach a handler.
async fn with_our_code(response: axum::response::Response) -> axum::response::Response {
    let failure = Status::from_header_map(response.headers()).filter(|status| {
        status.code() != tonic::Code::Ok && !status.metadata().contains_key(CODE_TRAILER)
    });
    failure.map_or(response, |status| Status::from(unreadable(status)).into_http())
}

fn unreadable(status: Status) -> Error {
    if status.metadata().contains_key(CODE_TRAILER) {
        return Error::from_peer("the client", status);
    }
    let code = match status.code() {
        tonic::Code::Unimplemented => {
            return Error::new(Code::UnsupportedOperation, "there is no such RPC or encoding");
        }
        tonic::Code::OutOfRange => Code::LimitExceeded,
        _ => Code::InvalidArgument,
    };
    Error::new(code, format!("cannot read the request: {}", status.message()))
}

impl Grpc {
    /// The TCP listener has found the caller already. The socket admits only operators, and one who
    /// sends a token has that token's rights instead. Nothing but the socket gives a uid.
    async fn open<T>(&self, request: Request<T>) -> Result<(Caller, T)> {
        let (metadata, mut extensions, message) = request.into_parts();
        if let Some(caller) = extensions.remove::<Caller>() {
            return Ok((caller, message));
        }
        let unknown =
            || Error::new(Code::Unauthenticated, "the kernel does not say who is calling");
        let uid = rpc::peer_uid(&extensions).ok_or_else(unknown)?;
        let caller = match metadata.get("authorization") {
            None => self.0.service.operator(uid).await?,
            Some(header) => {
                let token = bearer(header.as_bytes()).unwrap_or_default();
                self.0.service.authenticate(Kind::Token, token, None).await?
            }
        };
        Ok((caller, message))
    }
}

pub fn is_reflection(path: &str) -> bool {
    path.starts_with("/grpc.reflection.")
}

/// Whether the RPC at `path` takes more than one message.
pub fn streams_in(path: &str) -> bool {
    let rpc = path.strip_prefix("/redstone.v1.").and_then(|rpc| rpc.split_once('/'));
    is_reflection(path)
        || SHAPES.iter().any(|(shape, service, stream)| {
            *shape == "upload" && rpc == stream.strip_suffix("Stream").map(|name| (*service, name))
        })
}

fn incoming<T: 'static>(messages: Streaming<T>) -> Events<T> {
    messages.map(|message| message.map_err(unreadable)).boxed()
}

fn outgoing<T: 'static>(events: Events<T>) -> BoxStream<'static, tonic::Result<T>> {
    events.map(|event| Ok(event?)).boxed()
}

macro_rules! serve {
    ($($module:ident: $server_module:ident::{$trait:ident, $server:ident}, $client:path {$(
        $shape:ident $name:ident($in:ident) -> $out:ident as $stream:ident,
            access $access:tt, $form:ident $method:ident $path:literal;
    )*})*) => {
        const SHAPES: &[(&str, &str, &str)] =
            &[$($((stringify!($shape), stringify!($trait), stringify!($stream)),)*)*];

        fn services(face: Grpc) -> Routes {
            Routes::default()$(.add_service(
                v1::$server_module::$server::new(face.clone())
                    .max_decoding_message_size(serve!(@message_bytes $trait))
            ))*
        }

        $(impl v1::$server_module::$trait for Grpc {
            $(serve!(@$shape $name $in $out $stream);)*
        })*
    };

    (@message_bytes Tasks) => { images::REQUEST_BYTES };
    (@message_bytes $other:ident) => { 4 << 20 };

    (@unary $name:ident $in:ident $out:ident $stream:ident) => {
        serve!(@method $name(v1::$in) -> v1::$out, identity, identity);
    };
    (@upload $name:ident $in:ident $out:ident $stream:ident) => {
        serve!(@method $name(Streaming<v1::$in>) -> v1::$out, incoming, identity);
    };
    (@stream $name:ident $in:ident $out:ident $stream:ident) => {
        type $stream = BoxStream<'static, tonic::Result<v1::$out>>;
        serve!(@method $name(v1::$in) -> Self::$stream, identity, outgoing);
    };

    // The signature that `async_trait` gives the trait's method. That attribute cannot see into a macro.
    (@method $name:ident($in:ty) -> $out:ty, $receive:ident, $send:ident) => {
        fn $name<'face: 'call, 'call>(
            &'face self,
            request: Request<$in>,
        ) -> BoxFuture<'call, tonic::Result<Response<$out>>> {
            let request = request.map($receive);
            Box::pin(async move {
                let (caller, message) = self.open(request).await?;
                Ok(Response::new($send(self.0.$name(&caller, message).await?)))
            })
        }
    };
}

redstone_proto::endpoints!(serve);
