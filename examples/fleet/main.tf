# Three clusters in two regions, each with ExternalDNS and Karpenter, from one provider block.

terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

provider "eks" {
  default_tags {
    tags = { fleet = "example" }
  }
}

variable "subnet_ids" {
  description = "Private subnets in two zones of us-east-1, with a way to the internet."
  type        = list(string)
}

variable "europe_subnet_ids" {
  description = "The same in eu-west-1."
  type        = list(string)
}

variable "zone_id" {
  description = "The hosted zone that the clusters share."
  type        = string
}

variable "chart_repository" {
  description = "A mirror of the charts; null is upstream."
  type        = string
  default     = null
}

locals {
  clusters = {
    staging = { region = "us-east-1", subnet_ids = var.subnet_ids }
    prod-us = { region = "us-east-1", subnet_ids = var.subnet_ids }
    prod-eu = { region = "eu-west-1", subnet_ids = var.europe_subnet_ids }
  }
}

resource "eks_cluster" "fleet" {
  for_each = local.clusters

  region          = each.value.region
  name            = each.key
  version         = "1.36"
  subnet_ids      = each.value.subnet_ids
  endpoint_access = "both"
}

# The controllers run on Fargate, because Karpenter cannot run on the nodes that it launches.
resource "eks_fargate_profile" "controllers" {
  for_each = local.clusters

  region       = each.value.region
  cluster_name = eks_cluster.fleet[each.key].id
  name         = "controllers"
  subnet_ids   = each.value.subnet_ids
  selectors    = [for namespace in ["kube-system", "external-dns", "karpenter"] : { namespace = namespace }]
}

resource "eks_externaldns" "fleet" {
  for_each = local.clusters

  region       = each.value.region
  cluster_name = eks_fargate_profile.controllers[each.key].cluster_name
  zone_ids     = [var.zone_id]
  chart        = { repository = var.chart_repository }
}

resource "eks_karpenter_install" "fleet" {
  for_each = local.clusters

  region       = each.value.region
  cluster_name = eks_fargate_profile.controllers[each.key].cluster_name
  chart        = { repository = var.chart_repository }
}

# Two clusters share subnets, but a discovery tag can name only one cluster, so each pool lists its subnets.
resource "eks_karpenter_nodepool" "default" {
  for_each = local.clusters

  region         = each.value.region
  cluster_name   = eks_karpenter_install.fleet[each.key].cluster_name
  name           = "default"
  node_role_name = eks_karpenter_install.fleet[each.key].node_role_name
  subnet_ids     = each.value.subnet_ids
}
