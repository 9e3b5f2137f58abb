//! The service-linked role without which an account launches no Spot instance. Only one that we made is
//! ever written to or deleted, and only when its last holder lets go and AWS finds it unused.

use async_trait::async_trait;
use aws_sdk_iam::types::DeletionTaskStatusType;
use eks_engine::{Claim, Comparison, Holds, Job, Outcome, Part, Progress, Remote, Result};

use crate::parts::tagging::{from_iam, to_iam};
use crate::parts::{FromReference, fields};
use crate::provider::{Aws, AwsResult};

const KIND: &str = "service-linked-role";
const SERVICE: &str = "spot.amazonaws.com";
const NAME: &str = "AWSServiceRoleForEC2Spot";
const NOT_FOUND: &str = "NoSuchEntity";
/// It is created without tags, so its description is what says, from the first moment, that we made it.
const INTRODUCED: &str = "Made by terraform-provider-eks, and deleted with the last Karpenter that holds it.";

/// It has no settings, so it is its own part.
#[derive(Clone)]
pub struct SpotRole(pub Aws);

impl FromReference for SpotRole {
    fn from_reference(aws: &Aws, reference: &str) -> Option<Self> {
        (fields(reference, KIND)? == [SERVICE]).then(|| Self(aws.clone()))
    }
}

impl SpotRole {
    /// AWS refuses while Spot requests are open anywhere in the account, and then the role stays.
    async fn delete_if_unused(&self, job: &Job) -> Result<()> {
        let iam = self.0.iam();
        // A read that still shows our hold is stale, and says nothing of who else has left or come.
        let holds = job.wait("our hold to go", || async {
            Ok(match self.observe().await? {
                Some(holds) if holds.holders.contains(job.holder()) => {
                    Progress::Waiting("it is still there".to_owned())
                }
                seen => Progress::Done(seen),
            })
        });
        if !holds.await?.is_some_and(|holds| holds.ends_with(job.holder())) {
            return Ok(());
        }
        let task = iam.delete_service_linked_role().role_name(NAME).send().aws().await.unless(NOT_FOUND)?;
        let Some(task) = task else { return Ok(()) };
        job.wait("AWS to delete it", || async {
            let request = iam.get_service_linked_role_deletion_status();
            let reply = request.deletion_task_id(&task.deletion_task_id).send().aws().await;
            Ok(match reply.unless(NOT_FOUND)?.map(|reply| reply.status) {
                Some(status @ (DeletionTaskStatusType::InProgress | DeletionTaskStatusType::NotStarted)) => {
                    Progress::Waiting(status.to_string())
                }
                _ => Progress::Done(()),
            })
        })
        .await
    }
}

#[async_trait]
impl Remote for SpotRole {
    type Live = Holds;

    const OWNED: bool = false;

    fn reference(&self) -> String {
        format!("{KIND}:{SERVICE}")
    }

    fn title(&self) -> String {
        format!("service-linked role {NAME:?}")
    }

    async fn observe(&self) -> Result<Option<Holds>> {
        let reply = self.0.iam().get_role().role_name(NAME).send().aws().await.unless(NOT_FOUND)?;
        Ok(reply.and_then(|reply| reply.role).map(|role| {
            let mut holds = Holds::read("spot", &from_iam(role.tags));
            holds.introduced = role.description.as_deref() == Some(INTRODUCED);
            holds
        }))
    }

    fn claim(&self, holds: &Holds) -> Claim {
        match holds.introduced {
            true if holds.holders.is_empty() => Claim::Abandoned,
            true => holds.claim(),
            false => Claim::Duty,
        }
    }

    /// Lets go first, so that of two holders who leave at once, one sees that nobody is left.
    async fn delete(&self, holds: &Holds, job: &Job) -> Result<()> {
        if !holds.introduced {
            return Ok(());
        }
        let request = self.0.iam().untag_role().role_name(NAME).tag_keys(holds.holder_key(job.holder()));
        job.retry(|| async { request.clone().send().aws().await.unless(NOT_FOUND) }).await?;
        job.retry(|| self.delete_if_unused(job)).await
    }
}

#[async_trait]
impl Part for SpotRole {
    type Remote = Self;

    fn remote(&self) -> &Self {
        self
    }

    fn compare(&self, _: &Holds, _: &mut Comparison) {}

    async fn create(&self, _: &Job) -> Result<()> {
        let request = self.0.iam().create_service_linked_role().aws_service_name(SERVICE);
        let created = request.description(INTRODUCED).send().aws().await;
        created
            .retry_on("InvalidInput", "has been taken")
            .advise_on("AccessDenied", "Or set create_spot_role = false.")
            .map(drop)
    }

    async fn update(&self, holds: &Holds, job: &Job) -> Result<()> {
        let iam = self.0.iam();
        let hold = to_iam([(holds.holder_key(job.holder()), true.to_string())].into())?;
        let held = iam.tag_role().role_name(NAME).set_tags(hold).send().aws().await.retry_on(NOT_FOUND, "");
        if held.unless("LimitExceeded")?.is_none() {
            // With more holders than tags, nobody can tell who is the last, so it stays for good.
            let request = iam.update_role_description().role_name(NAME);
            request.description("Lets EC2 Spot launch and manage instances.").send().aws().await?;
        }
        Ok(())
    }
}
