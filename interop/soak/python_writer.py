"""A program that uses the Python package, for the soak to kill. Its arguments are TABLE N ID..."""

import sys

import lakeweir


def main(location: str, n: int, ids: list[int]) -> None:
    table = lakeweir.Table(location)
    table.load(({"id": key, "v": n} for key in ids), token=f"python:{n}")
    found = table.count(where=f"v = {n} AND id IN ({', '.join(map(str, ids))})")
    assert found == len(ids), f"{found} of {len(ids)} rows are there after the load"


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), [int(word) for word in sys.argv[3:]])
