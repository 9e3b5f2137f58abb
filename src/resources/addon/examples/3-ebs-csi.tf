# The EBS CSI driver with its own role
#
# The role gets the permissions that EKS recommends for the add-on. With `most_recent`, each apply installs the newest
# version for the cluster.

resource "eks_addon" "ebs_csi" {
  cluster_name = var.cluster_name
  name         = "aws-ebs-csi-driver"
  most_recent  = true
  role         = {}
}
