//! The connection to redstoned, here or on another machine.

use http::header::AUTHORIZATION;
use redstone_client::api::{Clients, PEER};
pub use redstone_client::api::{answer, next};
use redstone_common::{Code, Error, Home, Result};
use tonic::body::Body;
use tower::ServiceExt;

use crate::remote::target::{self, Target};
use crate::remote::token::Token;
use crate::remote::{logins, transport};

const PAGE_SIZE: u32 = 1000;

pub struct Api(Clients);

impl std::ops::Deref for Api {
    type Target = Clients;

    fn deref(&self) -> &Clients {
        &self.0
    }
}

impl Api {
    pub async fn connect() -> Result<Self> {
        Self::of(&Target::find()?).await
    }

    pub async fn of(target: &Target) -> Result<Self> {
        match target {
            Target::Here(home) => on_the_socket(home).await,
            Target::Elsewhere(url) => transport::clients(&target::login_for(url.clone())?),
        }
        .map(Self)
    }
}

/// With `REDSTONE_TOKEN`, a command acts as that token's user rather than as an operator.
async fn on_the_socket(home: &Home) -> Result<Clients> {
    let channel = home.connect_api().await.map_err(|error| or_elsewhere(error, home))?;
    let token = Token::from_environment()?.as_ref().map(Token::header).transpose()?;
    Ok(Clients::over(move |mut request: http::Request<Body>| {
        request.headers_mut().extend(token.clone().map(|token| (AUTHORIZATION, token)));
        let sending = channel.clone().oneshot(request);
        async move {
            let response = sending.await.map_err(|_| Error::unavailable(PEER))?;
            Ok(response.map(Body::new))
        }
    }))
}

/// Adds the way to another machine, for a user who may have meant one.
fn or_elsewhere(error: Error, home: &Home) -> Error {
    let advice = match logins::all().unwrap_or_default().pop() {
        Some(login) => format!("For the one that you logged in to, set REDSTONE_URL={}", login.url),
        None if target::is_set_up(home) => return error,
        None => "To use one with a token, run `redstone login URL`".into(),
    };
    Error::new(error.code, format!("{error}. {advice}"))
}

/// The error of a stream that ended before its result.
pub fn cut_short() -> Error {
    Error::unavailable(PEER)
}

/// `page(size, token)` gives some items and the next token.
pub async fn all_pages<T>(
    mut page: impl AsyncFnMut(u32, String) -> Result<(Vec<T>, String)>,
) -> Result<Vec<T>> {
    let (mut all, mut token) = page(PAGE_SIZE, String::new()).await?;
    while !token.is_empty() {
        let (items, next_token) = page(PAGE_SIZE, token).await?;
        all.extend(items);
        token = next_token;
    }
    Ok(all)
}

/// Completes on Ctrl-C. From the moment of this call, Ctrl-C no longer ends the process.
pub fn interrupted() -> impl Future<Output = Error> {
    use tokio::signal::unix::{SignalKind, signal};
    let signals = signal(SignalKind::interrupt());
    async {
        match signals {
            Ok(mut signals) => drop(signals.recv().await),
            Err(_) => std::future::pending().await,
        }
        Error::new(Code::Cancelled, "interrupted")
    }
}
