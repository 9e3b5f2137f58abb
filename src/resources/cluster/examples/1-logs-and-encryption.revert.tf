resource "eks_cluster" "prod" {
  # The update cannot be taken back in full, because it upgrades Kubernetes.
  version = "1.36"
}
