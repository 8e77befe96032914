"""Jobs from Slurm and Kubernetes."""
