"""How many lines and templates keep their id through a retrain on like traffic."""

from labelled import read_suite
from lines import DATA
from nulog_model import Parser


def main():
    """Learn on the odd lines, retrain on the even ones, and compare the odd lines' ids."""
    for name, messages, _ in read_suite(DATA / "large"):
        seen, later = messages[::2], messages[1::2]
        parser = Parser("cpu").fit(seen)
        before = [parsed.template_id for parsed in parser.parse(seen)]
        after = [parsed.template_id for parsed in parser.fit(later).parse(seen)]
        moved = [old for old, new in zip(before, after, strict=True) if old != new]
        lines, templates = 1 - len(moved) / len(seen), 1 - len(set(moved)) / len(set(before))
        print(f"{name:10} lines {lines:.4f}  templates {templates:.4f} of {len(set(before))}")


if __name__ == "__main__":
    main()
