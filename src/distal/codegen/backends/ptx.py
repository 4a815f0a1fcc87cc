"""PTX for an NVIDIA GPU. The driver turns that into the card's own code."""

from collections.abc import Sequence
from dataclasses import dataclass

import llvmlite.binding as llvm

from distal import ir
from distal.codegen.backends.assembly import AssemblyWriter, Slot
from distal.codegen.backends.cpu import start_llvm
from distal.codegen.backends.instructions import spelled
from distal.codegen.cache import Code
from distal.codegen.passes import expand, hoist, outline, partition, prune
from distal.ir import Function, Node, Unit

OLDEST_CARD = (7, 0)
"""A compute capability. The PTX is written for it, and runs on every later one."""
_TRIPLE = "nvptx64-nvidia-cuda"


@dataclass(frozen=True)
class Ptx:
    threads: int
    """In a block."""
    as_team: bool
    """Whether a block's threads work on one replica together."""
    blocks_at_once: int = 1
    """That many blocks must fit on a multiprocessor, which limits each thread's registers."""

    def lowered(self, unit: Unit) -> Unit:
        """The passes, in order."""
        functions: Unit = [prune(function) for function in unit]
        if self.as_team:
            functions = partition(functions, self.threads)
        return [prune(hoist(expand(function))) for function in outline(functions)]

    def compile(self, unit: Unit) -> Code:
        start_llvm()
        writer = _PtxWriter(self.lowered(unit), self, inlined=len(unit))
        module = llvm.parse_assembly(writer.text(), llvm.create_context())
        machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(
            "sm_{}{}".format(*OLDEST_CARD), opt=2, codemodel="default"
        )
        module.triple, module.data_layout = _TRIPLE, str(machine.target_data)
        module.verify()
        # Inlining and unrolling are what lets a thread keep its replica in registers.
        tuning = llvm.PipelineTuningOptions(speed_level=2)
        tuning.loop_vectorization = tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
        return Code(machine.emit_assembly(module).encode(), list(writer.slots))


class _PtxWriter(AssemblyWriter):
    def __init__(self, unit: Unit, target: Ptx, inlined: int) -> None:
        """The functions after the first `inlined` are shared ones, which must stay apart."""
        super().__init__(unit)
        self._target, self._shared = target, [function.name for function in unit[inlined:]]

    def heading(self, function: Function, name: str, parameters: str) -> str:
        if function is not self.unit[0]:
            inlining = "noinline" if function.name in self._shared else "alwaysinline"
            return f"define internal void {name}({parameters}) convergent nounwind {inlining}"
        target = self._target
        bounds = f'"nvvm.maxntid"="{target.threads}" "nvvm.minctasm"="{target.blocks_at_once}"'
        return f"define ptx_kernel void {name}({parameters}) convergent nounwind {bounds}"

    def table_entry(self, slot: Slot, type: ir.Type) -> str:
        # Address space 1 is the card's main memory. Saying so gives faster instructions.
        table = self.value("addrspacecast ptr %table to ptr addrspace(1)")
        place = self.value(
            f"getelementptr i64, ptr addrspace(1) {table}, i64 {self.slot_number(slot)}"
        )
        loaded = "ptr addrspace(1)" if type.kind == "pointer" else spelled(type)
        entry = self.value(f"load {loaded}, ptr addrspace(1) {place}, !invariant.load !1")
        if type.kind != "pointer":
            return entry
        return self.value(f"addrspacecast {loaded} {entry} to ptr")

    def call_outside(self, name: str, args: Sequence[str]) -> None:
        """A GPU's unit holds every function that there is, so this one is absent."""

    def write_position(self, node: Node) -> str:
        register = {"thread": "tid", "team": "ctaid"}[node.detail]
        number = self.intrinsic(f"nvvm.read.ptx.sreg.{register}.x", "i32")
        return self.value(f"zext i32 {number} to i64")

    def write_barrier(self, node: Node) -> None:
        self.intrinsic("nvvm.barrier.cta.sync.aligned.all", "void", ("i32", "0"))

    def write_shared_array(self, node: Node) -> str:
        assert node.type.element is not None
        name, type = (
            f"@shared{len(self.globals)}",
            f"[{node.detail} x {spelled(node.type.element)}]",
        )
        self.globals[f"{name} = internal addrspace(3) global {type} undef, align 16"] = None
        return self.value(f"addrspacecast ptr addrspace(3) {name} to ptr")
