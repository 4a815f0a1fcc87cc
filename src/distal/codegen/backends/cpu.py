"""Machine code for a CPU, and the loading of it into this process."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from distal import ir
from distal.codegen.backends.assembly import ENTRY, AssemblyWriter, Slot
from distal.codegen.backends.instructions import spelled
from distal.codegen.cache import Code
from distal.codegen.passes import expand, hoist, outline, prune, stage, vectorise
from distal.ir import Function, Unit

_engines: list[Any] = []


@dataclass(frozen=True)
class Cpu:
    triple: str
    name: str
    features: str = ""

    @property
    def register_bits(self) -> int:
        features = self.features.split(",")
        if "+avx512f" in features or self.name == "x86-64-v4":
            return 512
        return 256 if "+avx2" in features or self.name == "x86-64-v3" else 128

    def lowered(self, unit: Unit) -> Unit:
        """The passes, in order."""
        functions = []
        for function in outline([prune(function) for function in unit]):
            function = prune(stage(hoist(function)))
            function = vectorise(prune(expand(function)), self.register_bits)
            functions.append(prune(hoist(function)))
        return functions

    def compile(self, unit: Unit) -> Code:
        writer = _CpuWriter(self.lowered(unit))
        module = llvm.parse_assembly(writer.text(), llvm.create_context())
        machine = self.machine()
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        # Our own passes have done the rest, and LLVM's full set would double the time.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
        return Code(machine.emit_object(module), list(writer.slots))

    def machine(self) -> Any:
        start_llvm()
        # LLVM's loader is made for ELF, so on Windows too the code is kept in that format.
        triple = f"{self.triple}-elf" if "windows" in self.triple else self.triple
        return llvm.Target.from_triple(triple).create_target_machine(
            self.name, self.features, opt=2, reloc="pic", codemodel="small", jit=True
        )


@cache
def start_llvm() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


@cache
def host() -> Cpu:
    """This machine's processor, or the older one that DISTAL_CPU names, such as x86-64-v3."""
    triple = llvm.get_process_triple()
    if name := os.environ.get("DISTAL_CPU"):
        return Cpu(triple, name)
    return Cpu(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def load(code: Code) -> int:
    """The address of the unit's first function. The code stays until the process ends."""
    # This memory manager keeps code and constants close together, as the small code model needs.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host().machine(), use_lmm=True)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.image))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address(ENTRY))


class _CpuWriter(AssemblyWriter):
    def __init__(self, unit: Unit) -> None:
        super().__init__(unit)
        # Code may call the system: for a fused product on an old processor, or to probe the stack
        # on Windows. The loader notes such addresses in spare data memory, so there has to be some.
        self.globals["@spare = global i64 1"] = None

    def heading(self, function: Function, name: str, parameters: str) -> str:
        linkage = "" if function is self.unit[0] else "internal "
        return f"define {linkage}void {name}({parameters}) nounwind"

    def table_entry(self, slot: Slot, type: ir.Type) -> str:
        address = self.value(f"getelementptr i64, ptr %table, i64 {self.slot_number(slot)}")
        return self.value(f"load {spelled(type)}, ptr {address}")

    def call_outside(self, name: str, args: Sequence[str]) -> None:
        """The table holds the function's address, and that of the function's own table."""
        pointer = ir.pointer_to(ir.BYTE)
        function, (there, after) = self.table_entry((name, "code", 0), pointer), self.new_blocks(2)
        self.branch(self.value(f"icmp ne ptr {function}, null"), there, after)
        table = self.table_entry((name, "table", 0), pointer)
        self.line(f"call void {function}({', '.join([f'ptr {table}', *args])})")
        self.jump(after, after)
