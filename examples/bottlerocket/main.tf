# Bottlerocket nodes whose role lacks the CNI's permissions, because the CNI has a role of its own.

terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

resource "eks_vpc" "main" {
  name = "bottlerocket"
}

resource "eks_cluster" "main" {
  name            = "bottlerocket"
  version         = "1.36"
  subnet_ids      = eks_vpc.main.control_plane_subnet_ids
  endpoint_access = "both"
}

resource "eks_addon" "vpc_cni" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  name               = "vpc-cni"
  role               = {}
}

resource "eks_nodegroup" "main" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  subnet_ids         = eks_vpc.main.private_subnet_ids
  ami_type           = "BOTTLEROCKET_ARM_64"
  instance_types     = ["m7g.large"]
  min_size           = 2
  disk               = { size_gib = 50 }
  node_role          = { cni_policy = false }

  bottlerocket_settings = <<-TOML
    [settings.kernel]
    lockdown = "integrity"

    [settings.host-containers.admin]
    enabled = false
  TOML

  # A node becomes Ready only once the CNI has its permissions.
  depends_on = [eks_addon.vpc_cni]
}
