use serde_json::json;

use crate::*;

#[test]
fn fleet_is_applied_from_one_provider_block_and_destroyed() {
    let sandbox = Sandbox::start();
    // The inventory covers the regions that have a cluster.
    let options = eks_sandbox::ClusterOptions {
        region: Some("eu-west-1".into()),
        ..eks_sandbox::ClusterOptions::named("other")
    };
    let europe = sandbox.add_cluster(options)["resourcesVpcConfig"]["subnetIds"].to_string();
    let before = sandbox.inventory();
    let terraform = workspace(&sandbox, "fleet");
    assert_eq!(terraform.env("TF_VAR_europe_subnet_ids", &europe).apply().warnings(), [""; 0]);

    for (cluster, region) in [("staging", "us-east-1"), ("prod-us", "us-east-1"), ("prod-eu", "eu-west-1")] {
        let aws = sandbox.aws().in_region(region);
        assert_eq!(eks(&aws, cluster)["cluster"]["tags"]["fleet"], "example");
        assert_runs(&sandbox, &aws, cluster, "external-dns");
        assert_runs(&sandbox, &aws, cluster, "karpenter");
        let queue =
            terraform.state(&format!("eks_karpenter_install.fleet[{cluster:?}]"))["queue_name"].take();
        aws.json("sqs", "GetQueueUrl", json!({ "QueueName": queue }));
    }
    terraform.assert_no_changes();
    terraform.destroy();
    assert_nothing_left(&sandbox, &before);
}
