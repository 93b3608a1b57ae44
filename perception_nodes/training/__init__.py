"""One training loop, its augmentation and the export."""
