"""Rounding a convolution's weights so that its output changes least."""

from typing import NamedTuple

import numpy as np

from perception_nodes.core.arrays import Array

# Without VNNI, x86 adds two products of a byte and a weight in 16 bits. With weights up to this, that cannot overflow,
# so every processor gives the same result. Depthwise kernels are multiplied in more bits.
MAX_DENSE_WEIGHT, MAX_DEPTHWISE_WEIGHT = 64, 127
DAMPING_SHARE = 0.003  # This share of the inputs' mean variance keeps their covariance invertible.
MAX_BIAS_STEPS = 2**30


class Rounded(NamedTuple):
    weight: Array  # These are int8.
    bias: Array  # These are int32.
    steps: Array  # In each output channel, one unit of both stands for this much.


def rounded(weight: Array, bias: Array, patches: Array) -> Rounded:
    """`patches` are samples of what the kernel reads. The bias makes up for the mean error on them."""
    is_depthwise = weight.shape[1] != patches.shape[1]
    flat, largest = weight.reshape(len(weight), -1), MAX_DEPTHWISE_WEIGHT if is_depthwise else MAX_DENSE_WEIGHT
    steps = np.maximum(np.abs(flat).max(axis=1) / largest, np.abs(bias) / MAX_BIAS_STEPS + 1e-20)
    exact = flat / steps[:, None]
    whole = exact.round() if is_depthwise else _compensated(exact, patches.reshape(len(patches), -1))
    mean_error = ((exact - whole) * patches.mean(axis=0).reshape(-1, flat.shape[1])).sum(axis=1)
    return Rounded(whole.astype(np.int8).reshape(weight.shape), (bias / steps + mean_error).round().astype("i4"), steps)


def _compensated(exact: Array, inputs: Array) -> Array:
    """Round input by input, and let those that remain make up for each error (Frantar et al., 2023)."""
    covariance = np.cov(inputs, rowvar=False, dtype=np.float32).astype(np.float64)
    order = np.argsort(-covariance.diagonal())
    damping = DAMPING_SHARE * covariance.diagonal().mean() + 1e-6
    factor = np.linalg.cholesky(np.linalg.inv(covariance[np.ix_(order, order)] + damping * np.eye(len(order))))
    left, whole = exact.T[order].astype(np.float64), np.zeros_like(exact)
    for index, column in enumerate(order):
        whole[:, column] = left[index].round().clip(-MAX_DENSE_WEIGHT, MAX_DENSE_WEIGHT)
        left[index:] -= np.outer(factor[index:, index] / factor[index, index], left[index] - whole[:, column])
    return whole
