//! Compares a launch template with its next version, and creates the template and its versions.

use async_trait::async_trait;
use aws_sdk_ec2::types::{ResourceType, TagSpecification};
use eks_engine::{Comparison, Error, Job, Outcome, Part, Result};

use super::remote::LaunchTemplateAt;
use super::versions::{LiveTemplate, NumberedLaunch};
use super::wanted::LaunchTemplate;
use crate::clients::AwsResult;
use crate::tagging::to_ec2;

impl LaunchTemplate {
    /// What a new version would change.
    fn differences(&self, live: &LiveTemplate, latest: &NumberedLaunch) -> Vec<&'static str> {
        let (next, note, live) = (self.next_version(Some(live)), latest.note.as_ref(), &latest.launch);
        let wanted = &next.launch;
        let is_former_user_data =
            next.note.user_data_purpose.is_none() && live.user_data == self.former_user_data;
        let fields = [
            ("image", wanted.image_id != live.image_id),
            ("instance type", wanted.instance_type != live.instance_type),
            ("instance profile", wanted.instance_profile != live.instance_profile),
            ("key pair", wanted.key_name != live.key_name),
            ("security groups", wanted.security_group_ids != live.security_group_ids),
            ("disk", wanted.volumes.iter().any(|(device, volume)| live.volumes.get(device) != Some(volume))),
            ("placement or network interfaces", wanted.capacity != live.capacity),
            (
                "metadata options",
                (wanted.requires_imdsv2, wanted.hop_limit) != (live.requires_imdsv2, live.hop_limit),
            ),
            ("user data", wanted.user_data != live.user_data && !is_former_user_data),
            ("instance tags", wanted.tags != live.tags),
            ("description", note.is_none_or(|note| note.fingerprint != self.fingerprint)),
        ];
        fields.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name).collect()
    }
}

#[async_trait]
impl Part for LaunchTemplate {
    type Remote = LaunchTemplateAt;

    fn remote(&self) -> &LaunchTemplateAt {
        &self.at
    }

    fn compare(&self, live: &LiveTemplate, comparison: &mut Comparison) {
        let differences = live.versions.get(&live.latest).map(|latest| self.differences(live, latest));
        match differences.unwrap_or_default() {
            differences if !differences.is_empty() => {
                comparison.differs(format!("{} changed", differences.join(", ")))
            }
            _ => comparison.field("default version", &live.latest, &live.default),
        }
        self.tags.compare(&live.tags, comparison);
    }

    async fn create(&self, job: &Job) -> Result<()> {
        let tags = TagSpecification::builder().resource_type(ResourceType::LaunchTemplate);
        let request = self.at.aws.ec2().create_launch_template().launch_template_name(&self.at.name);
        let first = self.next_version(None);
        let request = request
            .version_description(first.note.to_string())
            .launch_template_data(first.request())
            .tag_specifications(tags.set_tags(to_ec2(&self.tags.with_owner_tag(&job.owner_tag))).build());
        request.send().aws().await.retry_on("InvalidLaunchTemplateName.AlreadyExistsException", "").map(drop)
    }

    async fn update(&self, live: &LiveTemplate, _: &Job) -> Result<()> {
        let unlisted = || Error::new("EC2 lists no version of it yet").transient_for(Error::PROPAGATION);
        let latest = live.versions.get(&live.latest).ok_or_else(unlisted)?;
        let mut number = live.latest;
        if !self.differences(live, latest).is_empty() {
            let next = self.next_version(Some(live));
            number = self.at.add_version(live, next.note.to_string(), next.request()).await?;
        }
        if number != live.default {
            self.at.set_default(live, number).await?;
        }
        self.at.retag(live, self.tags.changes(&live.tags)).await
    }
}
