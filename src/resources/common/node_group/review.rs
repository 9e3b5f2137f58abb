//! Checks, before anything is created, that the nodes can launch and join the cluster.

use eks_engine::{Error, Remote, Result};
use eks_parts::clients::{Aws, Cluster};
use eks_parts::cluster::terms::KubernetesVersion;
use eks_parts::nodes::hardware::{InstanceType, vpc_of_security_group, vpc_of_subnet};
use eks_parts::nodes::image::{AmiType, Family, Image, ImageFacts, ImageRelease, check_bottlerocket_cluster};
use eks_parts::nodes::launch_template::DEFAULT_HOP_LIMIT;
use eks_parts::upgrade::SKEW;
use eks_plugin::{Value, ValueExt};
use futures::future::try_join_all;
use futures::try_join;

use super::blueprint::LaunchSource;
use super::launch::kept_image;
use super::nodes::{Nodes, Start};
use super::outputs::Outputs;
use super::user_data;
use crate::lifecycle::{Context, Phase, Review};
use crate::resources::common::{node_role, windows_support};

/// The instance families on which EKS does not support Windows, and the one size that is exempt.
const NO_WINDOWS: [&str; 6] = ["c3", "c4", "d2", "i2", "m4", "r3"];
const NO_WINDOWS_EXCEPT: &str = "m4.16xlarge";
const UNKNOWN_TYPE: &str = "is not an instance type in this region; check the name";

/// Checks the instance types of a group whose cluster does not exist yet.
pub async fn review_without_cluster(aws: &Aws, config: &Value) -> Result<()> {
    let Value::List(types) = config.at("instance_types") else { return Ok(()) };
    for name in types.iter().filter_map(ValueExt::as_str) {
        if InstanceType::find(aws, name).await?.is_none() {
            return Err(Error::new(format!("{name} {UNKNOWN_TYPE}")).at("instance_types"));
        }
    }
    Ok(())
}

impl Nodes<'_> {
    pub async fn review(
        self,
        context: &Context,
        prior: Option<Nodes<'_>>,
        design: &LaunchSource,
        review: &mut Review,
    ) -> Result<()> {
        // An existing group already has an image that accepts the cluster's name.
        if self.ami_type.family == Family::Bottlerocket && !self.exists(context) {
            check_bottlerocket_cluster(&self.group.cluster_name).map_err(|error| error.at("ami_type"))?;
        }
        let cluster = context.aws.cluster(&self.group.cluster_name).await?;
        if self.is_windows() && cluster.is_ipv6 {
            let error =
                Error::new(format!("cluster {:?} uses IPv6, which Windows nodes cannot", cluster.name));
            return Err(error.advise("Use an IPv4 cluster.").at("cluster_name"));
        }
        let image = &design.image;
        let facts = self.review_image(context, image, review).await?;
        if context.changing {
            self.review_size(prior)?;
            self.review_given_template(context).await?;
            // The configuration may omit the `ami_type` that the group keeps.
            if let Start::Linux(settings) = self.start
                && let Some((attribute, why)) = settings.misfits(self.ami_type.family).first()
            {
                return Err(Error::new(*why).at(*attribute));
            }
            self.review_drivers(prior, review);
            let size = user_data::check_size(user_data::render(&self, &cluster).len());
            size.map_err(|why| Error::new(why).at(user_data::longest(&self.start.texts())))?;
            try_join!(
                self.review_instance_types(&context.aws, facts.as_ref()),
                self.review_network(&context.aws, &cluster)
            )?;
            self.review_capacity(&context.aws, review).await?;
            if let Some(arn) = &self.group.node_role.arn {
                node_role::review(context, &cluster, arn, self.kind())
                    .await
                    .map_err(|error| error.at("node_role.arn"))?;
            }
        }
        self.review_release(context, &cluster)?;
        if let Some(imported) = prior.filter(|_| context.is_imported() && context.changing) {
            self.review_import(imported, review)?;
        }
        if let Some(former) = prior.filter(|_| context.changing || *image != kept_image(context)) {
            self.warn_of_replaced_nodes(context, former, design, review).await?;
            self.review_new_nodes(context, prior, design, review).await?;
        }
        if self.is_windows() {
            windows_support::review(context, &cluster, review).await?;
        }
        self.review_version(context, &cluster, prior.filter(|_| self.exists(context)), review)
    }

    /// Warns of effects on the nodes that the plan does not show.
    async fn review_new_nodes(
        self,
        context: &Context,
        prior: Option<Nodes<'_>>,
        design: &LaunchSource,
        review: &mut Review,
    ) -> Result<()> {
        let outputs = context.prior::<Outputs>();
        let name = outputs.name.unwrap_or_default();
        let Some(template) = &design.template else { return Ok(()) };
        let live = template.at.observe().await?;
        let gets_first_template =
            outputs.launch_template_name.is_none() && template.launch.hop_limit.is_none();
        if live.as_ref().map_or(gets_first_template, |live| template.lowers_hop_limit(live)) {
            let warning = format!(
                "the new nodes of group {name:?} get a metadata hop limit of {DEFAULT_HOP_LIMIT}. Pods that are not on the \
                 host's network can then neither reach the instance metadata service nor use the node's role. Give such \
                 pods a role of their own, or set metadata = {{ hop_limit = 2 }} to keep their access."
            );
            review.warn("metadata", warning);
        }
        let Some(live) = live else { return Ok(()) };
        if template.drops_imported_user_data(&live) {
            let warning = format!(
                "the new nodes of group {name:?} do not get the user data that was imported with it. The provider writes \
                 the user data when a script or a setting for it is given, and for another operating system or way to bootstrap. Earlier \
                 versions of {} keep the imported one.",
                template.at.title()
            );
            review.warn("", warning);
        }
        template.imported_user_data(&live).map_or(Ok(()), |text| {
            user_data::imported::check_return(&self, prior)?;
            user_data::imported::check_flags(&self, prior, &text)
        })
    }

    /// A group keeps its AMI type when its instance types change.
    fn review_drivers(&self, prior: Option<Nodes>, review: &mut Review) {
        let [before, suited] =
            [prior.unwrap_or(*self), *self].map(|it| AmiType::for_instance_types(&it.instance_types()));
        if before.variant == "standard"
            && suited.variant != "standard"
            && self.ami_type.variant == "standard"
            && self.own_image().is_none()
        {
            let warning = format!(
                "{} has no drivers for the new instance types; set it to {}",
                self.ami_type.name, suited.name
            );
            review.warn("ami_type", warning);
        }
    }

    fn review_release(&self, context: &Context, cluster: &Cluster) -> Result<()> {
        let Some(wanted) = self.group.ami_release_version.as_deref() else { return Ok(()) };
        let outputs = context.prior::<Outputs>();
        let running = ImageRelease {
            version: outputs.kubernetes_version.unwrap_or_default(),
            name: outputs.release_version,
        };
        let pinned = ImageRelease { version: self.version(cluster), name: Some(wanted.to_owned()) };
        match running.name.as_deref() {
            Some(name)
                if self.is_bootstrapped_by_eks()
                    && self.exists(context)
                    && running.is_newer_than(&pinned) =>
            {
                let error =
                    Error::new(format!("the group runs {name}, and EKS cannot take it back to {wanted}"));
                Err(error.advise("Set it to that release or a newer one.").at("ami_release_version"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a `desired_size` that is being set outside the bounds. An unchanged one may lie outside new bounds.
    fn review_size(&self, prior: Option<Nodes>) -> Result<()> {
        let (sizes, given) = (self.group.sizes(), self.group.desired_size);
        // The default maximum depends on the other sizes, so removing one of those could silently remove nodes.
        let implied =
            prior.filter(|prior| prior.group.max_size.is_none()).map(|prior| prior.group.sizes().max);
        if let Some(implied) = implied.filter(|implied| sizes.max < *implied)
            && given.is_none()
            && self.group.max_size.is_none()
        {
            let why =
                format!("its default would fall from {implied} to {}, which may remove nodes", sizes.max);
            return Err(Error::new(why).advise("Set max_size.").at("max_size"));
        }
        match given.filter(|_| prior.is_none_or(|prior| prior.group.desired_size != given)) {
            Some(size) if size.0 != sizes.desired => {
                let why =
                    format!("{} is not between min_size, {}, and max_size, {}", size.0, sizes.min, sizes.max);
                Err(Error::new(why).advise("Change desired_size, or widen those bounds.").at("desired_size"))
            }
            _ => Ok(()),
        }
    }

    fn review_version(
        &self,
        context: &Context,
        cluster: &Cluster,
        prior: Option<Nodes>,
        review: &mut Review,
    ) -> Result<()> {
        const AT: &str = "kubernetes_version";
        let planned = context.aws.cluster_change(&cluster.name).upgrade.map(|upgrade| upgrade.target);
        let planned = planned.filter(|_| context.phase == Phase::Plan);
        let of_cluster = planned
            .or(cluster.version.parse::<KubernetesVersion>().ok())
            .filter(|_| self.own_image().is_none());
        let (Some(version), Some(of_cluster)) = (self.group.kubernetes_version, of_cluster) else {
            return Ok(());
        };
        let before = prior.and_then(|prior| prior.group.kubernetes_version);
        if version > of_cluster && before != Some(version) {
            let error =
                Error::not_yet(format!("{version} is newer than the cluster, which runs {of_cluster}"));
            return Err(error.advise("Upgrade the cluster first.").at(AT));
        }
        if self.is_bootstrapped_by_eks() && version < before.unwrap_or(of_cluster) {
            let why = match before {
                Some(before) => format!("the group runs {before}, and EKS cannot take it back to {version}"),
                None => format!("EKS starts a managed group only on the cluster's version, {of_cluster}"),
            };
            return Err(Error::new(why)
                .advise(format!("Set it to \"{}\".", before.unwrap_or(of_cluster)))
                .at(AT));
        }
        if let Some(target) = planned.filter(|target| version < *target) {
            let name = self.name(context);
            let remedy = "To have it follow, set kubernetes_version to the version of the eks_cluster.";
            review.warn(
                AT,
                format!(
                    "node group {name:?} stays on {version} while its cluster moves to {target}. {remedy}"
                ),
            );
        } else if version.minor + SKEW < of_cluster.minor {
            let warning = format!(
                "the nodes run {version}, more than {SKEW} versions behind the cluster's {of_cluster}. \
                 Kubernetes does not support that: raise it."
            );
            review.warn(AT, warning);
        }
        Ok(())
    }

    async fn review_image(
        &self,
        context: &Context,
        image: &Image,
        review: &mut Review,
    ) -> Result<Option<ImageFacts>> {
        let Some(id) = &image.id else { return Ok(None) };
        let attribute = match (&self.group.ami_id, self.own_image()) {
            (Some(_), _) => "ami_id",
            (None, Some(_)) => "launch_template",
            (None, None) => "resolved_ami_id",
        };
        let Some(facts) = ImageFacts::find(&context.aws, id).await? else {
            if context.is_new() || self.is_successor(context) || kept_image(context).id != image.id {
                let error = Error::new(format!(
                    "{id} does not exist in this region, or is not shared with this account"
                ));
                return Err(error.advise("Check the id.").at(attribute));
            }
            let warning = format!(
                "{id} can no longer be launched. The running nodes stay, but none can be added or replaced: \
                 set track_latest_ami = true, or set ami_id to a newer image."
            );
            review.warn(attribute, warning);
            return Ok(None);
        };
        if context.changing {
            self.review_fit(id, &facts)?;
        }
        Ok(Some(facts))
    }

    fn review_fit(&self, id: &str, image: &ImageFacts) -> Result<()> {
        if image.is_windows != self.is_windows() {
            let (system, resource) = match image.is_windows {
                true => ("a Windows", "eks_windows_nodegroup"),
                false => ("not a Windows", "eks_nodegroup"),
            };
            return Err(Error::new(format!("{id} is {system} image"))
                .advise(format!("Use {resource}."))
                .at("ami_id"));
        }
        if self.given.is_some() {
            return Ok(());
        }
        let root = self.ami_type.family.devices()[0];
        if image.root_device != root {
            let why =
                format!("{id} boots from {}, where {} has {root}", image.root_device, self.ami_type.name);
            return Err(Error::new(why)
                .advise("Build it from an EKS-optimized image of that type.")
                .at("ami_id"));
        }
        for (device, volume) in self.volumes() {
            if let Some((size, needed)) =
                volume.size_gib.zip(image.disks.get(&device)).filter(|(a, b)| a < *b)
            {
                let error =
                    Error::new(format!("{size} GiB is smaller than the image {id}, which has {needed} GiB"));
                return Err(error.advise(format!("Set it to {needed} or more.")).at("disk.size_gib"));
            }
        }
        Ok(())
    }

    async fn review_instance_types(&self, aws: &Aws, image: Option<&ImageFacts>) -> Result<()> {
        let architecture = image.map_or(self.ami_type.architecture(), |image| image.architecture.as_str());
        let names = self.instance_types();
        let found = try_join_all(names.iter().map(|name| InstanceType::find(aws, name))).await?;
        for (name, found) in names.iter().zip(found) {
            if let Some(why) = self.unsuitable(name, found.as_ref(), architecture) {
                return Err(Error::new(format!("{name} {why}")).at("instance_types"));
            }
        }
        Ok(())
    }

    fn unsuitable(&self, name: &str, found: Option<&InstanceType>, architecture: &str) -> Option<String> {
        let family = name.split('.').next().unwrap_or_default();
        if self.is_windows() && NO_WINDOWS.contains(&family) && name != NO_WINDOWS_EXCEPT {
            return Some("is not supported for Windows nodes; use a newer family, such as m5".to_owned());
        }
        let Some(found) = found else {
            return Some(UNKNOWN_TYPE.to_owned());
        };
        if !found.architectures.iter().any(|supported| supported == architecture) {
            let is_arm = found.architectures.iter().any(|supported| supported == "arm64");
            let remedy = match self.is_windows() {
                true => "Windows runs only on x86_64 types, such as m5.large",
                false => "choose an ami_type or an instance type to match",
            };
            let processor = if is_arm { "an ARM (arm64)" } else { "an x86" };
            return Some(format!("has {processor} processor, and the image is for {architecture}; {remedy}"));
        }
        (self.prefix_delegation && !found.is_nitro)
            .then(|| "is not built on Nitro, which prefix_delegation needs; use a newer family".to_owned())
    }

    async fn review_network(&self, aws: &Aws, cluster: &Cluster) -> Result<()> {
        let check = |attribute: &str, id: &str, vpc: Option<String>| {
            let why = match vpc {
                Some(vpc) if vpc == cluster.vpc_id => return Ok(()),
                Some(vpc) => {
                    format!("{id} is in {vpc}, and the cluster is in another VPC, {}", cluster.vpc_id)
                }
                None => format!("{id} does not exist in {}", aws.account().region),
            };
            Err(Error::new(why).advise("Use one that is in the cluster's VPC.").at(attribute))
        };
        let subnets = self.group.subnet_ids.iter();
        let subnets = subnets.map(|id| async move { check("subnet_ids", id, vpc_of_subnet(aws, id).await?) });
        let groups = self.group.security_group_ids.iter();
        let groups = groups
            .map(|id| async move { check("security_group_ids", id, vpc_of_security_group(aws, id).await?) });
        try_join!(try_join_all(subnets), try_join_all(groups)).map(drop)
    }
}
