//! The EKS-optimized images: which there are, which is the newest, and what EC2 says of one.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::PlatformValues;
use eks_engine::{Error, Outcome, Result};

use crate::clients::{Aws, AwsResult};
use crate::ec2::filter;

/// Bottlerocket has long read the cluster's name as the value of a Kubernetes label.
const LONGEST_BOTTLEROCKET_CLUSTER_NAME: usize = 63;

/// Refuses a cluster that Bottlerocket nodes may not be able to join. The caller names the attribute.
pub fn check_bottlerocket_cluster(name: &str) -> Result<()> {
    if name.len() <= LONGEST_BOTTLEROCKET_CLUSTER_NAME {
        return Ok(());
    }
    let why = format!(
        "the name of cluster {name:?} has {} characters, and not every Bottlerocket image boots with more than \
         {LONGEST_BOTTLEROCKET_CLUSTER_NAME}",
        name.len()
    );
    Err(Error::new(why).advise("Use Amazon Linux 2023, or a cluster with a shorter name."))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    AmazonLinux,
    Bottlerocket,
    Windows,
}

impl Family {
    /// The image's volumes, from its root to the one that holds containers.
    pub fn devices(self) -> &'static [&'static str] {
        match self {
            Self::AmazonLinux => &["/dev/xvda"],
            Self::Bottlerocket => &["/dev/xvda", "/dev/xvdb"],
            Self::Windows => &["/dev/sda1"],
        }
    }

    /// The device that holds containers.
    pub fn disk_device(self) -> &'static str {
        self.devices().last().copied().unwrap_or_default()
    }

    pub fn default_disk_gib(self) -> i32 {
        if self == Self::Windows { 50 } else { 20 }
    }
}

/// A series of images, under EKS's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AmiType {
    pub name: &'static str,
    pub family: Family,
    /// What distinguishes it from the rest of its family in the name of its SSM parameter.
    pub variant: &'static str,
    pub default_instance_type: &'static str,
}

const fn row(name: &'static str, family: Family, variant: &'static str, instance: &'static str) -> AmiType {
    AmiType { name, family, variant, default_instance_type: instance }
}

pub const AMI_TYPES: &[AmiType] = &[
    row("AL2023_x86_64_STANDARD", Family::AmazonLinux, "standard", "t3.medium"),
    row("AL2023_ARM_64_STANDARD", Family::AmazonLinux, "standard", "t4g.medium"),
    row("AL2023_x86_64_NVIDIA", Family::AmazonLinux, "nvidia", "g4dn.xlarge"),
    row("AL2023_ARM_64_NVIDIA", Family::AmazonLinux, "nvidia", "g5g.xlarge"),
    row("AL2023_x86_64_NEURON", Family::AmazonLinux, "neuron", "inf2.xlarge"),
    row("BOTTLEROCKET_x86_64", Family::Bottlerocket, "", "t3.medium"),
    row("BOTTLEROCKET_ARM_64", Family::Bottlerocket, "", "t4g.medium"),
    row("BOTTLEROCKET_x86_64_FIPS", Family::Bottlerocket, "-fips", "t3.medium"),
    row("BOTTLEROCKET_ARM_64_FIPS", Family::Bottlerocket, "-fips", "t4g.medium"),
    row("BOTTLEROCKET_x86_64_NVIDIA", Family::Bottlerocket, "-nvidia", "g4dn.xlarge"),
    row("BOTTLEROCKET_ARM_64_NVIDIA", Family::Bottlerocket, "-nvidia", "g5g.xlarge"),
    row("BOTTLEROCKET_x86_64_NVIDIA_FIPS", Family::Bottlerocket, "-nvidia-fips", "g4dn.xlarge"),
    row("BOTTLEROCKET_ARM_64_NVIDIA_FIPS", Family::Bottlerocket, "-nvidia-fips", "g5g.xlarge"),
    row("WINDOWS_CORE_2019_x86_64", Family::Windows, "2019-English-Core", "m5.large"),
    row("WINDOWS_FULL_2019_x86_64", Family::Windows, "2019-English-Full", "m5.large"),
    row("WINDOWS_CORE_2022_x86_64", Family::Windows, "2022-English-Core", "m5.large"),
    row("WINDOWS_FULL_2022_x86_64", Family::Windows, "2022-English-Full", "m5.large"),
    row("WINDOWS_CORE_2025_x86_64", Family::Windows, "2025-English-Core", "m5.large"),
    row("WINDOWS_FULL_2025_x86_64", Family::Windows, "2025-English-Full", "m5.large"),
];

impl AmiType {
    pub fn named(name: &str) -> Option<Self> {
        AMI_TYPES.iter().find(|known| known.name == name).copied()
    }

    /// The Amazon Linux image for these instance types: for their processor, and for the first accelerator among them.
    /// EC2's naming conventions tell both, so no request is needed.
    pub fn for_instance_types(names: &[String]) -> Self {
        let families = || names.iter().filter_map(|name| name.split('.').next());
        let is_arm = families().next().is_some_and(|family| {
            let options = family.trim_start_matches(|each: char| !each.is_ascii_digit());
            family == "a1"
                || options.trim_start_matches(|each: char| each.is_ascii_digit()).starts_with('g')
                || family.contains("-gb")
        });
        let accelerator = families().find_map(|family| {
            match &family[..family.find(|each: char| each.is_ascii_digit())?] {
                "inf" | "trn" => Some("neuron"),
                // The GPUs of g4ad are AMD's.
                "g" | "gr" | "p" if family != "g4ad" => Some("nvidia"),
                _ => None,
            }
        });
        let wanted = (accelerator.unwrap_or("standard"), if is_arm { "arm64" } else { "x86_64" });
        *AMI_TYPES
            .iter()
            .find(|known| (known.variant, known.architecture()) == wanted)
            .unwrap_or(&AMI_TYPES[0])
    }

    pub fn architecture(self) -> &'static str {
        if self.name.contains("ARM_64") { "arm64" } else { "x86_64" }
    }

    /// The public parameter under which AWS announces the newest image.
    fn parameter(self, version: &str) -> String {
        let (variant, architecture) = (self.variant, self.architecture());
        let path = match self.family {
            Family::AmazonLinux => {
                format!("eks/optimized-ami/{version}/amazon-linux-2023/{architecture}/{variant}/recommended")
            }
            Family::Bottlerocket => format!("bottlerocket/aws-k8s-{version}{variant}/{architecture}/latest"),
            Family::Windows => format!("ami-windows-latest/Windows_Server-{variant}-EKS_Optimized-{version}"),
        };
        format!("/aws/service/{path}")
    }

    /// What the names of the series' images start with.
    fn name_prefix(self, version: &str) -> String {
        let (variant, architecture) = (self.variant, self.architecture());
        match self.family {
            Family::AmazonLinux => format!("amazon-eks-node-al2023-{architecture}-{variant}-{version}-v"),
            Family::Bottlerocket => {
                format!("bottlerocket-aws-k8s-{version}{variant}-{}-v", architecture.replace("arm", "aarch"))
            }
            Family::Windows => format!("Windows_Server-{variant}-EKS_Optimized-"),
        }
    }

    /// The image that EKS calls `release`. `None` if AWS has none, or no longer has it.
    pub async fn release(self, aws: &Aws, version: &str, release: &str) -> Result<Option<Image>> {
        let ending = match self.family {
            Family::AmazonLinux => {
                release.strip_prefix(&format!("{version}.")).and_then(|it| it.rsplit('-').next())
            }
            Family::Bottlerocket => Some(release),
            Family::Windows => release.starts_with(&format!("{version}-")).then_some(release),
        };
        let Some(ending) = ending else { return Ok(None) };
        let name = format!("{}{ending}", self.name_prefix(version));
        aws.once(&format!("image {name} as {release}"), async {
            let request = aws.ec2().describe_images().owners("amazon").include_deprecated(true);
            let listing = request.filters(filter("name", [&name])).into_paginator().items().send();
            let id = listing.try_collect().aws().await?.into_iter().find_map(|image| image.image_id);
            Ok(id.map(|id| Image { id: Some(id), release: Some(release.to_owned()) }))
        })
        .await
    }

    /// `None` if AWS publishes none for this version of Kubernetes.
    pub async fn newest(self, aws: &Aws, version: &str) -> Result<Option<Image>> {
        let parameter = self.parameter(version);
        let id_name = format!("{parameter}/image_id");
        let release_name = match self.family {
            Family::AmazonLinux => Some(format!("{parameter}/release_version")),
            Family::Bottlerocket => Some(format!("{parameter}/image_version")),
            Family::Windows => None,
        };
        aws.once(&parameter, async {
            let names = [id_name.clone()].into_iter().chain(release_name.clone()).collect();
            let reply = aws.ssm().get_parameters().set_names(Some(names)).send().aws().await?;
            let value =
                |name: &str| reply.parameters().iter().find(|each| each.name() == Some(name))?.value();
            let Some(id) = value(&id_name) else { return Ok(None) };
            let release = match &release_name {
                Some(name) => value(name).map(str::to_owned),
                None => ImageFacts::find(aws, id)
                    .await?
                    .and_then(|image| image.windows_release().map(str::to_owned)),
            };
            Ok(Some(Image { id: Some(id.to_owned()), release }))
        })
        .await
    }
}

/// What a group's nodes boot from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    /// Unknown for a managed group that was moved to another release outside Terraform.
    pub id: Option<String>,
    /// EKS's name for it; a user's own image has none.
    pub release: Option<String>,
}

/// An image that the account can launch.
#[derive(Clone)]
pub struct ImageFacts {
    pub name: String,
    pub architecture: String,
    pub is_windows: bool,
    pub is_amazons: bool,
    pub root_device: String,
    /// The size of each snapshot in GiB, by device.
    pub disks: BTreeMap<String, i32>,
}

impl ImageFacts {
    /// EKS's name for one of Amazon's Windows images is the end of the image's own: `1.34-2026.01.13`.
    pub fn windows_release(&self) -> Option<&str> {
        self.name.split_once("EKS_Optimized-").filter(|_| self.is_amazons).map(|(_, release)| release)
    }

    /// The series and the Kubernetes version of one of Amazon's Linux images, which its name tells.
    pub fn linux_series(&self) -> Option<(AmiType, &str)> {
        let version = self.name.split('-').find(|word| word.starts_with("1.")).filter(|_| self.is_amazons)?;
        let is_named = |known: &&AmiType| {
            known.family != Family::Windows && self.name.starts_with(&known.name_prefix(version))
        };
        Some((*AMI_TYPES.iter().find(is_named)?, version))
    }

    /// `None` if it does not exist, or has turned private.
    pub async fn find(aws: &Aws, id: &str) -> Result<Option<Self>> {
        aws.once(&format!("image {id}"), async {
            let listing = aws.ec2().describe_images().image_ids(id).into_paginator().items().send();
            let images = listing
                .try_collect()
                .aws()
                .await
                .unless("InvalidAMIID.NotFound")
                .unless("InvalidAMIID.Unavailable")?;
            let image = images.flatten().and_then(|mut images| images.pop());
            Ok(image.map(|image| Self {
                architecture: image.architecture().map(|each| each.as_str().to_owned()).unwrap_or_default(),
                // The API answers in lower case, which the SDK does not know as `Windows`.
                is_windows: image
                    .platform()
                    .is_some_and(|each| each.as_str().eq_ignore_ascii_case(PlatformValues::Windows.as_str())),
                is_amazons: image.image_owner_alias() == Some("amazon"),
                disks: image
                    .block_device_mappings()
                    .iter()
                    .filter_map(|disk| Some((disk.device_name()?.to_owned(), disk.ebs()?.volume_size?)))
                    .collect(),
                root_device: image.root_device_name.unwrap_or_default(),
                name: image.name.unwrap_or_default(),
            }))
        })
        .await
    }
}

/// The image that EKS chooses for a managed group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageRelease {
    pub version: String,
    pub name: Option<String>,
}

impl ImageRelease {
    pub fn is_newer_than(&self, other: &Self) -> bool {
        self.order() > other.order()
    }

    fn order(&self) -> [Vec<u64>; 2] {
        let numbers = |text: &str| text.split(['.', '-']).map_while(|each| each.parse().ok()).collect();
        [numbers(&self.version), numbers(self.name.as_deref().unwrap_or_default())]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_ami_type_is_one_that_eks_knows() {
        for ami_type in AMI_TYPES {
            assert!(aws_sdk_eks::types::AmiTypes::values().contains(&ami_type.name), "{}", ami_type.name);
        }
    }

    #[test]
    fn the_image_follows_the_processor_and_the_accelerator() {
        for (types, expected) in [
            ("", "x86_64_STANDARD"),
            ("m7i-flex.large c5ad.large g4ad.xlarge", "x86_64_STANDARD"),
            ("im4gn.large", "ARM_64_STANDARD"),
            ("a1.large", "ARM_64_STANDARD"),
            ("hpc7g.4xlarge", "ARM_64_STANDARD"),
            ("m5.large gr6.4xlarge", "x86_64_NVIDIA"),
            ("p6-b200.48xlarge", "x86_64_NVIDIA"),
            ("g5g.xlarge", "ARM_64_NVIDIA"),
            ("p6e-gb200.36xlarge", "ARM_64_NVIDIA"),
            ("trn1n.32xlarge", "x86_64_NEURON"),
        ] {
            let names = Vec::from_iter(types.split_whitespace().map(str::to_owned));
            assert_eq!(AmiType::for_instance_types(&names).name, format!("AL2023_{expected}"), "{types}");
        }
    }

    #[test]
    fn releases_are_ordered_by_their_numbers() {
        let release =
            |(version, name): (&str, &str)| ImageRelease { version: version.into(), name: Some(name.into()) };
        for (older, newer) in [
            (("1.34", "1.34.9-20260301"), ("1.34", "1.34.10-20260302")),
            (("1.34", "1.34-2025.12.09"), ("1.34", "1.34-2026.01.13")),
            (("1.34", "1.9.0-ffe0a1b2"), ("1.34", "1.10.0-0a1b2c3d")),
            (("1.33", "1.51.0-0a1b2c3d"), ("1.34", "1.50.0-0a1b2c3d")),
        ] {
            let (older, newer) = (release(older), release(newer));
            assert!(newer.is_newer_than(&older) && !older.is_newer_than(&newer), "{newer:?}");
            assert!(!newer.is_newer_than(&newer));
        }
    }
}
