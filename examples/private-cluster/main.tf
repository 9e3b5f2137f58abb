# A cluster with no route to the internet and no public endpoint. Run Terraform in the VPC, or in a network that is
# connected to it and listed in `admin_cidrs`.

terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

variable "admin_cidrs" {
  description = "The ranges from which Terraform and kubectl connect."
  type        = list(string)
  default     = ["10.0.0.0/8"]
}

resource "eks_vpc" "main" {
  name      = "private"
  nat       = "none"
  endpoints = ["private_cluster"]
}

resource "eks_cluster" "main" {
  name            = "private"
  version         = "1.36"
  subnet_ids      = eks_vpc.main.control_plane_subnet_ids
  endpoint_access = "private"
  encryption      = { enabled = true }
  log_types       = ["audit", "authenticator"]
  ingress         = [{ ports = "443", cidrs = var.admin_cidrs }]
}

resource "eks_nodegroup" "main" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  subnet_ids         = eks_vpc.main.private_subnet_ids
  min_size           = 2
}

resource "eks_addon" "pod_identity_agent" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  name               = "eks-pod-identity-agent"
}

resource "eks_addon" "ebs_csi" {
  cluster_name       = eks_addon.pod_identity_agent.cluster_name
  kubernetes_version = eks_cluster.main.version
  name               = "aws-ebs-csi-driver"
  workload_identity  = "pod_identity"

  depends_on = [eks_nodegroup.main]
}
