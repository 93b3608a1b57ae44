"""Parts that the scene renderers share."""
