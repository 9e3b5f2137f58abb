# A cluster that a whole team can apply
#
# The provider calls the Kubernetes API as `kubernetes.role_arn`, and makes that role an administrator of the
# new cluster. Anyone who can assume the role can then manage the resources on the cluster.

provider "eks" {
  kubernetes {
    role_arn = "arn:aws:iam::111122223333:role/cluster-operator"
  }
}

resource "eks_cluster" "shared" {
  name       = "shared"
  version    = "1.35"
  subnet_ids = var.subnet_ids
  log_types  = ["audit"]
  encryption = { enabled = true }
}
