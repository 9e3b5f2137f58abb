use crate::*;

fn on_new_cluster(resources: &[String]) -> String {
    let cluster = "resource \"eks_cluster\" \"prod\" {\n name = \"prod\"\n subnet_ids = var.subnet_ids\n}\n";
    cluster.to_owned() + &resources.concat().replace("var.cluster_name", "eks_cluster.prod.id")
}

#[test]
fn a_misspelt_name_is_refused_before_the_cluster_exists() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let config = on_new_cluster(&[
        resource("eks_karpenter_install", "main", &chart("", "1.14.2")),
        resource("eks_nodegroup", "main", "subnet_ids = var.subnet_ids\ninstance_types = [\"m6i.larg\"]"),
        resource("eks_addon", "dns", "name = \"core-dns\""),
    ]);
    for config in [config.replace("prod.id", "prod.name"), config] {
        let errors = refused_plan(&terraform, config).errors();
        for name in ["1.14.2", "m6i.larg is not an instance type", "core-dns"] {
            assert!(errors.iter().any(|error| error.contains(name)), "{name}: {errors:#?}");
        }
    }
}

#[test]
fn a_roles_permissions_show_before_the_cluster_exists() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let arguments = "service_accounts = [\"kube-system:aws-node\"]\npresets = { vpc_cni = { ipv6 = true } }";
    let plan = terraform.write(on_new_cluster(&[resource("eks_irsa_role", "cni", arguments)])).plan().output;
    assert_eq!(plan.assert_contains("ec2:AssignIpv6Addresses").warnings(), NOTHING);
    terraform.run(&["apply", "plan.bin"]);
    let state = terraform.state("eks_irsa_role.cni");
    let written = state["policy_documents"].as_object().unwrap().values();
    assert_eq!(Vec::from_iter(written), [&state["permissions_json"]]);
}
