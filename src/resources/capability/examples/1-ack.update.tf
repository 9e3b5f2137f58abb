resource "eks_capability" "ack" {
  cluster_admin = true
  configuration = { ack = { disabled_services = ["iam"] } }
}
