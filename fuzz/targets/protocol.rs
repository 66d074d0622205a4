//! Any line on the socket is a request that can be said again, or a refusal that is safe to print. Any attach stream
//! gives the same frames however it is split.

#![no_main]

use std::fmt::Debug;

use lockpane_protocol::stream::{Down, Frame, Up, take_frame};
use lockpane_protocol::{Call, Response};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    match serde_json::from_slice(data).map(Call::into_request) {
        Ok(Ok(request)) => drop(Call::of(&request).expect("a request is data").into_request().expect("it came in")),
        Ok(Err(refusal)) => assert!(!refusal.message.contains(char::is_control), "{refusal:?}"),
        Err(_) => drop(serde_json::from_slice::<Response>(data)),
    }
    splits_alike(data, take_frame::<Up>);
    splits_alike(data, take_frame::<Down>);
});

fn splits_alike<M: Debug + PartialEq>(data: &[u8], take: fn(&mut Vec<u8>) -> std::io::Result<Option<Frame<M>>>) {
    let frames = |step: usize| {
        let (mut received, mut frames) = (Vec::new(), Vec::new());
        for chunk in data.chunks(step) {
            received.extend(chunk);
            frames.extend(std::iter::from_fn(|| take(&mut received).ok().flatten()));
        }
        frames
    };
    assert_eq!(frames(7), frames(usize::MAX));
}
