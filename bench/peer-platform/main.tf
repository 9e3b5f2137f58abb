# The objects of examples/production/platform, made with hashicorp/aws, hashicorp/helm and hashicorp/kubernetes.

variable "name" { type = string }
variable "cidr" { type = string }
variable "zone_id" { type = string }
variable "developer_arns" { type = set(string) }
variable "chart_repository" { type = string }
variable "kubeconfig" { type = string }

variable "controllers" {
  description = "By the name of its release, each controller's chart version and policies."
  type        = map(object({ version = string, policies = list(string) }))
}

variable "has_crds" {
  description = "kubernetes_manifest cannot plan an object before its CRD exists, so a first apply sets this to false."
  type        = bool
}

data "aws_caller_identity" "this" {}

locals {
  account        = data.aws_caller_identity.this.account_id
  region         = aws_vpc.this.region
  issuer         = trimprefix(aws_eks_cluster.this.identity[0].oidc[0].issuer, "https://")
  security_group = aws_eks_cluster.this.vpc_config[0].cluster_security_group_id
}

# aws_eks_cluster_auth would sign its token for the sandbox's STS, which EKS does not accept.
provider "kubernetes" {
  config_path    = var.kubeconfig
  config_context = aws_eks_cluster.this.id
}

provider "helm" {
  kubernetes = {
    config_path    = var.kubeconfig
    config_context = aws_eks_cluster.this.id
  }
}
