//! The image and the launch template of the nodes, and the fingerprint that says when they must be replaced.

use std::collections::BTreeMap;

use eks_engine::{Error, Result};
use eks_parts::clients::Cluster;
use eks_parts::digest;
use eks_parts::nodes::auto_scaling_group::cluster_tag;
use eks_parts::nodes::hardware::{Efa, InstanceType};
use eks_parts::nodes::image::{Image, ImageFacts};
use eks_parts::nodes::launch_template::{Capacity, Launch, Volume};
use eks_policy::RoleArn;

use super::arguments::CapacityType;
use super::nodes::Nodes;
use super::outputs::Outputs;
use super::user_data;
use crate::lifecycle::{Context, Phase};
use crate::resources::common::node::Disk;

/// The image that the state records.
pub fn kept_image(context: &Context) -> Image {
    let prior = context.prior::<Outputs>();
    Image { id: prior.resolved_ami_id, release: prior.release_version }
}

/// The plan that follows a refresh checks that the kept image can still be launched, and reports a failed look-up.
pub async fn look_up_image_early(context: &Context) {
    if let Some(id) = kept_image(context).id.filter(|_| context.phase == Phase::Read) {
        drop(ImageFacts::find(&context.aws, &id).await);
    }
}

/// The newest image at the latest refresh, for a group that tracks it.
pub fn latest_image(context: &Context) -> Image {
    let prior = context.prior::<Outputs>();
    Image { id: prior.latest_ami_id, release: prior.latest_release_version }
}

pub struct ImageChoice {
    pub image: Image,
    /// Whether the arguments and the state determine the image. Any other image may be outdated by the time of the
    /// apply, so a plan must not show it.
    pub is_settled: bool,
}

impl Nodes<'_> {
    pub(super) fn version(&self, cluster: &Cluster) -> String {
        self.group.kubernetes_version.map_or_else(|| cluster.version.clone(), |version| version.to_string())
    }

    /// The image is looked up at create, and again only when the arguments ask for another.
    pub(super) async fn image(
        &self,
        context: &Context,
        prior: Option<Nodes<'_>>,
        version: &str,
    ) -> Result<ImageChoice> {
        let settled = |image| Ok(ImageChoice { image, is_settled: true });
        if let Some(id) = self.own_image() {
            return settled(Image { id: Some(id.to_string()), release: None });
        }
        let is_same_line = prior.is_some_and(|prior| {
            let has_version = prior.group.kubernetes_version.is_some_and(|it| it.to_string() == version);
            prior.ami_type == self.ami_type && has_version && prior.group.ami_id.is_none()
        });
        let kept = Some(kept_image(context)).filter(|kept| is_same_line && *kept != Image::default());
        if let Some(release) = self.group.ami_release_version.as_deref() {
            // AWS may since have withdrawn the image that the nodes run.
            if let Some(kept) =
                kept.filter(|kept| kept.release.as_deref() == Some(release) && kept.id.is_some())
            {
                return settled(kept);
            }
            let image = self.ami_type.release(&context.aws, version, release).await?;
            let image = image.ok_or_else(|| self.no_release(release, version))?;
            return Ok(ImageChoice { image, is_settled: self.group.kubernetes_version.is_some() });
        }
        let (newest, tracks) = (self.ami_type.newest(&context.aws, version), self.group.track_latest_ami);
        let image = match kept {
            // The id of a release's image can be looked up only for the newest release.
            Some(kept) if context.phase == Phase::Read && kept.id.is_none() => {
                return settled(
                    newest.await?.filter(|newest| newest.release == kept.release).unwrap_or(kept),
                );
            }
            Some(kept) if context.phase == Phase::Read => return settled(kept),
            Some(kept) if self.exists(context) && !tracks => return settled(kept),
            // Uses the image that the refresh saw, so that a saved plan applies the image that it showed.
            Some(kept) if self.exists(context) && prior.is_some_and(|prior| prior.group.track_latest_ami) => {
                return settled(
                    Some(latest_image(context)).filter(|latest| latest.id.is_some()).unwrap_or(kept),
                );
            }
            Some(kept) if tracks => Some(newest.await?.unwrap_or(kept)),
            // A group that has to be created keeps the old image only if that image can still be launched.
            Some(Image { id: Some(id), release }) if ImageFacts::find(&context.aws, &id).await?.is_some() => {
                Some(Image { id: Some(id), release })
            }
            _ => newest.await?,
        };
        Ok(ImageChoice { image: image.ok_or_else(|| self.no_image(context, version))?, is_settled: false })
    }

    fn no_image(&self, context: &Context, version: &str) -> Error {
        let (name, region) = (self.ami_type.name, &context.aws.account().region);
        let attribute = if self.is_windows() { "os_version" } else { "ami_type" };
        Error::new(format!("AWS publishes no AMI of the type {name} for Kubernetes {version} in {region}"))
            .advise(format!("Choose another {attribute} or kubernetes_version, or set ami_id."))
            .at(attribute)
    }

    /// The same apply may upgrade the cluster, and a group without a version then gets the new one.
    fn no_release(&self, release: &str, version: &str) -> Error {
        let why = format!("AWS has no release {release} of {} for Kubernetes {version}", self.ami_type.name);
        let error =
            if self.group.kubernetes_version.is_some() { Error::new(why) } else { Error::not_yet(why) };
        error
            .advise("Choose a release for that version, or change kubernetes_version.")
            .at("ami_release_version")
    }

    /// The adapters that every one of the instance types takes.
    pub(super) async fn adapters(&self, context: &Context) -> Result<Option<Efa>> {
        let mut layouts = Vec::new();
        for name in self.instance_types().iter().filter(|_| self.efa) {
            let lacks = || {
                let error = Error::new(format!("{name} is not an instance type with EFA in this region"));
                error
                    .advise("Choose one such as p5.48xlarge or c6in.32xlarge, or remove efa.")
                    .at("instance_types")
            };
            layouts
                .push(InstanceType::find(&context.aws, name).await?.and_then(|it| it.efa).ok_or_else(lacks)?);
        }
        if layouts.iter().any(|layout| *layout != layouts[0]) {
            let error = Error::new("with efa, the types must have the same network cards");
            return Err(error.advise("Give each type a group of its own.").at("instance_types"));
        }
        Ok(layouts.pop())
    }

    pub(super) fn launch(&self, context: &Context, cluster: &Cluster, image: &Image) -> Launch {
        let (group, hardware) = (self.group, &self.group.hardware);
        let is_block = group.capacity_type == CapacityType::CapacityBlock;
        let security_groups = group.security_group_ids.iter().map(ToString::to_string);
        let tags = context.tags.clone().into_map().into_iter().chain([cluster_tag(&cluster.name)]).collect();
        Launch {
            image_id: image.id.clone().filter(|_| !self.is_bootstrapped_by_eks()),
            instance_type: self.instance_types().into_iter().next().filter(|_| !self.managed || is_block),
            instance_profile: None,
            key_name: self.key_name().map(str::to_owned),
            security_group_ids: security_groups.chain(cluster.security_group_id.clone()).collect(),
            volumes: self.volumes(),
            capacity: Capacity {
                efa: None,
                placement_group: hardware.placement_group.as_ref().map(ToString::to_string),
                reservation: hardware.capacity_reservation.as_ref().map(ToString::to_string),
                is_block,
            },
            requires_imdsv2: true,
            hop_limit: group.metadata.hop_limit.map(|limit| limit.0),
            is_spot: false,
            user_data: user_data::render(self, cluster),
            tags,
        }
    }

    fn key_name(&self) -> Option<&str> {
        self.group.key_name.as_deref().filter(|name| !name.is_empty())
    }

    pub(super) fn disk_gib(&self) -> i32 {
        self.group.disk.size_gib.map_or(self.ami_type.family.default_disk_gib(), |size| size.0)
    }

    /// The last device takes the disk's size and speed. Bottlerocket's small system volume is only encrypted.
    pub(super) fn volumes(&self) -> BTreeMap<String, Volume> {
        let disk = volume(&self.group.disk);
        let system = Volume {
            kind: Some("gp3".to_owned()),
            size_gib: None,
            iops: None,
            throughput: None,
            ..disk.clone()
        };
        let size_gib = (disk.size_gib.is_some() || self.group.ami_id.is_none()).then(|| self.disk_gib());
        let devices = self.ami_type.family.devices().iter().rev().map(ToString::to_string);
        devices.zip([Volume { size_gib, ..disk }, system]).chain(self.listed_volumes()).collect()
    }

    fn listed_volumes(&self) -> BTreeMap<String, Volume> {
        let listed = self.group.hardware.volumes.iter().map(|listed| {
            let snapshot_id = listed.snapshot_id.as_ref().map(ToString::to_string);
            (listed.device_name.to_string(), Volume { snapshot_id, ..volume(&listed.disk) })
        });
        listed.collect()
    }

    /// The arguments that are set among those that an imported template supplies until they are, each with its value.
    pub(super) fn optional_inputs(&self) -> Vec<(&'static str, String)> {
        let hardware = &self.group.hardware;
        let volumes = self.listed_volumes().into_iter().map(|(device, volume)| {
            let Volume { size_gib, kind, iops, throughput, encrypted, kms_key_id, snapshot_id } = volume;
            let fields = serde_json::json!([
                device,
                size_gib,
                kind,
                iops,
                throughput,
                encrypted,
                kms_key_id,
                snapshot_id
            ]);
            ("volumes", Some(fields.to_string()))
        });
        // A placement group that the provider creates is named after the subnets.
        let subnets = || Vec::from_iter(self.group.subnets()).join(" ");
        let others = [
            ("efa", self.efa.then(|| "true".to_owned())),
            ("placement_group", hardware.placement_group.as_ref().map(ToString::to_string)),
            ("placement_strategy", hardware.placement_strategy.map(|it| format!("{it} {}", subnets()))),
            ("capacity_reservation", hardware.capacity_reservation.as_ref().map(ToString::to_string)),
        ];
        volumes.chain(others).filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// A digest of the arguments whose change needs new nodes. It is computed from the arguments and not from the user
    /// data, so neither a new certificate nor a newer provider can change it. An argument that is added later must not
    /// change the digest while it is unset. `optional` are those of the [`optional_inputs`](Self::optional_inputs) that
    /// count.
    pub(super) fn fingerprint(
        &self,
        cluster: &Cluster,
        image: &Image,
        role: &RoleArn,
        optional: Vec<(&'static str, String)>,
    ) -> String {
        let (group, disk) = (self.group, &self.group.disk);
        let own = !self.is_bootstrapped_by_eks();
        let number = |number: Option<i32>| number.map(|number| number.to_string()).unwrap_or_default();
        let mut inputs = vec![
            ("image", image.id.clone().filter(|_| own).unwrap_or_default()),
            ("role", role.name().to_owned()),
            // Only self-managed nodes outlive their cluster, and they cannot join a new cluster with the same name.
            ("endpoint", if self.managed { String::new() } else { cluster.endpoint.clone() }),
            ("key_name", self.key_name().unwrap_or_default().to_owned()),
            ("disk", format!("{} {} {}", self.disk_gib(), disk.r#type, disk.encrypted)),
            ("iops", number(disk.iops.map(|iops| iops.0))),
            ("throughput", number(disk.throughput.map(|throughput| throughput.0))),
            ("kms_key_id", disk.kms_key_id.clone().unwrap_or_default()),
            ("trigger", group.update.trigger.clone().unwrap_or_default()),
        ];
        inputs.extend(group.security_group_ids.iter().map(|id| ("security_group", id.to_string())));
        // EKS changes labels and taints in place on the nodes that it bootstraps.
        inputs.extend(user_data::kubelet_flags(group).into_iter().filter(|_| own).map(|flag| ("flag", flag)));
        inputs.extend(self.start.texts().into_iter().chain(optional));
        digest(inputs.iter().filter(|(_, value)| !value.is_empty()).flat_map(|(name, value)| [*name, value]))
    }
}

fn volume(disk: &Disk) -> Volume {
    Volume {
        size_gib: disk.size_gib.map(|size| size.0),
        kind: Some(disk.r#type.to_string()),
        iops: disk.iops.map(|iops| iops.0),
        throughput: disk.throughput.map(|throughput| throughput.0),
        encrypted: disk.encrypted,
        kms_key_id: disk.kms_key_id.clone().filter(|key| !key.is_empty()),
        snapshot_id: None,
    }
}
