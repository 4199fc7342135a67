"""Makes a script's helper functions once, when it is compiled, and not each time that it runs.

Scripts cannot import, so a queue library pastes dozens of `local function`s into each of its own,
and most runs call only a few. A helper is the same on every run if each outer variable that it uses
is fixed, as fixed_locals.py defines that.

The rewritten chunk makes those helpers and returns the script, which has them as upvalues. Every
instruction of the script keeps its place and every variable its register, so errors read the same.
"""

from respstore.lua.bytecode import (
    CLOSURE,
    GETUPVAL,
    HEADER_BYTES,
    JUMP,
    MOVE,
    NO_DISTANCE,
    RETURN,
    Function,
    make_instruction,
    make_wide_instruction,
    opcode_of,
    operand_a,
    pack_ints,
    wide_operand,
)
from respstore.lua.fixed_locals import Local, fixed_locals


def hoist_helpers(main: Function) -> bytes | None:
    """A chunk that returns the script, or None if the script has no such helper."""
    if not main.children:
        return None
    fixed = fixed_locals(main)
    helpers = [each for each in fixed if opcode_of(main.instruction(each.start)) == CLOSURE]
    return _assemble(main, fixed, helpers) if helpers else None


def _assemble(main: Function, fixed: list[Local], helpers: list[Local]) -> bytes:
    data = main.dump.data
    code = main.code()
    closures = {start for start, _ in main.steps() if opcode_of(code[start]) == CLOSURE}
    hoisted = [helper.start for helper in helpers]
    makers_children = _take_children(main, code, hoisted)
    scripts_children = _take_children(main, code, sorted(closures.difference(hoisted)))

    result = fixed[-1].register + 1
    makers_code = [word for each in fixed for word in code[each.start : each.end]]
    makers_code.append(make_wide_instruction(CLOSURE, result, len(helpers)))
    makers_code += [make_instruction(MOVE, 0, helper.register) for helper in helpers]
    makers_code.append(make_instruction(RETURN, result, 2))

    for upvalue, helper in enumerate(helpers):
        code[helper.start] = make_instruction(GETUPVAL, helper.register, upvalue)
        for index in range(helper.start + 1, helper.end):
            code[index] = make_wide_instruction(JUMP, 0, NO_DISTANCE + helper.end - index - 1)
    scripts_counts = bytes([len(helpers)]) + data[main.counts_at + 1 : main.code_at]
    script = _function(main, scripts_counts, code, scripts_children)
    makers_children.append(script + data[main.lines_at : main.end])
    maker = _function(main, bytes([0, 0, 0, result + 1]), makers_code, makers_children)
    # The maker has no line numbers, and no names of variables or upvalues.
    return data[:HEADER_BYTES] + maker + pack_ints([0, 0, 0])


def _take_children(main: Function, code: list[int], closures: list[int]) -> list[bytes]:
    """The functions that these CLOSURE instructions make, which are then numbered from 0."""
    children: list[bytes] = []
    for index in closures:
        child = main.children[wide_operand(code[index])]
        code[index] = make_wide_instruction(CLOSURE, operand_a(code[index]), len(children))
        children.append(main.dump.data[child.start : child.end])
    return children


def _function(main: Function, counts: bytes, code: list[int], children: list[bytes]) -> bytes:
    """A function with the source name and the constants of `main`, up to its line numbers."""
    data = main.dump.data
    head = data[main.start : main.counts_at] + counts + pack_ints([len(code), *code])
    constants = data[main.constants_at : main.children_at]
    return b"".join([head, constants, pack_ints([len(children)]), *children])
