terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

variable "name" {
  description = "The cluster's name."
  type        = string
}

# Its subnets get the tags by which the load balancer controller and Karpenter find them.
resource "eks_vpc" "main" {
  name          = var.name
  cluster_names = [var.name]
}

resource "eks_cluster" "main" {
  name            = var.name
  version         = "1.36"
  subnet_ids      = eks_vpc.main.control_plane_subnet_ids
  endpoint_access = "both"
}

resource "eks_nodegroup" "system" {
  cluster_name   = eks_cluster.main.id
  name           = "system"
  subnet_ids     = eks_vpc.main.private_subnet_ids
  instance_types = ["m6i.large"]
  min_size       = 2
  max_size       = 4
}

output "cluster_name" {
  description = "The cluster, once it has nodes to run controllers on."
  value       = eks_cluster.main.id

  depends_on = [eks_nodegroup.system]
}

output "endpoint" {
  description = "The URL of the Kubernetes API."
  value       = eks_cluster.main.endpoint
}

output "oidc_provider_arn" {
  description = "The IAM OIDC provider that the controllers' roles trust."
  value       = eks_cluster.main.oidc_provider_arn
}
