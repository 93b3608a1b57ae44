"""Rewriting a float graph in 8-bit integers, which ONNX Runtime runs about twice as fast on a CPU.

ONNX Runtime's own quantiser gives all channels of a map one step, which costs these networks points of accuracy, and it
leaves upsampling in float, which costs the gain. Here each channel has its own step, folded into the weights around it.
"""
