//! `eks_windows_nodegroup` and `eks_nodegroup` under real Terraform, checked through EKS, EC2, Auto Scaling,
//! `kubectl` and PowerShell.

mod aws_auth;
mod basic;
mod hardware;
mod launch;
mod linux_self_managed;
mod linux_user_data;
mod load_balancers;
mod managed;
mod own_template;
mod pace_and_repair;
mod powershell;
mod refusals;
mod release_and_pool;
mod roll_action;
mod self_managed;
mod succession;
mod successors;
mod tags;
mod user_data;

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use eks_sandbox::{Json, Sandbox};
use serde_json::{Value, json};

const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-eks");
const WIN: &str = "eks_windows_nodegroup.win";
const WINDOWS_NODES: &str = "kubernetes.io/os=windows";
const CORE_2022: &str = "WINDOWS_CORE_2022_x86_64";

/// The resource `label` on the sandbox's cluster and subnets.
fn resource(kind: &str, label: &str, arguments: &str) -> String {
    format!(
        "resource {kind:?} {label:?} {{\n cluster_name = var.cluster_name\n subnet_ids = var.subnet_ids\n{arguments}\n}}\n"
    )
}

fn windows(name: &str, arguments: &str) -> String {
    resource("eks_windows_nodegroup", name, &format!("name = {name:?}\n{arguments}"))
}

fn linux(name: &str, arguments: &str) -> String {
    resource("eks_nodegroup", name, &format!("name = {name:?}\n{arguments}"))
}

fn eks(sandbox: &Sandbox, method: &str, path: &str, body: Value) -> Value {
    sandbox.aws().rest("eks", method, &format!("/clusters/{}/{path}", sandbox.cluster_name()), body)
}

fn nodegroup(sandbox: &Sandbox, name: &str) -> Value {
    eks(sandbox, "GET", &format!("node-groups/{name}"), Value::Null)["nodegroup"].take()
}

fn auto_scaling_group(sandbox: &Sandbox, state: &Value) -> Value {
    let name = [("AutoScalingGroupNames.member.1", state["autoscaling_group_name"].text())];
    sandbox.aws().query("autoscaling", "DescribeAutoScalingGroups", &name)["AutoScalingGroups"][0].clone()
}

fn autoscaling(sandbox: &Sandbox, state: &Value, action: &str, parameters: &[(&str, &str)]) {
    let name = [("AutoScalingGroupName", state["autoscaling_group_name"].text())];
    sandbox.aws().query("autoscaling", action, &[&name, parameters].concat());
}

/// The least, the desired and the greatest size.
fn sizes(sandbox: &Sandbox, state: &Value) -> [i64; 3] {
    let group = auto_scaling_group(sandbox, state);
    ["MinSize", "DesiredCapacity", "MaxSize"].map(|field| group[field].number().unwrap())
}

fn instances(sandbox: &Sandbox, state: &Value) -> BTreeSet<String> {
    let group = auto_scaling_group(sandbox, state);
    let active = group["Instances"].items().iter().filter(|it| it["LifecycleState"] != "Terminating");
    active.map(|instance| instance["InstanceId"].text().to_owned()).collect()
}

/// The images that a group's instances run.
fn images(sandbox: &Sandbox, state: &Value) -> BTreeSet<String> {
    let image = |id: &String| {
        let found = sandbox.aws().query("ec2", "DescribeInstances", &[("InstanceId.1", id)]);
        found["reservationSet"][0]["instancesSet"][0]["imageId"].text().to_owned()
    };
    instances(sandbox, state).iter().map(image).collect()
}

fn launch_data(sandbox: &Sandbox, state: &Value) -> Value {
    let version =
        [("LaunchTemplateId", state["launch_template_id"].text()), ("LaunchTemplateVersion.1", "$Default")];
    let mut found = sandbox.aws().query("ec2", "DescribeLaunchTemplateVersions", &version);
    found["launchTemplateVersionSet"][0]["launchTemplateData"].take()
}

fn user_data(sandbox: &Sandbox, state: &Value) -> String {
    String::from_utf8(STANDARD.decode(launch_data(sandbox, state)["userData"].text()).unwrap()).unwrap()
}

fn nodes(sandbox: &Sandbox, selector: &str) -> Vec<Value> {
    sandbox.kubectl_get(&["nodes", "--selector", selector])["items"].items().to_vec()
}

fn has_windows_ipam(sandbox: &Sandbox) -> bool {
    sandbox.kubectl_get(&["configmap", "amazon-vpc-cni", "-n", "kube-system"])["data"]["enable-windows-ipam"]
        == "true"
}

fn has_controller_policy(sandbox: &Sandbox) -> bool {
    let cluster = sandbox.cluster();
    let role = [("RoleName", cluster["roleArn"].text().rsplit('/').next().unwrap())];
    sandbox
        .aws()
        .query("iam", "ListAttachedRolePolicies", &role)
        .to_string()
        .contains("AmazonEKSVPCResourceController")
}

/// A role for nodes that Terraform did not create.
fn foreign_role(sandbox: &Sandbox, name: &str) -> String {
    let statement =
        json!({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"});
    let trust = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let created =
        sandbox.aws().query("iam", "CreateRole", &[("RoleName", name), ("AssumeRolePolicyDocument", &trust)]);
    created["Role"]["Arn"].text().to_owned()
}

/// Pods on Windows nodes, under a budget that lets `may_go` of them be down.
fn run_workload(sandbox: &Sandbox, replicas: u32, may_go: u32) {
    run_workload_on(sandbox, json!({"kubernetes.io/os": "windows"}), replicas, may_go);
}

fn run_workload_on(sandbox: &Sandbox, selector: Value, replicas: u32, may_go: u32) {
    let (labels, metadata) = (json!({"app": "shop"}), json!({"name": "shop", "namespace": "default"}));
    let image = format!("shop-{}", selector["kubernetes.io/os"].text());
    let pod = json!({"nodeSelector": selector, "containers": [{"name": "shop", "image": image}]});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let objects = json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
         "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}},
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata,
         "spec": {"minAvailable": replicas - may_go, "selector": {"matchLabels": labels}}},
    ]});
    sandbox.kubectl_apply(&objects.to_string());
    eks_sandbox::eventually("the budget covers the pods", || {
        let status = &sandbox.kubectl_get(&["pdb", "shop"])["status"];
        status["currentHealthy"] == replicas && status["disruptionsAllowed"] == may_go
    });
}
