locals {
  node_roles    = toset(["system", "windows", "karpenter"])
  node_policies = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy"]
  groups = {
    system  = { ami_type = "AL2023_x86_64_STANDARD", device = "/dev/xvda", type = "m5.xlarge", size = 2 }
    windows = { ami_type = "WINDOWS_CORE_2022_x86_64", device = "/dev/sda1", type = "m5.large", size = 1 }
  }
}

resource "aws_iam_role" "node" {
  for_each = local.node_roles
  name     = "${var.name}-${each.key}-node"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "node" {
  for_each   = { for pair in setproduct(local.node_roles, local.node_policies) : join("/", pair) => pair }
  role       = aws_iam_role.node[each.value[0]].name
  policy_arn = "arn:aws:iam::aws:policy/${each.value[1]}"
}

resource "aws_eks_access_entry" "node" {
  for_each      = local.node_roles
  cluster_name  = aws_eks_cluster.this.name
  principal_arn = aws_iam_role.node[each.key].arn
  type          = each.key == "windows" ? "EC2_WINDOWS" : "EC2_LINUX"
}

resource "aws_launch_template" "this" {
  for_each               = local.groups
  name                   = "${var.name}-${each.key}"
  vpc_security_group_ids = [local.security_group]

  block_device_mappings {
    device_name = each.value.device
    ebs {
      volume_size           = 50
      volume_type           = "gp3"
      encrypted             = true
      delete_on_termination = true
    }
  }

  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 2
  }
}

resource "aws_eks_node_group" "this" {
  for_each        = local.groups
  cluster_name    = aws_eks_cluster.this.name
  node_group_name = each.key
  node_role_arn   = aws_eks_access_entry.node[each.key].principal_arn
  subnet_ids      = values(aws_subnet.private)[*].id
  ami_type        = each.value.ami_type
  instance_types  = [each.value.type]

  launch_template {
    id      = aws_launch_template.this[each.key].id
    version = aws_launch_template.this[each.key].latest_version
  }

  scaling_config {
    min_size     = each.value.size
    desired_size = each.value.size
    max_size     = 4
  }

  dynamic "taint" {
    for_each = each.key == "windows" ? ["windows"] : []
    content {
      key    = "os"
      value  = taint.value
      effect = "NO_SCHEDULE"
    }
  }

  depends_on = [aws_iam_role_policy_attachment.node, aws_route_table_association.private]
}
