terraform {
  required_providers { eks = { source = "terraform.local/local/eks" } }
}

variable "name" { type = string }
variable "cidr" { type = string }
variable "zone_id" { type = string }
variable "developer_arns" { type = set(string) }
variable "chart_repository" { type = string } # A mirror of the charts, or null for upstream.

resource "eks_vpc" "main" {
  name          = var.name
  cidr          = var.cidr
  nat           = "per_zone"
  cluster_names = [var.name]
}

resource "eks_cluster" "main" {
  name            = var.name
  version         = "1.36"
  subnet_ids      = eks_vpc.main.control_plane_subnet_ids
  endpoint_access = "both"
  encryption      = { enabled = true }
  log_types       = ["api", "audit", "authenticator"]
}

resource "eks_access" "developers" {
  for_each      = var.developer_arns
  cluster_name  = eks_cluster.main.id
  principal_arn = each.value
  policies      = [{ name = "AmazonEKSEditPolicy", namespaces = ["shop"] }]
}

resource "eks_nodegroup" "system" {
  cluster_name       = eks_cluster.main.id
  kubernetes_version = eks_cluster.main.version
  name               = "system"
  subnet_ids         = eks_vpc.main.private_subnet_ids
  instance_types     = ["m5.xlarge"]
  min_size           = 2
  max_size           = 4
}

# Whatever takes its cluster from the system group is created after those nodes, and destroyed before them.
resource "eks_addon" "main" {
  for_each           = { vpc-cni = null, kube-proxy = null, coredns = null, aws-ebs-csi-driver = {} }
  cluster_name       = eks_nodegroup.system.cluster_name
  kubernetes_version = eks_cluster.main.version
  name               = each.key
  role               = each.value
}

resource "eks_windows_nodegroup" "main" {
  cluster_name       = eks_nodegroup.system.cluster_name
  kubernetes_version = eks_cluster.main.version
  name               = "windows"
  subnet_ids         = eks_vpc.main.private_subnet_ids
  taints             = [{ key = "os", value = "windows", effect = "NoSchedule" }]
}

resource "eks_load_balancer_controller" "main" {
  cluster_name = eks_nodegroup.system.cluster_name
  chart        = { repository = var.chart_repository }
}

resource "eks_externaldns" "main" {
  cluster_name = eks_nodegroup.system.cluster_name
  zone_ids     = [var.zone_id]
  chart        = { repository = var.chart_repository }
}

resource "eks_karpenter_install" "main" {
  cluster_name = eks_nodegroup.system.cluster_name
  chart        = { repository = var.chart_repository }
}

resource "eks_karpenter_nodepool" "main" {
  for_each       = toset(["on-demand", "spot"])
  cluster_name   = eks_karpenter_install.main.cluster_name
  name           = each.key
  node_role_name = eks_karpenter_install.main.node_role_name
  subnet_ids     = eks_vpc.main.private_subnet_ids
  capacity_types = [each.key]
}

resource "eks_controller" "main" {
  for_each = {
    cert-manager     = { hosted_zone_arns = ["arn:aws:route53:::hostedzone/${var.zone_id}"] }
    external-secrets = { secrets_manager_arns = ["arn:aws:secretsmanager:*:*:secret:${var.name}/*"] }
    metrics-server   = null
  }
  cluster_name = eks_nodegroup.system.cluster_name
  name         = each.key
  preset       = each.value
  chart        = { repository = var.chart_repository }
}

resource "eks_manifest" "issuer" {
  cluster_name = eks_controller.main["cert-manager"].cluster_name
  yaml         = <<-YAML
    apiVersion: cert-manager.io/v1
    kind: ClusterIssuer
    metadata: { name: letsencrypt }
    spec:
      acme:
        server: https://acme-v02.api.letsencrypt.org/directory
        privateKeySecretRef: { name: letsencrypt }
        solvers: [{ dns01: { route53: { hostedZoneID: ${var.zone_id} } } }]
  YAML
}

resource "eks_manifest" "base" {
  cluster_name = eks_cluster.main.id
  yaml         = <<-YAML
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: { name: gp3, annotations: { storageclass.kubernetes.io/is-default-class: "true" } }
    provisioner: ebs.csi.aws.com
    volumeBindingMode: WaitForFirstConsumer
    parameters: { type: gp3, encrypted: "true" }
    ---
    { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  YAML
}

resource "eks_irsa_role" "shop" {
  cluster_name            = eks_manifest.base.cluster_name
  service_accounts        = ["shop:web"]
  manage_service_accounts = true
  policy_arns             = ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"]
}
