//! The last step of a manifest, which waits until its objects work. No object waits for an earlier one to be ready,
//! because a workload may need a Secret that a later custom resource brings about.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use eks_engine::{Claim, Comparison, Job, Part, Remote, Result};
use eks_kube::{Expectation, shortened_list};
use futures::future::try_join_all;

use super::calls::ManifestResult;
use super::location::{BOOKKEEPER, Location};
use crate::clients::Aws;
use crate::{FromReference, fields};

const KIND: &str = "manifest-wait";
/// The wait ends this long before the deadline, which leaves time to find out why it has failed.
const DIAGNOSIS: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct WaitAt {
    pub aws: Aws,
    pub cluster: String,
}

pub struct Wait {
    pub at: WaitAt,
    /// The objects that must be ready by the rules of their kind.
    pub ready: Vec<Location>,
    pub expected: Vec<(Location, Expectation)>,
}

impl FromReference for WaitAt {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        let [cluster] = fields(reference, KIND)?;
        Some(Self { aws: aws.clone(), cluster: cluster.to_owned() })
    }
}

#[async_trait]
impl Remote for WaitAt {
    type Live = ();

    const OWNED: bool = false;

    fn reference(&self) -> String {
        format!("{KIND}:{}", self.cluster)
    }

    fn title(&self) -> String {
        "the wait for the manifest's objects".to_owned()
    }

    async fn observe(&self) -> Result<Option<()>> {
        Ok(self.aws.find_cluster(&self.cluster).await?.map(drop))
    }

    fn claim(&self, _: &()) -> Claim {
        Claim::Cleanup
    }

    async fn delete(&self, _: &(), _: &Job) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl Part for Wait {
    type Remote = WaitAt;

    fn remote(&self) -> &WaitAt {
        &self.at
    }

    fn compare(&self, _: &(), _: &mut Comparison) {}

    async fn create(&self, _: &Job) -> Result<()> {
        Ok(())
    }

    async fn update(&self, _: &(), _: &Job) -> Result<()> {
        Ok(())
    }

    async fn await_ready(&self, _: &(), job: &Job) -> Result<()> {
        let reserve = DIAGNOSIS.min(job.deadline().saturating_duration_since(Instant::now()) / 5);
        let api = self
            .at
            .aws
            .kube(&self.at.cluster)
            .await?
            .cluster
            .api(BOOKKEEPER, (job.deadline() - reserve).into())
            .reporting_to(Some(std::sync::Arc::new(job.wait_reporter())));

        let objects =
            Vec::from_iter(self.ready.iter().filter_map(|location| Some((*location.latest()?).clone())));
        let expected =
            Vec::from_iter(self.expected.iter().filter_map(|(location, it)| Some((location.latest()?, it))));
        let waits = Vec::from_iter(
            expected.iter().map(|(live, expectation)| api.wait_for(&live.address, expectation)),
        );
        let (silent, _) =
            futures::try_join!(api.wait_until_settled(objects), try_join_all(waits)).redacted()?;
        if !silent.is_empty() {
            job.warn(format!(
                "no controller has reported whether these objects are ready: {}. Check that their controller runs. To \
                 wait longer for it, name the condition in wait_for.",
                shortened_list(&silent)
            ));
        }

        // The outputs show the status that the objects have reached.
        let waited = self.ready.iter().chain(self.expected.iter().map(|(location, _)| location));
        let changing = waited.filter(|it| {
            it.latest().is_some_and(|live| {
                !live.body["metadata"]["generation"].is_null() || !live.body["status"].is_null()
            })
        });
        try_join_all(Vec::from_iter(changing.map(Location::find))).await.map(drop)
    }
}
