"""Lay out lists of templates, evaluations and odd traces, for a person or as JSON Lines."""

from collections.abc import Sequence

import orjson

from nulog_stream.offline.evaluation import METRICS, Evaluation
from nulog_stream.records.messages import RecordDict
from nulog_stream.runtime import terminal


def show_catalog(messages: Sequence[RecordDict], as_json: bool) -> None:
    if as_json:
        terminal.write_json_lines(list(map(orjson.dumps, messages)))
    elif messages:
        rows = [[m["template_id"], f"{m['template']}\n{m['example']}"] for m in messages]
        _show_templates(messages, ["id", "template, and its types"], rows)
    else:
        terminal.say("No templates yet: they are published at the worker's first retrain.")


def show_summary(summary: Sequence[RecordDict], as_json: bool) -> None:
    if as_json:
        terminal.write_json_lines(list(map(orjson.dumps, summary)))
        return
    rows = [
        [
            str(t["count"]),
            t["level"] or "-",
            t["template_id"],
            f"{t['template']}\n{' '.join(t['example'].split())}",
        ]
        for t in summary
    ]
    _show_templates(summary, ["count", "level", "id", "template, and an example"], rows)


def _show_templates(
    templates: Sequence[RecordDict], header: list[str], rows: list[list[str]]
) -> None:
    if templates and "similarity" in templates[0]:
        header = ["similarity", *header]
        rows = [[f"{t['similarity']:.2f}", *row] for t, row in zip(templates, rows, strict=True)]
    terminal.show_columns(header, rows)


def show_odd_traces(odd: Sequence[RecordDict], as_json: bool) -> None:
    if as_json:
        terminal.write_json_lines(list(map(orjson.dumps, odd)))
    elif odd:
        rows = [
            [t["trace"], t["reason"], f"{t['step']}/{t['steps']}", f"{t['template']}\n{t['id']}"]
            for t in odd
        ]
        terminal.show_columns(["trace", "reason", "step", "template, and its line"], rows)


def show_evaluation(result: Evaluation, worst: int, as_json: bool) -> None:
    misses = result.misses[:worst]
    if as_json:
        terminal.write_json_lines([orjson.dumps({**result.scores, "worst": misses})])
        return
    scores = [[name, f"{result.scores[name]:.3f}", meaning] for name, meaning in METRICS.items()]
    terminal.show_columns(["metric", "score", "meaning"], scores)
    rows = []
    for miss in misses:
        fault = "text" if miss.grouped else "split" if len(miss.got) > 1 else "merged"
        rows.append([str(miss.lines), fault, "label", miss.label])
        rows += [[str(count), "", "got", text] for text, count in miss.got.most_common(3)]
    if rows:
        print()
        terminal.show_columns(["lines", "fault", "", "template"], rows)
