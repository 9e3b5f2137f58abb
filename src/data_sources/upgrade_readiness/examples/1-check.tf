# Warn when the next upgrade would fail
#
# Every plan shows a warning while something is in the way of the next minor version.

check "next_version" {
  data "eks_upgrade_readiness" "next" {
    cluster_name = var.cluster_name
  }

  assert {
    condition     = data.eks_upgrade_readiness.next.ready
    error_message = join("\n", [for finding in data.eks_upgrade_readiness.next.findings : "${finding.problem}. ${finding.remedy}"])
  }
}
