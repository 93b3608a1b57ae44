"""The teacher: frozen DINOv2 features, and small heads that tell what each pixel shows and how near it is."""

DINO = "facebook/dinov2-small"
