"""The monitor under 100 workers, and its page with 40,000 templates. Put `tests` on the path."""

import shutil
import time
from random import Random

from playwright.sync_api import expect, sync_playwright

from nulog_stream.changes.tally import Tally
from serving import served
from simulation import MINUTE, Simulation, columns

WORKERS, LINES_A_SECOND, SECONDS = 100, 20_000, 30
TEMPLATES = 40_000


def workers() -> float:
    """One worker's messages are made, and then fed as those of every partition."""
    random, stream = Random(0), Simulation(partitions=WORKERS)
    texts = [f"step {n} of <*> gave status=<*> in <*> ms @service-{n % 50}" for n in range(2000)]
    weights = [1 / rank for rank in range(1, len(texts) + 1)]
    stream.retrain(texts)
    tally, messages = Tally(MINUTE, lambda: {"raw": WORKERS}, lambda: stream.now / 1000), []
    for second in range(2 * SECONDS):
        lines = [
            (
                stream.now,
                text,
                random.choice("abcd"),
                random.choice(["200", "500"]),
                f"{random.lognormvariate(4, 1):.0f}",
            )
            for text in random.choices(texts, weights, k=LINES_A_SECOND)
        ]
        tally.add("raw/0", range(second, second + 1), columns(lines), stream.model, stream.known)
        stream.now += 1000
        # The first seconds use up what the sample has saved.
        messages += tally.take()[: None if second >= SECONDS else 0]
    started = time.process_time()
    for message in messages:
        for worker in range(WORKERS):
            stream.watch.feed(message.replace(b'"raw/0"', b'"raw/%d"' % worker))
    share = (time.process_time() - started) / SECONDS
    print(f"{WORKERS} workers, each with {LINES_A_SECOND:,} lines a second of 2,000 templates:")
    print(f"  the monitor needs {share:.2f} of a core, Faust aside")
    return share


def page() -> None:
    stream = Simulation()
    texts = [f"event {n:05} took <*> ms @service-{n % 500}" for n in range(TEMPLATES)]
    stream.retrain(texts)
    lines = stream.arrive(dict.fromkeys(texts, 1))
    for start in range(0, len(lines), 2000):
        stream.parse(lines[start : start + 2000])
        stream.publish()
    history = stream.watch.history
    first = min(history.windows)
    history.windows |= {first - age: history.windows[first] for age in range(1, 119)}
    with served(stream) as address, sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        rows = tab.locator("#templates tbody tr")
        steps = {
            "first view": (lambda: tab.goto(address), 50),
            "search": (lambda: tab.get_by_label("Search").fill("0777"), 14),
            "service": (
                lambda: tab.get_by_label("Service", exact=True).select_option("service-277"),
                5,
            ),
        }
        print(f"The page with {TEMPLATES:,} templates:")
        for name, (act, count) in steps.items():
            started = time.perf_counter()
            act()
            expect(rows).to_have_count(count)
            print(f"  {name}: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    workers()
    page()
