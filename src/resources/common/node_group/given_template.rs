//! A launch template of the user's own, and the checks that a group can launch from it.

use std::sync::Arc;

use eks_engine::{Error, Remote, Result};
use eks_parts::nodes::instance_profile::InstanceProfileAt;
use eks_parts::nodes::launch_template::GivenTemplate;

use super::arguments::{CapacityType, Group};
use super::nodes::Nodes;
use super::outputs::Outputs;
use crate::lifecycle::Context;

const AT: &str = "launch_template";

impl Group {
    pub async fn given_template(&self, context: &Context) -> Result<Option<Arc<GivenTemplate>>> {
        let Some(wanted) = &self.launch_template else { return Ok(None) };
        let (id, version) = (&*wanted.id, wanted.version.0);
        let missing = || {
            let region = &context.aws.account().region;
            Error::not_yet(format!("version {version} of {id} does not exist in {region}"))
                .advise("Check the id and the version.")
                .at(AT)
        };
        GivenTemplate::find(&context.aws, id, version.into()).await?.ok_or_else(missing).map(Some)
    }
}

impl Nodes<'_> {
    pub(super) async fn review_given_template(&self, context: &Context) -> Result<()> {
        let Some(given) = self.given else { return Ok(()) };
        let (group, launch) = (self.group, &given.launch);
        let has_image = launch.image_id.is_some();
        let had_image = context.prior::<Outputs>().release_version.is_none();
        let is_block = group.capacity_type == CapacityType::CapacityBlock;
        let faults = [
            (given.names_subnet, "names a subnet", "Remove it; the group uses subnet_ids."),
            (launch.is_spot, "asks for Spot", "Remove that, and set capacity_type = \"SPOT\"."),
            (
                self.managed && launch.instance_profile.is_some(),
                "names an instance profile, which EKS refuses",
                "Remove it; the nodes get node_role.",
            ),
            (
                self.managed && launch.instance_type.is_some() && !group.instance_types.is_empty(),
                "names an instance type, and so does instance_types",
                "Keep one of them.",
            ),
            (
                is_block && !(launch.capacity.is_block && launch.instance_type.is_some()),
                "lacks the market type capacity-block or an instance type",
                "A Capacity Block needs both.",
            ),
            (
                has_image && (group.ami_release_version.is_some() || group.track_latest_ami),
                "names an image",
                "Remove it, or remove ami_release_version and track_latest_ami.",
            ),
            (
                self.managed && self.exists(context) && has_image != had_image,
                "adds or removes the image, which EKS cannot do to a managed group",
                "Give the group a template with another id.",
            ),
            (
                !(self.managed || has_image && launch.instance_profile.is_some()),
                "lacks an image or an instance profile",
                "A self-managed group needs both, and user data that joins the cluster.",
            ),
        ];
        if let Some((_, why, remedy)) = faults.into_iter().find(|(applies, ..)| *applies) {
            return Err(Error::new(format!("version {} of {} {why}", given.number, given.id))
                .advise(remedy)
                .at(AT));
        }
        let Some(name) = launch.instance_profile.clone() else { return Ok(()) };
        let profile = InstanceProfileAt { aws: context.aws.clone(), name };
        match profile.observe().await?.and_then(|profile| profile.role) {
            Some(role) if Some(&role) != group.node_role.arn.as_ref() => {
                let error = Error::new(format!("the template's {} contains {role}", profile.title()));
                Err(error.advise("Set node_role.arn to that role.").at("node_role.arn"))
            }
            _ => Ok(()),
        }
    }
}
