resource "eks_addon" "ebs_csi" {
  workload_identity = "pod_identity"
}
