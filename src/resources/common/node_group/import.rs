//! An existing group's arguments, from the group, its launch template and its image.

use eks_engine::{Claim, Error, Remote, Result};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::cluster::terms::strings;
use eks_parts::iam::role::RoleAt;
use eks_parts::nodes::auto_scaling_group::cluster_tag;
use eks_parts::nodes::fleet::{Fleet, Mix};
use eks_parts::nodes::image::{AMI_TYPES, AmiType, Family, ImageFacts};
use eks_parts::nodes::instance_profile::InstanceProfileAt;
use eks_parts::nodes::launch_template::{Launch, LaunchTemplateAt, TemplateVersion, Volume};
use eks_parts::nodes::managed_group::{LiveGroup, ManagedGroupAt};
use eks_parts::nodes::placement_group::Strategy;
use eks_policy::RoleArn;

use super::arguments::{DEFAULT_OS_VERSION, Group};
use super::blueprint::{naming, part_name, placement_group_name, role_label};
use super::hardware::ExtraVolume;
use super::outputs::Outputs;
use super::repair_rules::RepairRuleArguments;
use super::spot::Spot;
use super::user_data::{bottlerocket, read_flags};
use super::warm_pool::WarmPoolArguments;
use crate::lifecycle::ImportId;
use crate::resources::common::node::{Disk, Taint, VolumeType};
use crate::resources::common::node_role::has_cni_policy;
use crate::resources::common::role;
use crate::schema::Stored;

const USE_A_NEW_GROUP: &str =
    "Create a group of Amazon Linux 2023 nodes beside it, and move the workloads there.";

pub struct ImportedGroup {
    pub group: Stored<Group>,
    pub outputs: Stored<Outputs>,
    pub ami_type: AmiType,
    pub is_managed: bool,
    pub efa: bool,
    /// `None` unless it mixes On-Demand and Spot.
    pub mix: Option<Mix>,
}

/// What has been found of a group so far.
struct GroupImport<'a> {
    aws: &'a Aws,
    cluster: &'a Cluster,
    name: &'a str,
    group: Stored<Group>,
    outputs: Stored<Outputs>,
    mix: Option<Mix>,
    efa: bool,
}

pub async fn discover(aws: &Aws, id: &ImportId, windows: bool) -> Result<ImportedGroup> {
    let (cluster, name) = id.cluster_and_name()?;
    let cluster = aws.cluster(&cluster).await?;
    let group = Stored::<Group> {
        cluster_name: Some(cluster.name.clone()),
        name: Some(name.to_owned()),
        ..Default::default()
    };
    let mut import = GroupImport {
        aws,
        cluster: &cluster,
        name,
        group,
        outputs: Default::default(),
        mix: None,
        efa: false,
    };
    let at = ManagedGroupAt { aws: aws.clone(), cluster: cluster.name.clone(), name: name.to_owned() };
    let (ami_type, is_managed) = match at.observe().await? {
        Some(group) => (import.managed(group).await?, true),
        None => (import.self_managed().await?, false),
    };
    if windows != (ami_type.family == Family::Windows) {
        let resource = if windows { "eks_nodegroup" } else { "eks_windows_nodegroup" };
        let error = Error::new(format!("{} runs {}; import it as an {resource}", at.title(), ami_type.name));
        return Err(error.with_code(crate::lifecycle::OTHER_TYPE));
    }
    let GroupImport { group, outputs, mix, efa, .. } = import;
    Ok(ImportedGroup { group, outputs, ami_type, is_managed, efa, mix })
}

impl GroupImport<'_> {
    async fn managed(&mut self, group: LiveGroup) -> Result<AmiType> {
        let launch = self.template(group.template.as_ref()).await?;
        let ami_type = match (AmiType::named(&group.ami_type), &launch.image_id) {
            (_, Some(id)) => {
                self.group.ami_id = Some(id.clone());
                self.outputs.resolved_ami_id = Some(id.clone());
                guess_ami_type(ImageFacts::find(self.aws, id).await?.as_ref(), &launch)
            }
            (Some(ami_type), None) => {
                self.outputs.release_version = group.release.name.clone();
                ami_type
            }
            (None, None) => {
                let error =
                    Error::new(format!("it runs {}, which this provider does not support", group.ami_type));
                return Err(error.advise(USE_A_NEW_GROUP));
            }
        };
        self.group.subnet_ids = Some(strings(&group.subnet_ids));
        self.launch(&launch, ami_type, &group.instance_types);
        // Only a group without a launch template has a disk size and a key pair of its own.
        let size = group.disk_gib.filter(|size| *size != ami_type.family.default_disk_gib());
        self.group.disk.size_gib = size.or(self.group.disk.size_gib);
        self.group.key_name = group.key_name.clone().or(self.group.key_name.take());
        self.group.kubernetes_version = Some(group.release.version.clone());
        let purchase = [(group.is_spot, "SPOT"), (group.is_capacity_block, "CAPACITY_BLOCK")];
        self.group.capacity_type = purchase.into_iter().find(|it| it.0).map(|it| it.1.to_owned());
        self.group.node_repair = group.repairs().then_some(true);
        self.group.node_repair_rules = RepairRuleArguments::describing(group.repair_rules());
        self.group.update.max_unavailable_percent = group.max_unavailable_percent();
        self.group.warm_pool = group.warm_pool().map(WarmPoolArguments::describing).unwrap_or_default();
        self.group.labels = Some(group.labels());
        self.group.taints =
            Some(group.taints.iter().map(|it| taint(&it.key, it.value.as_deref(), &it.effect)).collect());
        self.role(&group.role_arn, &Claim::from_tags(&group.tags)).await?;
        Ok(ami_type)
    }

    /// Finds an Auto Scaling group with the cluster's tag. Its name is the one that the provider generates, or else the
    /// given name.
    async fn self_managed(&mut self) -> Result<AmiType> {
        let (aws, cluster) = (self.aws, self.cluster);
        let mut found = None;
        for name in [self.name.to_owned(), part_name(aws, &cluster.name, self.name)] {
            let fleet = Fleet::find(aws, &name).await?;
            let fleet = fleet.filter(|fleet| fleet.tags.contains_key(&cluster_tag(&cluster.name).0));
            found = fleet.map(|fleet| (name, fleet)).or(found);
        }
        let missing = || Error::new(format!("cluster {:?} has no node group {:?}", cluster.name, self.name));
        let (name, fleet) = found.ok_or_else(missing)?;
        if let Some(group) = fleet.tags.get("eks:nodegroup-name") {
            let error = Error::new(format!("{name:?} belongs to the managed node group {group:?}"));
            return Err(error.advise(format!("Import \"{}/{group}\".", cluster.name)));
        }
        let launch = self.template(fleet.template.as_ref()).await?;
        let (Some(image_id), Some(profile)) = (&launch.image_id, &launch.instance_profile) else {
            return Err(Error::new(format!(
                "{name:?} has no launch template with an image and an instance profile"
            )));
        };
        let image = ImageFacts::find(aws, image_id).await?;
        let series = image.as_ref().and_then(ImageFacts::linux_series);
        let ami_type =
            series.map_or_else(|| guess_ami_type(image.as_ref(), &launch), |(ami_type, _)| ami_type);
        // Compressed user data cannot be searched, so the image's name counts too.
        let is_amazon_linux_2 = launch.user_data.contains("/etc/eks/bootstrap.sh")
            || image.as_ref().is_some_and(|it| {
                it.is_amazons && it.name.starts_with("amazon-eks-") && !it.name.contains("-al2023-")
            });
        if series.is_none() && ami_type.family == Family::AmazonLinux && is_amazon_linux_2 {
            let error =
                Error::new(format!("{name:?} does not run Amazon Linux 2023, Bottlerocket or Windows"));
            return Err(error.advise(USE_A_NEW_GROUP));
        }
        let release = image.as_ref().and_then(ImageFacts::windows_release);
        let version = release.and_then(|it| it.split('-').next()).or(series.map(|(_, version)| version));
        self.group.kubernetes_version = Some(version.unwrap_or(&cluster.version).to_owned());
        self.mix = Some(fleet.mix).filter(|mix| *mix != Mix::pure(fleet.is_spot()));
        if fleet.mix.percent < 100 {
            self.group.spot = Spot::describing(fleet.bidding());
        }
        self.group.ami_id = version.is_none().then(|| image_id.clone());
        self.group.subnet_ids = Some(strings(&fleet.subnet_ids));
        self.group.capacity_type = (fleet.is_spot() || launch.is_spot).then(|| "SPOT".to_owned());
        self.outputs.resolved_ami_id = Some(image_id.clone());
        self.outputs.release_version = release.map(str::to_owned);
        self.outputs.autoscaling_group_name = Some(name.clone());
        self.launch(&launch, ami_type, &fleet.instance_types);
        self.kubelet_flags(&launch.user_data);

        let at = InstanceProfileAt { aws: aws.clone(), name: profile.clone() };
        let role = at.observe().await?.and_then(|profile| profile.role);
        let role = role.ok_or_else(|| Error::new(format!("{} contains no role", at.title())))?;
        self.role(&role.to_string(), &Claim::from_tags(&fleet.tags)).await?;
        Ok(ami_type)
    }

    async fn template(&mut self, used: Option<&TemplateVersion>) -> Result<Launch> {
        let Some(used) = used else { return Ok(Launch::default()) };
        let at = LaunchTemplateAt { aws: self.aws.clone(), name: used.name.clone() };
        self.outputs.launch_template_name = Some(used.name.clone());
        let launch = at.observe().await?.and_then(|template| template.launch(template.number(used)).cloned());
        launch.ok_or_else(|| Error::new(format!("its {} no longer exists", at.title())))
    }

    fn launch(&mut self, launch: &Launch, ami_type: AmiType, instance_types: &[String]) {
        let types = if instance_types.is_empty() { launch.instance_type.as_slice() } else { instance_types };
        self.group.instance_types =
            Some(types.to_vec()).filter(|types| *types != [ami_type.default_instance_type]);
        self.group.key_name = launch.key_name.clone();
        let is_added = |id: &&String| Some(*id) != self.cluster.security_group_id.as_ref();
        self.group.security_group_ids = Some(strings(launch.security_group_ids.iter().filter(is_added)));
        let family = ami_type.family;
        if let Some(volume) = launch.volumes.get(family.disk_device()) {
            self.group.disk = disk(volume);
            self.group.disk.size_gib.take_if(|size| *size == family.default_disk_gib());
        }
        let further =
            launch.volumes.iter().filter(|(device, _)| !family.devices().contains(&device.as_str()));
        // If `volumes` cannot describe one of them, they all stay in the template.
        let further = further.map(|(device, volume)| {
            let is_known = volume.kind.as_ref().is_none_or(|kind| kind.parse::<VolumeType>().is_ok())
                && (volume.size_gib.is_some() || volume.snapshot_id.is_some());
            is_known.then(|| Stored::<ExtraVolume> {
                device_name: Some(device.clone()),
                disk: disk(volume),
                snapshot_id: volume.snapshot_id.clone(),
            })
        });
        self.group.hardware.volumes = further.collect();
        self.capacity(launch);
    }

    fn capacity(&mut self, launch: &Launch) {
        let (capacity, naming) = (&launch.capacity, naming(self.aws, &self.cluster.name, self.name));
        let subnets = self.group.subnet_ids.iter().flatten().cloned().collect();
        let strategy =
            [Strategy::Cluster, Strategy::Partition, Strategy::Spread].into_iter().find(|strategy| {
                capacity.placement_group
                    == Some(placement_group_name(&naming, self.name, *strategy, &subnets))
            });
        let hardware = &mut self.group.hardware;
        hardware.placement_strategy = strategy.map(|strategy| strategy.to_string());
        hardware.placement_group =
            capacity.placement_group.clone().filter(|_| strategy.is_none() && !capacity.is_block);
        hardware.capacity_reservation.clone_from(&capacity.reservation);
        self.efa = capacity.efa.is_some();
    }

    fn kubelet_flags(&mut self, user_data: &str) {
        let [labels, taints] = bottlerocket::read_labels_and_taints(user_data)
            .unwrap_or_else(|| read_flags(user_data).map(strings));
        let labels = labels.iter().filter_map(|label| label.split_once('='));
        self.group.labels = Some(labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect());
        let taints = taints.iter().filter_map(|text| text.rsplit_once(':')).map(|(pair, effect)| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            taint(key, Some(value), effect)
        });
        self.group.taints = Some(taints.collect());
    }

    /// Only a role that was created together with the group is its own: other groups may be using any other.
    async fn role(&mut self, arn: &str, group: &Claim) -> Result<()> {
        let arn: RoleArn = arn.parse().map_err(|why: eks_policy::Invalid| Error::new(why.to_string()))?;
        let at = RoleAt { aws: self.aws.clone(), arn: arn.clone() };
        let Some(live) = at.observe().await?.filter(|role| at.claim(role).has_owner_of(group)) else {
            self.group.node_role.choice = role::import::brought(arn);
            return Ok(());
        };
        let naming = naming(self.aws, &self.cluster.name, self.name);
        self.group.node_role.choice = role::import::named(&arn, &naming, &role_label(self.name));
        self.group.node_role.cni_policy = Some(has_cni_policy(self.cluster, &arn, &live.attached));
        Ok(())
    }
}

fn disk(volume: &Volume) -> Stored<Disk> {
    let Volume { size_gib, kind, iops, throughput, encrypted, kms_key_id, .. } = volume.clone();
    Stored::<Disk> { size_gib, r#type: kind, iops, throughput, encrypted: Some(encrypted), kms_key_id }
}

fn taint(key: &str, value: Option<&str>, effect: &str) -> Stored<Taint> {
    Stored::<Taint> {
        key: Some(key.to_owned()),
        value: value.filter(|value| !value.is_empty()).map(str::to_owned),
        effect: Some(effect.to_owned()),
    }
}

/// Guesses an image's AMI type from its name, its platform and the user data that starts it.
fn guess_ami_type(image: Option<&ImageFacts>, launch: &Launch) -> AmiType {
    let family = match &launch.user_data {
        text if image.map_or(text.contains("<powershell>"), |image| image.is_windows) => Family::Windows,
        text if text.contains("settings.kubernetes") => Family::Bottlerocket,
        _ => Family::AmazonLinux,
    };
    let architecture = image.map_or("x86_64", |image| image.architecture.as_str());
    let distance = |known: &&AmiType| match image {
        Some(image) if family == Family::Windows && image.name.contains(known.variant) => 0,
        _ if known.name.contains(DEFAULT_OS_VERSION) => 1,
        _ => 2,
    };
    let candidates =
        AMI_TYPES.iter().filter(|known| known.family == family && known.architecture() == architecture);
    *candidates.min_by_key(distance).unwrap_or(&AMI_TYPES[0])
}
