"""What all workloads share on the way from runs to figures."""
