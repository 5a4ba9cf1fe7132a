"""Matrix products and reductions on tinygrad's HIP back end, checked against plain Python."""

import math
import random

from tinygrad import Device, Tensor, dtypes

Matrix = list[list[float]]


def matrix(rows: int, columns: int) -> Matrix:
    """Small integers, so that every order of summation gives the same answer."""
    return [[float(random.randint(-4, 4)) for _ in range(columns)] for _ in range(rows)]


def product(left: Matrix, right: Matrix) -> Matrix:
    columns = list(zip(*right, strict=True))
    return [[sum(a * b for a, b in zip(row, it, strict=True)) for it in columns] for row in left]


def main() -> None:
    assert Device.DEFAULT == "HIP", Device.DEFAULT
    random.seed(1)

    left, right = matrix(37, 53), matrix(53, 29)
    assert (Tensor(left) @ Tensor(right)).tolist() == product(left, right)

    # Whole tiles of halves, for which tinygrad uses the matrix cores.
    left, right = matrix(64, 64), matrix(64, 64)
    halves = [Tensor(it).cast(dtypes.half).realize() for it in (left, right)]
    assert halves[0].matmul(halves[1], dtype=dtypes.float).tolist() == product(left, right)

    values = matrix(96, 1024)
    assert Tensor(values).sum().item() == sum(map(sum, values))
    assert Tensor(values).argmax(axis=1).tolist() == [row.index(max(row)) for row in values]

    powers = [math.exp(value) for value in values[0]]
    total = sum(powers)
    for share, power in zip(Tensor(values[0]).softmax().tolist(), powers, strict=True):
        assert math.isclose(share, power / total, rel_tol=1e-5)


main()
