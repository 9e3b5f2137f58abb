//! The provider's functions, under Terraform and OpenTofu.

use eks_sandbox::{ACCOUNT, Json, Sandbox};
use serde_json::{Value, json};

use crate::PROVIDER;

/// As a Windows editor saves it.
const MANIFEST: &str = "\u{feff}---\r\n# Nothing\r\n---\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a, namespace: shop}\r\n\
    data:\r\n  script: |\r\n    ---\r\n    echo ${HOME}\r\n  answer: 'no'\r\n  port: '0123'\r\n---\r\n\
    {apiVersion: v1, kind: List, items: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 1000000}}]}\r\n";

#[test]
fn a_preset_gives_the_policy_that_a_role_gets_and_yaml_is_split_by_object() {
    let sandbox = Sandbox::start();
    let hcl = format!(
        r#"locals {{ zones = {{ hosted_zone_arns = ["arn:aws:route53:::hostedzone/Z1"] }} }}
           resource "eks_irsa_role" "dns" {{
             cluster_name     = var.cluster_name
             service_accounts = []
             presets          = {{ external_dns = local.zones }}
           }}
           output "preset" {{ value = provider::eks::preset_policy("external_dns", local.zones, "{ACCOUNT}", "us-east-1") }}
           output "managed" {{ value = provider::eks::preset_policy("cloudwatch_observability", {{}}, "{ACCOUNT}", "cn-north-1") }}
           output "objects" {{ value = {{ for key, text in provider::eks::split_yaml(file("all.yaml")) : key => yamldecode(text) }} }}"#
    );
    for terraform in [sandbox.terraform(PROVIDER), sandbox.tofu(PROVIDER)] {
        let plan = terraform.write_file("all.yaml", MANIFEST).write(&hcl).plan();
        let output = |name: &str| &plan.json["planned_values"]["outputs"][name]["value"];
        let statements =
            |json: &Value| serde_json::from_str::<Value>(json.text()).unwrap()["Statement"].take();
        let of_role = statements(&plan.change("eks_irsa_role.dns")["after"]["permissions_json"]);
        assert!(of_role.to_string().contains("hostedzone/Z1"));
        assert_eq!(statements(&output("preset")["json"]), of_role);
        assert!(
            output("managed")["policy_arns"]
                .texts()
                .contains(&"arn:aws-cn:iam::aws:policy/CloudWatchAgentServerPolicy")
        );

        let objects = output("objects");
        assert_eq!(
            Vec::from_iter(objects.fields().map(|(key, _)| key)),
            ["ConfigMap/shop/a", "Deployment.apps/a"]
        );
        let data = json!({"answer": "no", "port": "0123", "script": "---\necho ${HOME}\n"});
        assert_eq!(objects["ConfigMap/shop/a"]["data"], data);
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": {"replicas": 1_000_000}});
        assert_eq!(objects["Deployment.apps/a"], deployment);
    }
}

#[test]
fn a_bad_argument_is_named_with_its_cause() {
    let sandbox = Sandbox::start();
    let object = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}";
    let calls = [
        (
            r#"preset_policy("extrnal_dns", {}, "123456789012", "us-east-1")"#,
            "\"preset\"",
            "Did you mean \"external_dns\"",
        ),
        (
            r#"preset_policy("external_dns", { zones = [] }, "123456789012", "us-east-1")"#,
            "\"arguments\"",
            "zones",
        ),
        (r#"preset_policy("vpc_cni", { ipv4 = true }, "12", "us-east-1")"#, "\"account_id\"", "12"),
        (r#"split_yaml("a: [")"#, "\"yaml\"", "document 1"),
        (&format!(r#"split_yaml("{object}\n---\n{object}")"#), "\"yaml\"", "Namespace/a is there twice"),
    ];
    let outputs = (0..)
        .zip(&calls)
        .map(|(n, (call, ..))| format!("output \"o{n}\" {{ value = provider::eks::{call} }}\n"));
    let terraform = sandbox.terraform(PROVIDER);
    let printed = terraform.write(String::from_iter(outputs)).try_run(&["validate", "-json"]).unwrap_err();
    let report: Value = serde_json::from_str(&printed.stdout).unwrap();
    for (_, parameter, cause) in calls {
        let is_it = |it: &Value| [parameter, cause].iter().all(|words| it["detail"].text().contains(words));
        assert!(report["diagnostics"].items().iter().any(is_it), "{parameter} {cause} in {report:#}");
    }
}
