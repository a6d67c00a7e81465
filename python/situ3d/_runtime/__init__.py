"""The one bridge to PyTorch: calls, autograd and registered operators."""
