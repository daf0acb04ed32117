//! The public API as its faces see it: a method for each RPC in the schema, which checks the access
//! that the schema declares and then calls the service's handler of the same name.
//!
//! A request's `project` is taken out of it, and its handler gets `Authorized<Project>` instead. So
//! a handler that wanted a project in any other way would not compile.

use std::mem::take;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use redstone_common::request_id::to_the_end;
use redstone_common::{Error, Result, holding};
use redstone_proto::v1;

use crate::access::{Action, Admission, Caller, Queue, power_of_call};
use crate::service::Service;
use crate::streams::Events;

/// Each layer of each request holds a copy, so it is kept small.
#[derive(Clone)]
pub struct Api {
    /// For finding out who is calling. Its handlers are for this module alone to call.
    pub service: Arc<Service>,
}

macro_rules! api {
    ($($module:ident: $server_module:ident::{$trait:ident, $server:ident}, $client:path {$(
        $shape:ident $name:ident($in:ident) -> $out:ident as $stream:ident,
            access($($access:ident)+), $form:ident $method:ident $path:literal;
    )*})*) => {
        impl Api {$($(api!(@$shape $method $name $in $out ($($access)+));)*)*}
    };

    (@unary GET $name:ident $in:ident $out:ident $access:tt) => {
        api!(@cancellable $name $in $out $access);
    };
    // A change to something other than a project. Once it has its turn it runs to its end, audit
    // entry included, even if its caller hangs up or it revokes the caller's own token.
    (@unary $method:ident $name:ident $in:ident $out:ident ($role:ident)) => {
        pub async fn $name(&self, caller: &Caller, request: v1::$in) -> Result<v1::$out> {
            let admission = api!(@admit self.$name(caller) ($role));
            let turn = self.service.queues.enter(Queue::Control, &caller.user.id).await;
            admission.check().await?;
            let (service, caller) = (self.service.clone(), caller.clone());
            to_the_end(holding(Some(turn), async move { service.$name(&caller, request).await })).await
        }
    };
    (@unary $method:ident $name:ident $in:ident $out:ident $access:tt) => {
        api!(@cancellable $name $in $out $access);
    };
    (@cancellable $name:ident $in:ident $out:ident $access:tt) => {
        pub async fn $name(&self, caller: &Caller, request: v1::$in) -> Result<v1::$out> {
            let admission = api!(@admit self.$name(caller) $access);
            admission.call(api!(@call self.$name(caller, admission, request) $access)).await
        }
    };
    (@stream $method:ident $name:ident $in:ident $out:ident $access:tt) => {
        pub async fn $name(&self, caller: &Caller, request: v1::$in) -> Result<Events<v1::$out>> {
            let admission = api!(@admit self.$name(caller) $access);
            let opening = api!(@call self.$name(caller, admission, request) $access);
            Ok(admission.stream(admission.call(opening).await?))
        }
    };
    (@upload $method:ident $name:ident $in:ident $out:ident $access:tt) => {
        pub async fn $name(&self, caller: &Caller, messages: Events<v1::$in>) -> Result<v1::$out> {
            let admission = api!(@admit self.$name(caller) $access);
            let (first, rest) = admission.call(split(messages)).await?;
            // Nothing more is read until the call has its turn.
            let guard = admission.clone();
            let rest = stream::once(async move { guard.upload(rest) }).flatten().boxed();
            admission.call(api!(@call self.$name(caller, admission, first, rest) $access)).await
        }
    };

    (@admit $api:ident.$name:ident($caller:ident) (admin)) => {{
        $caller.scope.allow(power_of_call(stringify!($name)))?;
        Admission::of_admin(&$api.service.db, $caller)?
    }};
    (@admit $api:ident.$name:ident($caller:ident) (user)) => {{
        $caller.scope.allow(power_of_call(stringify!($name)))?;
        Admission::of_user(&$api.service.db, $caller)
    }};
    (@admit $api:ident.$name:ident($caller:ident) $on_a_project:tt) => {
        Admission::of_user(&$api.service.db, $caller)
    };

    (@call $api:ident.$name:ident($caller:ident, $admission:ident, $request:ident $(, $rest:ident)?)
        ($role:ident)) => {
        async {
            $admission.check().await?;
            $api.service.$name($caller, $request $(, $rest)?).await
        }
    };
    (@call $api:ident.$name:ident($caller:ident, $admission:ident, $request:ident $(, $rest:ident)?)
        ($by:ident $action:ident $($published:ident)?)) => {{
        let mut request = $request;
        let wanted = (take(&mut request.project), api!(@task $by request));
        let action = (Action::$action, api!(@published request $($published)?));
        let handler = move |project| $api.service.$name(project, request $(, $rest)?);
        $api.service.authority.authorize(($caller, &$admission), wanted, action, handler)
    }};

    (@published $request:ident) => { false };
    (@published $request:ident $field:ident) => { $request.$field };

    (@task project $request:ident) => { String::new() };
    (@task task $request:ident) => { $request.task.clone() };
}

redstone_proto::endpoints!(api);

/// An upload's first message, which says what it is about, and the others.
async fn split<T>(mut messages: Events<T>) -> Result<(T, Events<T>)> {
    let first = messages.try_next().await?;
    Ok((first.ok_or_else(|| Error::invalid("the request has no message"))?, messages))
}
