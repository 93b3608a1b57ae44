"""The backbones, layers and losses that the networks share. This needs torch."""
