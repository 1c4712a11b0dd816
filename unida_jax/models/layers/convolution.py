"""A convolution whose gradients are fast on the CPU.

XLA's CPU backend has good kernels for matrix products and for plain forward convolutions, but not
for the dilated convolutions that autodiff derives. So both gradients are written in those terms.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from unida_jax.models.layers.cpu import materialize
from unida_jax.models.precision import matmul, product_precision
from unida_jax.platform.compiler import on_cpu

FeatureMap = Float[Array, "batch height width channels"]
Kernel = Float[Array, "size size inputs outputs"]


def convolve(x: FeatureMap, kernel: Kernel, stride: int) -> FeatureMap:
    """PyTorch's `conv2d` with an odd kernel and `padding=size // 2`, in the type of `x`."""
    return (_convolve_on_cpu if on_cpu() else lax_convolve)(x, kernel.astype(x.dtype), stride)


def depthwise(x: FeatureMap, kernel: Float[Array, "size size 1 channels"]) -> FeatureMap:
    """Convolves each channel with a filter of its own, keeping the size."""
    (_, height, width, channels), size, kernel = x.shape, len(kernel), kernel.astype(x.dtype)
    if not on_cpu():
        layout = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(
            x, kernel, (1, 1), "SAME", None, None, layout, channels, 1, product_precision(x.dtype)
        )
    # A sum of shifted copies, written for XLA to fuse into one loop.
    x = materialize(jnp.pad(x, [(0, 0), *[(size // 2,) * 2] * 2, (0, 0)]))
    taps = [
        x[:, i : i + height, j : j + width] * kernel[i, j] for i in range(size) for j in range(size)
    ]
    return sum(taps[1:], taps[0])


def lax_convolve(
    x: FeatureMap, kernel: Kernel, stride: int, padding: list[tuple[int, int]] | None = None
) -> FeatureMap:
    """XLA's own convolution."""
    return jax.lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        padding or [(len(kernel) // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision=product_precision(x.dtype),
    )


def interleave(phases: list[list[FeatureMap]], shape: tuple[int, ...]) -> FeatureMap:
    """The map `x` of this shape for which `phases[i][j]` is `x[:, i::stride, j::stride]`."""
    stride, (batch, height, width, _) = len(phases), phases[0][0].shape
    x = jnp.stack([jnp.concatenate(row, axis=-1) for row in phases], axis=2)
    return x.reshape(batch, height * stride, width * stride, -1)[:, : shape[1], : shape[2]]


def _rows(x: FeatureMap) -> Float[Array, "pixels channels"]:
    return x.reshape(-1, x.shape[-1])


def _correlate(
    x: FeatureMap, kernel: Kernel, stride: int, padding: list[tuple[int, int]] | None = None
) -> FeatureMap:
    if kernel.shape[:2] != (1, 1):
        return lax_convolve(x, kernel, stride, padding)
    x = jax.lax.slice(x, (0, 0, 0, 0), x.shape, (1, stride, stride, 1))
    return matmul(_rows(x), kernel[0, 0]).reshape(*x.shape[:-1], -1)


def _unfold(x: FeatureMap, axis: int, size: int, stride: int) -> FeatureMap:
    """Joins the channels of each pixel's `size` neighbours along `axis`."""
    length = x.shape[axis]
    x = jnp.pad(x, [(size // 2,) * 2 if i == axis else (0, 0) for i in range(x.ndim)])
    taps = [jax.lax.slice_in_dim(x, i, i + length, stride, axis) for i in range(size)]
    return jnp.concatenate(taps, axis=-1)


def _kernel_gradient(x: FeatureMap, grad: FeatureMap, size: int, stride: int) -> Kernel:
    inputs, outputs = x.shape[-1], grad.shape[-1]
    x = _unfold(x, 2, size, stride)
    if stride > 1:
        product = matmul(_rows(_unfold(x, 1, size, stride)).T, _rows(grad))
        return product.reshape(size, size, inputs, outputs)
    # Unfolding each operand along one axis copies 2·size arrays instead of size².
    product = matmul(_rows(x).T, _rows(_unfold(grad, 1, size, 1)))
    return product.reshape(size, inputs, size, outputs).transpose(2, 0, 1, 3)[::-1]


def _input_gradient(
    kernel: Kernel, grad: FeatureMap, shape: tuple[int, ...], stride: int
) -> FeatureMap:
    """Pixels with the same position modulo the stride meet the same taps: one convolution each."""

    def phase(row: int, column: int) -> FeatureMap:
        ahead, first = zip(
            *(divmod(i + len(kernel) // 2, stride) for i in (row, column)), strict=True
        )
        taps = kernel[first[0] :: stride, first[1] :: stride]
        if taps.size == 0:
            return jnp.zeros((*grad.shape[:-1], shape[-1]), grad.dtype)
        padding = [(n - 1 - high, high) for n, high in zip(taps.shape[:2], ahead, strict=True)]
        # oneDNN is not used for a kernel that XLA can see to be reversed.
        return _correlate(grad, materialize(taps[::-1, ::-1].swapaxes(2, 3)), 1, padding)

    return interleave([[phase(i, j) for j in range(stride)] for i in range(stride)], shape)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def _convolve_on_cpu(x: FeatureMap, kernel: Kernel, stride: int) -> FeatureMap:
    return _correlate(x, kernel, stride)


@partial(jax.jit, static_argnums=0)
def _backward(
    stride: int, saved: tuple[FeatureMap, Kernel], grad: FeatureMap
) -> tuple[FeatureMap, Kernel]:
    x, kernel = saved
    return _input_gradient(kernel, grad, x.shape, stride), _kernel_gradient(
        x, grad, len(kernel), stride
    )


_convolve_on_cpu.defvjp(
    lambda x, kernel, stride: (_correlate(x, kernel, stride), (x, kernel)), _backward
)
