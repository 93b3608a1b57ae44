"""The lane network and what it learns."""
