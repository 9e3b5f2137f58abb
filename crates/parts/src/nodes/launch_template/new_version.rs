//! Adds a version to a launch template, such as one that launches the same nodes as the latest.

use aws_sdk_ec2::types::RequestLaunchTemplateData;
use eks_engine::{Error, Outcome, Result};

use super::remote::LaunchTemplateAt;
use super::unmodelled;
use super::versions::{LiveTemplate, NumberedLaunch};
use crate::clients::AwsResult;

impl LiveTemplate {
    pub fn is_latest_ours(&self) -> bool {
        self.versions.get(&self.latest).is_some_and(|latest| latest.note.is_some())
    }
}

impl LaunchTemplateAt {
    /// Returns the new version's number. It has the latest one's note, so the resource counts it as current.
    pub async fn repeat_latest(&self, live: &LiveTemplate) -> Result<i64> {
        let Some(NumberedLaunch { note: Some(note), launch, data }) = live.versions.get(&live.latest) else {
            return Err(Error::new("this provider has not written its latest version"));
        };
        let mut copy = unmodelled::copy(data);
        launch.capacity.write(&launch.capacity, &mut copy);
        let mut copy = launch.request(copy);
        copy.user_data = data.user_data.clone().filter(|encoded| !encoded.is_empty());
        self.add_version(live, note.to_string(), copy).await
    }

    pub(super) async fn add_version(
        &self,
        live: &LiveTemplate,
        note: String,
        data: RequestLaunchTemplateData,
    ) -> Result<i64> {
        let request = self.aws.ec2().create_launch_template_version().launch_template_id(&live.id);
        let created = request.version_description(note).launch_template_data(data).send().aws().await?;
        let number = created.launch_template_version.and_then(|version| version.version_number);
        Ok(number.unwrap_or(live.latest + 1))
    }

    pub async fn set_default(&self, live: &LiveTemplate, number: i64) -> Result<()> {
        let request = self.aws.ec2().modify_launch_template().launch_template_id(&live.id);
        let modified = request.default_version(number.to_string()).send().aws().await;
        modified.retry_on("InvalidLaunchTemplateId.VersionNotFound", "").map(drop)
    }
}
