# Restart after a Secret changes
#
# Terraform invokes the action after it has updated the manifest. To restart at any other time, run
# `terraform apply -invoke=action.eks_restart_release.web`.

action "eks_restart_release" "web" {
  config {
    cluster_name = var.cluster_name
    namespace    = "default"
    name         = "web"
  }
}

resource "eks_manifest" "settings" {
  cluster_name = var.cluster_name
  objects      = [{ apiVersion = "v1", kind = "Secret", metadata = { name = "web" }, stringData = { mode = "blue" } }]

  lifecycle {
    action_trigger {
      events  = [after_update]
      actions = [action.eks_restart_release.web]
    }
  }
}
