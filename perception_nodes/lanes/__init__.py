"""Road lanes, with C-Net."""
