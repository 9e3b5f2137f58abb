locals {
  queue_name = "${var.name}-interruptions"
  queue_arn  = "arn:aws:sqs:${local.region}:${local.account}:${local.queue_name}"
  events = {
    health      = { source = ["aws.health"], detail-type = ["AWS Health Event"] }
    spot        = { source = ["aws.ec2"], detail-type = ["EC2 Spot Instance Interruption Warning"] }
    rebalance   = { source = ["aws.ec2"], detail-type = ["EC2 Instance Rebalance Recommendation"] }
    state       = { source = ["aws.ec2"], detail-type = ["EC2 Instance State-change Notification"] }
    reservation = { source = ["aws.ec2"], detail-type = ["EC2 Capacity Reservation Instance Interruption Warning"] }
  }
}

# With its policy inline, since an aws_sqs_queue_policy would add a wait of its own.
resource "aws_sqs_queue" "interruptions" {
  name                      = local.queue_name
  message_retention_seconds = 300
  sqs_managed_sse_enabled   = true
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect    = "Allow"
        Action    = "sqs:SendMessage"
        Resource  = local.queue_arn
        Principal = { Service = "events.amazonaws.com" }
        Condition = { ArnLike = { "aws:SourceArn" = "arn:aws:events:${local.region}:${local.account}:rule/*" } }
      },
      {
        Effect    = "Deny"
        Action    = "sqs:*"
        Resource  = local.queue_arn
        Principal = { AWS = "*" }
        Condition = { Bool = { "aws:SecureTransport" = "false" } }
      },
    ]
  })
}

resource "aws_cloudwatch_event_rule" "interruption" {
  for_each      = local.events
  name          = "${var.name}-${each.key}"
  event_pattern = jsonencode(each.value)
}

resource "aws_cloudwatch_event_target" "interruption" {
  for_each = local.events
  rule     = aws_cloudwatch_event_rule.interruption[each.key].name
  arn      = aws_sqs_queue.interruptions.arn
}

resource "aws_ec2_tag" "discovery" {
  resource_id = local.security_group
  key         = "karpenter.sh/discovery"
  value       = var.name
}

resource "helm_release" "karpenter_crd" {
  name       = "karpenter-crd"
  namespace  = kubernetes_namespace_v1.this["karpenter"].id
  repository = var.chart_repository
  chart      = "karpenter-crd"
  version    = var.controllers["karpenter"].version
}

resource "kubernetes_manifest" "node_class" {
  for_each = toset(var.has_crds ? ["on-demand", "spot"] : [])
  manifest = {
    apiVersion = "karpenter.k8s.aws/v1"
    kind       = "EC2NodeClass"
    # Without Karpenter's finalizer here, each plan would replace the object.
    metadata = { name = each.key, finalizers = ["karpenter.k8s.aws/termination"] }
    spec = {
      role                       = aws_iam_role.node["karpenter"].name
      amiSelectorTerms           = [{ alias = "al2023@latest" }]
      subnetSelectorTerms        = [{ tags = { "karpenter.sh/discovery" = var.name } }]
      securityGroupSelectorTerms = [{ tags = { "karpenter.sh/discovery" = var.name } }]
    }
  }
  depends_on = [helm_release.karpenter_crd]
}

resource "kubernetes_manifest" "node_pool" {
  for_each = kubernetes_manifest.node_class
  manifest = {
    apiVersion = "karpenter.sh/v1"
    kind       = "NodePool"
    metadata   = { name = each.key }
    spec = {
      template = {
        spec = {
          nodeClassRef = { group = "karpenter.k8s.aws", kind = "EC2NodeClass", name = each.key }
          requirements = [{ key = "karpenter.sh/capacity-type", operator = "In", values = [each.key] }]
        }
      }
    }
  }
}
