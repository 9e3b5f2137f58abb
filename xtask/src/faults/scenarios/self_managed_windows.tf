resource "eks_windows_nodegroup" "subject" {
  cluster_name      = var.cluster_name
  name              = "iis"
  managed           = false
  subnet_ids        = var.subnet_ids
  prefix_delegation = local.updated
  min_size          = 1
  max_size          = local.updated ? 4 : 3
  pre_bootstrap     = "Write-Output ${local.updated ? 2 : 1}"
}
