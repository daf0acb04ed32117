//! What must hold for any answer of a provider. See `fuzz/`.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::stream;
use http_body_util::StreamBody;
use hyper::body::Frame;
use redstone_agent::{Completion, Prompt, ToolResult, Turn};

use crate::selection::{Target, select};
use crate::{Bounds, Error, Provider, Settings, failure, response, wire};

/// A byte for the size of the body's pieces, and the body. Each protocol reads it.
pub fn provider_streams(bytes: &[u8]) {
    let Some((size, body)) = bytes.split_first() else { return };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let runtime = runtime.expect("a runtime");
    for provider in Provider::ALL {
        let settings = Settings {
            provider: provider.as_str().into(),
            model: "m".into(),
            base_url: "http://localhost".into(),
            ..Settings::default()
        };
        let target = select(&settings, None).expect("a target");
        let sizes = [body.len(), usize::from(*size)];
        let [Ok(whole), Ok(cut)] = sizes.map(|size| runtime.block_on(read(&target, body, size)))
        else {
            continue;
        };
        assert_eq!((&whole.reply.text, &whole.reply.calls), (&cut.reply.text, &cut.reply.calls));

        let results = vec![ToolResult::default(); whole.reply.calls.len()];
        let turns = [Turn::Assistant { reply: whole.reply, results }];
        let prompt = Prompt { system: "", turns: &turns, tools: &[] };
        assert!(wire::encode(&target, prompt, &[]).body.is_object());
    }
    let refusal = failure::from_response(400 + u16::from(size % 130), &Default::default(), body);
    assert!(refusal.code.as_str().starts_with("AI_"));
}

async fn read(target: &Target, body: &[u8], size: usize) -> Result<Completion, Error> {
    let frame = |piece| Ok::<_, Infallible>(Frame::data(Bytes::copy_from_slice(piece)));
    let frames = Vec::from_iter(body.chunks(size.max(1)).map(frame));
    let answer = http::Response::new(StreamBody::new(stream::iter(frames)));
    let mut decoder = wire::decoder(target);
    response::read(answer, Bounds::default(), &mut *decoder, &|_| {}).await?;
    decoder.finish()
}
