# A network, and a cluster with managed Linux nodes, self-managed Windows nodes, and its administrators.

terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

variable "administrator_arns" {
  description = "The roles and users who administer the cluster, beside whoever creates it."
  type        = set(string)
  default     = []
}

resource "eks_vpc" "main" {
  name          = "windows"
  cluster_names = ["windows"]
}

resource "eks_cluster" "main" {
  name            = "windows"
  version         = "1.36"
  subnet_ids      = eks_vpc.main.control_plane_subnet_ids
  endpoint_access = "both"
}

# CoreDNS runs only on Linux.
resource "eks_nodegroup" "linux" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  name               = "linux"
  subnet_ids         = eks_vpc.main.private_subnet_ids
  instance_types     = ["t3.medium"]
  min_size           = 2
  max_size           = 3
}

resource "eks_windows_nodegroup" "windows" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  name               = "windows"
  managed            = false
  os_version         = "2022"
  subnet_ids         = eks_vpc.main.private_subnet_ids
  instance_types     = ["m5.large"]
  min_size           = 1
  max_size           = 3
  taints             = [{ key = "os", value = "windows", effect = "NoSchedule" }]

  depends_on = [eks_nodegroup.linux]
}

resource "eks_access" "administrator" {
  for_each = var.administrator_arns

  cluster_name  = eks_cluster.main.id
  principal_arn = each.value
  policies      = [{ name = "AmazonEKSClusterAdminPolicy" }]
}
