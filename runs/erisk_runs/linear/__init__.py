"""What the linear scorers share. Only fitting imports more than numpy and safetensors."""
