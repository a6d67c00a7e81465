"""Virtual GPUs backed by the CPU: what PyTorch needs beyond the stand-in of src/check/stand_in."""
