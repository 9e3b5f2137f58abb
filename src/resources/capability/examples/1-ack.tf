# ACK with access to S3
#
# EKS runs the AWS Controllers for Kubernetes, which create S3 buckets from objects in the cluster. The provider creates
# the role, with only the policies that you list.

resource "eks_capability" "ack" {
  cluster_name = var.cluster_name
  name         = "ack"
  type         = "ACK"
  role         = { policy_arns = ["arn:aws:iam::aws:policy/AmazonS3FullAccess"] }
}
