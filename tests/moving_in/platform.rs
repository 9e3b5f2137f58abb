//! A whole platform that hashicorp/aws, helm and kubernetes have built, found by `query` and by `discover`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use eks_sandbox::{ACCOUNT, ClusterOptions, Login, When, Workspace, add_roles_named_in, provider_policy};

use crate::*;

const CLUSTER: &str = "prod";
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn build_with_peers(sandbox: &Sandbox) {
    let developers = format!("arn:aws:iam::{ACCOUNT}:role/developers");
    add_roles_named_in(sandbox.aws(), &format!("{developers:?}"));
    let policy = json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": ["ec2:*", "iam:*", "ssm:*"], "Resource": "*"}]});
    let controller = |version: &str| json!({"version": version, "policies": [policy.to_string()]});
    let inputs = |has_crds: bool| {
        json!({
            "source": Path::new(REPOSITORY).join("bench/peer-platform"),
            "name": CLUSTER,
            "cidr": "10.1.0.0/16",
            "zone_id": sandbox.zone_id(),
            "developer_arns": [developers],
            "chart_repository": sandbox.charts().http(Login::Anonymous),
            "kubeconfig": sandbox.kubeconfig(),
            "has_crds": has_crds,
            "controllers": {
                "aws-load-balancer-controller": controller("3.4.0"),
                "cert-manager": controller("1.14.1"),
                "external-dns": controller("1.19.0"),
                "external-secrets": controller("1.14.1"),
                "karpenter": controller("1.14.1"),
                "metrics-server": {"version": "1.14.1", "policies": []},
            },
        })
    };
    let terraform = sandbox.terraform(PROVIDER);
    peers::offer(sandbox, &terraform);
    terraform.allow(&["*"]);
    for has_crds in [false, true] {
        terraform.write_file("peers.tf.json", json!({"module": {"platform": inputs(has_crds)}}).to_string());
        terraform.run(&["apply", "-auto-approve", "-refresh=false", "-parallelism=30"]);
    }
}

/// Every pod and node, and what the cluster's other objects say apart from their metadata.
fn live(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    let kinds = "pods,nodes,deployments,storageclasses,clusterissuers,nodepools,ec2nodeclasses,secrets";
    let objects = sandbox.kubectl_get(&[kinds, "--all-namespaces", "--context", CLUSTER]);
    let objects = objects["items"].items().iter().map(|object| {
        let title = format!("{} {}", object["kind"].text(), object["metadata"]["name"].text());
        (
            title,
            json!([
                object["metadata"]["uid"],
                object["spec"],
                object["parameters"],
                object["data"]["tls.crt"]
            ]),
        )
    });
    let texts =
        sandbox.kubectl_get(&["configmap/texts", "--namespace=shop", "--context", CLUSTER])["data"].take();
    objects.chain([("texts".to_owned(), texts)]).collect()
}

/// The type and the id of each import block in `hcl`, whether it has an `id` or an `identity`.
fn imports(hcl: &str) -> BTreeSet<(String, String)> {
    let argument = |block: &str, name: &str| {
        let values = block.lines().filter_map(|line| line.split_once('='));
        values.into_iter().find(|(key, _)| key.trim() == name).unwrap().1.trim().trim_matches('"').to_owned()
    };
    let blocks = hcl.split("import {\n").skip(1).map(|block| {
        (
            argument(block, "to").split('.').next().unwrap().to_owned(),
            argument(block, "id").replace("@us-east-1", ""),
        )
    });
    blocks.collect()
}

/// What `discover` prints, and its warnings.
fn discover(sandbox: &Sandbox, arguments: &[&str]) -> [String; 2] {
    let mut command = sandbox.command(PROVIDER);
    command.envs(sandbox.credentials_under(&provider_policy(&[])));
    let output = command.arg("discover").args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

/// What a team has added to its platform by hand.
const BY_HAND: &str = r#"
{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: shop}, stringData: {password: hunter2}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: texts, namespace: shop}
data: {script: "echo \"${HOME}\" $${x} %{y} \\ é\n\n  EOT\n", answer: "no"}
"#;

fn add_by_hand(sandbox: &Sandbox) {
    let file = sandbox.directory().join("by-hand.yaml");
    fs::write(&file, BY_HAND).unwrap();
    sandbox.kubectl(&["apply", "--context", CLUSTER, "--filename", file.to_str().unwrap()]);
    let repository = sandbox.charts().http(Login::Anonymous);
    sandbox.helm(&["install", "web", "web", "--repo", &repository, "--kube-context", CLUSTER, "--wait"]);
    sandbox.aws().query("iam", "CreateServiceLinkedRole", &[("AWSServiceName", "spot.amazonaws.com")]);
}

fn expected(sandbox: &Sandbox) -> BTreeSet<(String, String)> {
    let cluster = sandbox.aws().rest("eks", "GET", &format!("/clusters/{CLUSTER}"), Value::Null);
    let principals = format!("arn:aws:iam::{ACCOUNT}:role/developers arn:aws:iam::{ACCOUNT}:user/sandbox");
    // The roles of Karpenter, ExternalDNS and the load balancer controller, the release karpenter-crd and the nodes'
    // access entries are parts of other resources.
    let names = [
        ("eks_access", &*principals),
        ("eks_addon", "aws-ebs-csi-driver coredns kube-proxy vpc-cni"),
        ("eks_controller", "cert-manager external-secrets metrics-server"),
        ("eks_externaldns", "external-dns"),
        ("eks_helm_release", "default/web"),
        ("eks_irsa_role", "prod-cert-manager prod-ebs prod-external-secrets prod-shop"),
        ("eks_karpenter_install", "karpenter"),
        ("eks_karpenter_nodepool", "on-demand spot"),
        ("eks_load_balancer_controller", "aws-load-balancer-controller"),
        (
            "eks_manifest",
            "Namespace/cert-manager Namespace/external-dns Namespace/external-secrets Namespace/karpenter",
        ),
        (
            "eks_manifest",
            "Namespace/shop ServiceAccount/shop/web ConfigMap/shop/texts StorageClass.storage.k8s.io/gp3",
        ),
        ("eks_manifest", "ClusterIssuer.cert-manager.io/default/letsencrypt"),
        ("eks_nodegroup", "system"),
        ("eks_windows_nodegroup", "windows"),
    ];
    let ids = names
        .iter()
        .flat_map(|(kind, names)| names.split(' ').map(|name| (*kind, format!("{CLUSTER}/{name}"))));
    let vpc = cluster["cluster"]["resourcesVpcConfig"]["vpcId"].text().to_owned();
    let ids = ids.chain([("eks_cluster", CLUSTER.to_owned()), ("eks_vpc", vpc)]);
    ids.map(|(kind, id)| (kind.to_owned(), id)).collect()
}

/// Applies, and checks that the provider has written only its own records, and that the plan has said no more.
#[track_caller]
fn assert_takes_over(sandbox: &Sandbox, terraform: &Workspace, before: &BTreeMap<String, Value>) {
    sandbox.take_requests();
    assert_eq!(terraform.apply().warnings(), [""; 0]);
    // A launch template's record is a version of its own, to which no node is rolled.
    let is_record = |action: &str| action.contains("Tag") || action.contains("LaunchTemplate");
    let writes = sandbox.take_requests().into_iter().filter(|it| it.mutating && it.service != "kubernetes");
    let others = writes.filter(|it| !is_record(&it.action)).map(|it| format!("{} {}", it.action, it.detail));
    assert_eq!(Vec::from_iter(others), [""; 0]);
    assert_eq!(&live(sandbox), before);
    let releases = sandbox.helm(&["list", "--all-namespaces", "--kube-context", CLUSTER, "--output=json"]);
    assert_eq!(releases.matches(r#""revision":"1""#).count(), 8, "{releases}");
    terraform.assert_no_changes();
}

#[test]
fn query_and_discover_take_over_a_platform_and_no_pod_restarts_and_no_node_is_replaced() {
    let sandbox = Sandbox::start();
    build_with_peers(&sandbox);
    add_by_hand(&sandbox);
    let (before, inventory) = (live(&sandbox), sandbox.inventory());

    let terraform = sandbox.terraform(PROVIDER);
    terraform.copy_folder(&Path::new(REPOSITORY).join("examples/moving-in"));
    sandbox.take_requests();
    let cluster = format!("cluster={CLUSTER}");
    let queried = terraform.run(&["query", "-var", &cluster, "-generate-config-out=generated.tf"]);
    let generated = fs::read_to_string(terraform.directory().join("generated.tf")).unwrap();
    assert_eq!(imports(&generated), expected(&sandbox));
    let [blocks, warnings] = discover(&sandbox, &[CLUSTER]);
    let [configuration, _] = discover(&sandbox, &[&format!("{CLUSTER}@us-east-1"), "--resources"]);
    assert_eq!([imports(&blocks), imports(&configuration)], [expected(&sandbox), expected(&sandbox)]);
    queried.assert_contains("Secret/shop/keys is not listed");
    assert!(
        warnings.lines().count() == 1 && warnings.contains("Secret/shop/keys is not listed"),
        "{warnings}"
    );
    // In base64, the password starts like this.
    assert!(
        ![&generated, &configuration].iter().any(|it| it.contains("hunter2") || it.contains("aHVudGVyMg"))
    );
    sandbox.tofu(PROVIDER).write(&blocks).run(&["plan", "-generate-config-out=generated.tf"]);
    sandbox.oldest_terraform(PROVIDER).write(&configuration).validate();
    assert_nothing_written(&sandbox);

    assert_takes_over(&sandbox, &terraform, &before);
    let mut changes = sandbox.changes_since(&inventory);
    changes.added.retain(|line| !line.contains("terraform-provider-eks"));
    assert!(changes.is_empty(), "{changes:#?}");
    let identity = &terraform.state_file()["resources"][0]["instances"][0]["identity"];
    assert_eq!([&identity["account_id"], &identity["region"]], [ACCOUNT, "us-east-1"]);

    // A second state takes the objects over from the first.
    let tofu = sandbox.tofu(PROVIDER);
    tofu.write(&configuration);
    assert_takes_over(&sandbox, &tofu, &before);

    let (wanted, other) = ("resource \"eks_helm_release\" \"web\" {\n", "values = [\"greeting: hi\"]\n");
    let changed = tofu.write(configuration.replace(wanted, &format!("{wanted}{other}")));
    let refusal = changed.try_run(&["plan", "-target=eks_helm_release.web"]).unwrap_err();
    refusal.assert_contains("chart.repository: is needed to download the chart");

    // The controller gets the provider's own policy with its next change.
    let resource = "resource \"eks_externaldns\" \"external_dns\" {\n";
    tofu.write(configuration.replace(resource, &format!("{resource}tags = {{ team = \"a\" }}\n")));
    tofu.run(&["apply", "-auto-approve", "-target=eks_externaldns.external_dns"]);
    assert_eq!(
        sandbox.policies_of("prod-external-dns"),
        ["prod-external-dns-0", "prod-external-dns-permissions"]
    );
}

const NOT_OURS: &str = "
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: gp2}, provisioner: kubernetes.io/aws-ebs}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'eks:node-manager'}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: flux, labels: {kustomize.toolkit.fluxcd.io/name: apps}}, data: {a: b}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ours}, data: {a: b}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: unreadable}}
";

#[test]
fn discover_leaves_out_what_is_shared_secret_or_of_eks_and_says_why() {
    let sandbox = Sandbox::start();
    sandbox.add_cluster(ClusterOptions::named("neighbour"));
    sandbox.kubectl_apply(NOT_OURS);
    let repository = sandbox.charts().http(Login::Anonymous);
    sandbox.helm(&["install", "web", "web", "--repo", &repository, "--set", "auth.adminPassword=hunter2"]);
    let _denied =
        sandbox.inject(When::action("kubernetes", "GET poddisruptionbudgets").fail(403, "Forbidden", "no"));

    let [blocks, warnings] = discover(&sandbox, &["sandbox", "--resources"]);
    let kinds = ["eks_manifest", "eks_vpc", "eks_helm_release"];
    let found = imports(&blocks).into_iter().filter(|(kind, _)| kinds.contains(&kind.as_str()));
    assert_eq!(Vec::from_iter(found.map(|(_, id)| id)), ["sandbox/ConfigMap/default/ours"]);
    for remark in [
        "VPC of sandbox is not listed; cluster \"neighbour\" uses it too",
        "release default/web is not listed; the configuration would show its values auth.adminPassword",
        "the kind PodDisruptionBudget of policy/v1 is not listed",
    ] {
        assert!(warnings.contains(remark), "{remark} in {warnings}");
    }
    assert!(!(blocks + &warnings).contains("hunter2"));
}

#[test]
fn an_import_by_identity_refuses_another_account_and_discover_names_a_missing_cluster() {
    let sandbox = Sandbox::start();
    let import = "import {\n to = eks_cluster.main\n identity = { id = \"sandbox\", account_id = \"111122223333\" }\n}\n";
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(format!(
        "{import}resource \"eks_cluster\" \"main\" {{\n name = \"sandbox\"\n subnet_ids = var.subnet_ids\n}}"
    ));
    terraform.try_plan().unwrap_err().assert_contains("the identity names account 111122223333");

    let output = sandbox.command(PROVIDER).args(["discover", "sandbx"]).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
    assert!(message.contains("cluster \"sandbx\" does not exist in us-east-1"), "{message}");
}
