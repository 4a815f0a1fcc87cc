import numpy as np

from distal import ir
from distal.codegen.passes import outline
from kernels import nodes, run


def sections(count, odd_one=False):
    """They differ in a buffer, a length and a factor."""
    with ir.define("f") as function:
        for number in range(count):
            with ir.section(f"part {number}"), ir.loop(0, 2 + number % 3) as k:
                values = ir.buffer(f"x{number}", ir.FLOAT64)
                value = values[k]
                for _ in range(10):
                    value = value * (number + 0.5) + 1
                values[k] = -value if odd_one and number == 0 else value
    return function


def test_sections_of_one_shape_share_a_function():
    unit = outline([sections(30, odd_one=True)])
    assert len(unit) == 2 and len(nodes(unit[0].body, "call")) == 29
    given = {f"x{number}": np.arange(4.0) for number in range(30)}
    np.testing.assert_equal(run(unit, **given), run([sections(30, odd_one=True)], **given))


def test_a_few_small_ones_stay_in_place():
    assert len(outline([sections(3)])) == 1


def test_short_sections_share_a_function_if_they_hold_long_ones():
    with ir.define("f") as function:
        for number in range(12):
            with ir.section(f"part {number}"):
                values = ir.buffer(f"x{number}", ir.FLOAT64)
                values[0] = ir.apply("exp", values[0])
    assert len(outline([function])) == 2
