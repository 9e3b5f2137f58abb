# A policy for a role that is managed elsewhere
#
# The output is the document for an `aws_iam_policy`.

locals {
  zones = { hosted_zone_arns = ["arn:aws:route53:::hostedzone/${var.zone_id}"] }
}

output "cert_manager_policy" {
  value = provider::eks::preset_policy("cert_manager", local.zones, "111122223333", "eu-west-1").json
}
