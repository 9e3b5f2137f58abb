//! What the sandbox's log says of one command. Times are seconds since the command started.

use std::{
    collections::BTreeMap,
    fmt,
    time::{Duration, Instant},
};

use eks_sandbox::LoggedRequest;

pub struct Timeline {
    /// In the order in which the sandbox began on them.
    spans: Vec<Span>,
    latency: f64,
}

struct Span {
    action: String,
    detail: String,
    start: f64,
    end: f64,
}

impl Timeline {
    pub fn new(log: &[LoggedRequest], origin: Instant, latency: Duration) -> Self {
        let span = |request: &LoggedRequest| {
            let start = request.started.duration_since(origin).as_secs_f64();
            let action = format!("{} {}", request.service, request.action);
            Span {
                action,
                detail: request.detail.clone(),
                start,
                end: start + request.service_time.as_secs_f64(),
            }
        };
        let mut spans: Vec<_> = log.iter().map(span).collect();
        spans.sort_by(|left, right| left.start.total_cmp(&right.start));
        Self { spans, latency: latency.as_secs_f64() }
    }

    pub fn counts(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        self.spans.iter().for_each(|span| *counts.entry(span.action.clone()).or_default() += 1);
        counts
    }

    /// When the first request was sent.
    pub fn first(&self) -> Option<f64> {
        self.spans.first().map(|span| span.start - self.latency)
    }

    /// How long the sandbox was working on at least one request.
    pub fn service_time(&self) -> f64 {
        self.covered(0.0)
    }

    /// How long at least one request was unanswered.
    pub fn in_flight(&self) -> f64 {
        self.covered(self.latency)
    }

    /// The most requests of which no two were unanswered at the same time.
    pub fn round_trips(&self) -> usize {
        let mut by_end = Vec::from_iter(&self.spans);
        by_end.sort_by(|left, right| left.end.total_cmp(&right.end));
        let (mut count, mut reached) = (0, f64::MIN);
        for span in by_end {
            if span.start - self.latency >= reached {
                (count, reached) = (count + 1, span.end);
            }
        }
        count
    }

    fn covered(&self, lead: f64) -> f64 {
        let (mut total, mut reached) = (0.0, f64::MIN);
        for span in &self.spans {
            total += (span.end - reached.max(span.start - lead)).max(0.0);
            reached = reached.max(span.end);
        }
        total
    }

    /// What a command that took `wall` would have saved without its polling after a write to SQS: all of that
    /// time, except that it could not have ended before the other work that it did meanwhile.
    pub fn queue_wait(&self, wall: f64) -> f64 {
        let is_write = |span: &&Span| ["sqs CreateQueue", "sqs DeleteQueue"].contains(&&*span.action);
        let last_poll = self.spans.iter().rfind(|span| span.action == "sqs GetQueueAttributes");
        let Some((write, last_poll)) = self.spans.iter().find(is_write).zip(last_poll) else { return 0.0 };
        let others = self.spans.iter().filter(|it| !it.action.starts_with("sqs ") && it.end < last_poll.end);
        let others_done = others.map(|span| span.end).fold(0.0, f64::max);
        (last_poll.end - write.end).min(wall - others_done).max(0.0)
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spans.iter().try_for_each(|Span { action, detail, start, end }| {
            writeln!(f, "  {:8.3} to {end:8.3}  {action}  {detail:.160}", start - self.latency)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timeline(latency: f64, spans: &[(&str, f64, f64)]) -> Timeline {
        let spans = spans.iter().map(|&(action, start, end)| Span {
            action: action.into(),
            detail: String::new(),
            start,
            end,
        });
        Timeline { spans: spans.collect(), latency }
    }

    #[test]
    fn overlapping_requests_count_once() {
        let requests = timeline(0.5, &[("a", 1.0, 4.0), ("b", 2.0, 3.0), ("a", 3.5, 5.0), ("c", 7.0, 8.0)]);
        assert_eq!((requests.service_time(), requests.in_flight()), (5.0, 6.0));
        assert_eq!(requests.round_trips(), 3);
        assert_eq!(requests.first(), Some(0.5));
        assert_eq!(requests.counts()["a"], 2);
    }

    #[test]
    fn a_wait_for_sqs_is_taken_out_but_not_the_work_beside_it() {
        let poll = "sqs GetQueueAttributes";
        let apply =
            [("sqs CreateQueue", 4.0, 5.0), ("iam X", 6.0, 7.0), (poll, 29.0, 30.0), ("k8s", 31.0, 39.0)];
        assert_eq!(timeline(0.0, &apply).queue_wait(40.0), 25.0);
        let destroy =
            [(poll, 1.0, 2.0), ("sqs DeleteQueue", 4.0, 5.0), ("eks X", 19.0, 20.0), (poll, 99.0, 100.0)];
        assert_eq!(timeline(0.0, &destroy).queue_wait(101.0), 81.0);
        assert_eq!(timeline(0.0, &destroy[..2]).queue_wait(6.0), 0.0);
        assert_eq!(timeline(0.0, &destroy[..1]).queue_wait(6.0), 0.0);
    }
}
