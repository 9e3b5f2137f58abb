# Takes over a cluster that exists, with Terraform 1.14 or later:
#
#   terraform query -var cluster=prod -generate-config-out=generated.tf
#   terraform apply

terraform {
  required_providers {
    eks = { source = "terraform.local/local/eks" }
  }
}

provider "eks" {}
