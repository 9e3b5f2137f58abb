# Rows of aws-auth, on a cluster that has no access entries.

terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

variable "cluster_name" { type = string }
variable "rows" { type = number }

resource "eks_access" "team" {
  count         = var.rows
  cluster_name  = var.cluster_name
  principal_arn = "arn:aws:iam::111122223333:role/team-${count.index}"
  groups        = ["team-${count.index}"]
}
