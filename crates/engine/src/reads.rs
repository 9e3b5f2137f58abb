//! The answers that the read-only steps of one resource share, so that they send each request once.
//!
//! A step that writes must see what is there now, so it never runs in such a scope.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

tokio::task_local! {
    static CURRENT: Option<Reads>;
}

#[derive(Clone, Default)]
pub struct Reads(Arc<Mutex<Answers>>);

#[derive(Default)]
struct Answers {
    by_request: HashMap<Vec<u8>, Box<dyn Any + Send>>,
    is_refresh: bool,
}

type Answer<T> = Shared<BoxFuture<'static, T>>;

impl Reads {
    /// For a refresh. Terraform applies nothing with a provider that it has started to refresh.
    pub fn of_refresh() -> Self {
        Self(Arc::new(Mutex::new(Answers { is_refresh: true, ..Answers::default() })))
    }

    /// Runs `steps`, which must not write, with these answers.
    pub fn scope<F: Future>(&self, steps: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(Some(self.clone()), Box::pin(steps))
    }

    /// Runs `steps` whose result will outlive the scope. Except in a refresh they get no earlier answer, because that may
    /// be from before another resource's write.
    pub fn for_cache<F: Future>(steps: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(Self::current().filter(|_| Self::is_refresh()), steps)
    }

    pub fn current() -> Option<Self> {
        CURRENT.try_with(Clone::clone).ok().flatten()
    }

    /// Whether one reading of an object may serve every resource, because this process changes nothing.
    pub fn is_refresh() -> bool {
        Self::current().is_some_and(|reads| reads.answers().is_refresh)
    }

    /// The answer to `request`, which is sent only if no step has sent it. An answer that `is_final` refuses, such as a
    /// throttling, goes only to the steps that were waiting for it.
    pub async fn share<T: Clone + Send + Sync + 'static>(
        &self,
        request: Vec<u8>,
        send: BoxFuture<'static, T>,
        is_final: fn(&T) -> bool,
    ) -> T {
        let answer = {
            let by_request = &mut self.answers().by_request;
            let earlier = by_request.get(&request).and_then(|answer| answer.downcast_ref::<Answer<T>>());
            earlier.filter(|answer| answer.peek().is_none_or(is_final)).cloned().unwrap_or_else(|| {
                let answer = send.shared();
                // A request that its only step has dropped must not stall while it holds a lock, such as a token's.
                tokio::spawn(answer.clone().map(drop));
                by_request.insert(request, Box::new(answer.clone()));
                answer
            })
        };
        answer.await
    }

    /// A step that has paused is waiting for something to change, so the earlier answers are of no use to it.
    pub(crate) fn forget_current() {
        if let Some(reads) = Self::current() {
            *reads.answers() = Answers::default();
        }
    }

    fn answers(&self) -> MutexGuard<'_, Answers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::time::Duration;

    use super::*;
    use crate::Run;

    /// A server whose answer is the number of requests that it has had. Its first answer is not final.
    async fn ask(server: &Arc<AtomicU32>, request: &str) -> u32 {
        let server = server.clone();
        let send = async move { server.fetch_add(1, Ordering::Relaxed) + 1 }.boxed();
        match Reads::current() {
            Some(reads) => reads.share(request.into(), send, |answer| *answer > 1).await,
            None => send.await,
        }
    }

    #[tokio::test]
    async fn only_a_final_answer_to_the_same_request_in_the_same_scope_is_shared() {
        let (server, reads) = (Arc::default(), Reads::default());
        let steps = async { [ask(&server, "a").await, ask(&server, "a").await, ask(&server, "b").await] };
        assert_eq!(reads.scope(steps).await, [1, 2, 3]);
        assert_eq!(reads.scope(ask(&server, "a")).await, 2);
        assert_eq!(reads.scope(async { Reads::for_cache(ask(&server, "a")).await }).await, 4);
        assert_eq!(Reads::default().scope(ask(&server, "a")).await, 5);
    }

    #[tokio::test]
    async fn a_poll_sees_a_new_answer_each_time() {
        let (server, run) = (Arc::new(AtomicU32::new(1)), Run::wrap_up());
        let look = || async { Ok(Some(ask(&server, "a").await).filter(|answer| *answer > 3)) };
        let polled = async {
            assert!(Reads::is_refresh());
            (run.poll_for("a change", Duration::from_secs(5), look).await.unwrap(), Reads::is_refresh())
        };
        assert_eq!(Reads::of_refresh().scope(polled).await, (Some(4), false));
    }
}
