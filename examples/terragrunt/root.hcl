# What every unit shares: where its state is, and its provider block.

locals {
  region = "us-east-1"
}

# Units that have no lock file yet would race for OpenTofu's shared cache. Drop this once you have committed theirs.
terraform {
  extra_arguments "no_shared_provider_cache" {
    commands = ["init"]
    env_vars = { TF_PLUGIN_CACHE_DIR = "" }
  }
}

remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }

  config = {
    bucket         = "terraform-state-${get_aws_account_id()}"
    key            = "platform/${path_relative_to_include()}.tfstate"
    region         = local.region
    dynamodb_table = "terraform-locks"
    encrypt        = true
  }
}

generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite_terragrunt"
  contents  = <<-END
    provider "eks" {
      region = "${local.region}"

      default_tags {
        tags = { unit = "${path_relative_to_include()}" }
      }
    }
  END
}
