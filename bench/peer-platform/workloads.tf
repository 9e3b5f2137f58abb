locals {
  settings = {
    cert-manager     = { crds = { enabled = true } }
    external-secrets = {}
    metrics-server   = {}
    external-dns = {
      provider   = { name = "aws" }
      txtOwnerId = var.name
      env        = [{ name = "AWS_DEFAULT_REGION", value = local.region }]
      extraArgs  = ["--zone-id-filter=${var.zone_id}"]
    }
    karpenter = {
      settings = { clusterName = var.name, interruptionQueue = aws_sqs_queue.interruptions.name }
    }
  }
  accounts = {
    for name, role in aws_iam_role.irsa :
    name => { serviceAccount = { name = name, annotations = { "eks.amazonaws.com/role-arn" = role.arn } } }
  }
}

resource "kubernetes_namespace_v1" "this" {
  for_each = toset(["cert-manager", "external-dns", "external-secrets", "karpenter", "shop"])
  metadata {
    name = each.key
  }
}

resource "helm_release" "load_balancer_controller" {
  name       = "aws-load-balancer-controller"
  namespace  = "kube-system"
  repository = var.chart_repository
  chart      = "aws-load-balancer-controller"
  version    = var.controllers["aws-load-balancer-controller"].version
  values = [
    yamlencode({ clusterName = var.name, region = local.region, vpcId = aws_vpc.this.id }),
    yamlencode(local.accounts["aws-load-balancer-controller"]),
  ]
  depends_on = [aws_eks_node_group.this, aws_iam_role_policy_attachment.controller]
}

# They come after the load balancer controller, whose webhook refuses every Service until its pods are ready.
resource "helm_release" "controller" {
  for_each   = local.settings
  name       = each.key
  namespace  = try(kubernetes_namespace_v1.this[each.key].id, "kube-system")
  repository = var.chart_repository
  chart      = each.key
  version    = var.controllers[each.key].version
  skip_crds  = each.key == "karpenter"
  values     = [yamlencode(each.value), yamlencode(try(local.accounts[each.key], {}))]
  depends_on = [helm_release.load_balancer_controller, helm_release.karpenter_crd]
}

resource "kubernetes_storage_class_v1" "gp3" {
  metadata {
    name        = "gp3"
    annotations = { "storageclass.kubernetes.io/is-default-class" = "true" }
  }
  storage_provisioner = "ebs.csi.aws.com"
  volume_binding_mode = "WaitForFirstConsumer"
  parameters          = { type = "gp3", encrypted = "true" }
}

resource "kubernetes_manifest" "issuer" {
  count = var.has_crds ? 1 : 0
  manifest = {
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
  }
  depends_on = [helm_release.controller]
}

resource "kubernetes_service_account_v1" "web" {
  metadata {
    name        = "web"
    namespace   = kubernetes_namespace_v1.this["shop"].id
    annotations = { "eks.amazonaws.com/role-arn" = aws_iam_role.irsa["shop"].arn }
  }
}
