//! The settings of Argo CD and ACK, as EKS reads and writes them.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_eks::types::{
    AckConfigRequest, ArgoCdAwsIdcConfigRequest, ArgoCdConfigRequest, ArgoCdConfigResponse,
    ArgoCdNetworkAccessConfigRequest, ArgoCdRoleMapping, CapabilityConfigurationRequest,
    CapabilityConfigurationResponse, SsoIdentity, SsoIdentityType, UpdateAckConfig, UpdateArgoCdConfig,
    UpdateCapabilityConfiguration, UpdateRoleMappings,
};
use eks_engine::{Comparison, Result};

use crate::clients::AwsResult;
use crate::cluster::terms::strings;

#[derive(Clone, Default)]
pub struct Configuration {
    pub argo_cd: Option<ArgoCd>,
    pub ack: Option<Ack>,
}

#[derive(Clone)]
pub struct ArgoCd {
    /// These four cannot change.
    pub namespace: String,
    pub idc_instance_arn: String,
    pub idc_region: Option<String>,
    pub endpoint_prefix: Option<String>,
    pub grants: BTreeSet<Grant>,
    pub vpc_endpoint_ids: BTreeSet<String>,
}

/// An Argo CD role, for a user or a group of IAM Identity Center.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub role: String,
    pub is_group: bool,
    pub id: String,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Ack {
    pub crosses_namespaces: bool,
    pub disabled_services: BTreeSet<String>,
}

impl ArgoCd {
    fn read(live: &ArgoCdConfigResponse) -> Self {
        let grants = live.rbac_role_mappings().iter().flat_map(|mapping| {
            mapping.identities().iter().map(|identity| Grant {
                role: mapping.role.as_str().to_owned(),
                is_group: identity.r#type == SsoIdentityType::SsoGroup,
                id: identity.id.clone(),
            })
        });
        Self {
            namespace: live.namespace.clone().unwrap_or_default(),
            idc_instance_arn: live.aws_idc().and_then(|it| it.idc_instance_arn.clone()).unwrap_or_default(),
            idc_region: live.aws_idc().and_then(|it| it.idc_region.clone()),
            endpoint_prefix: live.endpoint_prefix.clone(),
            grants: grants.collect(),
            vpc_endpoint_ids: strings(live.network_access().iter().flat_map(|it| it.vpce_ids())),
        }
    }

    fn network(&self) -> ArgoCdNetworkAccessConfigRequest {
        ArgoCdNetworkAccessConfigRequest::builder()
            .set_vpce_ids(Some(strings(&self.vpc_endpoint_ids)))
            .build()
    }

    fn request(&self) -> Result<ArgoCdConfigRequest> {
        let idc = ArgoCdAwsIdcConfigRequest::builder().idc_instance_arn(&self.idc_instance_arn);
        let request = ArgoCdConfigRequest::builder()
            .namespace(&self.namespace)
            .aws_idc(idc.set_idc_region(self.idc_region.clone()).build().aws()?)
            .set_endpoint_prefix(self.endpoint_prefix.clone())
            .set_rbac_role_mappings(mappings(&self.grants)?)
            .set_network_access((!self.vpc_endpoint_ids.is_empty()).then(|| self.network()));
        Ok(request.build())
    }

    /// EKS does not say whether a mapping's identities replace a role's or are added to them. Removing the unwanted
    /// ones, and then sending all the wanted ones, is right either way.
    fn updates(&self, live: &Self) -> Result<Vec<UpdateArgoCdConfig>> {
        let edit = UpdateArgoCdConfig::builder;
        let removed = mappings(&(&live.grants - &self.grants))?;
        let removed = removed.map(|it| UpdateRoleMappings::builder().set_remove_role_mappings(Some(it)));
        let added = mappings(&self.grants)?.filter(|_| !self.grants.is_subset(&live.grants));
        let added = added.map(|it| UpdateRoleMappings::builder().set_add_or_update_role_mappings(Some(it)));
        let grants = removed.into_iter().chain(added).map(|it| edit().rbac_role_mappings(it.build()));
        let network =
            (self.vpc_endpoint_ids != live.vpc_endpoint_ids).then(|| edit().network_access(self.network()));
        Ok(grants.chain(network).map(|edit| edit.build()).collect())
    }
}

/// `None` for no grants.
fn mappings(grants: &BTreeSet<Grant>) -> Result<Option<Vec<ArgoCdRoleMapping>>> {
    let mut by_role = BTreeMap::<&str, Vec<SsoIdentity>>::new();
    for Grant { role, is_group, id } in grants {
        let kind = if *is_group { SsoIdentityType::SsoGroup } else { SsoIdentityType::SsoUser };
        by_role.entry(role).or_default().push(SsoIdentity::builder().id(id).r#type(kind).build().aws()?);
    }
    let mapping = |(role, identities): (&str, _)| {
        ArgoCdRoleMapping::builder().role(role.into()).set_identities(Some(identities)).build().aws()
    };
    (!by_role.is_empty()).then(|| by_role.into_iter().map(mapping).collect()).transpose()
}

impl Configuration {
    pub(super) fn read(live: &CapabilityConfigurationResponse) -> Self {
        let ack = live.ack().map(|ack| Ack {
            crosses_namespaces: ack.enable_cross_namespace == Some(true),
            disabled_services: strings(ack.disabled_services()),
        });
        Self { argo_cd: live.argo_cd().map(ArgoCd::read), ack }
    }

    pub(super) fn compare(&self, live: &Self, comparison: &mut Comparison) {
        if let Some((wanted, live)) = self.argo_cd.as_ref().zip(live.argo_cd.as_ref()) {
            comparison.field("Argo CD's roles", &wanted.grants, &live.grants);
            comparison.field("vpc_endpoint_ids", &wanted.vpc_endpoint_ids, &live.vpc_endpoint_ids);
        }
        if let Some(wanted) = &self.ack {
            comparison.field("configuration.ack", wanted, &live.ack.clone().unwrap_or_default());
        }
    }

    pub(super) fn request(&self) -> Result<Option<CapabilityConfigurationRequest>> {
        let ack = self.ack.as_ref().filter(|ack| **ack != Ack::default()).map(|ack| {
            let request = AckConfigRequest::builder().enable_cross_namespace(ack.crosses_namespaces);
            request.set_disabled_services(Some(strings(&ack.disabled_services))).build()
        });
        let argo_cd = self.argo_cd.as_ref().map(ArgoCd::request).transpose()?;
        let is_given = ack.is_some() || argo_cd.is_some();
        Ok(is_given
            .then(|| CapabilityConfigurationRequest::builder().set_ack(ack).set_argo_cd(argo_cd).build()))
    }

    /// The updates that turn `live` into this, in their order.
    pub(super) fn updates(&self, live: &Self) -> Result<Vec<UpdateCapabilityConfiguration>> {
        let update = UpdateCapabilityConfiguration::builder;
        let argo_cd =
            self.argo_cd.as_ref().zip(live.argo_cd.as_ref()).map(|(wanted, live)| wanted.updates(live));
        let argo_cd = argo_cd.transpose()?.into_iter().flatten().map(|edit| update().argo_cd(edit));
        let ack =
            self.ack.as_ref().filter(|wanted| **wanted != live.ack.clone().unwrap_or_default()).map(|ack| {
                let edit = UpdateAckConfig::builder().enable_cross_namespace(ack.crosses_namespaces);
                update().ack(edit.set_disabled_services(Some(strings(&ack.disabled_services))).build())
            });
        Ok(argo_cd.chain(ack).map(|update| update.build()).collect())
    }
}
