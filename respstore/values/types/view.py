"""How the console shows and edits a type of value, declared as the commands that do it.

A command is a template such as "HGET {key} {field}", and several are joined by ";". The console
fills in `{key}`, the columns of the chosen row, and `{unique}`, a word that no value holds. It asks
the user for every other name. A name that ends in "..." stands for any number of words, and
`""` for an empty word.

The console reads what it is about to change, and runs the change only if those reads still give the
same replies. So a type needs no compare-and-set commands of its own.
"""

from typing import NamedTuple


class Document(NamedTuple):
    """A value that is one text.

    read    Gives all of it.
    write   Replaces it with `{value}`, and creates the key if that is absent.
    part    Gives the bytes from `{start}` to `{stop}`, if a long one can be read in parts.
    """

    read: str
    write: str = ""
    part: str = ""


class Table(NamedTuple):
    """A value that is rows.

    page       Gives up to about `{count}` rows, as lists or as one flat list. It pages by the name
               that it has: `{cursor}` as HSCAN does, with an optional `{pattern}`; `{start}` and
               `{stop}`, as LRANGE does; or `{from}`, the first cell of the first row wanted.
    first      What `{from}` is for the first page.
    numbered   Whether the first column is the row's place, which `page` does not give.
    exists     Gives nil, 0 or an empty list unless there is a row with this first cell.
    cells      For each column that is read afresh when a row is opened, the command that gives it.
               It may name columns that `page` leaves out.
    add        Adds a row, and creates the key if that is absent.
    edit       Changes the row. The first column stays.
    old_edit   Takes the place of `edit` where the server answers as a release without its command.
    """

    row_name: str
    columns: tuple[str, ...]
    page: str
    first: str = ""
    numbered: bool = False
    exists: str = ""
    cells: tuple[tuple[str, str], ...] = ()
    add: str = ""
    edit: str = ""
    old_edit: str = ""
    remove: str = ""


class Chart(NamedTuple):
    """A value that is numbers over time. Each command gives pairs of a time and a number.

    ends     Two commands, which give the first pair and the last.
    points   Gives a pair for each `{step}` milliseconds from `{start}` to `{stop}`.
    newest   Gives the last `{count}` pairs, newest first.
    """

    ends: str
    points: str
    newest: str


class View(NamedTuple):
    """Any of the parts may be left out. With none, the console shows the bytes of DUMP.

    title     What to call the type, if its name in TYPE is not for people.
    facts     Commands that give names and values in turn, as XINFO STREAM does.
    actions   Further things to do to the key, each as its button's label and its command.
    queries   As `actions`, for commands that only read. Their reply is shown.
    create    Makes a new key, for a type with no `write` or `add` that does.
    """

    document: Document | None = None
    table: Table | None = None
    chart: Chart | None = None
    facts: str = ""
    actions: tuple[tuple[str, str], ...] = ()
    queries: tuple[tuple[str, str], ...] = ()
    create: str = ""
    title: str = ""
