# One resource for each object
#
# The keys are `Namespace/shop` and `ServiceAccount/default/reports`.

locals {
  objects = <<-YAML
    { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
    ---
    { apiVersion: v1, kind: ServiceAccount, metadata: { name: reports, namespace: default } }
  YAML
}

resource "eks_manifest" "each" {
  for_each     = provider::eks::split_yaml(local.objects)
  cluster_name = var.cluster_name
  yaml         = each.value
}
