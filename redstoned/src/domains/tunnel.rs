//! HTTPS to the certificate authority, through the tunnel that egressd allows to that one host.

use std::pin::Pin;

use http_body_util::Limited;
use hyper::Request;
use hyper::body::Bytes;
use instant_acme::{BodyWrapper, BytesResponse, HttpClient};
use redstone_common::{Result, home};

use crate::outbound::{Failure, Outbound};

const MOST_BODY_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Tunnel(Outbound);

impl Tunnel {
    pub fn trusting(ca_pem: &str) -> Result<Self> {
        Outbound::new(home::ACME_SOCKET, ca_pem).map(Self)
    }

    async fn send(self, request: Request<BodyWrapper<Bytes>>) -> Result<BytesResponse, Failure> {
        if request.uri().scheme_str() != Some("https") {
            return Err("the authority named a URL that is not https".into());
        }
        let response = self.0.send(request).await?;
        Ok(response.map(|body| Limited::new(body, MOST_BODY_BYTES)).into())
    }
}

impl HttpClient for Tunnel {
    fn request(
        &self,
        request: Request<BodyWrapper<Bytes>>,
    ) -> Pin<Box<dyn Future<Output = Result<BytesResponse, instant_acme::Error>> + Send>> {
        let sent = self.clone().send(request);
        Box::pin(async { sent.await.map_err(instant_acme::Error::Other) })
    }
}
