# Two environments from one module, in one apply and with no other provider.

variable "zone_id" { type = string }
variable "chart_repository" { default = null }
variable "developer_arns" {
  type    = set(string)
  default = []
}

module "platform" {
  source           = "./platform"
  for_each         = { staging = "10.1.0.0/16", production = "10.2.0.0/16" }
  name             = each.key
  cidr             = each.value
  zone_id          = var.zone_id
  developer_arns   = var.developer_arns
  chart_repository = var.chart_repository
}
