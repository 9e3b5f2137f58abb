//! What moto lacks of a VPC: the time that things take, the interfaces of AWS's own services, and the refusal to
//! delete what is in use. It is written from EC2's API reference.

mod dependencies;
mod endpoints;
mod filters;
mod interfaces;
mod nat;
mod rules;

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

pub use self::{dependencies::delete_security_group, filters::select};
use super::{Aws, AwsError, AwsResult, Scope, call::Call, ec2::repeat, eks::Cluster};
use crate::text::Json;

/// The least time that a NAT gateway or an interface endpoint takes to be created or deleted.
const MOMENT: Duration = Duration::from_millis(200);

/// What the sandbox keeps beside moto's objects.
#[derive(Default)]
pub struct Networks {
    /// By the NAT gateway's id.
    nat_phases: HashMap<String, nat::Phase>,
    endpoints: Vec<endpoints::Endpoint>,
    /// The interfaces of deleted load balancers, each with the time when it disappears.
    lingering: Vec<(Scope, Instant, Value)>,
    /// By the security group rule's id.
    descriptions: HashMap<String, Value>,
}

/// One account's networks in one region.
struct Region<'a> {
    aws: &'a Aws,
    networks: &'a mut Networks,
    clusters: &'a [Cluster],
    /// When something that begins now will be finished.
    soon: Instant,
}

impl Networks {
    /// `None` for a request that moto answers as AWS does.
    pub(super) fn answer(
        &mut self,
        aws: &Aws,
        clusters: &[Cluster],
        gateway_delay: Duration,
        call: &Call,
    ) -> AwsResult<Option<Value>> {
        let soon = Instant::now() + gateway_delay.max(MOMENT);
        let mut region = Region { aws, networks: self, clusters, soon };
        region.finish_nat_deletions()?;
        region.answer(call)
    }
}

impl Region<'_> {
    fn answer(&mut self, call: &Call) -> AwsResult<Option<Value>> {
        let input = &call.input;
        let output = match call.action.as_str() {
            "CreateNatGateway" => self.create_nat(call)?,
            "DeleteNatGateway" => self.delete_nat(input["NatGatewayId"].text())?,
            "DescribeNatGateways" => json!({"natGatewaySet": self.describe_nats(call)?}),
            "CreateVpcEndpoint" => self.create_endpoint(input)?,
            "ModifyVpcEndpoint" => self.modify_endpoint(input)?,
            "DeleteVpcEndpoints" => self.delete_endpoints(input),
            "DescribeVpcEndpoints" => self.describe_endpoints(input)?,
            "DescribeVpcEndpointServices" => self.describe_services(input)?,
            "DescribeNetworkInterfaces" => self.describe_interfaces(input)?,
            "DescribeRouteTables" => self.describe_route_tables(call)?,
            "DescribeSubnets" => self.describe_subnets(call)?,
            "CreateSubnet" => self.create_subnet(call)?,
            "AuthorizeSecurityGroupIngress" | "AuthorizeSecurityGroupEgress" => self.authorize(call)?,
            "DescribeSecurityGroupRules" => self.describe_rules(call)?,
            action if action.starts_with("UpdateSecurityGroupRuleDescriptions") => self.describe_again(input),
            _ => return self.check_dependencies(call).map(|()| None),
        };
        Ok(Some(output))
    }

    fn ec2(&self, action: &str, parameters: &[(&str, &str)]) -> AwsResult {
        self.aws.try_query("ec2", action, parameters)
    }

    /// The items of a listing with one filter.
    fn list(&self, action: &str, list: &str, (name, value): (&str, &str)) -> AwsResult<Vec<Value>> {
        let found = self.ec2(action, &[("Filter.1.Name", name), ("Filter.1.Value.1", value)])?;
        Ok(found[list].items().to_vec())
    }

    /// moto takes the first subnet of a zone for a default subnet, whose instances get public addresses.
    fn create_subnet(&self, call: &Call) -> AwsResult {
        let mut created = repeat(self.aws, call, |_| true)?;
        if created["subnet"]["mapPublicIpOnLaunch"].is_true() {
            let id = ("SubnetId", created["subnet"]["subnetId"].text());
            self.ec2("ModifySubnetAttribute", &[id, ("MapPublicIpOnLaunch.Value", "false")])?;
            created["subnet"]["mapPublicIpOnLaunch"] = false.into();
        }
        Ok(created)
    }

    /// moto nests the state of a subnet's IPv6 range twice.
    fn describe_subnets(&self, call: &Call) -> AwsResult {
        let mut subnets = repeat(self.aws, call, |_| true)?["subnetSet"].items().to_vec();
        let ranges =
            subnets.iter_mut().filter_map(|it| it.get_mut("ipv6CidrBlockAssociationSet")?.as_array_mut());
        ranges.flatten().for_each(|range| range["ipv6CidrBlockState"] = json!({"state": "associated"}));
        Ok(json!({"subnetSet": subnets}))
    }

    /// Adds the routes of gateway endpoints, and shows a route to a deleted NAT gateway as a blackhole.
    fn describe_route_tables(&self, call: &Call) -> AwsResult {
        let mut tables = repeat(self.aws, call, |_| true)?["routeTableSet"].items().to_vec();
        for table in &mut tables {
            let mut routes = table["routeSet"].items().to_vec();
            for route in routes.iter_mut().filter(|route| self.is_nat_gone(route["natGatewayId"].text())) {
                route["state"] = "blackhole".into();
            }
            routes.extend(self.endpoint_routes(table["routeTableId"].text()));
            table["routeSet"] = routes.into();
        }
        Ok(json!({"routeTableSet": tables}))
    }
}

fn refusal<T>(code: &str, message: String) -> AwsResult<T> {
    Err(AwsError::new(400, code, message))
}
