"""An evaluation's figures, as data and as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from thinvoice_shared.frames import to_seconds
from thinvoice_train.evaluation.encoding import Encoded, payload_rate
from thinvoice_train.evaluation.scoring import Decoded, Rate, score

RATES = {
    "word_errors": "Word errors",
    "sentence_errors": "Sentence errors",
    "slot_errors": "Any slot wrong",
    "accepted": "Accepted",
}


def summarise(encoded: Sequence[Encoded], decoded: Sequence[Decoded], confusions: int = 10) -> dict[str, Any]:
    """What `evaluate --json` prints. CPU is in seconds for a second of audio."""
    scores = score(decoded)
    seconds = sum(each.seconds for each in encoded)
    sent = sum(packet.frames for each in encoded for packet in each.packets if packet.payload)
    kinds = Counter(
        "insertions" if not said else "deletions" if not heard else "substitutions"
        for said, heard in scores.edits.elements()
    )
    return {
        "utterances": len(decoded),
        "speakers": len({each.utterance.speaker for each in decoded}),
        "audio_seconds": seconds,
        **{name: (rate := getattr(scores, name)) and asdict(rate) for name in RATES},
        **{kind: kinds[kind] for kind in ("substitutions", "deletions", "insertions")},
        "intervals_over": "speakers" if scores.by_speaker else "utterances",
        "confusions": [
            {"said": said, "heard": heard, "count": count}
            for (said, heard), count in scores.edits.most_common(confusions)
        ],
        "payload_bits_per_second": payload_rate(encoded),
        "sent_seconds": to_seconds(sent),
        "client_cpu": sum(each.cpu for each in encoded) / seconds,
        "server_cpu": sum(each.cpu for each in decoded) / seconds,
    }


def mistakes(decoded: Sequence[Decoded]) -> list[dict[str, Any]]:
    """Each wrong utterance, with its words and slots as they should be and as they were heard."""
    return [
        {
            "id": each.utterance.id,
            "said": None if each.utterance.words is None else " ".join(each.utterance.words),
            "heard": " ".join(each.words),
            "said_slots": None if each.utterance.slots is None else dict(each.utterance.slots),
            "heard_slots": dict(each.slots),
        }
        for each in decoded
        if each.has_wrong_words or each.has_wrong_slots
    ]


def describe(summary: dict[str, Any]) -> Iterator[str]:
    """The lines of a summary for a person, after its `mistakes` if it has them."""
    for mistake in summary.get("mistakes", ()):
        yield mistake["id"]
        yield f"  said   {mistake['said'] or ''} {mistake['said_slots'] or ''}".rstrip()
        yield f"  heard  {mistake['heard'] or '(no match)'} {mistake['heard_slots'] or ''}".rstrip()
    for label, text in _rows(summary):
        yield f"{label:<17}{text}"


def _rows(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    def line(template: str) -> str:
        return template.format_map(summary)

    yield "Audio", line("{utterances:,} utterances, {speakers:,} speakers, {audio_seconds:,.0f} s")
    for name, label in RATES.items():
        if summary[name]:
            rate = Rate(**summary[name])
            text = (
                f"{rate.percent:.1f}% ({rate.low:.1f} to {rate.high:.1f}), {rate.count:,} of {rate.total:,}"
            )
            if name == "word_errors":
                text += line(
                    ": {substitutions:,} substituted, {deletions:,} deleted, {insertions:,} inserted"
                )
            yield label, text
    yield "Intervals", line("95%, by bootstrap over {intervals_over}")
    yield (
        "Payload",
        line("{payload_bits_per_second:,.0f} bit/s during the {sent_seconds:,.0f} s sent as speech"),
    )
    yield "CPU", line("client {client_cpu:.4f} (with Numba), server {server_cpu:.4f} s for a second of audio")
    for index, each in enumerate(summary["confusions"]):
        said, heard = each["said"] or "(nothing)", each["heard"] or "(nothing)"
        yield "" if index else "Confusions", f"{each['count']:,} × {said} → {heard}"
