"""Training the networks. Only this package needs PyTorch, which is the extra `train`."""
