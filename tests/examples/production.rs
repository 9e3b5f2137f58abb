use eks_sandbox::{ACCOUNT, add_roles_named_in};

use crate::*;

#[test]
fn two_environments_are_created_in_one_apply_from_under_150_lines_and_destroyed() {
    let lines = ["production", "production/platform"].map(|folder| source(folder).lines().count());
    assert!(lines[0] + lines[1] < 150, "{lines:?}");
    let sandbox = Sandbox::start();
    let developers = format!("arn:aws:iam::{ACCOUNT}:role/developers");
    add_roles_named_in(sandbox.aws(), &format!("{developers:?}"));
    let before = sandbox.inventory();
    let terraform = workspace(&sandbox, "production");
    terraform.env("TF_VAR_developer_arns", &format!("[{developers:?}]"));
    assert_eq!(terraform.apply().warnings(), [""; 0]);

    for name in ["staging", "production"] {
        let cluster = eks(sandbox.aws(), name)["cluster"].take();
        assert_eq!(cluster["encryptionConfig"][0]["resources"][0], "secrets");
        assert_eq!(eks(sandbox.aws(), &format!("{name}/addons"))["addons"].items().len(), 4);
        assert!(
            eks(sandbox.aws(), &format!("{name}/access-entries"))["accessEntries"]
                .texts()
                .contains(&&*developers)
        );
        let names = |kinds: &str| {
            sandbox.kubectl(&[
                "get",
                kinds,
                "--context",
                name,
                "-A",
                "-o",
                "jsonpath={.items[*].metadata.name}",
            ])
        };
        assert_eq!(names("storageclasses,clusterissuers,nodepools"), "gp3 letsencrypt on-demand spot");
        assert!(names("secrets").contains("sh.helm.release.v1.metrics-server.v1"));
        let windows = sandbox.kubectl_get(&["nodes", "--context", name, "-l", "kubernetes.io/os=windows"]);
        assert_eq!(windows["items"].items().len(), 1);
        for namespace in ["cert-manager", "external-dns", "external-secrets", "karpenter", "kube-system"] {
            assert_runs(&sandbox, sandbox.aws(), name, namespace);
        }
        let account = sandbox.kubectl_get(&["serviceaccount/web", "--context", name, "--namespace=shop"]);
        assert_trusts(
            sandbox.aws(),
            name,
            account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"].text(),
        );
    }

    terraform.assert_no_changes();
    terraform.destroy();
    assert_nothing_left(&sandbox, &before);
}
