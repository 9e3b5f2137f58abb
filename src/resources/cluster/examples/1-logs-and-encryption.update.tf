resource "eks_cluster" "prod" {
  version            = "1.36"
  endpoint_access    = "both"
  log_types          = ["api", "audit"]
  log_retention_days = 60
}
