"""lhotse's JSON Lines manifests: cuts, or recordings with supervisions. A supervision is an utterance."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from thinvoice_server.language.text import words
from thinvoice_shared.errors import InputError
from thinvoice_train.corpora.lines import json_lines, locate
from thinvoice_train.corpora.utterance import PIPES_REFUSED, Problem, Report, Utterance

Entry = dict[str, Any]


def read_lhotse(path: Path, report: Report, run_pipes: bool) -> list[Utterance]:
    """`path` holds cuts, or is either of a pair whose names differ in `recordings` and `supervisions`."""
    if "recordings" in path.name:
        path = path.with_name(path.name.replace("recordings", "supervisions"))
    recordings = {}
    if "supervisions" in path.name:
        listing = path.with_name(path.name.replace("supervisions", "recordings"))
        recordings = {str(entry.get("id")): entry for _, entry in json_lines(listing, report)}

    utterances = []
    for place, entry in json_lines(path, report):
        try:
            for supervision, recording, offset in _supervisions(entry, recordings):
                utterances.append(_utterance(supervision, recording, offset, path.parent, run_pipes))
        except InputError as error:
            report(Problem(place, str(error)))
        except KeyError as error:
            report(Problem(place, f"not a lhotse cut or supervision: it lacks {error}"))
        except (TypeError, ValueError, AttributeError) as error:
            report(Problem(place, f"not a lhotse cut or supervision: {error}"))
    return utterances


def _supervisions(entry: Entry, recordings: dict[str, Entry]) -> Iterator[tuple[Entry, Entry, float]]:
    """Each supervision with its recording, and the time in that from which its own start counts."""
    if "tracks" in entry:
        raise InputError("mixed and padded cuts are not read; give the cuts that they were made from")
    if "recording_id" not in entry:
        for supervision in entry["supervisions"]:
            yield supervision, entry["recording"], float(entry["start"])
    elif entry["recording_id"] in recordings:
        yield entry, recordings[entry["recording_id"]], 0.0
    else:
        raise InputError(f"recording {entry['recording_id']} is not in the manifest of recordings")


def _utterance(
    supervision: Entry, recording: Entry, offset: float, folder: Path, run_pipes: bool
) -> Utterance:
    name = str(supervision["id"])
    for transform in recording.get("transforms") or ():
        if transform["name"] != "Resample":
            raise InputError(f"{name} needs lhotse's {transform['name']}; give the unaugmented manifest")

    wanted = supervision.get("channel", 0)
    channels = wanted if isinstance(wanted, list) else [wanted]
    source = next((each for each in recording["sources"] if set(channels) & set(each["channels"])), None)
    if source is None:
        raise InputError(f"the recording of {name} has no channel {wanted}")
    if source["type"] not in ("file", "command"):
        raise InputError(f"the audio of {name} is of type {source['type']}; save it as a file")
    command = str(source["source"]) if source["type"] == "command" else None
    if command and not run_pipes:
        raise InputError(f"{name} {PIPES_REFUSED}")

    start = offset + float(supervision["start"])
    text = supervision.get("text")
    one_of_many = len(channels) == 1 and len(source["channels"]) > 1
    return Utterance(
        id=name,
        speaker=str(supervision.get("speaker") or name),
        words=None if text is None else tuple(words(text)),
        audio=Path.cwd() if command else locate(source["source"], folder),
        start=start,
        end=start + float(supervision["duration"]),
        command=command,
        channel=source["channels"].index(channels[0]) if one_of_many else None,
    )
