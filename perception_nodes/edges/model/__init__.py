"""The edge network and what it learns."""
