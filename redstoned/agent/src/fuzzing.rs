//! What must hold for any reply of a model that calls tools in its text. See `fuzz/`.

use serde_json::Value;

use crate::text_protocol::{self, ProseFilter, Reasoning};

/// A byte for the size of the stream's pieces, and the reply.
pub fn text_protocol(bytes: &[u8]) {
    let Some((size, reply)) = bytes.split_first() else { return };
    let reply = String::from_utf8_lossy(reply);
    let answer = Reasoning::default().remove_from(&reply, size % 2 == 0);
    assert!(answer.len() <= reply.len());

    let (prose, calls) = text_protocol::parse(&answer);
    assert!(answer.contains(&prose));
    for call in calls {
        let is_json = serde_json::from_str::<Value>(&call.arguments).is_ok();
        assert!(is_json || ["", "{"].contains(&call.arguments.as_str()));
    }

    let (mut filter, mut shown) = (ProseFilter::new(Reasoning::default()), String::new());
    for piece in Vec::from_iter(reply.chars()).chunks(usize::from(*size).max(1)) {
        shown += &filter.push(&String::from_iter(piece));
    }
    shown += &filter.finish();
    assert!(shown.len() <= reply.len() && !shown.contains("<tool_call>"));
}
