//! What a VPC has now, as plain data. A layout starts from it, and so do an import and the data source.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{
    Address, EgressOnlyInternetGateway, FlowLog, InternetGateway, InternetGatewayAttachment, NatGateway,
    RouteTable, SecurityGroup, Subnet, Vpc, VpcEndpoint,
};
use eks_engine::{Reads, Result};
use futures::future::OptionFuture;
use futures::{join, try_join};
use ipnet::{Ipv4Net, Ipv6Net};

use super::kind::existing;
use super::network::{Network, VPC};
use super::range::ranges;
use super::subnet::ipv6_association;
use crate::clients::{Aws, AwsResult};
use crate::ec2::{Tagged, filter, recorded_in};
use crate::network::layout::{Routing, disabled_dns};

type Tags = BTreeMap<String, String>;

#[derive(Default)]
pub struct Survey {
    pub vpc: Option<FoundVpc>,
    pub subnets: Vec<FoundSubnet>,
    pub nats: Vec<FoundNat>,
    pub endpoints: Vec<FoundEndpoint>,
    /// All of those but the VPC, and its gateways, its NAT gateways' addresses, its endpoints' security groups and
    /// its route tables but the main one.
    pub objects: Vec<Found>,
}

#[derive(Clone, Default)]
pub struct Found {
    pub id: String,
    /// `None` if the object is someone else's.
    pub slot: Option<String>,
    pub tags: Tags,
}

pub struct FoundVpc {
    pub found: Found,
    pub cidr: Ipv4Net,
    pub further_cidrs: Vec<Ipv4Net>,
    pub ipv6_cidr: Option<String>,
}

#[derive(Clone, Default)]
pub struct FoundSubnet {
    pub found: Found,
    pub zone: String,
    pub cidr: Option<Ipv4Net>,
    /// Which /64 of the VPC's IPv6 range it has.
    pub ipv6_index: Option<u8>,
    /// Whether it has a route to an internet gateway.
    pub is_public: bool,
    pub assigns_public_ips: bool,
}

pub struct FoundNat {
    pub found: Found,
    pub zone: String,
    pub address_id: Option<String>,
    pub public_ip: Option<String>,
}

pub struct FoundEndpoint {
    pub found: Found,
    /// The full name.
    pub service: String,
    pub subnet_ids: Vec<String>,
    pub route_table_ids: Vec<String>,
    /// Whether another AWS service has created it, and deletes it.
    pub is_of_service: bool,
}

impl Found {
    /// The tags that the provider has set.
    pub fn own_tags(&self) -> Tags {
        recorded_in(&self.tags)
    }
}

/// The ids of the VPCs that have all of `tags`.
pub async fn vpcs_with(aws: &Aws, tags: &Tags) -> Result<Vec<String>> {
    let filters = tags.keys().map(|key| filter("tag-key", [key]));
    let listing = aws.ec2().describe_vpcs().set_filters(Some(filters.take(1).collect())).into_paginator();
    let mut vpcs = listing.items().send().try_collect().aws().await?;
    // A filter would take `*` and `?` in a value for wildcards.
    vpcs.retain(|vpc| tags.iter().all(|(key, value)| vpc.tag(key) == Some(value)));
    Ok(vpcs.into_iter().filter_map(|vpc| vpc.vpc_id).collect())
}

impl Network {
    /// The VPC with its subnets and its NAT gateways.
    pub async fn survey_subnets(&self) -> Result<Survey> {
        let Some(vpc) = self.vpc(self.beginning()).await? else { return Ok(Survey::default()) };
        self.subnets_of(&vpc).await
    }

    /// Lists each kind once, which the parts' first observations then share.
    pub async fn survey(&self) -> Result<Survey> {
        let (vpc, ()) = join!(self.vpc(self.beginning()), self.list_ahead());
        let Some(vpc) = vpc? else { return Ok(Survey::default()) };
        let (id, time) = (vpc.object_id(), self.beginning());
        let egress_only = async {
            match ranges(&vpc).iter().any(|range| range.is_ipv6()) {
                true => self.list::<EgressOnlyInternetGateway>(id, time).await,
                false => Ok(Default::default()),
            }
        };
        let (mut survey, endpoints, gateways, egress_only, addresses, groups) = try_join!(
            self.subnets_of(&vpc),
            self.list::<VpcEndpoint>(id, time),
            self.list::<InternetGateway>(id, time),
            egress_only,
            self.list::<Address>(id, time),
            self.list::<SecurityGroup>(id, time),
        )?;
        survey.endpoints.extend(existing(&endpoints).map(|endpoint| FoundEndpoint {
            found: self.found(id, endpoint),
            service: endpoint.service_name().unwrap_or_default().to_owned(),
            subnet_ids: endpoint.subnet_ids().to_vec(),
            route_table_ids: endpoint.route_table_ids().to_vec(),
            is_of_service: endpoint.requester_managed == Some(true)
                || endpoint.tag("GuardDutyManaged").is_some(),
        }));
        let is_attached = |all: &[InternetGatewayAttachment]| all.iter().any(|it| it.vpc_id() == Some(id));
        let is_of_nat = |it: &&Address| survey.nats.iter().any(|nat| nat.address_id == it.allocation_id);
        let mut more = Vec::from_iter(survey.endpoints.iter().map(|endpoint| endpoint.found.clone()));
        more.extend(gateways.iter().filter(|it| is_attached(it.attachments())).map(|it| self.found(id, it)));
        more.extend(
            egress_only.iter().filter(|it| is_attached(it.attachments())).map(|it| self.found(id, it)),
        );
        // An address outlives its NAT gateway.
        let is_own = |it: &&Address| self.slot_of(id, *it).is_some();
        more.extend(addresses.iter().filter(|it| is_of_nat(it) || is_own(it)).map(|it| self.found(id, it)));
        let of_endpoints = Vec::from_iter(existing(&endpoints).flat_map(|endpoint| endpoint.groups()));
        let is_used = |it: &SecurityGroup| of_endpoints.iter().any(|used| used.group_id == it.group_id);
        let groups = groups.iter().filter(|it| it.group_name() != Some("default"));
        more.extend(
            groups.filter(|it| is_used(it) || self.slot_of(id, *it).is_some()).map(|it| self.found(id, it)),
        );
        survey.objects.extend(more);
        Ok(survey)
    }

    /// A refresh lists the contents of the VPC that its state names while it is still looking for that VPC. Whoever
    /// needs a listing that fails here asks for it again.
    async fn list_ahead(&self) {
        let Some(id) = self.known.get(VPC).filter(|_| Reads::is_refresh()) else { return };
        let time = self.beginning();
        drop(join!(
            self.list::<Subnet>(id, time),
            self.list::<RouteTable>(id, time),
            self.list::<NatGateway>(id, time),
            self.list::<VpcEndpoint>(id, time),
            self.list::<InternetGateway>(id, time),
            self.list::<Address>(id, time),
            self.list::<SecurityGroup>(id, time),
            OptionFuture::from((!self.is_imported).then(|| disabled_dns(&self.aws, id))),
        ));
    }

    /// The id and the slot of each subnet that has one.
    pub(super) async fn slotted_subnets(&self, vpc_id: &str) -> Result<Vec<(String, String)>> {
        let subnets = self.list::<Subnet>(vpc_id, self.beginning()).await?;
        Ok(subnets
            .iter()
            .filter_map(|it| Some((it.object_id().to_owned(), self.slot_of(vpc_id, it)?)))
            .collect())
    }

    pub async fn has_ipv6(&self) -> Result<bool> {
        Ok(self
            .vpc(self.beginning())
            .await?
            .is_some_and(|vpc| ranges(&vpc).iter().any(|range| range.is_ipv6())))
    }

    pub async fn has_flow_log(&self, slot: &str) -> Result<bool> {
        Ok(self.find::<FlowLog>(slot, self.beginning()).await?.is_some())
    }

    async fn subnets_of(&self, vpc: &Vpc) -> Result<Survey> {
        let (id, time) = (vpc.object_id(), self.beginning());
        let (subnets, tables, nats) = try_join!(
            self.list::<Subnet>(id, time),
            self.list::<RouteTable>(id, time),
            self.list::<NatGateway>(id, time)
        )?;
        let routing = Routing::new(&tables);
        let subnets = Vec::from_iter(subnets.iter().map(|subnet| {
            FoundSubnet {
                found: self.found(id, subnet),
                zone: subnet.availability_zone().unwrap_or_default().to_owned(),
                cidr: subnet.cidr_block().and_then(|cidr| cidr.parse().ok()),
                ipv6_index: ipv6_association(subnet)
                    .and_then(|it| it.ipv6_cidr_block()?.parse::<Ipv6Net>().ok())
                    .map(|range| range.addr().octets()[7]),
                is_public: routing.is_public(subnet.object_id()),
                assigns_public_ips: subnet.map_public_ip_on_launch == Some(true),
            }
        }));
        let nats = Vec::from_iter(existing(&nats).map(|nat| {
            let subnet = subnets.iter().find(|subnet| nat.subnet_id() == Some(&subnet.found.id));
            let address =
                nat.nat_gateway_addresses().iter().find(|address| address.is_primary != Some(false));
            FoundNat {
                found: self.found(id, nat),
                zone: subnet.map(|subnet| subnet.zone.clone()).unwrap_or_default(),
                address_id: address.and_then(|address| address.allocation_id.clone()),
                public_ip: address.and_then(|address| address.public_ip.clone()),
            }
        }));

        let is_main = |table: &RouteTable| table.associations().iter().any(|it| it.main == Some(true));
        let mut objects =
            Vec::from_iter(tables.iter().filter(|it| !is_main(it)).map(|it| self.found(id, it)));
        objects.extend(subnets.iter().map(|it| &it.found).chain(nats.iter().map(|it| &it.found)).cloned());
        let (all, cidr) =
            (ranges(vpc), vpc.cidr_block().and_then(|cidr| cidr.parse().ok()).unwrap_or_default());
        let vpc = FoundVpc {
            found: self.found(id, vpc),
            cidr,
            further_cidrs: all
                .iter()
                .filter_map(|range| range.cidr.parse().ok())
                .filter(|it| *it != cidr)
                .collect(),
            ipv6_cidr: all.into_iter().find(|range| range.is_ipv6()).map(|range| range.cidr),
        };
        Ok(Survey { vpc: Some(vpc), subnets, nats, endpoints: Vec::new(), objects })
    }

    fn found(&self, vpc_id: &str, object: &impl Tagged) -> Found {
        Found {
            id: object.object_id().to_owned(),
            slot: self.slot_of(vpc_id, object),
            tags: object.tag_map(),
        }
    }
}
