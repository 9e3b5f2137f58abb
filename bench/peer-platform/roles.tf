locals {
  service_accounts = {
    aws-load-balancer-controller = "kube-system:aws-load-balancer-controller"
    cert-manager                 = "cert-manager:cert-manager"
    ebs                          = "kube-system:ebs-csi-controller-sa"
    external-dns                 = "external-dns:external-dns"
    external-secrets             = "external-secrets:external-secrets"
    karpenter                    = "karpenter:karpenter"
    shop                         = "shop:web"
  }
  controller_policies = merge([
    for role, controller in var.controllers :
    { for index, json in controller.policies : "${role}-${index}" => { role = role, json = json } }
  ]...)
}

resource "aws_iam_role" "irsa" {
  for_each = local.service_accounts
  name     = "${var.name}-${each.key}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRoleWithWebIdentity"
      Principal = { Federated = aws_iam_openid_connect_provider.this.arn }
      Condition = {
        StringEquals = {
          "${local.issuer}:aud" = "sts.amazonaws.com"
          "${local.issuer}:sub" = "system:serviceaccount:${each.value}"
        }
      }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "managed" {
  for_each   = { ebs = "service-role/AmazonEBSCSIDriverPolicy", shop = "AmazonS3ReadOnlyAccess" }
  role       = aws_iam_role.irsa[each.key].name
  policy_arn = "arn:aws:iam::aws:policy/${each.value}"
}

resource "aws_iam_policy" "controller" {
  for_each = local.controller_policies
  name     = "${var.name}-${each.key}"
  policy   = each.value.json
}

resource "aws_iam_role_policy_attachment" "controller" {
  for_each   = local.controller_policies
  role       = aws_iam_role.irsa[each.value.role].name
  policy_arn = aws_iam_policy.controller[each.key].arn
}
