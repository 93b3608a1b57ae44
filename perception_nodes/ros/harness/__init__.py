"""Starting nodes, feeding them frames and recording their answers. None of this runs on a robot."""
