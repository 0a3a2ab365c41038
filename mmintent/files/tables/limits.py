"""How large a table may be."""

from mmintent.errors import UserError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 2_000_000
MAX_CELLS = 20_000_000


def check_size(table: object, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{table} is over the limit of {MAX_BYTES // 10**9} GB for a table, unpacked."
        )


def check_length(table: object, rows: int) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{table} is over the limit of {MAX_ROWS:,} rows for a table.")
