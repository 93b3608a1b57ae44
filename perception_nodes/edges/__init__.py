"""Obstacle edges and open sky for UAVs, with a multiscale residual network."""
