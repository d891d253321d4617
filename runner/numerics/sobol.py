"""A scrambled Sobol sequence. scipy has one, but importing it takes longer than a small study.

The direction numbers come from irreducible polynomials (Faure and Lemieux, 2016) with random
initial values. They are scrambled by a random linear map and a digital shift (Matoušek, 1998).
"""

from collections.abc import Iterator
from itertools import count, islice, takewhile

import numpy as np

from runner.core.arrays import Array

# With the usual 30 bits, points would coincide and pass for atoms.
_BITS = 52


def sobol(dimensions: int, log_size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Yield each coordinate in turn of 2 ** `log_size` points, all strictly between 0 and 1."""
    for polynomial in islice(_irreducible(), dimensions):
        leading = 1 << (_BITS - 1 - np.arange(log_size))
        # Each binary digit of a point goes to itself, and at random to the digits after it.
        images = leading | rng.integers(leading)
        points = rng.integers(1 << _BITS, size=1)
        for index, number in enumerate(_direction_numbers(polynomial, log_size, rng)):
            digits = number >> (index - np.arange(index + 1)) & 1
            points = np.append(points, points ^ np.bitwise_xor.reduce(images[: index + 1] * digits))
        yield (points + 0.5) / (1 << _BITS)


def _direction_numbers(polynomial: int, size: int, rng: np.random.Generator) -> list[int]:
    """Return Sobol's odd numbers m, of which the kth has at most k bits."""
    degree = polynomial.bit_length() - 1
    if polynomial == 0b10:
        return [1] * size
    numbers = [2 * int(rng.integers(1 << index)) + 1 for index in range(min(degree, size))]
    while len(numbers) < size:
        following = numbers[-degree]
        for back in range(1, degree + 1):
            following ^= (polynomial >> (degree - back) & 1) * numbers[-back] << back
        numbers.append(following)
    return numbers


def _irreducible() -> Iterator[int]:
    """Yield the irreducible polynomials modulo 2 in order, with their coefficients as bits."""
    found: list[int] = []
    for candidate in count(2):
        most = 1 << (candidate.bit_length() + 1) // 2
        if all(_remainder(candidate, each) for each in takewhile(most.__gt__, found)):
            found.append(candidate)
            yield candidate


def _remainder(dividend: int, divisor: int) -> int:
    while (shift := dividend.bit_length() - divisor.bit_length()) >= 0:
        dividend ^= divisor << shift
    return dividend
