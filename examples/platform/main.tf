# A cluster with storage, certificates, secrets and GitOps, in one apply and with no other provider.

terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

variable "subnet_ids" {
  description = "Private subnets in two zones, with a way to the internet."
  type        = list(string)
}

variable "zone_id" {
  description = "The hosted zone in which cert-manager answers DNS challenges."
  type        = string
}

variable "applications_repository" {
  description = "The Git repository that Argo CD deploys."
  type        = string
  default     = "https://git.example.com/platform/applications.git"
}

variable "chart_repository" {
  description = "A mirror of the charts; null is upstream."
  type        = string
  default     = null
}

resource "eks_cluster" "main" {
  name            = "platform"
  version         = "1.36"
  subnet_ids      = var.subnet_ids
  endpoint_access = "both"
}

resource "eks_nodegroup" "system" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  name               = "system"
  subnet_ids         = var.subnet_ids
  instance_types     = ["m5.xlarge"]
  min_size           = 2
  max_size           = 4
}

resource "eks_irsa_role" "ebs" {
  cluster_name     = eks_cluster.main.id
  service_accounts = ["kube-system:ebs-csi-controller-sa"]
  presets          = { ebs_csi = {} }
}

resource "eks_addon" "ebs" {
  cluster_name             = eks_cluster.main.id
  kubernetes_version       = eks_cluster.main.version
  name                     = "aws-ebs-csi-driver"
  service_account_role_arn = eks_irsa_role.ebs.arn

  depends_on = [eks_nodegroup.system]
}

resource "eks_manifest" "gp3" {
  cluster_name = eks_cluster.main.id

  objects = [{
    apiVersion = "storage.k8s.io/v1"
    kind       = "StorageClass"
    metadata = {
      name        = "gp3"
      annotations = { "storageclass.kubernetes.io/is-default-class" = "true" }
    }
    provisioner          = "ebs.csi.aws.com"
    volumeBindingMode    = "WaitForFirstConsumer"
    allowVolumeExpansion = true
    parameters           = { type = "gp3", encrypted = "true" }
  }]
}

resource "eks_controller" "cert_manager" {
  cluster_name = eks_cluster.main.id
  name         = "cert-manager"
  preset       = { hosted_zone_arns = ["arn:aws:route53:::hostedzone/${var.zone_id}"] }
  chart        = { repository = var.chart_repository }

  depends_on = [eks_nodegroup.system]
}

resource "eks_manifest" "issuer" {
  cluster_name = eks_cluster.main.id

  objects = [{
    apiVersion = "cert-manager.io/v1"
    kind       = "ClusterIssuer"
    metadata   = { name = "letsencrypt" }
    spec = {
      acme = {
        server              = "https://acme-v02.api.letsencrypt.org/directory"
        privateKeySecretRef = { name = "letsencrypt" }
        solvers             = [{ dns01 = { route53 = { hostedZoneID = var.zone_id } } }]
      }
    }
  }]

  depends_on = [eks_controller.cert_manager]
}

resource "eks_controller" "external_secrets" {
  cluster_name = eks_cluster.main.id
  name         = "external-secrets"
  preset       = { secrets_manager_arns = ["arn:aws:secretsmanager:*:*:secret:platform/*"] }
  chart        = { repository = var.chart_repository }

  depends_on = [eks_nodegroup.system]
}

resource "eks_manifest" "secret_store" {
  cluster_name = eks_cluster.main.id

  objects = [{
    apiVersion = "external-secrets.io/v1"
    kind       = "ClusterSecretStore"
    metadata   = { name = "secrets-manager" }
    spec       = { provider = { aws = { service = "SecretsManager", region = eks_cluster.main.region } } }
  }]

  depends_on = [eks_controller.external_secrets]
}

resource "eks_controller" "argo_cd" {
  cluster_name = eks_cluster.main.id
  name         = "argo-cd"
  chart        = { repository = var.chart_repository }

  depends_on = [eks_nodegroup.system]
}

resource "eks_manifest" "applications" {
  cluster_name = eks_cluster.main.id
  namespace    = eks_controller.argo_cd.release.namespace

  objects = [{
    apiVersion = "argoproj.io/v1alpha1"
    kind       = "Application"
    metadata   = { name = "applications" }
    spec = {
      project     = "default"
      source      = { repoURL = var.applications_repository, path = ".", targetRevision = "HEAD" }
      destination = { server = "https://kubernetes.default.svc", namespace = "default" }
      syncPolicy  = { automated = { prune = true } }
    }
  }]
}
