# A cluster whose nodes, volumes and load balancers EKS runs, with one more pool for batch jobs on Spot.

terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

resource "eks_vpc" "main" {
  name = "auto"
}

resource "eks_cluster" "main" {
  name            = "auto"
  version         = "1.36"
  subnet_ids      = eks_vpc.main.private_subnet_ids # The built-in pools launch nodes in these.
  endpoint_access = "both"
  auto_mode       = { enabled = true }
}

resource "eks_karpenter_nodepool" "batch" {
  cluster_name   = eks_cluster.main.id
  name           = "batch"
  auto_mode      = true
  node_role_name = eks_cluster.main.auto_mode_node_role_name
  subnet_ids     = eks_vpc.main.private_subnet_ids
  capacity_types = ["spot"]
  cpu            = { min = 4, max = 32 }
  disk           = { size_gib = 200 }
  taints         = [{ key = "batch", effect = "NoSchedule" }]
}

# Auto Mode has no default StorageClass.
resource "eks_manifest" "storage" {
  cluster_name = eks_cluster.main.id

  yaml = <<-YAML
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata:
      name: gp3
      annotations:
        storageclass.kubernetes.io/is-default-class: "true"
    provisioner: ebs.csi.eks.amazonaws.com
    volumeBindingMode: WaitForFirstConsumer
    parameters:
      type: gp3
      encrypted: "true"
  YAML
}
