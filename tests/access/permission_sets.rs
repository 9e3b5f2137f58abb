//! Access by the name of an IAM Identity Center permission set.

use crate::*;

const PATH: &str = "/aws-reserved/sso.amazonaws.com/eu-west-1/";

#[test]
fn access_follows_the_role_of_a_permission_set_to_its_new_suffix() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let first = make_role(&sandbox, PATH, "AWSReservedSSO_Admin_0123456789abcdef");
    make_role(&sandbox, PATH, "AWSReservedSSO_Admin_Read_0123456789abcdef");
    let team = |name: &str| on_cluster("eks_access", "team", &format!("permission_set = {name:?}\n{ADMIN}"));
    terraform.write(team("Admins")).try_apply().unwrap_err().assert_contains("Admin_Read");

    terraform.write(team("Admin")).apply();
    assert_eq!(policies(&sandbox, &first), json!({"AmazonEKSClusterAdminPolicy": []}));
    terraform.assert_no_changes();
    terraform.import_again("eks_access.team", &format!("sandbox/{first}"));

    sandbox.aws().query("iam", "DeleteRole", &[("RoleName", "AWSReservedSSO_Admin_0123456789abcdef")]);
    let second = make_role(&sandbox, PATH, "AWSReservedSSO_Admin_fedcba9876543210");
    terraform.apply();
    assert_eq!(
        (entry(&sandbox, &first), policies(&sandbox, &second)),
        (Value::Null, json!({"AmazonEKSClusterAdminPolicy": []}))
    );
    terraform.assert_no_changes();

    sandbox.aws().query("iam", "DeleteRole", &[("RoleName", "AWSReservedSSO_Admin_fedcba9876543210")]);
    terraform.destroy();
    assert_eq!(entry(&sandbox, &second), Value::Null);
}
