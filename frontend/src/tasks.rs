//! Waiting, and work that stops with the view that started it.

use futures::future::{AbortHandle, Abortable};
use js_sys::Promise;
use leptos::prelude::*;
use wasm_bindgen_futures::JsFuture;

/// Stops at the first await after it is dropped.
pub struct Task(AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + 'static) -> Self {
        let (handle, registration) = AbortHandle::new_pair();
        leptos::task::spawn_local(async move { Abortable::new(work, registration).await.unwrap_or_default() });
        Self(handle)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Runs until the component is removed, or the effect that called this runs again.
pub fn spawn_owned(work: impl Future<Output = ()> + 'static) {
    let task = Task::spawn(work);
    on_cleanup(move || drop(task));
}

/// Makes the effect that calls this run again when the memo changes. `track()` would leave the memo uncomputed,
/// and then it never does.
pub fn follow<T: Send + Sync + 'static>(memo: Memo<T>) {
    memo.with(|_| ());
}

pub async fn sleep(millis: i32) {
    let timer = Promise::new(&mut |resolve, _| {
        drop(window().set_timeout_with_callback_and_timeout_and_arguments_0(&resolve, millis))
    });
    JsFuture::from(timer).await.ok();
}

pub async fn next_frame() {
    JsFuture::from(Promise::new(&mut |resolve, _| drop(window().request_animation_frame(&resolve)))).await.ok();
}

/// For measuring how long something took.
pub fn clock_secs() -> f64 {
    window().performance().map_or(0.0, |clock| clock.now() / 1_000.0)
}

/// Microseconds since 1970.
pub fn now_micros() -> i64 {
    js_sys::Date::now() as i64 * 1_000
}

/// None until the answer is there. It is asked again whenever what `ask` reads has changed.
pub fn fetched<T: Send + Sync + 'static, Asking: Future<Output = T> + 'static>(
    ask: impl Fn() -> Option<Asking> + 'static,
) -> RwSignal<Option<T>> {
    let answer = RwSignal::new(None);
    Effect::new(move || _ = ask().map(|asking| spawn_owned(async move { answer.set(Some(asking.await)) })));
    answer
}
