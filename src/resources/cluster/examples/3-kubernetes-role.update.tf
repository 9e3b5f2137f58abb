resource "eks_cluster" "shared" {
  version            = "1.36"
  endpoint_access    = "both"
  log_retention_days = 0
  ingress            = [{ ports = "443", cidrs = ["10.8.0.0/16"] }]
}
