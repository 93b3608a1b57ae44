"""Labels, their files and their warps, and the stage on which synthetic scenes are painted. No node loads this."""
