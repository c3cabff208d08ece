"""The commands that find anomalies: in single lines, and in their order."""

from typing import Annotated

import typer

from nulog_stream.cli.options import (
    Config,
    Day,
    Files,
    Json,
    LineFormat,
    Model,
    Output,
    check_output,
    chosen_parser,
    chosen_settings,
)
from nulog_stream.errors import UserError
from nulog_stream.runtime import terminal

app = typer.Typer(rich_markup_mode=None)


@app.command()
def finetune(
    labels: Annotated[
        str, typer.Option(metavar="CSV", help="With the columns Alert (1 or 0) and Content.")
    ],
    output: Output,
    model: Model = None,
    line_format: LineFormat = None,
    config: Config = None,
) -> None:
    """Train the anomaly head on labelled lines, and save the model with it."""
    from nulog_model.anomalies.scores import THRESHOLD
    from nulog_stream.inputs.unwrapping import Unwrapper
    from nulog_stream.offline.alert_labels import message_in, read_alerts

    settings = chosen_settings(config, line_format)
    check_output(output, [labels])
    lines, alerts = read_alerts(labels)
    parser = chosen_parser(settings, model)
    unwrapper = Unwrapper(settings.input, parser.bundle.layouts)
    messages = [message_in(line, unwrapper) for line in lines]
    with terminal.progress("Training the head"):
        parsed = parser.fit_anomalies(messages, alerts).parse(messages)
    parser.save(output)
    terminal.say(
        f"Saved model {parser.version} to {output}, with a head trained on "
        f"{sum(alerts)} alerts and {len(alerts) - sum(alerts)} normal lines"
    )
    flagged = ((line.anomaly or 0) >= THRESHOLD for line in parsed)
    if wrong := [
        line for line, label, flag in zip(messages, alerts, flagged, strict=True) if label != flag
    ]:
        terminal.say(
            f"It disagrees with {len(wrong)} of the labels, such as that of {wrong[0][:200]!r}. "
            "It cannot tell apart lines that differ only in their numbers."
        )


@app.command()
def traces(
    files: Files,
    normal: Annotated[
        list[str], typer.Option(metavar="FILE", help="Logs of normal traces. May be repeated.")
    ],
    key: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The field or parameter that names a trace.  [default: trace_id]"
        ),
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="REGEX", help="Or what names it in the message.")
    ] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="The files hold every trace from start to end.")
    ] = False,
    line_format: LineFormat = None,
    model: Model = None,
    day: Day = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Learn the order of events in normal traces, and report the odd traces in FILE..."""
    from nulog_stream.offline import parsing, reports
    from nulog_stream.offline.traces import grouping, order

    if key and pattern:
        raise UserError("give --key or --pattern, not both")
    settings = chosen_settings(config, line_format)
    key = key or "trace_id"
    key_of = grouping.key_by_pattern(pattern) if pattern else grouping.key_by_name(key)
    missing = "matches --pattern" if pattern else f"has a field or parameter named {key}"

    def traces_in(logs: parsing.LogFiles, which: str) -> grouping.Traces:
        calendar = logs.calendar(logs.names[0], settings.input)
        found = grouping.group(parsing.records(parser, logs, settings.input), key_of, calendar)
        if not found.steps:
            raise UserError(
                f"no line of the {which} {missing}: `nulog parse` shows what their records hold, "
                "and --key or --pattern names the trace"
            )
        return found

    with (
        parsing.LogFiles(normal, day and day.date(), twice=True) as normal_logs,
        parsing.LogFiles(files, day and day.date()) as checked_logs,
    ):
        parser = chosen_parser(settings, model)
        parsing.learn(parser, normal_logs, settings.input)
        usual = traces_in(normal_logs, "normal files")
        checked = traces_in(checked_logs, "files to check")
        with terminal.progress("Learning the order") as update:
            odd, cut = order.odd_traces(parser, usual, checked, update, complete=complete)
        reports.show_odd_traces(odd, as_json)
        terminal.say(f"{len(odd)} of {len(checked.steps)} traces are odd.")
        if cut and not (usual.timed and checked.timed):
            terminal.say(
                "Some lines have no usable time, so a paused trace may pass for one that ended: "
                "if they have only a time of day, give --date."
            )
        if cut:
            terminal.say(
                f"{cut} others may run past the files' edges: --complete judges them whole."
            )
