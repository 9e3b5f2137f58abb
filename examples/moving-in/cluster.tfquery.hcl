# Lists all that the cluster has. Delete the blocks of the types that are to stay where they are.

variable "cluster" { type = string }

list "eks_cluster" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_vpc" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_network_tags" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_nodegroup" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_windows_nodegroup" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_fargate_profile" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_addon" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_capability" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_karpenter_install" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_karpenter_nodepool" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_load_balancer_controller" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_externaldns" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_controller" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_helm_release" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_irsa_role" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_access" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_security_group" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}

list "eks_manifest" "found" {
  provider = eks
  limit    = 1000
  config { cluster_name = var.cluster }
}
