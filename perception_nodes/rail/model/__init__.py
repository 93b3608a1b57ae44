"""The rail network, the switch classifier, and what they learn."""
