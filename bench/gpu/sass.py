"""Reads nvdisasm's output into basic blocks, and works out how often each one runs."""

import re
from collections import Counter
from dataclasses import dataclass, field

INSTRUCTION = re.compile(r"/\*[0-9a-f]+\*/\s+(@!?U?P\w+ )?([A-Z][A-Z0-9_.a-z]*)(.*);")
KECCAK_TRIPS = 12  # of two rounds each


@dataclass(eq=False)
class Block:
    opcodes: Counter[str] = field(default_factory=Counter)
    mark: int | None = None  # of its CountTrip
    successors: list["Block"] = field(default_factory=list)

    def count(self, *stems: str) -> int:
        return sum(n for opcode, n in self.opcodes.items() if opcode.split(".")[0] in stems)

    def is_keccak(self) -> bool:
        return self in self.successors and self.count("LOP3") > 200 and self.count("SHF") > 100


def parse(text: str) -> dict[str, list[Block]]:
    """Each function's blocks that can run, by its mangled name. The entry comes first."""
    return {body.split(":")[0]: parse_function(body) for body in text.split("\n.text.")[1:]}


def parse_function(body: str) -> list[Block]:
    blocks = [Block()]
    labels: dict[str, Block] = {}
    jumps: list[tuple[Block, str]] = []

    def begin(falls_through: bool) -> None:
        blocks.append(Block())
        if falls_through:
            blocks[-2].successors.append(blocks[-1])

    for line in body.splitlines():
        if line.startswith(".L_"):
            begin(True)
            labels[line.rstrip(":")] = blocks[-1]
        elif found := INSTRUCTION.search(line):
            predicate, opcode, operands = found.groups()
            if opcode == "PMTRIG":
                if blocks[-1].mark is not None:
                    begin(True)
                blocks[-1].mark = int(operands, 16).bit_length() - 1
                continue
            blocks[-1].opcodes[opcode] += 1
            # BRA.DIV leads to code for a diverged warp, which the simulator shows there is not.
            if opcode.startswith("BRA") and opcode != "BRA.DIV":
                jumps.append((blocks[-1], re.findall(r"\.L_\w+", operands)[0]))
                begin(predicate is not None or "," in operands)
            elif opcode == "EXIT":
                begin(predicate is not None)
    for block, label in jumps:
        block.successors.append(labels[label])
    live = reachable(blocks[0], None)
    return [block for block in blocks if block in live]


def reachable(start: Block, avoiding: Block | None) -> set[Block]:
    seen: set[Block] = set()
    pending = [start]
    while pending:
        block = pending.pop()
        if block is not avoiding and block not in seen:
            seen.add(block)
            pending += block.successors
    return seen


def executions(blocks: list[Block], trips: list[list[int]]) -> dict[Block, int]:
    """How many warps run each block.

    trips[m][n] is the number of warps that passed mark m more than n times; mark 0 is the entry. A
    block without a mark is charged as the nearest block of its loop that dominates it, which is
    exact or too much.
    """
    dominated = {block: set(blocks) - reachable(blocks[0], block) for block in blocks}
    loops: dict[Block, set[Block]] = {}
    for head in blocks:
        latches = {block for block in dominated[head] if head in block.successors}
        if latches:
            body = {b for b in dominated[head] if latches & reachable(b, head)}
            loops[head] = body | {head}

    def loop_of(block: Block) -> Block | None:
        heads = [head for head in loops if block in loops[head]]
        return min(heads, key=lambda head: len(loops[head]), default=None)

    def marked(block: Block, mark: int) -> int:
        copies = [b for b in blocks if b.mark == mark]
        if len(copies) == 1:
            return sum(trips[mark])
        # An unrolled loop: the n-th copy is the n-th trip.
        if len(trips[mark]) > len(copies):
            raise ValueError(f"mark {mark} is in a loop that is only partly unrolled")
        return [*trips[mark], *[0] * len(copies)][sum(block in dominated[b] for b in copies) - 1]

    def runs(block: Block) -> int:
        if block.mark is not None:
            return marked(block, block.mark)
        if block is blocks[0]:
            return trips[0][0]
        above = sorted(
            (b for b in blocks if b is not block and block in dominated[b]),
            key=lambda b: len(dominated[b]),
        )
        if block.is_keccak():
            return KECCAK_TRIPS * runs(above[0])
        if block in loops:
            marks = [runs(b) for b in loops[block] if b.mark is not None and loop_of(b) is block]
            if not marks:
                raise ValueError("a loop has no CountTrip")
            return max(marks)
        return runs(next(b for b in above if loop_of(b) is loop_of(block)))

    return {block: runs(block) for block in blocks}
