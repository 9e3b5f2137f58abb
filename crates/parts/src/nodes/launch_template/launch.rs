//! The fields of a launch template that a node group's arguments decide.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{
    LaunchTemplateBlockDeviceMappingRequest, LaunchTemplateEbsBlockDeviceRequest,
    LaunchTemplateHttpTokensState, LaunchTemplateIamInstanceProfileSpecificationRequest,
    LaunchTemplateInstanceMetadataEndpointState, LaunchTemplateInstanceMetadataOptionsRequest,
    LaunchTemplateTagSpecificationRequest, MarketType, RequestLaunchTemplateData, ResourceType,
    ResponseLaunchTemplateData,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::capacity::Capacity;
use crate::tagging::{from_ec2, to_ec2};

/// What instances are launched with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    pub image_id: Option<String>,
    pub instance_type: Option<String>,
    pub instance_profile: Option<String>,
    pub key_name: Option<String>,
    pub security_group_ids: BTreeSet<String>,
    /// By device.
    pub volumes: BTreeMap<String, Volume>,
    pub capacity: Capacity,
    pub requires_imdsv2: bool,
    pub hop_limit: Option<i32>,
    pub user_data: String,
    /// Only a template that was written elsewhere asks for Spot itself.
    pub is_spot: bool,
    /// For instances and volumes.
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    pub size_gib: Option<i32>,
    pub kind: Option<String>,
    pub iops: Option<i32>,
    pub throughput: Option<i32>,
    pub encrypted: bool,
    pub kms_key_id: Option<String>,
    pub snapshot_id: Option<String>,
}

impl Launch {
    pub(super) fn read(data: &ResponseLaunchTemplateData) -> Self {
        let volumes = data.block_device_mappings().iter().filter_map(|mapping| {
            let ebs = mapping.ebs()?;
            let volume = Volume {
                size_gib: ebs.volume_size,
                kind: ebs.volume_type().map(|kind| kind.as_str().to_owned()),
                iops: ebs.iops,
                throughput: ebs.throughput,
                encrypted: ebs.encrypted == Some(true),
                kms_key_id: ebs.kms_key_id.clone(),
                snapshot_id: ebs.snapshot_id.clone(),
            };
            Some((mapping.device_name.clone()?, volume))
        });
        let on_interfaces = data.network_interfaces().iter().flat_map(|interface| interface.groups());
        let profile =
            data.iam_instance_profile().and_then(|it| it.name().or_else(|| it.arn()?.rsplit('/').next()));
        let tags =
            data.tag_specifications().iter().find(|set| set.resource_type == Some(ResourceType::Instance));
        let user_data = STANDARD.decode(data.user_data().unwrap_or_default()).unwrap_or_default();
        Self {
            image_id: data.image_id.clone(),
            instance_type: data.instance_type().map(|name| name.as_str().to_owned()),
            instance_profile: profile.map(str::to_owned),
            key_name: data.key_name.clone(),
            security_group_ids: data.security_group_ids().iter().chain(on_interfaces).cloned().collect(),
            volumes: volumes.collect(),
            capacity: Capacity::read(data),
            requires_imdsv2: data
                .metadata_options()
                .is_some_and(|options| options.http_tokens == Some(LaunchTemplateHttpTokensState::Required)),
            hop_limit: data.metadata_options().and_then(|options| options.http_put_response_hop_limit),
            is_spot: data
                .instance_market_options()
                .is_some_and(|it| it.market_type == Some(MarketType::Spot)),
            user_data: String::from_utf8_lossy(&user_data).into_owned(),
            tags: from_ec2(tags.map(|set| set.tags()).unwrap_or_default()),
        }
    }

    /// Writes these fields over `base`, which has the template's other fields.
    pub(super) fn request(&self, base: RequestLaunchTemplateData) -> RequestLaunchTemplateData {
        let mut data = base;
        data.image_id.clone_from(&self.image_id);
        data.instance_type = self.instance_type.as_deref().map(Into::into);
        data.iam_instance_profile = self
            .instance_profile
            .as_ref()
            .map(|name| LaunchTemplateIamInstanceProfileSpecificationRequest::builder().name(name).build());
        data.key_name.clone_from(&self.key_name);
        data.user_data = (!self.user_data.is_empty()).then(|| STANDARD.encode(&self.user_data));
        self.write_security_groups(&mut data);
        self.write_volumes(data.block_device_mappings.get_or_insert_default());
        self.write_tags(data.tag_specifications.get_or_insert_default());
        if self.requires_imdsv2 || self.hop_limit.is_some() {
            let options = data.metadata_options.get_or_insert_with(|| {
                let options = LaunchTemplateInstanceMetadataOptionsRequest::builder();
                options.http_endpoint(LaunchTemplateInstanceMetadataEndpointState::Enabled).build()
            });
            options.http_put_response_hop_limit = self.hop_limit;
            if self.requires_imdsv2 {
                options.http_tokens = Some(LaunchTemplateHttpTokensState::Required);
            }
        }
        data
    }

    /// EC2 takes security groups on the instance or on its interfaces, and not on both. A group that only some
    /// interfaces have stays on those.
    fn write_security_groups(&self, data: &mut RequestLaunchTemplateData) {
        let placed: BTreeSet<_> =
            data.network_interfaces().iter().flat_map(|it| it.groups()).cloned().collect();
        let Some(interfaces) = data.network_interfaces.as_mut().filter(|all| !all.is_empty()) else {
            data.security_group_ids = Some(self.security_group_ids.iter().cloned().collect());
            return;
        };
        for interface in interfaces {
            let groups = interface.groups.get_or_insert_default();
            groups.retain(|id| self.security_group_ids.contains(id));
            groups.extend(self.security_group_ids.difference(&placed).cloned());
            // With none, an interface would get the VPC's default group.
            if groups.is_empty() {
                groups.extend(self.security_group_ids.iter().cloned());
            }
        }
    }

    fn write_volumes(&self, mappings: &mut Vec<LaunchTemplateBlockDeviceMappingRequest>) {
        for (device, volume) in &self.volumes {
            let position = mappings.iter().position(|mapping| mapping.device_name() == Some(device));
            let mut ebs = position.and_then(|position| mappings.remove(position).ebs).unwrap_or_else(|| {
                LaunchTemplateEbsBlockDeviceRequest::builder().delete_on_termination(true).build()
            });
            ebs.volume_size = volume.size_gib;
            ebs.volume_type = volume.kind.as_deref().map(Into::into);
            ebs.iops = volume.iops;
            ebs.throughput = volume.throughput;
            ebs.encrypted = Some(volume.encrypted);
            ebs.kms_key_id.clone_from(&volume.kms_key_id);
            ebs.snapshot_id.clone_from(&volume.snapshot_id);
            mappings.push(
                LaunchTemplateBlockDeviceMappingRequest::builder().device_name(device).ebs(ebs).build(),
            );
        }
    }

    fn write_tags(&self, sets: &mut Vec<LaunchTemplateTagSpecificationRequest>) {
        for kind in [ResourceType::Instance, ResourceType::Volume] {
            let position = sets.iter().position(|set| set.resource_type() == Some(&kind));
            let mut tags =
                position.map(|position| from_ec2(sets.remove(position).tags())).unwrap_or_default();
            tags.extend(self.tags.clone());
            let set = LaunchTemplateTagSpecificationRequest::builder().resource_type(kind);
            sets.push(set.set_tags(to_ec2(&tags)).build());
        }
    }
}
