//! Configurations that work in the sandbox, and other values for their arguments.

use std::env;

use eks_plugin::{Value, ValueExt};
use eks_sandbox::{Examples, Json as _, Sandbox, add_roles_named_in};
use serde_json::{Value as Json, json};

use crate::PROVIDER;
use crate::arguments::Shape;

const ROLE: &str = "arn:aws:iam::123456789012:role/brought";
const KEY: &str = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab";
const READ_ONLY: &str = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess";
const OIDC_PROVIDER: &str = "arn:aws:iam::123456789012:oidc-provider/oidc.eks.eu-west-1.amazonaws.com/id/A1";
const POLICY: &str =
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}"#;

fn variable(name: &str) -> String {
    env::var(format!("TF_VAR_{name}")).unwrap()
}

fn subnets() -> Json {
    serde_json::from_str(&variable("subnet_ids")).unwrap()
}

/// Has Terraform evaluate the arguments of each resource's first example, and gives them by type as JSON.
pub fn evaluate_examples(sandbox: &Sandbox) -> String {
    let resources = Examples::of_resources().unwrap();
    // The body of a resource that has no nested block is also an object expression.
    let output = |examples: &Examples| {
        let hcl = examples.all[0].hcl();
        let (_, body) = hcl.split_once('{').unwrap();
        format!("output {:?} {{\n value = {{{body}}}\n", examples.type_name)
    };
    let (terraform, hcl) = (sandbox.terraform(PROVIDER), String::from_iter(resources.iter().map(output)));
    add_roles_named_in(sandbox.aws(), &hcl);
    terraform.write(hcl).apply();
    let evaluated =
        resources.iter().map(|examples| (&examples.type_name, terraform.output(&examples.type_name)));
    json!(Vec::from_iter(evaluated)).to_string()
}

/// One for each resource, in an order in which they can be applied. `evaluated` is from [`evaluate_examples`].
pub fn configurations(evaluated: &str) -> Vec<(String, Json)> {
    let mut configurations: Vec<(String, Json)> = serde_json::from_str(evaluated).unwrap();
    for (name, config) in &mut configurations {
        *config = config.overlaid(&additions(name));
    }
    configurations
}

/// Objects and collections that the example leaves out, so that their keys and items can be made unknown too.
fn additions(type_name: &str) -> Json {
    let inline = json!({"a": POLICY, "b": POLICY});
    match type_name {
        "eks_addon" => {
            json!({"name": "aws-ebs-csi-driver", "role": {}, "configuration": "podLabels: {a: a}"})
        }
        "eks_cluster" => json!({"role": {}, "encryption": {}}),
        "eks_controller" => {
            json!({"role": {}, "values": ["a: b"], "values_wo": ["c: d"], "values_wo_version": "1"})
        }
        "eks_externaldns" => json!({"role": {}, "values": ["logLevel: debug", "podLabels: {a: b}"]}),
        "eks_fargate_profile" => json!({"role": {}}),
        "eks_helm_release" => json!({"roles": {"web": {"inline_policies": inline}}}),
        "eks_irsa_role" => json!({"inline_policies": inline, "presets": {"vpc_cni": {"ipv6": true}}}),
        "eks_karpenter_install" => json!({"crd_chart": {}, "controller_role": {}, "interruption_queue": {}}),
        "eks_karpenter_nodepool" => json!({"cpu": {"min": 2}}),
        "eks_load_balancer_controller" => json!({"role": {"inline_policies": inline}}),
        "eks_manifest" => json!({"wait_for": [{"object": "Namespace/payments", "field": "status.phase"}]}),
        "eks_nodegroup" | "eks_windows_nodegroup" => json!({"disk": {}, "node_role": {}, "update": {}}),
        "eks_security_group" => json!({"egress": [{"ports": "443", "cidrs": ["0.0.0.0/0"]}]}),
        "eks_vpc" => json!({"zone_count": 2, "bastion": {}, "endpoints": ["sts"]}),
        _ => json!({}),
    }
}

/// Values other than `current` for the argument at `path`. A resource may refuse some.
pub fn alternatives(type_name: &str, path: &str, shape: &Shape, current: &Value) -> Vec<Value> {
    let mut values = match shape {
        Shape::Bool => json!([true, false]),
        _ => by_type(type_name, path).unwrap_or_else(|| by_name(path, path.rsplit('.').next().unwrap())),
    };
    // The default repositories are outside the sandbox.
    if !current.is_null() && !["chart", "chart.repository"].contains(&path) {
        values.as_array_mut().unwrap().push(Json::Null);
    }
    let Value::List(values) = Value::from_json(values) else { unreachable!() };
    values.into_iter().filter(|value| value != current).collect()
}

fn by_type(type_name: &str, path: &str) -> Option<Json> {
    let map = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "payments"}});
    Some(match (type_name, path) {
        ("eks_addon", "configuration") => json!(["podLabels: {a: b}", "podLabels: {a: c}"]),
        ("eks_addon", "version") => json!(["v1.53.0-eksbuild.1"]),
        // The example is of ACK, which takes no settings of Argo CD.
        ("eks_capability", path) if path.starts_with("configuration.argo_cd") => json!([]),
        ("eks_capability", "type") => json!(["KRO"]),
        ("eks_cluster", "auto_mode") => json!([{"enabled": true}]),
        ("eks_cluster", "hybrid") => json!([{"node_cidrs": ["172.16.0.0/20"]}]),
        ("eks_cluster", "identity_provider") => {
            json!([{"issuer_url": "https://dex.example.com", "client_id": "a"}])
        }
        ("eks_nodegroup", "volumes") => json!([[{"device_name": "/dev/xvdb", "size_gib": 50}]]),
        ("eks_nodegroup", "placement_strategy") => json!(["spread"]),
        ("eks_nodegroup", "warm_pool") => json!([{"min_size": 1}]),
        ("eks_controller", "name") => json!([]),
        ("eks_controller", "preset") => json!([{"hosted_zone_arns": ["*"]}]),
        ("eks_controller", "service_accounts") => json!([["cert-manager"]]),
        ("eks_controller" | "eks_helm_release", "chart.version") => json!(["1.20.0", ">= 1.14"]),
        ("eks_controller" | "eks_helm_release", "values") => {
            json!([["# A comment.\nreplicas: 2"], ["replicas: 3"]])
        }
        ("eks_controller", "values_wo_version") => json!(["2"]),
        ("eks_helm_release", "roles") => json!([{"web": {"name": "other"}, "web-worker": {"arn": ROLE}}]),
        ("eks_manifest", "yaml") => {
            json!([namespace.to_string(), format!("{namespace}\n---\n{}", map("other"))])
        }
        ("eks_manifest", "objects") => json!([json!([map("more")]).to_string()]),
        ("eks_cluster" | "eks_security_group", "ingress" | "egress") => {
            json!([[{"ports": "22", "self": true}]])
        }
        ("eks_vpc", "cidr") => json!(["10.0.0.0/16", "10.1.0.0/16"]),
        ("eks_vpc", "zone_count") => json!([3]),
        ("eks_vpc", "nat") => json!(["single", "per_zone"]),
        ("eks_vpc", "pod_cidr") => json!(["100.64.0.0/16"]),
        ("eks_vpc", "endpoints") => json!([["sts", "ecr.api"]]),
        ("eks_vpc", "cluster_names") => json!([["blue"]]),
        ("eks_vpc", "bastion.allowed_cidrs") => json!([["203.0.113.0/24"]]),
        ("eks_vpc", "bastion.instance_type") => json!(["t3.micro", "t4g.nano"]),
        _ => return None,
    })
}

fn by_name(path: &str, name: &str) -> Json {
    match (path, name) {
        ("chart.name" | "crd_chart.name", _) => json!([]),
        ("chart.version" | "crd_chart.version", _) => json!(["1.14.1", "1.20.0", "3.5.0", "0.32.10"]),
        ("chart.repository", _) => json!([format!("{}/missing", variable("chart_repository"))]),
        ("interruption_queue.arn", _) => json!(["arn:aws:sqs:us-east-1:123456789012:brought"]),
        ("discovery.tag" | "update.trigger", _) => json!(["other"]),
        ("disk.type", _) => json!(["gp2"]),
        ("type", _) => json!(["standard"]),
        ("timeouts.create", _) => json!(["30m"]),
        (_, "name" | "release_name" | "namespace" | "service_account" | "owner_id" | "description") => {
            json!(["other"])
        }
        (_, "name_prefix" | "txt_prefix") => json!(["other-"]),
        (_, "path") => json!(["/", "/other/"]),
        (_, "arn" | "assume_role_arn" | "service_account_role_arn") => json!([ROLE]),
        (_, "kms_key_arn" | "kms_key_id") => json!([KEY]),
        (_, "policy_arns") => json!([[READ_ONLY]]),
        (_, "permissions_boundary") => json!([READ_ONLY]),
        (_, "inline_policies") => json!([{"a": POLICY.replace(',', ", "), "b": POLICY}]),
        (_, "values") => json!([
            ["# A comment.\nlogLevel: debug", "podLabels: {a: b}"],
            ["serviceAccount: {name: renamed}", "{clusterName: other, txtOwnerId: other, txtPrefix: other-}"],
            ["settings: {clusterName: other, interruptionQueue: other}\ndomainFilters: [example.org]"],
        ]),
        (_, "configuration") => json!(["replicaCount: 3", "replicaCount: 4"]),
        (_, "tags" | "labels") => json!([{"team": "shop"}]),
        (_, "region") => json!([env::var("AWS_REGION").unwrap()]),
        (_, "workload_identity") => json!(["pod_identity"]),
        (_, "service_accounts") => json!([["shop:web", "shop:api"]]),
        (_, "oidc_provider_arn") => json!([OIDC_PROVIDER]),
        (_, "oidc_provider_arns") => json!([[OIDC_PROVIDER]]),
        (_, "presets") => {
            json!([{"cert_manager": {"hosted_zone_arns": ["arn:aws:route53:::hostedzone/Z1"]}}])
        }
        (_, "policies") => json!([[{"name": "AmazonEKSViewPolicy"}]]),
        (_, "groups") => json!([["developers"]]),
        (_, "username") => json!(["other"]),
        (_, "selectors") => {
            json!([[{"namespace": "jobs", "labels": {"size": "small"}}, {"namespace": "shop"}]])
        }
        (_, "subnet_ids" | "private_subnet_ids") => json!([[subnets()[0]]]),
        (_, "zone_ids") => json!([["*"]]),
        (_, "domains") => json!([["example.com"], ["missing.example.org"]]),
        (_, "zone_type") => json!(["public"]),
        (_, "sync_policy") => json!(["sync"]),
        (_, "sources") => json!([["service"]]),
        (_, "cluster_endpoint") => json!(["https://other.example.com"]),
        (_, "version" | "kubernetes_version") => json!(["1.33", "1.34", "1.35"]),
        (_, "authentication_mode") => json!(["API", "API_AND_CONFIG_MAP"]),
        (_, "endpoint_access") => json!(["both"]),
        (_, "ip_family") => json!(["ipv6"]),
        (_, "service_cidr") => json!(["172.21.0.0/16"]),
        (_, "log_types") => json!([["api"]]),
        (_, "ami_family") => json!(["Bottlerocket"]),
        (_, "ami_type") => json!(["AL2023_ARM_64_STANDARD"]),
        (_, "capacity_type") => json!(["on_demand", "SPOT"]),
        (_, "instance_types") => json!([["m5.2xlarge", "m6i.2xlarge"]]),
        (_, "os_version") => json!(["2019", "2022"]),
        (_, "edition") => json!(["full"]),
        (_, "kubelet_extra_args") => json!(["--max-pods=20"]),
        (_, "pre_bootstrap" | "post_bootstrap") => json!(["Write-Output hello"]),
        (_, "taints") => json!([[{"key": "team", "effect": "NoSchedule"}]]),
        (_, "size_gib" | "max_size" | "max") => json!([80]),
        (_, "max_session_duration") => json!([7200]),
        _ => json!([]),
    }
}
