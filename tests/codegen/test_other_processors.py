"""Kernels for machines that the tests do not run on. `.ci/arm` also runs some."""

import re

import llvmlite.binding as llvm
import pytest

from distal.codegen.backends.cpu import Cpu
from kernels import whole_unit, with_every_feature

# Each with the first bytes of its object files.
TARGETS = {
    "ARM macOS": (Cpu("arm64-apple-macosx11.0.0", "apple-m1"), b"\xcf\xfa\xed\xfe"),
    "Windows": (Cpu("x86_64-pc-windows-msvc", "x86-64-v3"), b"\x7fELF"),
    "ARM Linux": (Cpu("aarch64-unknown-linux-gnu", "neoverse-n1"), b"\x7fELF"),
}


@pytest.mark.parametrize("size", [3, 20])
@pytest.mark.parametrize("name", TARGETS)
def test_a_kernel_compiles_and_needs_no_library(name, size):
    (target, magic), (net, hooks) = TARGETS[name], with_every_feature(size)
    image = target.compile(whole_unit(net, "cpu", hooks=hooks)[0]).image
    assert image.startswith(magic)
    assert any(section.is_text() for section in llvm.ObjectFileRef.from_data(image).sections())
    assert not re.search(rb"\0_*(fmaf?|floorf?|expf?|logf?|mem(cpy|set))\0", image)
