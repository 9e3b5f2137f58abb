# A cluster with no node group: CoreDNS and Karpenter run on Fargate, and all other pods on Spot nodes.

terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

variable "chart_repository" {
  description = "A mirror of the charts; null is upstream."
  type        = string
  default     = null
}

resource "eks_vpc" "main" {
  name          = "karpenter"
  cluster_names = ["karpenter"]
}

resource "eks_cluster" "main" {
  name            = "karpenter"
  version         = "1.36"
  subnet_ids      = eks_vpc.main.control_plane_subnet_ids
  endpoint_access = "both"
}

resource "eks_fargate_profile" "system" {
  for_each = toset(["kube-system", "karpenter"])

  cluster_name = eks_cluster.main.id
  name         = each.key
  subnet_ids   = eks_vpc.main.private_subnet_ids
  selectors    = [{ namespace = each.key }]
}

resource "eks_irsa_role" "vpc_cni" {
  cluster_name     = eks_cluster.main.id
  service_accounts = ["kube-system:aws-node"]
  presets          = { vpc_cni = { ipv4 = true } }
}

resource "eks_addon" "vpc_cni" {
  cluster_name             = eks_cluster.main.id
  kubernetes_version       = eks_cluster.main.version
  name                     = "vpc-cni"
  service_account_role_arn = eks_irsa_role.vpc_cni.arn
}

resource "eks_addon" "kube_proxy" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  name               = "kube-proxy"
}

resource "eks_addon" "coredns" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  name               = "coredns"
  configuration      = jsonencode({ computeType = "Fargate" })

  depends_on = [eks_fargate_profile.system]
}

resource "eks_karpenter_install" "main" {
  cluster_name = eks_cluster.main.id
  chart        = { repository = var.chart_repository }
  node_role    = { policy_arns = ["arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"] }

  # On destroy, this keeps the CNI's role until the last node has released its network interfaces.
  depends_on = [eks_addon.coredns, eks_addon.vpc_cni, eks_addon.kube_proxy]
}

resource "eks_karpenter_nodepool" "spot" {
  cluster_name   = eks_karpenter_install.main.cluster_name
  name           = "spot"
  node_role_name = eks_karpenter_install.main.node_role_name
  subnet_ids     = eks_vpc.main.private_subnet_ids
  capacity_types = ["spot"]
  cpu            = { min = 4, max = 16 }
  memory_gib     = { min = 8, max = 32 }
}

# A role for charts that require a role's ARN. Nobody can assume it, and it has no permissions.
resource "eks_irsa_role" "placeholder" {
  cluster_name     = eks_cluster.main.id
  service_accounts = []
  policy_arns      = ["arn:aws:iam::aws:policy/AWSDenyAll"]
}
