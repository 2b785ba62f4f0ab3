"""Translates nvcc's PTX into C++ for the CUDA simulator, one statement for each instruction.

It knows only what the kernels compile to, and fails on anything else. The meaning of each
instruction is that of NVIDIA's PTX ISA; instructions.h has those that need more than an expression.

usage: translate.py IN.ptx OUT.cc
"""

import re
import sys
from pathlib import Path

# By opcode, without its type. The operands are a, b, c and d: as that type, or with a capital
# letter as unsigned numbers of at least 32 bits, in which arithmetic wraps.
EXPRESSIONS = {
    "mov": "{a}",
    "add": "{A} + {B}",
    "sub": "{A} - {B}",
    "neg": "0 - {A}",
    "mul.lo": "{A} * {B}",
    "mad.lo": "{A} * {B} + {C}",
    "mul.hi": "MulHigh({a}, {b})",
    "mad.lo.cc": "AddCarryOut({A} * {B}, {C}, carry)",
    "madc.hi": "MulHigh({a}, {b}) + {C} + carry",
    "min": "Min({a}, {b})",
    "max": "Max({a}, {b})",
    "and": "{A} & {B}",
    "or": "{A} | {B}",
    "xor": "{A} ^ {B}",
    "not": "~{A}",
    "lop3": "Lop3<{raw[3]}>({a}, {b}, {c})",
    "shl": "ShiftLeft({a}, {raw[1]})",
    "shr": "ShiftRight({a}, {raw[1]})",
    "shf.l.wrap": "FunnelLeft({a}, {b}, {c})",
    "shf.r.wrap": "FunnelRight({a}, {b}, {c})",
    "bfi": "InsertBits({a}, {b}, {raw[2]}, {raw[3]})",
    "bfe": "ExtractBits({a}, {raw[1]}, {raw[2]})",
    "prmt": "Permute({a}, {b}, {c})",
    "popc": "std::popcount({a})",
    "brev": "ReverseBits({a})",
    "bfind.shiftamt": "ShiftToTop({a})",
    "selp": "{raw[2]} ? {a} : {b}",
    "cvta.to.global": "{a}",
    "cvta.shared": "Shared({a})",
    "vote.sync.ballot": "Ballot({raw[0]}, {b}, {line})",
}
ONLY_32_BITS = ("mad.lo.cc", "madc.hi", "lop3", "shf.", "prmt", "brev", "bfind")
PREDICATES = {
    "mov": "{0} != 0",
    "and": "{0} && {1}",
    "or": "{0} || {1}",
    "xor": "{0} != {1}",
    "not": "!{0}",
    "vote.sync.any": "Ballot({0}, {1}, {line}) != 0",
}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
SPECIAL = {
    "%tid.x": "simt::ThreadIdx().x",
    "%ctaid.x": "simt::BlockIdx().x",
    "%ntid.x": "simt::BlockDim().x",
    "dynamic_shared_memory": "kSharedStart",
}
HINTS = (".version", ".target", ".address_size", ".maxntid", ".minnctapersm", ".pragma", ".extern")


def c_type(name: str) -> str:
    if name == "pred":
        return "bool"
    if not re.fullmatch(r"[bus](8|16|32|64)", name):
        raise ValueError(f"unknown type {name}")
    return f"{'int' if name[0] == 's' else 'uint'}{name[1:]}_t"


def value(operand: str) -> str:
    if operand in SPECIAL:
        return SPECIAL[operand]
    if re.fullmatch(r"-?(\d+|0x[0-9a-fA-F]+)U?", operand):
        return f"{int(operand.rstrip('U'), 0) % 2**64}ULL"
    if re.fullmatch(r"\w+_param_0", operand):
        return "Address(&argument)"
    if operand.startswith("_Z"):
        return f"Address({operand})"
    if re.fullmatch(r"%?[a-z_]+\d*", operand):
        return operand.replace("%", "r_")
    raise ValueError(f"unknown operand {operand}")


def address(operand: str, space: str) -> str:
    base, _, offset = operand.strip("[]").partition("+")
    place = f"{value(base)} + {value(offset or '0')}"
    return f"Shared({place})" if space == "shared" else place


def access(kind: str, modifiers: list[str], type_: str, operands: list[str]) -> str:
    """A load or a store. A vector is one access, as it is for the simulator's checks."""
    known = re.fullmatch(
        r"(param|const|global|shared)?(?:\.?nc)?(?:\.?v[24])?", ".".join(modifiers)
    )
    if known is None:
        raise ValueError("unknown modifier")
    place, registers = operands if kind == "st" else reversed(operands)
    names = [value(name.strip()) for name in registers.strip("{}").split(",")]
    vector = f"<{type_}, {len(names)}>({address(place, known[1])}"
    if kind == "st":
        return f"Store{vector}, {{{', '.join(f'{type_}({name})' for name in names)}}});"
    copies = "".join(f" {name} = v.at[{i}];" for i, name in enumerate(names))
    return f"{{ const auto v = {'Read' if known[1] == 'param' else 'Load'}{vector});{copies} }}"


def move_halves(bits: int, target: str, source: str) -> str:
    """Joins two registers into one, or splits one. The low half comes first."""
    joins = source.startswith("{")
    low, high = (value(half.strip()) for half in (source if joins else target)[1:-1].split(","))
    if joins:
        return f"{value(target)} = uint64_t({high}) << {bits} | {low};"
    return f"{{ {low} = {value(source)}; {high} = {value(source)} >> {bits}; }}"


def matrix_product(target: str, *sources: str) -> str:
    """The registers that the smaller shape lacks are left at zero."""
    a, b, c, d = (
        [value(name.strip()) for name in vector.strip("{}").split(",")]
        for vector in (*sources, target)
    )
    lists = ", ".join(
        f"{{{', '.join(f'uint32_t({name})' for name in names)}}}" for names in (a, b, c)
    )
    copies = "".join(f" {name} = v.at[{i}];" for i, name in enumerate(d))
    return f"{{ const auto v = MatrixProduct({lists});{copies} }}"


def expression(stem: str, suffix: str, operands: list[str], line: int) -> str:
    type_ = c_type(suffix)
    raw = [value(operand) for operand in operands]
    typed = [f"{type_}({operand})" for operand in raw]
    if suffix == "pred":
        return PREDICATES[stem].format(*raw, line=line)
    if stem.startswith("setp."):
        return f"{typed[0]} {COMPARISONS[stem[5:]]} {typed[1]}"
    if stem.startswith("cvt."):
        return f"{c_type(stem[4:])}({typed[0]})"
    if stem == "mul.wide":
        wide = c_type(f"{suffix[0]}{2 * int(suffix[1:])}")
        return f"{wide}({wide}({typed[0]}) * {typed[1]})"
    if stem.startswith(ONLY_32_BITS) and suffix[1:] != "32":
        raise ValueError("it is known only for 32 bits")
    wrapping = [f"uint{max(32, int(suffix[1:]))}_t({operand})" for operand in typed]
    named = dict(zip("abcd", typed, strict=False)) | dict(zip("ABCD", wrapping, strict=False))
    return f"{type_}({EXPRESSIONS[stem].format(raw=raw, line=line, **named)})"


def instruction(opcode: str, operands: list[str], line: int) -> str:
    stem, _, suffix = opcode.rpartition(".")
    kind, *modifiers = stem.split(".")
    if opcode == "ret":
        return "return;"
    if opcode in ("bra", "bra.uni"):
        return f"goto {operands[0].lstrip('$')};"
    if opcode == "bar.warp.sync":
        return f"SyncWarp({value(operands[0])}, {line});"
    if (opcode, operands) == ("bar.sync", ["0"]):
        return f"SyncThreads({line});"
    if re.fullmatch(r"mma.sync.aligned.(m16n8k32|m8n8k16).row.col.s32.s8.s8.s32", opcode):
        return matrix_product(*operands)
    if opcode == "shfl.sync.idx.b32":
        target, _, in_range = operands[0].partition("|")
        shuffled = f"{value(target)} = Shuffle({', '.join(map(value, operands[1:]))}, {line});"
        return f"{{ {shuffled} {value(in_range)} = true; }}" if in_range else shuffled
    if opcode in ("atom.global.add.u32", "atom.shared.or.b32"):
        add_and_or = "{0}, 0" if "add" in modifiers else "0, {0}"
        change = add_and_or.format(value(operands[2]))
        return f"{value(operands[0])} = Atomic({address(operands[1], modifiers[0])}, {change});"
    if kind == "mov" and "{" in "".join(operands):
        return move_halves(int(suffix[1:]) // 2, *operands)
    if kind in ("ld", "st"):
        return access(kind, modifiers, c_type(suffix), operands)
    return f"{value(operands[0])} = {expression(stem, suffix, operands[1:], line)};"


def statement(text: str, line: int) -> str:
    if text in ("{", "}"):
        return text
    if label := re.fullmatch(r"\$(\w+):", text):
        return f"{label[1]}:;"
    if registers := re.fullmatch(r"\.reg \.(\w+)\s+(\S+?)(?:<(\d+)>)?;", text):
        name = value(registers[2])
        names = [f"{name}{n}" for n in range(int(registers[3]))] if registers[3] else [name]
        return f"{c_type(registers[1])} {', '.join(names)};"
    parts = re.fullmatch(r"(?:@(!?)(%\w+) )?([a-z][\w.]*)\s*(.*);", text)
    if parts is None:
        raise ValueError("unknown syntax")
    operands = re.findall(r"\{[^}]*\}|[^,\s]+", parts[4])
    guard = f"if ({parts[1]}{value(parts[2])}) " if parts[2] else ""
    return guard + instruction(parts[3], operands, line)


def translate(ptx: str) -> str:
    out = ['#include "tests/ptx/instructions.h"', "namespace sigmill::ptx {", "namespace {"]
    kernels = []
    for number, whole in enumerate(ptx.splitlines(), 1):
        line = whole.partition("//")[0].strip()
        if line.startswith(HINTS) or line in ("", ")") or line.startswith(".param"):
            continue
        if table := re.fullmatch(r"\.(?:global|const) \.align (\d+) \.b8 (\w+\[\d+\] = .*)", line):
            out.append(f"alignas({table[1]}) const uint8_t {table[2]}")
        elif entry := re.fullmatch(r"(?:\.visible )?\.entry (\w*?kernels(\d+)(\w+))\(", line):
            level = re.search(r"AlgorithmE(\d)", line)
            name = entry[3][: int(entry[2])].lower()
            kernels.append(f'{{"{name}", {level[1] if level else -1}, &{entry[1]}}}')
            argument = "KeyJob" if "KeyJob" in line else "Chunk"
            out.append(f"void {entry[1]}(kernels::{argument} argument)")
        else:
            # Inline assembly may have a whole block on one line. A vector's braces are no block.
            for part in re.findall(r"[{}]|[^\s{};][^;]*;|\S+", line):
                try:
                    out.append(statement(part, number))
                except (ValueError, KeyError, IndexError) as error:
                    raise SystemExit(f"line {number}: cannot translate {part}: {error}") from error
    out += ["}", f"std::vector<Entry> Entries() {{ return {{{', '.join(kernels)}}}; }}", "}", ""]
    return "\n".join(out)


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(translate(Path(sys.argv[1]).read_text()))
