import jax
from unida_jax.models.precision import product_precision


def convolve(x, kernel, stride):  # noqa: ANN001, ANN201
    pad = [(len(kernel) // 2,) * 2] * 2
    return jax.lax.conv_general_dilated(
        x,
        kernel.astype(x.dtype),
        (stride, stride),
        pad,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision=product_precision(x.dtype),
    )
