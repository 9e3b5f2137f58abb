# A cluster with logs and encrypted secrets
#
# The provider creates the cluster's IAM role, a KMS key, the log group and the IAM OIDC provider. To upgrade,
# raise `version` by one minor version and apply.

resource "eks_cluster" "prod" {
  name       = "prod"
  version    = "1.35"
  subnet_ids = var.subnet_ids

  log_types          = ["api"]
  log_retention_days = 30
  encryption         = { enabled = true }
}
