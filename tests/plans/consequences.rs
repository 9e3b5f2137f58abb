use crate::*;

const ONE_TAG: &str = r#"tags = { stage = "prod" }"#;
const TWO_TAGS: &str = r#"tags = { stage = "prod", team = "shop" }"#;

fn group(arguments: &str) -> String {
    let fixed = "name = \"apps\"\nsubnet_ids = var.subnet_ids\nmin_size = 2\nmax_size = 3";
    resource("eks_nodegroup", "apps", &format!("{fixed}\n{arguments}"))
}

fn web(version: &str, arguments: &str) -> String {
    resource("eks_helm_release", "web", &format!("name = \"web\"\n{}{arguments}", chart("web", version)))
}

fn karpenter(arguments: &str) -> String {
    let discovery = "discovery = { subnet_ids = var.subnet_ids }";
    resource("eks_karpenter_install", "main", &format!("{}{discovery}\n{arguments}", chart("", "1.14.1")))
}

fn pool(arguments: &str) -> String {
    let fixed = "name = \"general\"\nnode_role_name = eks_karpenter_install.main.node_role_name";
    resource("eks_karpenter_nodepool", "general", &format!("{fixed}\n{arguments}"))
}

#[test]
fn a_new_tag_takes_few_lines_and_no_warning() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let config = |tags: &str| {
        let role = format!(
            "service_accounts = [\"shop:reports\"]\npresets = {{ vpc_cni = {{ ipv4 = true }} }}\n{tags}"
        );
        let dns =
            format!("zone_ids = [var.zone_id]\nchart = {{ repository = var.chart_repository }}\n{tags}");
        [
            format!("resource \"eks_cluster\" \"prod\" {{\nname = \"prod\"\nsubnet_ids = var.subnet_ids\n{tags}\n}}\n"),
            format!("resource \"eks_vpc\" \"main\" {{\nname = \"main\"\n{tags}\n}}\n"),
            resource("eks_irsa_role", "reports", &role),
            resource("eks_externaldns", "public", &dns),
            karpenter(tags),
        ]
        .concat()
    };
    assert_eq!(terraform.write(config(ONE_TAG) + &pool("")).plan().output.warnings(), NOTHING);
    terraform.run(&["apply", "plan.bin"]);

    let plan = terraform.write(config(TWO_TAGS) + &pool("")).plan().output;
    assert_eq!(plan.assert_contains("0 to add, 5 to change").warnings(), NOTHING);
    for change in plan.stdout.split("\n  # ").skip(1) {
        let lines = change.lines().take_while(|line| *line != "    }").count();
        assert!(lines < 20 && !change.contains("known after apply"), "{change}");
    }
    terraform.run(&["apply", "plan.bin"]);
    terraform.assert_no_changes();

    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {
        "name": "ip-10-0-1-7", "labels": {"karpenter.sh/nodepool": "general"},
    }});
    sandbox.kubectl_apply(&node.to_string());
    let plan_with = |arguments| terraform.write(config(TWO_TAGS) + &pool(arguments)).plan().output;
    plan_with("labels = { tier = \"web\" }")
        .assert_contains("Karpenter replaces the 1 node of pool \"general\"");
    assert_eq!(plan_with("limits = { cpu = 64 }").warnings(), NOTHING);
}

#[test]
fn a_plan_counts_the_nodes_that_it_replaces() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    terraform.write(group("")).apply();
    let plan = terraform.write(group("disk = { size_gib = 80 }")).plan().output;
    plan.assert_contains("this replaces the 2 nodes of group \"apps\", 1 at a time");
    assert_eq!(terraform.write(group("labels = { tier = \"web\" }")).plan().output.warnings(), NOTHING);
}

#[test]
fn a_plan_names_restarts_deletions_and_fields_but_no_secret() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let linux = json!({"kubernetes.io/os": "linux"});
    let secret = |password: &str| format!("values = [sensitive(yamlencode({{ password = {password:?} }}))]");
    let reader = r#"roles = { web = { policy_arns = ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"] } }"#;
    let running = manifest(&shop("shop:1", 1, linux.clone()));
    terraform.write(web("1.2.0", &format!("{}\n{reader}", secret("hunter1"))) + &running).apply();

    let changed =
        web("3.5.0", &format!("{}\n{reader}", secret("hunter2"))) + &manifest(&shop("shop:2", 1, linux));
    let plan = terraform.write(changed).plan().output;
    for words in [
        "restarts the pods of Deployment default/web",
        "containers[0].image: \"registry.invalid/web:1.2\" -> \"registry.invalid/web:3.5\"",
        "~ Secret default/web data.password changes",
        "this restarts the pods of Deployment default/shop",
    ] {
        plan.assert_contains(words);
    }
    assert!(!plan.contains("hunter"), "{plan}");
    terraform.run(&["apply", "plan.bin"]);

    let plan = terraform.write(web("3.5.0", "") + &running).plan().output;
    plan.assert_contains("deletes Secret default/web").assert_contains("this deletes role");
    terraform.run(&["apply", "plan.bin"]);
    terraform.assert_no_changes();
}

#[test]
fn a_plan_says_whose_access_is_lost_and_which_add_on_restarts() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let arn = sandbox.aws().add_role(
        "developers",
        &["arn:aws:iam::123456789012:root"],
        &json!({"Version": "2012-10-17", "Statement": [
            {"Effect": "Allow", "Action": "eks:DescribeCluster", "Resource": "*"},
        ]}),
    );
    let config = |namespaces: &str, version: &str| {
        let policies = format!("[{{ name = \"AmazonEKSEditPolicy\", namespaces = {namespaces} }}]");
        resource("eks_access", "developers", &format!("principal_arn = {arn:?}\npolicies = {policies}"))
            + &resource("eks_addon", "dns", &format!("name = \"coredns\"\nversion = {version:?}"))
    };
    terraform.write(config(r#"["a", "b"]"#, "v1.12.3-eksbuild.1")).apply();
    let plan = terraform.write(config(r#"["a"]"#, "v1.12.4-eksbuild.1")).plan().output;
    plan.assert_contains("developers loses AmazonEKSEditPolicy in b");
    plan.assert_contains("this restarts the pods of coredns");
    let plan = terraform.write(config(r#"["a", "b", "c"]"#, "v1.12.3-eksbuild.1")).plan().output;
    assert_eq!(plan.warnings(), NOTHING);
}
