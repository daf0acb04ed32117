//! Why a tunnel was not opened, or was cut, in words for the person who will read the report.

/// Each sentence is printable ASCII: it is made only of constants, numbers and checked names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    Forbidden(String),
    Unreachable(String),
    TimedOut(String),
}

impl Refusal {
    pub fn reason(&self) -> &str {
        let (Self::Forbidden(reason) | Self::Unreachable(reason) | Self::TimedOut(reason)) = self;
        reason
    }

    pub fn response(&self) -> String {
        let status = match self {
            Self::Forbidden(_) => "403 Forbidden",
            Self::Unreachable(_) => "502 Bad Gateway",
            Self::TimedOut(_) => "504 Gateway Timeout",
        };
        let reason = self.reason();
        format!(
            "HTTP/1.1 {status}\r\nRedstone-Reason: {reason}\r\n\
             Content-Length: 0\r\nConnection: close\r\n\r\n"
        )
    }
}
