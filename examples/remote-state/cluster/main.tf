terraform {
  required_version = ">= 1.5"

  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }

  # Pass the bucket to `terraform init`, and set the region in AWS_REGION.
  backend "s3" {
    key            = "platform/cluster.tfstate"
    dynamodb_table = "terraform-locks"
    encrypt        = true
  }
}

# Its subnets get the tags by which the load balancer controller finds them.
resource "eks_vpc" "main" {
  name          = "platform"
  cluster_names = ["platform"]
}

resource "eks_cluster" "main" {
  name            = "platform"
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
