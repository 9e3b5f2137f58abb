# GPU nodes for distributed training: close together in one zone, connected by EFA, and absent while no job runs.

terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

resource "eks_vpc" "main" {
  name = "training"
}

resource "eks_cluster" "main" {
  name            = "training"
  version         = "1.36"
  subnet_ids      = eks_vpc.main.control_plane_subnet_ids
  endpoint_access = "both"
}

resource "eks_nodegroup" "system" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  subnet_ids         = eks_vpc.main.private_subnet_ids
  instance_types     = ["m7g.large"]
  min_size           = 2
}

# The instance type selects the NVIDIA image. With min_size = 0, the group is tagged for the cluster autoscaler.
resource "eks_nodegroup" "gpu" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  subnet_ids         = [eks_vpc.main.private_subnet_ids[0]]
  instance_types     = ["p5.48xlarge"]
  min_size           = 0
  max_size           = 4

  efa                = true
  placement_strategy = "cluster"
  disk               = { size_gib = 500 }
  node_repair        = true

  labels = { "nvidia.com/gpu.present" = "true" }
  taints = [{ key = "nvidia.com/gpu", value = "true", effect = "NoSchedule" }]

  # The local NVMe disks become one volume for images and scratch data.
  node_config = yamlencode({ instance = { localStorage = { strategy = "RAID0" } } })
}
