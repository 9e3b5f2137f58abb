# Roll a group on demand
#
# Run `terraform apply -invoke=action.eks_roll_nodegroup.general`.

resource "eks_nodegroup" "general" {
  cluster_name = var.cluster_name
  name         = "general"
  subnet_ids   = var.subnet_ids
}

action "eks_roll_nodegroup" "general" {
  config {
    cluster_name = eks_nodegroup.general.cluster_name
    name         = eks_nodegroup.general.name
  }
}
