//! The table of routes: one for each RPC, as the schema declares it, and the few that gRPC lacks.
//! Each needs a caller unless it is `Open` (U1). The OpenAPI document is made from this table.

use axum::http::{Method, header};
use axum::response::Response;
use futures_util::future::BoxFuture;
use redstone_common::Result;

use super::call::Call;
use super::{custom, reply, session};
use crate::access::Caller;

pub const PREFIX: &str = "/api/v1";

type Answering = BoxFuture<'static, Result<Response>>;

pub struct Route {
    pub method: Method,
    /// After the prefix. Each parameter is named for the field that it fills.
    pub path: &'static str,
    pub name: &'static str,
    pub handler: Handler,
}

pub enum Handler {
    Open(fn(Call) -> Answering),
    Guarded(fn(Call, Caller) -> Answering),
}

macro_rules! route {
    ($method:ident $path:literal $form:ident $name:ident) => {
        Route {
            method: Method::$method,
            path: $path,
            name: stringify!($name),
            handler: route!(@$form $name),
        }
    };
    (@open $name:ident) => { Handler::Open(|call| Box::pin(session::$name(call))) };
    (@session $name:ident) => {
        Handler::Guarded(|call, caller| Box::pin(session::$name(call, caller)))
    };
    (@custom $name:ident) => {
        Handler::Guarded(|call, caller| Box::pin(custom::$name(call, caller)))
    };
    (@json $name:ident) => { route!(@answer $name |call, answer| Ok(reply::json(answer))) };
    (@events $name:ident) => { route!(@answer $name |call, events| Ok(reply::events(events))) };
    (@work $name:ident) => {
        route!(@answer $name |call, events| match call.header(header::ACCEPT) {
            Some(accept) if accept.contains("text/event-stream") => Ok(reply::events(events)),
            _ => reply::result(events).await,
        })
    };
    (@answer $name:ident |$call:ident, $answer:ident| $reply:expr) => {
        Handler::Guarded(|mut $call, caller| Box::pin(async move {
            let request = $call.message(&caller).await?;
            let $answer = $call.http.api.$name(&caller, request).await?;
            $reply
        }))
    };
}

macro_rules! routes {
    ($($module:ident: $server_module:ident::{$trait:ident, $server:ident}, $client:path {$(
        $shape:ident $name:ident($in:ident) -> $out:ident as $stream:ident,
            access $access:tt, $form:ident $method:ident $path:literal;
    )*})*) => {
        pub static ALL: &[Route] = &[
            route!(POST "/session" open sign_in),
            route!(POST "/setup" open accept_invite),
            route!(POST "/invitation" open read_invite),
            route!(GET "/sign-in" open get_sign_in_options),
            route!(POST "/sign-on" open begin_sign_on),
            route!(POST "/sign-on/finish" open finish_sign_on),
            route!(POST "/session/sign-on" session link_sign_on),
            route!(DELETE "/session/sign-on" session unlink_sign_on),
            route!(DELETE "/session" custom sign_out),
            route!(GET "/openapi.json" custom get_openapi),
            $($(route!($method $path $form $name),)*)*
        ];
    };
}

redstone_proto::endpoints!(routes);
