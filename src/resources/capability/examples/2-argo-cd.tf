# Argo CD with single sign-on
#
# The members of one group of IAM Identity Center administer Argo CD. With `cluster_admin`, Argo CD can deploy to this
# cluster.

resource "eks_capability" "argo_cd" {
  cluster_name  = var.cluster_name
  name          = "argo-cd"
  type          = "ARGOCD"
  cluster_admin = true

  configuration = {
    argo_cd = {
      idc_instance_arn = "arn:aws:sso:::instance/ssoins-1234567890abcdef"
      admins           = { groups = ["a1b2c3d4-5678-90ab-cdef-111122223333"] }
    }
  }
}
