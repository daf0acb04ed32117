//! A response's body on its way to the browser.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, LOCATION};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::{Either, Full};

use crate::capped::{Capped, Observer};
use crate::door::Lease;
use crate::preview::Visit;
use crate::reporter::Reporting;
use crate::sites::FileBody;
use crate::watchdog::Watchdog;

/// previewd's own, an app's, or a static file.
pub type Outgoing = Either<Full<Bytes>, Either<Reporting<Capped<Download>>, FileBody>>;

pub fn empty(status: StatusCode) -> Response<Outgoing> {
    let mut response = Response::new(Either::Left(Full::default()));
    *response.status_mut() = status;
    response
}

pub fn redirect(status: StatusCode, to: String) -> Response<Outgoing> {
    let mut response = empty(status);
    let headers = response.headers_mut();
    headers.insert(LOCATION, to.try_into().unwrap_or(HeaderValue::from_static("/")));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// All that a request holds until the last byte of its response has gone.
pub struct Download {
    pub lease: Lease,
    pub watchdog: Arc<Watchdog>,
    pub _visit: Visit,
}

impl Observer for Download {
    fn moved(&self, _: usize) {
        self.watchdog.expect_progress();
    }

    fn finished(&mut self) {
        self.lease.release();
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.watchdog.expect_request();
    }
}
